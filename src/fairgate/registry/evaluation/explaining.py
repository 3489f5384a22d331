"""Explains a model that was trained elsewhere, by asking it as the gate does."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import logit

from fairgate import explain
from fairgate.metrics.arrays import Flags, Floats
from fairgate.records.explanations import Explanations
from fairgate.registry.evaluation.predictor import Predictor
from fairgate.registry.evaluation.scored_dataset import PREDICTION, SCORE, ScoredDataset
from fairgate.registry.evaluation.submission import offered_to_models
from fairgate.registry.interface.inputs import RawRows
from fairgate.tables import encode_labels
from fairgate.tasks import task_of
from fairgate.values import value_key

_SURE = 1e-6


def explain_scored(scored: ScoredDataset, predictor: Predictor, sample: RawRows) -> Explanations | None:
    """Of its score where it gives one, and otherwise of its decisions."""
    project, cases, positive = scored.project, scored.cases, scored.project.config.data.positive
    task, answered = task_of(project.config, project.policy), scored.table[PREDICTION].notna().to_numpy()
    if not (task.rows_stand_alone and cases.label) or any(
        flaw.metric == "repeatable_decisions" for flaw in scored.flaws
    ):
        return None
    inputs = predictor.inputs(offered_to_models(project, sample)).iloc[cases.positions[answered]].reset_index(drop=True)
    if project.policy.is_regression:

        def amounts(rows: Any) -> Any:
            return np.asarray(predictor.ask(rows).decisions, dtype=float)[:, None]

        model = explain.BlackBox(amounts, amounts, ("a higher prediction",), f"units of {cases.label}")
        return explain.explain_black_box(model, inputs, replace(cases, rows=cases.rows[answered]), (), task)
    classes = tuple(encode_labels(cases.rows[cases.label], positive)[1])
    explained = classes[1:] if len(classes) == 2 else classes
    is_chance = SCORE in scored.table and bool(scored.table[SCORE].dropna().between(0, 1).all())

    def decisions(rows: pd.DataFrame) -> Flags:
        codes, values = pd.factorize(pd.Series(predictor.ask(rows).decisions))
        return np.array([[value_key(value) == value_key(name) for name in explained] for value in values])[codes]

    def margins(rows: Any) -> Floats:
        if SCORE not in scored.table:
            return decisions(rows).astype(float)
        score = np.asarray(predictor.positive_scores(predictor.ask(rows), positive), dtype=float)[:, None]
        return np.asarray(logit(score.clip(_SURE, 1 - _SURE))) if is_chance else score

    unit = "log-odds" if is_chance else "the model's score" if SCORE in scored.table else "chance of the decision"
    model = explain.BlackBox(margins, lambda rows: decisions(rows)[:, 0], explained, unit)
    return explain.explain_black_box(model, inputs, replace(cases, rows=cases.rows[answered]), classes, task)
