"""Which large groups must lose their exact figures, so that no small group's follow by subtraction.

Every count adds: a group is the sum of its intersections, and each attribute's groups sum to the total. These
relations are linear, so what a reader can work out is their row space. Groups are taken out of the reader's hands,
cheapest first, until that space holds no small group and no remainder of a few people.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import combinations

import numpy as np

from fairgate.metrics.arrays import Flags, Floats

# A group, as its value in each of its columns. The empty key is all rows.
Key = frozenset[tuple[str, str | None]]

TOTAL: Key = frozenset()
_ZERO = 1e-9


def complements(people: Mapping[Key, int], fewest: int, cheapest_first: Sequence[Key]) -> set[Key]:
    """The groups of `fewest` people or more that must not be shown exactly. `cheapest_first` orders every key."""
    keys = list(cheapest_first)
    sizes = np.array([people[key] for key in keys], dtype=np.float64)
    small = sizes < fewest
    if not small.any():
        return set()
    relations = _relations(keys)
    remainders = np.vstack([(relations > 0) & small, (relations < 0) & small]).astype(np.float64)
    remainders = np.unique(remainders[_telling(remainders, sizes, fewest)], axis=0)
    # Wide groups first, so that what is left is stated in the finest ones and nobody is counted twice.
    pivots = _solve_for(relations, sorted(np.flatnonzero(small), key=lambda place: (len(keys[place]), -sizes[place])))

    hidden: set[Key] = set()
    while (exposure := _exposure(relations, pivots, remainders, sizes, small, fewest)) is not None:
        place = int(np.flatnonzero((np.abs(exposure) > _ZERO) & ~small)[0])
        hidden.add(keys[place])
        # The reader spends one relation on the new unknown; one without a small group costs them least.
        row = min(np.flatnonzero(np.abs(relations[:, place]) > _ZERO), key=lambda row: pivots[row] >= 0)
        _eliminate(relations, row, place)
        relations[row], pivots[row] = 0, -1
    return hidden


def _relations(keys: Sequence[Key]) -> Floats:
    """One row for each sum that two tables share: one table's cells count +1, the other's -1."""
    tables: dict[frozenset[str], list[int]] = defaultdict(list)
    for place, key in enumerate(keys):
        tables[frozenset(column for column, _ in key)].append(place)
    sums: list[dict[int, int]] = []
    for first, second in combinations(tables, 2):
        shared = first & second
        if any(shared <= table < first or shared <= table < second for table in tables if table not in (first, second)):
            continue  # it follows from the sums through a table that lies between them
        terms: dict[Key, dict[int, int]] = defaultdict(dict)
        for table, sign in ((first, 1), (second, -1)):
            for place in tables[table]:
                terms[frozenset(pair for pair in keys[place] if pair[0] in shared)][place] = sign
        sums += terms.values()
    relations = np.zeros((len(sums), len(keys)))
    for row, signs in zip(relations, sums, strict=True):
        row[list(signs)] = list(signs.values())
    return relations


def _solve_for(relations: Floats, places: Sequence[int]) -> list[int]:
    """Reduce the relations in place over these columns. Gives each row's pivot column, or -1."""
    pivots = [-1] * len(relations)
    for place in places:
        row = next((row for row in np.flatnonzero(np.abs(relations[:, place]) > _ZERO) if pivots[row] < 0), None)
        if row is not None:
            _eliminate(relations, row, place)
            pivots[row] = place
    return pivots


def _eliminate(relations: Floats, row: int, place: int) -> None:
    relations[row] /= relations[row, place]
    others = np.flatnonzero(np.abs(relations[:, place]) > _ZERO)
    others = others[others != row]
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
