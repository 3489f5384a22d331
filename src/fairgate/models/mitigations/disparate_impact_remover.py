"""The disparate impact remover (Feldman and others, 2015), as a map that is learned once and applies to any row."""

from typing import Any

import numpy as np

from fairgate.errors import InputError
from fairgate.metrics.arrays import Floats, Integers
from fairgate.models.mitigation import Mitigation, fit_learner
from fairgate.models.raw_columns import numbers_in, with_numbers, without_gaps
from fairgate.models.sensitive_features import Groups

_MOST_KNOTS = 64
_ROWS_PER_KNOT = 10  # so that the model keeps a coarse outline of each column, without its extremes


class DisparateImpactRemover(Mitigation):
    """Move each number towards the value that the median group has at the same quantile. Order within a group is kept.

    `repair_level` is the share of the way, from 0 to 1. Columns of two values are left alone, and so are rows whose
    group is missing or too small to have quantiles.
    """

    binary_only = False
    variants = ({"repair_level": 1.0}, {"repair_level": 0.7})

    def __init__(self, estimator: Any = None, repair_level: float = 1.0) -> None:
        self.estimator = estimator
        self.repair_level = repair_level

    @property
    def reads_groups(self) -> bool:
        return True

    def _fit(self, X: Floats, y: Integers, groups: Groups, weight: Floats | None) -> None:
        if not 0 <= self.repair_level <= 1:
            raise InputError(f"repair_level must be between 0 and 1, not {self.repair_level}.")
        numbers = without_gaps(numbers_in(X))
        between = (numbers.min(axis=0) < numbers) & (numbers.max(axis=0) > numbers)
        self.repaired_columns_ = np.flatnonzero(between.any(axis=0))
        sizes = np.bincount(groups.cell[groups.cell >= 0])
        self.repaired_cells_ = np.flatnonzero(sizes >= 2 * _ROWS_PER_KNOT)
        numbers = numbers[:, self.repaired_columns_]
        ordered = [np.sort(numbers[groups.cell == cell], axis=0) for cell in self.repaired_cells_]
        self.knots_, self.shifts_ = [], []
        for own in ordered:
            count = min(_MOST_KNOTS, len(own) // _ROWS_PER_KNOT)
            knots = _quantiles(own, (np.arange(count)[:, None] + 0.5) / count)
            # Tied values share their middle quantile: a repair that told them apart would have to be random.
            shares = np.empty(knots.shape)
            for at, column in enumerate(own.T):
                ends = [np.searchsorted(column, knots[:, at], side) for side in ("left", "right")]
                shares[:, at] = np.mean(ends, axis=0) / len(own)
            target = np.sort([_quantiles(other, shares) for other in ordered], axis=0)[(len(ordered) - 1) // 2]
            self.knots_.append(knots)
            self.shifts_.append(target - knots)
        self.estimator_ = fit_learner(self.estimator, self._transform(X, groups), y, weight, groups.frame())

    def _transform(self, X: Floats, groups: Groups | None) -> Floats:
        assert groups is not None
        repaired = numbers_in(X)
        for cell, knots, shifts in zip(self.repaired_cells_, self.knots_, self.shifts_, strict=True):
            rows = np.flatnonzero(groups.cell == cell)
            for at, column in enumerate(self.repaired_columns_):
                shift = np.interp(repaired[rows, column], knots[:, at], shifts[:, at])
                repaired[rows, column] += self.repair_level * shift
        return with_numbers(X, repaired)


def _quantiles(ordered: Floats, shares: Floats) -> Floats:
    return np.take_along_axis(ordered, (shares * len(ordered)).astype(int), axis=0).astype(float)
