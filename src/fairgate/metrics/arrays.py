"""Array types, and the arithmetic on them that every count needs."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats: TypeAlias = NDArray[np.floating[Any]]
Integers: TypeAlias = NDArray[np.integer[Any]]
Flags: TypeAlias = NDArray[np.bool_]


def divide(top: ArrayLike, bottom: ArrayLike) -> Floats:
    """0/0 is NaN and x/0 is infinite, without a warning."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.asarray(np.true_divide(top, bottom), dtype=np.float64)


def cross_sums(row: Integers, column: Integers | int, amount: Floats | Integers, height: int, width: int) -> Floats:
    """A table in which each amount is added at its row and column."""
    sums = np.bincount((row * width + column).ravel(), amount.ravel(), height * width)
    return sums.astype(np.float64).reshape(height, width)


def log_scores(scores: Floats) -> Floats:
    """Finite even where a learner is certain."""
    return np.asarray(np.log(scores.clip(min=1e-6)))
