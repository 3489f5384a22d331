"""Many files as one SQL view, whatever the order and types of their columns."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import groupby

import duckdb

from fairgate.errors import InputError
from fairgate.tables.io.csv_files import rewritten
from fairgate.tables.io.parts import Part, damaged
from fairgate.tables.io.session import Session

# What DuckDB raises over a file's content. Its messages quote the row at fault, so none is passed on or chained.
CONTENT_ERRORS = (duckdb.InvalidInputException, duckdb.IOException, duckdb.ConversionException, UnicodeDecodeError)


@dataclass(frozen=True)
class Files:
    """All that another process needs to make the same view."""

    parts: tuple[Part, ...]
    types: Mapping[str, str]  # by column name

    def create_view(self, session: Session, view: str) -> None:
        try:
            session.connection.execute(f"CREATE OR REPLACE TEMP VIEW {view} AS {self._query(session, view)}")
        except (*CONTENT_ERRORS, duckdb.BinderException):
            first = self.parts[0].file.name + (" or a file beside it" if len(self.parts) > 1 else "")
            raise InputError(f"Cannot read {first}: it has gone, or has keys that differ only in case.") from None

    def mended(self, session: Session) -> "Files":
        """With the CSV files that DuckDB rejects rewritten. Raises for a file that is past mending."""
        return replace(self, parts=tuple(self._mended(session, part) for part in self.parts))

    def _query(self, session: Session, view: str) -> str:
        def shape(part: Part) -> tuple[str, str, tuple[str, ...], tuple[str, ...]]:
            fields = (
                f"{part.select(name, required=False)[0]}::{kind} AS {view}_{place}"
                for place, (name, kind) in enumerate(self.types.items())
            )
            return ", ".join(fields), part.scan([]), part.names, part.types

        scans = []
        for (fields, *_), alike in groupby(self.parts, shape):
            parts = list(alike)
            scans.append(f"SELECT {fields} FROM {parts[0].scan([session.address(part) for part in parts])}")
        return " UNION ALL ".join(scans)

    def _mended(self, session: Session, part: Part) -> Part:
        alone = replace(self, parts=(part,))._query(session, "part")
        try:
            session.connection.execute(f"SELECT max(hash(COLUMNS(*))) FROM ({alone})").fetchall()
        except CONTENT_ERRORS as error:
            fault = damaged(part, error)
        else:
            return part
        if part.format == "csv" and part.content is None:
            return rewritten(part)
        raise fault
