"""Tables for spreadsheets, in which text stays text."""

import csv
import io
from collections.abc import Mapping, Sequence
from pathlib import Path

from fairgate.errors import InputError
from fairgate.files import write_whole

_STARTS_A_FORMULA = ("=", "+", "-", "@", "\uff1d", "\uff0b", "\uff0d", "\uff20")


def write_spreadsheet(path: Path | str, rows: Sequence[Mapping[str, object]]) -> Path:
    """Write a CSV file, whole or not at all. Text that a spreadsheet would run gets a leading apostrophe."""
    if Path(path).suffix.lower() != ".csv":
        raise InputError(f"Results are exported as CSV, so {path} must end in .csv.")
    return write_whole(Path(path), spreadsheet(rows))


def spreadsheet(rows: Sequence[Mapping[str, object]]) -> bytes:
    names = list(dict.fromkeys(name for row in rows for name in row))
    text = io.StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(map(_inert, names))
    writer.writerows([_inert(row.get(name)) for name in names] for row in rows)
    return text.getvalue().encode("utf-8-sig")  # Excel needs the mark to see UTF-8


def _inert(value: object) -> object:
    if not isinstance(value, str):
        return value
    # Where the list separator is a semicolon, Excel ignores the quotes and starts a new cell after each one.
    pieces = value.split(";")
    return ";".join(
        f"'{piece}" if piece.lstrip(' \t\r\n"').startswith(_STARTS_A_FORMULA) else piece for piece in pieces
    )
