"""Columns that give each row's probability of being in each group, as SQL for their sums."""

from collections.abc import Iterable, Sequence
from itertools import combinations_with_replacement, product
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fairgate.errors import InputError
from fairgate.policy import Attribute
from fairgate.tables.io.table import Table

_SUM_TOLERANCE = 0.03  # each probability may have been rounded to two places


def _shares(table: Table, attribute: Attribute) -> list[str]:
    def number(name: str) -> str:
        """Looking for NaN in each column would double the scan's time, so it is looked for in their total."""
        return f"{table.column(name)}::DOUBLE" if table.is_numeric(name) else table.number(name)

    numbers = [number(name) if table.has(name) else "NULL::DOUBLE" for name in attribute.probabilities.values()]
    return [*numbers, f"(1 - {numbers[0]})"] if len(numbers) == 1 else numbers


def _is_sound(shares: Iterable[str]) -> str:
    """NULL for a row that has no probabilities."""
    shares = list(shares)
    total, least = " + ".join(f"coalesce({share}, 0)" for share in shares), f"least({', '.join(shares)})"
    return f"nullif(abs({total} - 1) + ({least} < 0)::TINYINT, 'nan') <= {_SUM_TOLERANCE}"


class MembershipSql(NamedTuple):
    shares: dict[str, str]  # what to select from each row, by name
    states: list[str]  # from those, for each attribute: whether a row's are sound
    sums: dict[str, str]  # of those. A weight is named `w`

    @classmethod
    def of(cls, table: Table, attributes: Sequence[Attribute], weighted: bool = False) -> "MembershipSql":
        found = cls({}, [], {})
        factors = {"p": "coalesce(w, 0) * ", "q": "coalesce(w * w, 0) * "} if weighted else {"p": ""}
        for at, attribute in enumerate(each for each in attributes if each.probabilities):
            shares = {f"b{at}_{place}": sql for place, sql in enumerate(_shares(table, attribute))}
            found.shares.update(shares)
            found.states.append(_is_sound(shares))
            found.sums.update({f"m{name}": f"coalesce(sum({factors['p']}{name}), 0)" for name in shares})
            for (kind, factor), (one, other) in product(factors.items(), combinations_with_replacement(shares, 2)):
                found.sums[f"{kind}{one}{other}"] = f"coalesce(sum({factor}{one} * {other}), 0)"
        return found

    def beside(self, rows: str) -> str:
        """A relation, with the shares among its columns."""
        return f"(SELECT *{''.join(f', {sql} AS {name}' for name, sql in self.shares.items())} FROM {rows})"


def gather_memberships(
    fields: dict[str, NDArray[Any]], probable: Sequence[Attribute], are_sound: Sequence[NDArray[Any]] = ()
) -> dict[str, NDArray[Any]]:
    """With the sums of `MembershipSql` as the arrays that `Evidence` has: zero in the tallies that are not sound."""
    for at, is_sound in enumerate(are_sound):
        fields = fields | {
            name: np.where(is_sound, sums, 0) for name, sums in fields.items() if name[1:].startswith(f"b{at}_")
        }
    names: dict[str, list[str]] = {"membership": [], "membership_products": [], "membership_squares": []}
    for at, attribute in enumerate(probable):
        places = range(len(attribute.probable_groups))
        pairs = [f"b{at}_{min(pair)}b{at}_{max(pair)}" for pair in product(places, places)]
        names["membership"] += [f"mb{at}_{place}" for place in places]
        names["membership_products"] += [f"p{pair}" for pair in pairs]
        names["membership_squares"] += [f"q{pair}" for pair in pairs if f"q{pair}" in fields]
    parts = {name for each in names.values() for name in each}
    arrays = {field: np.nan_to_num(np.column_stack([fields[n] for n in each])) for field, each in names.items() if each}
    return {name: values for name, values in fields.items() if name not in parts} | arrays


def refuse_unsound(table: Table, attribute: Attribute) -> None:
    for name in attribute.probabilities.values():
        outside = f"{table.number(name)} NOT BETWEEN 0 AND 1"
        if table.fetch(f"SELECT 1 FROM {table.view} WHERE {outside} LIMIT 1"):
            raise InputError(
                f"The probability {name!r} is not a number from 0 to 1 in {table.locate(outside)}. "
                "If it is in percent, divide it by 100."
            )
    where = table.locate(f"NOT ({_is_sound(_shares(table, attribute))})")
    raise InputError(
        f"The probabilities of {attribute.name!r} do not sum to about 1 in {where}. "
        "Name a column for every group, and leave all of them empty in a row that has none."
    )
