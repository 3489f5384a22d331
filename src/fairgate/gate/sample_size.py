"""About how many more rows would settle a check, found by judging the same rates at larger sizes."""

from collections.abc import Callable
from math import ceil, floor, log10

import numpy as np

from fairgate.metrics.arrays import Flags, Floats

MOST_ROWS = 1e9
_HALVINGS = 11


def fewest_rows(enough: Callable[[Floats], Flags], start: Floats, most: Floats) -> Floats:
    """For each entry, the least size from `start` to `most` that is enough, to about 1%. NaN if there is none."""
    short, ample = start, most
    reachable = enough(ample)
    if not reachable.any():
        return np.full(len(start), np.nan)
    for _ in range(_HALVINGS):
        middle = np.sqrt(short * ample)
        met = enough(middle)
        short, ample = np.where(met, short, middle), np.where(met, middle, ample)
    return np.where(reachable, ample, np.nan)


def about(rows: float) -> int:
    """Rounded up to two significant figures."""
    step: int = 10 ** max(floor(log10(max(rows, 1))) - 1, 0)
    return ceil(rows / step) * step
