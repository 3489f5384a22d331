"""A source as one SQL view, with SQL for its columns as text and as numbers."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

import duckdb

from fairgate.errors import InputError
from fairgate.tables.columns import find_column, matching_columns
from fairgate.tables.io.numbers import Notation, is_missing, is_plain, trimmed
from fairgate.tables.io.session import Session
from fairgate.tables.io.views import CONTENT_ERRORS, Files

Result = TypeVar("Result")
SAMPLE_ROWS = 10_000
_NUMERIC = re.compile(r"U?(TINY|SMALL|BIG|HUGE)INT|U?INTEGER|FLOAT|DOUBLE|DECIMAL\(.*\)|BOOLEAN")


class Table:
    """Select from `view`, name columns through `column`, `text` or `number`, and run SQL through this class.

    That keeps users' text out of the SQL, and their rows out of errors.
    """

    def __init__(
        self,
        session: Session,
        view: str,
        types: Mapping[str, str],
        files: Files | None,
        notes: Sequence[str],
        beside: "Table | None",
    ) -> None:
        self.session = session
        self.view = view
        self.types = types
        self.files = files  # None for a table in memory
        self.notes = tuple(notes)
        self._fetched: dict[str, list[tuple[Any, ...]]] = {}
        self._family: list[Table] = beside._family if beside else []
        self._family.append(self)

    @property
    def names(self) -> list[str]:
        return list(self.types)

    @property
    def unjoined(self) -> str:
        """The view of the same rows without what is joined to them, which is quicker to read."""
        return self.view

    @property
    def sample(self) -> str:
        """SQL for the first rows."""
        return f"(FROM {self.view} LIMIT {SAMPLE_ROWS})"

    @property
    def semicolons(self) -> bool:
        """Spreadsheets save with semicolons where the comma marks decimals."""
        return self.files is not None and all(part.separator == ";" for part in self.files.parts)

    def require(self, names: Sequence[str]) -> None:
        """The files say best why a column is absent, as when they have no row of names."""
        for part in self.files.parts if self.files else ():
            part.require(names)

    def has(self, name: str | None) -> bool:
        return bool(name and matching_columns(self.types, name))

    def type(self, name: str) -> str:
        return self.types[find_column(self.types, name)]

    def is_numeric(self, name: str) -> bool:
        """Whether the source itself types the column as numbers. Every column of a CSV file is text."""
        return bool(_NUMERIC.fullmatch(self.type(name)))

    def is_whole(self, name: str) -> bool:
        return self.type(name).endswith(("INT", "INTEGER"))

    def column(self, name: str) -> str:
        """SQL for the column as it is stored. Grouping by this, and cleaning afterwards, is fastest."""
        return f"{self.view}_{self.names.index(find_column(self.types, name))}"

    def text(self, name: str) -> str:
        """SQL for trimmed text, or NULL where the value is missing."""
        text = f"{self.column(name)}::VARCHAR"
        return f"CASE WHEN {is_plain(text)} THEN {text} WHEN {is_missing(text)} THEN NULL ELSE {trimmed(text)} END"

    def key(self, name: str) -> str:
        """SQL for an identifier that is the same in any letter case, and whether stored as 7, 7.0 or "7"."""
        if self.is_whole(name):
            return f"{self.column(name)}::VARCHAR"
        whole = rf"regexp_replace({self.text(name)}, '^(\d+)\.0+$', '\1')"
        return f"lower(CASE WHEN '.' IN {self.column(name)}::VARCHAR THEN {whole} ELSE {self.text(name)} END)"

    def number(self, name: str) -> str:
        """SQL for a DOUBLE: NULL where the value is missing, and infinite where it is no usable number."""
        if self.is_numeric(name):
            return f"nullif({self.column(name)}::DOUBLE, 'nan')"
        text = f"{self.column(name)}::VARCHAR"
        return Notation(*self.fetch_once(Notation.query(text, self.sample))[0]).number(text, name, self.semicolons)

    def at_least(self, name: str, limit: float) -> str:
        """SQL for whether a number reaches a limit. A 32-bit 0.7 reaches 0.7, as it does in NumPy."""
        return f"{self.number(name)} >= '{float(limit)!r}'::{'FLOAT' if self.type(name) == 'FLOAT' else 'DOUBLE'}"

    def bin(self, name: str, cuts: Sequence[float], missing: Sequence[float] = ()) -> str:
        """SQL for the number of cut points that a number reaches: NULL where it is missing, -1 where it is unusable."""
        reached = " + ".join(f"({self.at_least(name, cut)})::SMALLINT" for cut in cuts)
        place = f"(({reached} + 1) * isfinite({self.number(name)})::SMALLINT - 1)"
        codes = ", ".join(f"'{float(code)!r}'::DOUBLE" for code in missing)
        return f"CASE WHEN {self.number(name)} NOT IN ({codes}) THEN {place} END" if codes else place

    def locate(self, condition: str) -> str:
        """Words for the rows that meet an SQL condition, which help to find them and show none of their values."""
        numbered = f"SELECT {condition} AS found, row_number() OVER () AS place FROM {self.view}"
        [(rows, first)] = self.fetch(f"SELECT count(*), min(place) FROM ({numbered}) WHERE found")
        return f"row {first:,} below the header" if rows == 1 else f"{rows:,} rows (the first is row {first:,})"

    def fetch(self, sql: str) -> list[tuple[Any, ...]]:
        return self._run(lambda: self.session.connection.execute(sql).fetchall())

    def fetch_once(self, sql: str) -> list[tuple[Any, ...]]:
        if sql not in self._fetched:
            self._fetched[sql] = self.fetch(sql)
        return self._fetched[sql]

    def arrays(self, sql: str) -> dict[str, Any]:
        """Columns of the result as NumPy arrays, masked where they are NULL."""
        return self._run(lambda: self.session.connection.execute(sql).fetchnumpy())

    def arrow(self, sql: str) -> Any:
        return self._run(lambda: self.session.connection.sql(sql).to_arrow_table())

    def _run(self, query: Callable[[], Result]) -> Result:
        while True:
            try:
                return query()
            except duckdb.OutOfMemoryException:
                raise InputError("The table is too large to summarise in this machine's memory.") from None
            except CONTENT_ERRORS as error:
                kind = type(error).__name__
            if not any(table._mend() for table in self._family):
                raise InputError(f"The table holds a value that cannot be read ({kind}).")

    def _mend(self) -> bool:
        if self.files is None or (files := self.files.mended(self.session)) == self.files:
            return False
        self.files = files
        files.create_view(self.session, self.view)
        return True
