"""Codes such as 8888 or -9 in a column of quantities. Binned as numbers, they would join an outer group."""

import re
from collections.abc import Sequence

import numpy as np

from fairgate.errors import MIN_GROUP_SIZE, InputError
from fairgate.metrics.arrays import Floats, Integers
from fairgate.policy import Attribute
from fairgate.tables.io.table import Table

_LIKE_A_CODE = re.compile(r"0|-\d|-?([789])\1*\d|-?(\d)\2{2,}\d?|[789]")
_MOST_CODES = 8  # at either end of the range
_FEWEST_QUANTITIES = 4
_A_FEW_ROWS = 5


def likely_codes(values: Floats, rows: Integers, attribute: Attribute) -> list[float]:
    """Whole numbers that lie apart from the others, and look like codes or are common. `values` are distinct."""
    order = np.argsort(values)
    order = order[np.isfinite(values[order]) & ~np.isin(values[order], attribute.missing_numbers)]
    values, rows = values[order], rows[order]
    found: list[float] = []
    for _ in range(2):  # codes at one end stretch the range against which the other end is measured
        for sign in (1, -1):
            kept = ~np.isin(values, found)
            found += (sign * _top_codes((sign * values[kept])[::sign], rows[kept][::sign], sign)).tolist()
    return sorted(set(found) - set(attribute.not_missing))


def _top_codes(values: Floats, rows: Integers, sign: int) -> Floats:
    """The longest run of the highest `values` that are codes. The lowest are looked at with their sign turned."""
    for first in range(max(len(values) - _MOST_CODES, _FEWEST_QUANTITIES), len(values)):
        rest, top = values[:first], values[first:]
        gap, span = top[0] - rest[-1], rest[-1] - rest[0]
        whole = (top % 1 == 0).all()
        shaped = whole and all(_LIKE_A_CODE.fullmatch(f"{sign * value:z.0f}") for value in top)
        negative = sign < 0 and top[0] > 0 >= rest[-1] and first >= 3 * len(top)  # as -1 is, beside ages from 0
        apart = gap > 2.5 * np.median(np.diff(rest))
        if shaped and (negative or (apart and (gap > span or (gap > span / 10 and rows[first:].max() >= _A_FEW_ROWS)))):
            return top
        if whole and apart and gap > span / 4 and rows[first:].min() >= MIN_GROUP_SIZE:
            return top
    return values[:0]


def codes_in(table: Table, rows: str, attribute: Attribute, extremes: Sequence[float] = ()) -> list[float]:
    """Among `rows`, which is SQL. `extremes` are taken to be common values of the column too."""
    number = table.number(attribute.name)
    found = table.arrays(f"SELECT {number} AS value, count(*) AS n FROM {rows} WHERE isfinite({number}) GROUP BY 1")
    unseen = np.setdiff1d(extremes, found["value"])
    sizes = np.concatenate([found["n"], np.full(len(unseen), MIN_GROUP_SIZE)])
    return likely_codes(np.concatenate([found["value"], unseen]), sizes, attribute)


def refuse_codes(attribute: Attribute, codes: Sequence[float]) -> None:
    if codes:
        listed = ", ".join(f"{code:z.0f}" for code in codes)
        raise InputError(
            f"Column {attribute.name!r} has bins, and holds {listed}, far from its other values. Is that a code for "
            f"unknown? If so, add `missing = [{listed}]` to its [[attribute]] in the policy, or give an audit "
            f"--missing {attribute.name}={listed.replace(' ', '')}. If not, add `not_missing = [{listed}]`."
        )
