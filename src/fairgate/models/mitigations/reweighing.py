"""Reweighing (Kamiran and Calders, 2012), with the weights that AIF360 computes."""

import logging
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from fairgate.metrics.arrays import Floats, Integers
from fairgate.models.mitigation import Mitigation, fit_learner
from fairgate.models.sensitive_features import Groups


class Reweighing(Mitigation):
    """Weight the training rows so that the label is independent of the groups. Predictions do not read the group."""

    binary_only = False

    def __init__(self, estimator: Any = None) -> None:
        self.estimator = estimator

    def _fit(self, X: Floats, y: Integers, groups: Groups, weight: Floats | None) -> None:
        self.estimator_ = fit_learner(self.estimator, X, y, independence_weights(y, groups.cell, weight))


def independence_weights(y: Integers, cell: Integers, weight: Floats | None) -> Floats:
    """P(cell) P(label) / P(cell, label) for each row, times its own weight."""
    rows = pd.DataFrame(index=pd.Index(cell, name="cell"), data={"row": 0})
    with np.errstate(divide="ignore", invalid="ignore"):  # AIF360 also divides for cells that no row is in
        _, weights = _aif360_reweighing()("cell").fit_transform(rows, y, sample_weight=weight)
    return np.asarray(np.nan_to_num(weights), dtype=float)


@cache
def _aif360_reweighing() -> Any:
    """AIF360 logs a warning on the root logger for each optional library that it misses."""
    root, silence = logging.getLogger(), logging.NullHandler()
    root.addHandler(silence)  # or `logging.warning` would install a handler of its own
    root.addFilter(_not_from_aif360)
    try:
        from aif360.sklearn.preprocessing import Reweighing as Weights
    finally:
        root.removeHandler(silence)
    return Weights


def _not_from_aif360(record: logging.LogRecord) -> bool:
    return "aif360" not in record.pathname
