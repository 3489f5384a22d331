"""A small linear programme, solved without the third of a second that importing scipy.optimize costs."""

import numpy as np

from fairgate.metrics.arrays import Floats

_TOLERANCE = 1e-9


def least_cost(cost: Floats, weights: Floats, bounds: Floats) -> float | None:
    """The least `cost @ x` with `weights @ x <= bounds` and `x >= 0`, or None if there is no such x.

    No cost may be negative, so that the dual simplex method can start from zero. Bland's rule keeps it from cycling.
    """
    table = np.block([[weights, bounds[:, None]], [-cost[None, :], np.zeros((1, 1))]])
    free, basic = np.arange(len(cost)), np.arange(len(bounds)) + len(cost)
    while len(broken := np.flatnonzero(table[:-1, -1] < -_TOLERANCE)):
        row = broken[basic[broken].argmin()]
        helpful = np.flatnonzero(table[row, :-1] < -_TOLERANCE)
        if not len(helpful):
            return None
        prices = table[-1, helpful] / table[row, helpful]
        cheapest = helpful[prices <= prices.min() + _TOLERANCE]
        column = cheapest[free[cheapest].argmin()]
        pivot, others = table[row, column], table[:, column].copy()
        table[:, column] = 0
        table[row, column] = 1
        scaled = table[row] / pivot
        table -= others[:, None] * scaled
        table[row] = scaled
        free[column], basic[row] = basic[row], free[column]
    return float(table[-1, -1])
