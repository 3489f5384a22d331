"""A trained model's explanations, as the aggregates that are logged and put on its card."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from fairgate.errors import InputError
from fairgate.explain.aggregates import draw_sample, effects, levels_of, shown_groups
from fairgate.explain.corrected import corrected_cases
from fairgate.explain.inputs import as_read, explained_classes, inputs_of, mixed_rows, unit_of
from fairgate.explain.shapley import FEWEST_BACKGROUND_ROWS, exact_shap, sampled_shap
from fairgate.metrics.arrays import Flags, Floats, Integers
from fairgate.models.model import Model
from fairgate.records.explanations import Attribution, Explanations, GapSplits
from fairgate.tables import group_frame, one_row_each, people_in
from fairgate.training.alternatives.gap_split import split_gaps
from fairgate.training.baseline_comparison import true_classes
from fairgate.training.dataset import weights_in
from fairgate.training.task import EvaluationSet, Task, Trained
from fairgate.values import value_key

# The work is bounded by counts and never by the clock, so that a run gives the same figures on any machine.
_EXACT_ROWS, _EXACT_ROWS_PER_GROUP = 1000, 150
_SAMPLED_ROWS, _SAMPLED_ROWS_PER_GROUP, _FEWEST_SAMPLED_ROWS = 500, 60, 40
_PREDICTIONS, _BLACK_BOX_PREDICTIONS = 300_000, 100_000
_MOST_CLASSES = 8


@dataclass(frozen=True)
class BlackBox:
    """A model that was trained elsewhere."""

    margins: Callable[[Any], Floats]  # one column where there are two classes
    decides: Callable[[pd.DataFrame], Flags]  # for the positive class
    classes: tuple[str, ...]  # those that the margins are for
    unit: str


def explain_model(trained: Trained | Model, frame: pd.DataFrame, task: Task, *, seed: int) -> Explanations:
    """SHAP and the split of each gap, on the held-out `frame`; and LIME on the cases that a mitigation corrected."""
    model, cases = trained.model if isinstance(trained, Trained) else trained, task.evaluation_set(frame)
    people, groups = _one_row_each(cases, task, seed)
    rows, fewest = cases.inputs.iloc[cases.positions].reset_index(drop=True), task.policy.card.min_group_size
    inputs, truth = inputs_of(rows, model), true_classes(cases, model.classes)
    attributions, notes = _attributions(model, inputs.iloc[people], groups, fewest, seed)
    corrected, splits = None, None
    if cases.label and isinstance(trained, Trained) and trained.report.chosen != trained.report.baseline:
        apart = task.config.search.preset == "alzheimer_study"
        corrected = corrected_cases(trained, rows.iloc[people], truth[people], groups, fewest, seed, apart)
    if len(model.classes) == 2:
        splits = _gap_splits(lambda made: model.predict_codes(made) == 1, inputs, cases, model.classes, task, seed)
    return Explanations(attributions=tuple(attributions), corrected=corrected, gap_splits=splits, notes=tuple(notes))


def explain_black_box(
    model: BlackBox, inputs: pd.DataFrame, cases: EvaluationSet, classes: Sequence[str], task: Task
) -> Explanations:
    """`inputs` has a row for each of the cases' rows."""
    people, groups = _one_row_each(cases, task, seed := task.config.seed)
    try:
        attributions, notes = _attributions(model, inputs.iloc[people], groups, task.policy.card.min_group_size, seed)
        splits = _gap_splits(model.decides, inputs, cases, classes, task, seed) if len(classes) == 2 else None
    except (InputError, TypeError):  # which a column of lists gives
        return Explanations(notes=("The model cannot answer rows that mix people's values, so it is not explained.",))
    return Explanations(attributions=tuple(attributions), gap_splits=splits, notes=tuple(notes))


def _one_row_each(cases: EvaluationSet, task: Task, seed: int) -> tuple[Integers, pd.DataFrame]:
    """In random order, with their groups. Otherwise a bin of eleven rows could be one person."""
    people = np.random.default_rng(seed).permutation(len(cases.rows))
    people = people[one_row_each(cases.rows.iloc[people], task.config.data.subject)]
    return people, group_frame(cases.rows, task.policy.attributes).iloc[people].reset_index(drop=True)


def _gap_splits(
    decides: Callable[[pd.DataFrame], Flags],
    inputs: pd.DataFrame,
    cases: EvaluationSet,
    classes: Sequence[str],
    task: Task,
    seed: int,
) -> GapSplits | None:
    data, policy = task.config.data, task.policy
    return split_gaps(
        lambda lenders: decides(mixed_rows(inputs, lenders)),
        list(map(str, inputs.columns)),
        group_frame(cases.rows, policy.attributes),
        true_classes(cases, classes),
        weights_in(cases.rows, data.weight) if data.weight else None,
        policy,
        value_key(policy.favourable) != value_key(classes[0]),
        seed,
        people_in(cases.rows, data.subject),
    )


def _attributions(
    model: Model | BlackBox, inputs: pd.DataFrame, groups: pd.DataFrame, fewest: int, seed: int
) -> tuple[list[Attribution], list[str]]:
    too_few = [f"There are too few held-out rows to show explanations in groups of {fewest}."]
    sample, overall = draw_sample(groups, _EXACT_ROWS, _EXACT_ROWS_PER_GROUP, fewest)
    if overall < fewest:
        return [], too_few
    everybody = np.arange(len(sample)), np.arange(overall)
    shap = exact_shap(model, inputs.iloc[sample], *everybody) if isinstance(model, Model) else None
    if shap is not None:
        values, notes = shap.values, ["SHAP values are exact."]
    else:
        calls = _PREDICTIONS if isinstance(model, Model) else _BLACK_BOX_PREDICTIONS
        affordable = calls // (2 * FEWEST_BACKGROUND_ROWS * inputs.shape[1])
        size = max(min(affordable, _SAMPLED_ROWS), _FEWEST_SAMPLED_ROWS)
        sample, overall = draw_sample(groups, size, min(_SAMPLED_ROWS_PER_GROUP, size // 4), fewest)
        if overall < fewest:
            return [], too_few
        shap = sampled_shap(model, inputs.iloc[sample], np.arange(len(sample)), np.arange(overall), calls, seed)
        # Against everybody, a feature's SHAP values average zero. What is left over comes from the small background.
        values = shap.values - shap.values[:overall].mean(axis=0)
        notes = ["SHAP values are estimated by sampling; each row's values still add up to its score."]

    read, classes, unit = (
        (as_read(model, inputs.iloc[sample]), explained_classes(model), unit_of(model))
        if isinstance(model, Model)
        else (inputs.iloc[sample], model.classes, model.unit)
    )
    levels = levels_of(read)
    parts: list[tuple[str | None, str | None, Integers]] = [(None, None, np.arange(overall))]
    for attribute, membership in groups.items():
        shown = shown_groups(membership.iloc[sample], fewest)
        parts += [(str(attribute), group, members) for group, members in shown.items()]
        if len(shown) < membership.nunique():
            notes.append(f"Some groups of {attribute} are too small to be shown on their own.")
    if len(classes) > _MOST_CLASSES:
        notes.append(f"The first {_MOST_CLASSES} of {len(classes)} classes are shown.")
    return [
        Attribution(
            attribute=attribute,
            group=group,
            explained_class=name,
            unit=unit,
            rows=len(members),
            effects=effects(list(map(str, inputs.columns)), values[members, :, at], levels[members], fewest),
        )
        for at, name in enumerate(classes[:_MOST_CLASSES])
        for attribute, group, members in parts
    ], notes
