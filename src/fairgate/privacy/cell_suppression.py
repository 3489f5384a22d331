"""Which large groups must lose their exact figures, so that no small group's follow by subtraction.

Every count adds: a group is the sum of its intersections, and each attribute's groups sum to the total. These
relations are linear, so what a reader can work out is their row space. Groups are taken out of the reader's hands,
cheapest first, until that space holds no small group and no remainder of a few people.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from fairgate.metrics.arrays import Flags, Floats
from fairgate.privacy.cell_sums import Key, Size, sums

_ZERO = 1e-9


def complements(cheapest_first: Mapping[Key, Size], fewest: int) -> set[Key]:
    """The groups of `fewest` people or more that must not be shown exactly."""
    keys = list(cheapest_first)
    relations, sizes = sums(cheapest_first)
    small = sizes < fewest
    remainders = np.vstack([(relations > 0) & small, (relations < 0) & small]).astype(np.float64)
    remainders = remainders[_telling(remainders, sizes, fewest) & (remainders.sum(axis=1) > 1)]
    # Wide groups first, so that what is left is stated in the finest ones and nobody is counted twice.
    widths = [len(key) for key in keys] + [np.inf] * (len(sizes) - len(keys))
    pivots = _solve_for(relations, sorted(np.flatnonzero(small), key=lambda place: (widths[place], -sizes[place])))

    def withhold(place: int) -> None:
        """The reader spends one relation on the new unknown. One without a small group costs them least."""
        if rows := _rows_with(relations, place):
            row = min(rows, key=lambda row: pivots[row] >= 0)
            _eliminate(relations, row, place)
            relations[row], pivots[row] = 0, -1

    for unlisted in np.flatnonzero(~small[len(keys) :]):
        withhold(len(keys) + int(unlisted))
    hidden: set[Key] = set()
    while (exposure := _exposure(relations, pivots, remainders, sizes, small, fewest)) is not None:
        place = int(np.flatnonzero((np.abs(exposure) > _ZERO) & ~small)[0])
        hidden.add(keys[place])
        withhold(place)
    return hidden


def _solve_for(relations: Floats, places: Sequence[int]) -> list[int]:
    """Reduce the relations in place over these columns. Gives each row's pivot column, or -1."""
    pivots = [-1] * len(relations)
    for place in places:
        row = next((row for row in _rows_with(relations, place) if pivots[row] < 0), None)
        if row is not None:
            _eliminate(relations, row, place)
            pivots[row] = place
    return pivots


def _rows_with(relations: Floats, place: int) -> list[int]:
    return [int(row) for row in np.flatnonzero(np.abs(relations[:, place]) > _ZERO)]


def _eliminate(relations: Floats, row: int, place: int) -> None:
    relations[row] /= relations[row, place]
    others = [other for other in _rows_with(relations, place) if other != row]
    relations[others] -= np.outer(relations[others, place], relations[row])


def _telling(members: Floats, sizes: Floats, fewest: int) -> Flags:
    """Whether the sum over each row's small groups says too much: it is of few people, or fixes each group's size."""
    groups, pooled = members.sum(axis=1), members @ sizes
    telling: Flags = (groups > 0) & ((pooled < fewest) | (pooled == groups) | (pooled == groups * (fewest - 1)))
    return telling


def _exposure(
    relations: Floats, pivots: Sequence[int], remainders: Floats, sizes: Floats, small: Flags, fewest: int
) -> Floats | None:
    """A relation that states too few people's figures in terms of groups that are still shown."""
    rows = [row for row, pivot in enumerate(pivots) if pivot >= 0]
    solved = relations[rows]
    attempts = remainders[:, [pivots[row] for row in rows]] @ solved
    reached = np.abs(attempts - remainders)[:, small].max(axis=1, initial=0) < _ZERO
    for candidates in (attempts[reached], solved):
        involved = np.abs(candidates) > _ZERO
        members = involved[:, small].astype(np.float64)
        exposed = _telling(members, sizes[small], fewest) & involved[:, ~small].any(axis=1)
        if exposed.any():
            found: Floats = candidates[exposed.argmax()]
            return found
    return None
