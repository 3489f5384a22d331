"""A trained model's explanations, as the aggregates that are logged and put on its card."""

import numpy as np
import pandas as pd

from fairgate.explain.aggregates import draw_sample, effects, levels_of, shown_groups
from fairgate.explain.corrected import corrected_cases
from fairgate.explain.inputs import as_read, explained_classes, inputs_of, unit_of
from fairgate.explain.shapley import FEWEST_BACKGROUND_ROWS, exact_shap, sampled_shap
from fairgate.metrics.arrays import Integers
from fairgate.models.model import Model
from fairgate.records.explanations import Attribution, Explanations
from fairgate.tables import group_frame, one_row_each
from fairgate.training.baseline_comparison import true_classes
from fairgate.training.task import Task, Trained

# The work is bounded by counts and never by the clock, so that a run gives the same figures on any machine.
_EXACT_ROWS, _EXACT_ROWS_PER_GROUP = 1000, 150
_SAMPLED_ROWS, _SAMPLED_ROWS_PER_GROUP, _FEWEST_SAMPLED_ROWS = 500, 60, 40
_PREDICTIONS = 300_000
_MOST_CLASSES = 8


def explain_model(trained: Trained | Model, frame: pd.DataFrame, task: Task, *, seed: int) -> Explanations:
    """SHAP, overall and by group, on the held-out `frame`; and LIME on the corrected cases, given a mitigated pair."""
    model = trained.model if isinstance(trained, Trained) else trained
    cases, config, policy = task.evaluation_set(frame), task.config, task.policy
    people = np.random.default_rng(seed).permutation(len(cases.rows))
    # Otherwise a bin of eleven rows could be one person.
    people = people[one_row_each(cases.rows.iloc[people], config.data.subject)]
    rows = cases.inputs.iloc[cases.positions[people]].reset_index(drop=True)
    groups = group_frame(cases.rows, policy.attributes).iloc[people].reset_index(drop=True)
    fewest = policy.card.min_group_size

    attributions, notes = _attributions(model, inputs_of(rows, model), groups, fewest, seed)
    corrected = None
    if cases.label and isinstance(trained, Trained) and trained.report.chosen != trained.report.baseline:
        truth = true_classes(cases, model.classes)
        corrected = corrected_cases(trained, rows, truth[people], groups, fewest, seed)
    return Explanations(attributions=tuple(attributions), corrected=corrected, notes=tuple(notes))


def _attributions(
    model: Model, inputs: pd.DataFrame, groups: pd.DataFrame, fewest: int, seed: int
) -> tuple[list[Attribution], list[str]]:
    too_few = [f"There are too few held-out rows to show explanations in groups of {fewest}."]
    sample, overall = draw_sample(groups, _EXACT_ROWS, _EXACT_ROWS_PER_GROUP, fewest)
    if overall < fewest:
        return [], too_few
    shap = exact_shap(model, inputs.iloc[sample], np.arange(len(sample)), np.arange(overall))
    if shap is not None:
        values, notes = shap.values, ["SHAP values are exact."]
    else:
        affordable = _PREDICTIONS // (2 * FEWEST_BACKGROUND_ROWS * inputs.shape[1])
        size = max(min(affordable, _SAMPLED_ROWS), _FEWEST_SAMPLED_ROWS)
        sample, overall = draw_sample(groups, size, min(_SAMPLED_ROWS_PER_GROUP, size // 4), fewest)
        if overall < fewest:
            return [], too_few
        shap = sampled_shap(model, inputs.iloc[sample], np.arange(len(sample)), np.arange(overall), _PREDICTIONS, seed)
        # Against everybody, a feature's SHAP values average zero. What is left over comes from the small background.
        values = shap.values - shap.values[:overall].mean(axis=0)
        notes = ["SHAP values are estimated by sampling; each row's values still add up to its score."]

    levels, classes = levels_of(as_read(model, inputs.iloc[sample])), explained_classes(model)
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
            unit=unit_of(model),
            rows=len(members),
            effects=effects(list(inputs.columns), values[members, :, at], levels[members], fewest),
        )
        for at, name in enumerate(classes[:_MOST_CLASSES])
        for attribute, group, members in parts
    ], notes
