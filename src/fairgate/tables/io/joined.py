"""Rows whose protected attributes are kept in a second table, and joined by an identifier."""

from collections.abc import Sequence
from dataclasses import dataclass

from fairgate.errors import InputError
from fairgate.tables.io.files import Source
from fairgate.tables.io.table import SAMPLE_ROWS, Table


@dataclass(frozen=True, eq=False)
class Joined:
    """A source. Of `attributes`, only the `columns` that `rows` lack are read."""

    rows: Source
    attributes: Source
    id: str
    columns: tuple[str, ...]
    is_checked: bool = False  # for repeated identifiers


class JoinedTable(Table):
    """A row that finds no match has no value in the joined columns."""

    def __init__(self, rows: Table, attributes: Table, key: str, taken: Sequence[str]) -> None:
        own = [
            name for name in attributes.names if rows.has(name) and attributes.column(name) != attributes.column(key)
        ]
        notes = [f"{name!r} is in both tables, and is taken from the rows themselves." for name in own]
        types = {**rows.types, **{name: attributes.type(name) for name in taken}}
        super().__init__(
            rows.session, f"{rows.view}_joined", types, None, (*rows.notes, *attributes.notes, *notes), rows
        )
        self._rows, self._attributes = rows, attributes
        are_whole = rows.is_whole(key) and attributes.is_whole(key)
        mine, theirs = (table.column(key) if are_whole else table.key(key) for table in (rows, attributes))
        self._join = f"LEFT JOIN {attributes.view} ON {mine} = {theirs}"
        self.fetch(f"CREATE TEMP VIEW {self.view} AS FROM {rows.view} {self._join}")

    @property
    def unjoined(self) -> str:
        return self._rows.view

    @property
    def sample(self) -> str:
        name = f"{self.view}_sample"
        self.fetch_once(f"CREATE TEMP TABLE {name} AS FROM (FROM {self.unjoined} LIMIT {SAMPLE_ROWS}) {self._join}")
        return name

    def column(self, name: str) -> str:
        return self._owner(name).column(name)

    def number(self, name: str) -> str:
        return self._owner(name).number(name)

    def locate(self, condition: str) -> str:
        if f"{self._attributes.view}_" in condition:
            return f"{self._attributes.locate(condition)} of the attributes"
        return self._rows.locate(condition)

    def _owner(self, name: str) -> Table:
        return self._attributes if self.has(name) and not self._rows.has(name) else self._rows


def refuse_repeats(attributes: Table, key: str) -> None:
    """A row would be counted once for each of its matches."""
    ids = attributes.column(key) if attributes.is_whole(key) else attributes.key(key)
    [(repeats,)] = attributes.fetch(
        f"SELECT count(k) - count(DISTINCT k) FROM (SELECT {ids} AS k FROM {attributes.view})"
    )
    if repeats:
        raise InputError(
            f"The identifier {key!r} repeats in the table of attributes: {repeats:,} of its rows have an earlier "
            "row's. Give that table one row for each identifier."
        )
