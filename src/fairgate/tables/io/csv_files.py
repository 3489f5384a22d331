"""CSV files and sheets: finding their columns, and rewriting those that DuckDB cannot take as they are."""

import csv
import io
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from typing import IO

from fairgate.errors import InputError
from fairgate.tables.io import layout
from fairgate.tables.io.files import File
from fairgate.tables.io.parts import Part

_TAIL_BYTES = 1 << 15


def describe_csv(file: File) -> Part | None:
    """None for an empty file."""
    with _lines(file) as lines:
        head = list(islice(lines, layout.HEAD_ROWS))
        separator = layout.find_separator(head)
        rows = list(layout.split(head, separator))
        if len(head) < layout.HEAD_ROWS:
            layout.refuse_totals(file.name, rows)
        elif not file.compression:
            layout.refuse_totals(file.name, list(layout.split(_last_lines(file), separator)))
    return _describe(file, rows, separator)


def describe_sheet(file: File, wanted: Sequence[str]) -> Part | None:
    from fairgate.tables.io.excel import sheet_rows

    rows = sheet_rows(file, wanted)
    layout.refuse_totals(file.name, rows)
    part = _describe(file, rows[: layout.HEAD_ROWS], ",")
    return part and part.holding(_plain_csv(part, enumerate(rows, 1)))


def rewritten(part: Part) -> Part:
    """Without a title, lines of spaces or mixed line ends. This is slow, and it names the line of any real fault."""
    with _lines(part.file) as lines:
        reader = csv.reader(lines, delimiter=part.separator, skipinitialspace=True, strict=True)
        try:
            return part.holding(_plain_csv(part, ((reader.line_num, row) for row in reader)))
        except csv.Error:
            raise InputError(
                f"{part.file.name} has a quotation mark out of place, at or before line {reader.line_num:,}."
            ) from None


def _describe(file: File, rows: Sequence[layout.Row], separator: str) -> Part | None:
    if not any(map(layout.filled, rows)):
        return None
    header = layout.find_header(rows)
    if layout.is_surely_data(rows, header):
        raise InputError(f"The first row of {file.name} looks like data. The table needs a row of column names.")
    names = layout.column_names(rows[header])
    headless = layout.looks_like_data(rows, header)
    part = Part(file, "csv", names, ("VARCHAR",) * len(names), separator, header, headless)
    return rewritten(part) if file.format != "excel" and (header or not part.is_native) else part


def _plain_csv(part: Part, rows: Iterable[tuple[int, layout.Row]]) -> bytes:
    width = len(part.names)
    text = io.StringIO()
    writer = csv.writer(text, delimiter=part.separator, quoting=csv.QUOTE_ALL)
    named = max(place for place, name in enumerate(part.names, 1) if name or place == 1)
    for line, row in islice(rows, part.header, None):
        if not any(map(str.strip, row)):
            continue
        if len(row) < named or any(map(str.strip, row[width:])):
            raise InputError(
                f"Line {line:,} of {part.file.name} has {len(row)} of {width} cells. Remove any "
                f"footnote, complete the row, or put quotes round values that hold {part.separator!r}."
            )
        writer.writerow([*row[:width], *[""] * (width - len(row))])
    return text.getvalue().encode()


@contextmanager
def _lines(file: File) -> Iterator[IO[str]]:
    try:
        with file.open() as stream:
            yield io.TextIOWrapper(stream, encoding="utf-8-sig", newline="")
    except csv.Error:
        raise InputError(f"{file.name} is not CSV, or has a quotation mark that is never closed.") from None


def _last_lines(file: File) -> list[str]:
    with file.open() as stream:
        stream.seek(max(0, stream.seek(0, io.SEEK_END) - _TAIL_BYTES))
        return [line.decode() for line in stream.read().splitlines()[1:]]
