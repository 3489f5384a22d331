"""Shapley values of any function, by swapping a row's columns in one at a time.

This is the method of SHAP's permutation explainer. That one compiles for many seconds on first use and calls the model
once a row; here many rows go through the model together.
"""

from collections.abc import Callable

import numpy as np

from fairgate.metrics.arrays import Floats, Integers

# Takes, for each column of each made-up row, the real row that lends its value. Returns (rows, outputs).
Mixer = Callable[[Integers], Floats]

CELLS_AT_ONCE = 2_000_000


def shapley_values(
    mix: Mixer, codes: Integers, rows: Integers, background: Integers, random: np.random.Generator
) -> Floats:
    """(rows, columns, outputs), which add up to each row's output less the mean output of the background.

    `codes` is equal where two rows hold the same value. Each background row is walked to each row in one order and in
    its reverse, which is exact for interactions of up to two columns.
    """
    width = codes.shape[1]
    origins = mix(np.repeat(background[:, None], width, axis=1))
    totals = np.zeros((len(rows), width, origins.shape[1]))
    walks = np.arange(len(rows) * len(background))
    for part in np.array_split(walks, min(len(walks), 1 + 2 * len(walks) * width**2 // CELLS_AT_ONCE)):
        row, start = np.divmod(np.tile(part, 2), len(background))
        forwards = random.permuted(np.tile(np.arange(width), (len(part), 1)), axis=1)
        order = np.vstack([forwards, forwards[:, ::-1]])
        # A column that would not change adds nothing, so the model is not asked about it.
        walk, turn = np.nonzero(np.take_along_axis(codes[rows[row]] != codes[background[start]], order, axis=1))
        if not len(walk):
            continue
        swapped = np.argsort(order, axis=1)[walk] <= turn[:, None]
        outputs = mix(np.where(swapped, rows[row[walk], None], background[start[walk], None]))
        first_step = np.diff(walk, prepend=-1) > 0
        previous = np.where(first_step[:, None], origins[start[walk]], np.roll(outputs, 1, axis=0))
        np.add.at(totals, (row[walk], order[walk, turn]), outputs - previous)
    return totals / (2 * len(background))
