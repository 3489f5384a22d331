"""Tells copied rows from different people whose rows happen to be equal.

Where rows are equal by chance, rows that differ in just one column are about as common. Copies have no such near
twins.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fairgate.metrics.arrays import Flags, Floats, Integers

Hashes = NDArray[np.uint64]

_FEWEST_REPEATED = 20  # different rows
# Times the repeats that near twins explain. Columns that predict each other make twins rarer, so it takes a wide
# margin to call some rows copies, and a narrower one where most rows repeat.
_FAR_BEYOND_CHANCE, _BEYOND_CHANCE, _MOST_OF_THEM = 10, 3, 0.6
_MANY_TIMES = 5
_NEARLY_UNIQUE = 0.9
_MERGING, _MOST_STAMPS = 0.9, 4
_TIME = re.compile(r"\d{4}-\d\d-\d\d.*|\d\d?[/.-]\d\d?[/.-]\d{2,4}.*|\d\d?:\d\d.*")


@dataclass(frozen=True)
class Copies:
    rows: Flags  # all but the first of each
    ignored: tuple[str, ...]  # the columns that they may differ in


class _Column:
    def __init__(self, place: int, values: "pd.Series[float]") -> None:
        codes, distinct = pd.factorize(values)
        self.name, self.codes = str(values.name), codes.astype(np.int64) + 1
        self.hashes: Hashes = pd.util.hash_array(self.codes.astype(np.uint64) + (np.uint64(place) << np.uint64(40)))
        is_time = pd.api.types.is_datetime64_any_dtype(values) or all(_TIME.fullmatch(str(v)) for v in distinct[:20])
        is_key = len(distinct) >= (len(values) if values.dtype.kind == "f" else _NEARLY_UNIQUE * len(values))
        self.is_stamp = is_time or is_key
        self.is_measurement = values.dtype.kind == "f" and bool(np.any(np.asarray(distinct) % 1))


def find_copies(
    frame: pd.DataFrame, groups: Sequence[Integers], people: Integers, roles: Sequence[str], inputs: Sequence[str]
) -> Copies:
    """Rows are compared without identifiers and times, and on a model's `inputs` alone. `roles` always count.

    `groups` has each row's group on each attribute. Equal rows of one of the `people` are one person's anyway.
    """
    columns = [_Column(place, frame[name]) for place, name in enumerate(frame.columns)]
    content = [column for column in columns if not column.is_stamp or column.name in roles]
    essential = [column for column in columns if inputs and column.name in (*roles, *inputs)]
    found = Copies(np.zeros(len(frame), dtype=bool), ())
    for compared in _column_sets(content, essential, roles):
        if (rows := _copied(compared, groups, people)).sum() > found.rows.sum():
            found = Copies(rows, tuple(column.name for column in columns if column not in compared))
    return found


def _column_sets(content: list[_Column], essential: list[_Column], roles: Sequence[str]) -> Iterator[list[_Column]]:
    if others := [column for column in content if column.name not in roles]:
        yield content
        # A batch's number, or the like: a column of few values, without which many rows fall together.
        whole = _row_hashes(content)
        most = _MERGING * len(pd.unique(whole))
        countable = sorted((column for column in others if not column.is_measurement), key=lambda c: c.codes.max())
        stamps = (column for column in countable if len(pd.unique(whole - column.hashes)) <= most)
        for stamp in islice(stamps, _MOST_STAMPS):
            yield [column for column in content if column is not stamp]
    if len(essential) > 1 and essential != content:
        yield essential


def _row_hashes(columns: Sequence[_Column]) -> Hashes:
    total = np.zeros(len(columns[0].hashes), dtype=np.uint64)
    for column in columns:
        total += column.hashes
    return total


def _copied(columns: Sequence[_Column], groups: Sequence[Integers], people: Integers) -> Flags:
    hashes = _row_hashes(columns)
    pattern, distinct = pd.factorize(hashes)
    if len(pattern) - len(distinct) < _FEWEST_REPEATED:
        return np.zeros(len(pattern), dtype=bool)
    first = np.flatnonzero(~pd.Series(pattern).duplicated().to_numpy())
    counts = np.bincount(pd.unique(people * len(first) + pattern) % len(first), minlength=len(first))
    chances = [_chance_of_repeating(distinct - column.hashes[first], column.codes[first]) for column in columns]
    copied = np.full(len(first), _is_multiplied(counts))
    # Copying only a small group, or a few rows many times, must not hide among the others' chance repeats.
    heavy = (counts >= _MANY_TIMES).astype(np.int64)
    for part in (np.zeros_like(heavy), *(group[first] for group in groups), heavy):
        repeated = np.bincount(part, counts > 1)
        expected = np.max([np.bincount(part, chance) for chance in chances], axis=0)
        wholesale = (repeated >= _MOST_OF_THEM * np.bincount(part)) & (part is not heavy)
        beyond = np.where(wholesale, _BEYOND_CHANCE, _FAR_BEYOND_CHANCE)
        copied |= (repeated >= beyond * expected + _FEWEST_REPEATED)[part]
    return np.asarray(copied[pattern] & (people != people[first][pattern]))


def _chance_of_repeating(others: Hashes, value: Integers) -> Floats:
    """For each distinct row, as its near twins in one column suggest. `others` stands for its other columns."""
    family = pd.factorize(others)[0]
    twins = np.bincount(family)[family] - 1
    share = (np.bincount(value)[value] - 1) / np.maximum(len(value) - twins - 1, 1)
    # A column that nearly always has one value would explain any number of repeats.
    return np.asarray(-np.expm1(-twins * share / np.maximum(1 - share, 0.25)))


def _is_multiplied(counts: Integers) -> bool:
    """Coarse rows have near twins whatever happens, but their counts share no factor unless the table was stacked."""
    factor = int(np.gcd.reduce(counts))
    is_a_sample = len(counts) >= _FEWEST_REPEATED and {factor, 2 * factor, 3 * factor} <= set(counts.tolist())
    return factor > 1 and is_a_sample
