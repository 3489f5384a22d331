"""A study's results, in the shape that a card and a report page both show."""

from typing import Literal

from fairgate.schema import Record


class StudyTable(Record):
    title: str
    columns: tuple[str, ...]
    rows: tuple[tuple[str | int | float | None, ...], ...]


class StudyReport(Record):
    format: Literal[1] = 1
    title: str
    findings: tuple[str, ...]
    tables: tuple[StudyTable, ...] = ()
    caveats: tuple[str, ...] = ()
