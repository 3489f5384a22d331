"""SHAP values of the whole artifact, cut-offs included, in the user's own columns."""

from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression

from fairgate.explain.inputs import contrasts, mixed_rows, value_codes
from fairgate.explain.permutation import shapley_values
from fairgate.metrics.arrays import Floats, Integers, log_scores
from fairgate.models.model import Model
from fairgate.models.raw_columns import RawEncoder
from fairgate.tables import find_column

FEWEST_BACKGROUND_ROWS = 6
MOST_BACKGROUND_ROWS = 100
_TOLERANCE = 5e-3  # in log-odds: XGBoost works in single precision


class Scorer(Protocol):
    def margins(self, frame: Any) -> Floats: ...


@dataclass(frozen=True)
class Shap:
    """`base` plus a row's `values` is its margin: positive where a binary model decides for the positive class."""

    values: Floats  # (rows, columns, classes explained)
    base: Floats
    margins: Floats
    exact: bool

    def __post_init__(self) -> None:
        if not np.allclose(self.base + self.values.sum(axis=1), self.margins, rtol=0, atol=2 * _TOLERANCE):
            raise AssertionError("The SHAP values do not add up to the model's output.")


def exact_shap(model: Model, inputs: pd.DataFrame, rows: Integers, reference: Integers) -> Shap | None:
    """For logistic regression and XGBoost, where all that the rest of the artifact adds is a shift for each group."""
    from xgboost import XGBClassifier

    learner = model.learner
    if type(learner) not in (LogisticRegression, XGBClassifier) or isinstance(model.encoder, RawEncoder):
        return None
    X, margins = model.encode(inputs), contrasts(model.margins(inputs))
    raw = learner.predict(X, output_margin=True) if isinstance(learner, XGBClassifier) else learner.decision_function(X)
    shifts = margins - contrasts(raw.reshape(len(X), -1))
    names = list(inputs.columns)
    groups = np.zeros(inputs.shape, dtype=int)
    if model.protected_inputs:
        places = [names.index(find_column(names, name)) for name in model.protected_inputs]
        groups[:, places] = value_codes(model.groups(inputs)[list(model.protected_inputs)])
    _, examples, cell = np.unique(groups, axis=0, return_index=True, return_inverse=True)
    if not np.allclose(shifts, shifts[examples[cell]], rtol=0, atol=_TOLERANCE):
        return None

    by_column, base = _learner_shap(learner, X[rows], X[reference])
    sources = {name: names.index(find_column(names, name)) for name in model.features}
    values = np.zeros((len(rows), len(names), margins.shape[1]))
    for name, part in zip(model.encoder.sources, contrasts(by_column).swapaxes(0, 1), strict=True):
        values[:, sources[name]] += part

    def shift(donors: Integers) -> Floats:
        mixed = mixed_rows(inputs, donors)
        scores = learner.predict_proba(model.encode(mixed)).astype(float)
        return contrasts(model.margins(mixed) - log_scores(scores))

    background = reference[:MOST_BACKGROUND_ROWS]
    values += shapley_values(shift, groups, examples, background, np.random.default_rng(0))[cell[rows]]
    return Shap(values, contrasts(base) + shifts[background].mean(axis=0), margins[rows], exact=True)


def _learner_shap(learner: Any, X: Floats, reference: Floats) -> tuple[Floats, Floats]:
    """(rows, encoded columns, outputs), and the base value of each output."""
    if isinstance(learner, LogisticRegression):
        centre = reference.mean(axis=0)
        return (X - centre)[:, :, None] * learner.coef_.T, learner.coef_ @ centre + learner.intercept_
    from shap import TreeExplainer

    explainer = TreeExplainer(learner)
    values = explainer.shap_values(X, check_additivity=False)
    return values.reshape(*X.shape, -1).astype(float), np.atleast_1d(explainer.expected_value)


def sampled_shap(
    model: Scorer, inputs: pd.DataFrame, rows: Integers, reference: Integers, calls: int, seed: int
) -> Shap:
    """For any model, from about `calls` predictions. The background is spread over the reference rows' margins."""
    margins = contrasts(model.margins(inputs))
    affordable = np.clip(calls // (2 * len(rows) * inputs.shape[1]), FEWEST_BACKGROUND_ROWS, MOST_BACKGROUND_ROWS)
    size = min(int(affordable), len(reference))
    ranked = reference[np.lexsort((margins[reference, 0], margins[reference].argmax(axis=1)))]
    background = ranked[((np.arange(size) + 0.5) * len(ranked) / size).astype(int)]

    def mix(donors: Integers) -> Floats:
        return contrasts(model.margins(mixed_rows(inputs, donors)))

    values = shapley_values(mix, value_codes(inputs), rows, background, np.random.default_rng(seed))
    return Shap(values, margins[background].mean(axis=0), margins[rows], exact=False)
