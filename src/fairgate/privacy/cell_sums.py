"""The sums that tie a decision's groups together, which any reader of its tables knows."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import permutations
from typing import NamedTuple

import numpy as np

from fairgate.metrics.arrays import Floats

# A group, as its value in each of its columns. Rows with any value unknown form one group, whose values are all None.
Key = frozenset[tuple[str, str | None]]

TOTAL: Key = frozenset()


class Size(NamedTuple):
    rows: int
    people: int


def sums(groups: Mapping[Key, Size]) -> tuple[Floats, Floats]:
    """Relations, each a row whose terms add up to zero, and the number of people behind each column.

    The first columns are `groups`, in order. The rest are sets of people whom no table lists but subtraction finds,
    such as the women whose race is unknown.
    """
    place = {key: index for index, key in enumerate(groups)}
    sizes = list(groups.values())
    tables: dict[frozenset[str], list[Key]] = defaultdict(list)
    for key in groups:
        tables[frozenset(column for column, _ in key)].append(key)
    relations: list[dict[int, int]] = []

    def balance(wholes: Sequence[int], parts: Sequence[int]) -> list[int]:
        """Record that the wholes are the parts and a remainder. Gives the remainder's column, if it has any rows."""
        terms = dict.fromkeys(wholes, 1) | dict.fromkeys(parts, -1)
        rest = Size(*(sum(sign * sizes[index][field] for index, sign in terms.items()) for field in range(2)))
        remainder = [len(sizes)] if rest.rows else []
        if remainder:
            sizes.append(Size(rest.rows, max(rest.people, 1)))  # a subject with rows in two parts counts in both
        relations.append(terms | dict.fromkeys(remainder, -1))
        return remainder

    def unknown(columns: frozenset[str]) -> list[int]:
        key: Key = frozenset((column, None) for column in columns)
        return [place[key]] if key in place else []

    for narrow, wide in permutations(tables, 2):
        if not narrow:
            balance([place[TOTAL]], [place[key] for key in tables[wide]])
        elif narrow < wide:
            within: dict[Key, list[int]] = defaultdict(list)
            for key in tables[wide]:
                within[frozenset(pair for pair in key if pair[0] in narrow)].append(place[key])
            known = [key for key in tables[narrow] if place[key] not in unknown(narrow)]
            remainders = [index for key in known for index in balance([place[key]], within[key])]
            balance(unknown(wide), unknown(narrow) + remainders)
    for pair in (columns for columns in tables if len(columns) == 2):
        balance([index for column in sorted(pair) for index in unknown(frozenset([column]))], unknown(pair))

    matrix = np.zeros((len(relations), len(sizes)))
    for row, terms in zip(matrix, relations, strict=True):
        row[list(terms)] = list(terms.values())
    return matrix, np.array([size.people for size in sizes], dtype=np.float64)
