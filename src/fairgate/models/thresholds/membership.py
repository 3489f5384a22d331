"""How likely the permitted features make each group, for cut-offs that may not read the group itself."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from fairgate.metrics.arrays import Floats, Integers
from fairgate.models.folds import assign_folds, parallel_fit
from fairgate.models.sensitive_features import Groups

_MOST_GROUPS = 8  # of one attribute, the largest: each costs a model
_FEWEST_ROWS = 30
_MOST_ROWS = 100_000
_TREES = {"n_estimators": 50, "max_depth": 4, "learning_rate": 0.25, "min_child_weight": 10, "n_jobs": 1}


@dataclass(frozen=True)
class Membership:
    models: list[Any]  # one for each group that is inferred
    chances: Floats  # for the training rows, each from models that did not see it


def infer_membership(X: Floats, y: Integers, groups: Groups, subjects: Integers | None) -> Membership:
    """With a binary label, the chances are learned given the label, since error rates are rates within one label."""
    binary = y.max() == 1
    inputs = np.column_stack([X, y]).astype(np.float32) if binary else X
    half = assign_folds(y, groups.cell, subjects, 2, seed=0)
    parts = [np.flatnonzero(half == 0), np.flatnonzero(half == 1), np.arange(len(y))]
    jobs = [(rows[:: len(rows) // _MOST_ROWS + 1], target) for rows in parts for target in _targets(groups, half)]
    models = parallel_fit(partial(_fit, inputs), jobs)
    count = len(models) // len(parts)
    chances = np.empty((len(y), count * (1 + binary)))
    chances[parts[0]] = group_chances(models[count : 2 * count], X[parts[0]])
    chances[parts[1]] = group_chances(models[:count], X[parts[1]])
    return Membership(models[2 * count :], chances)


def group_chances(models: list[Any], X: Floats) -> Floats:
    """A column for each inferred group; with a binary label, first as if negative and then as if positive."""
    if not models:
        return np.empty((len(X), 0))
    given_label = models[0].n_features_in_ > X.shape[1]
    inputs = [np.column_stack([X, np.full(len(X), label, X.dtype)]) for label in (0, 1)] if given_label else [X]
    return np.column_stack([model.predict_proba(rows)[:, 1] for rows in inputs for model in models]).astype(float)


def _targets(groups: Groups, half: Integers) -> list[Any]:
    """The largest group of each attribute is what the others leave, and needs no model."""
    targets = []
    for codes in groups.codes.T:
        by_size = np.argsort(-np.bincount(codes[codes >= 0]), kind="stable")
        targets += [codes == group for group in by_size[1:_MOST_GROUPS]]
    return [target for target in targets if np.bincount(half[target], minlength=2).min() >= _FEWEST_ROWS / 2]


def _fit(inputs: Floats, job: tuple[Integers, Any]) -> Any:
    from xgboost import XGBClassifier

    rows, target = job
    return XGBClassifier(**_TREES).fit(inputs[rows], target[rows].astype(int))
