"""The rows of an Excel or OpenDocument workbook, as text."""

import io
from collections.abc import Sequence
from contextlib import suppress

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, MergedCellsNotSupported

from fairgate.errors import InputError, unknown_name
from fairgate.tables.columns import matching_columns
from fairgate.tables.io.files import File
from fairgate.tables.io.layout import HEAD_ROWS, filled


def sheet_rows(file: File, wanted: Sequence[str]) -> list[list[str]]:
    """The rows of the sheet that was named, or else of the only one that could be meant."""
    with file.open() as stream:
        content = io.BytesIO(stream.read())
    try:
        book = CalamineWorkbook.from_filelike(content)
        if file.sheet is not None and file.sheet not in book.sheet_names:
            raise unknown_name("sheet", file.sheet, book.sheet_names, file.name)
        names = book.sheet_names if file.sheet is None else [file.sheet]
        sheets = {name: _rows(book.get_sheet_by_name(name, load_merged_cells=True)) for name in names}
    except CalamineError:
        raise InputError(f"{file.name} is not a workbook, or is damaged or protected by a password.") from None
    used = {name: rows for name, rows in sheets.items() if any(map(filled, rows))}
    fitting = {name: rows for name, rows in used.items() if _has_columns(rows, wanted)} or used
    if len(fitting) > 1:
        raise InputError(
            f"{file.name} has several sheets: {', '.join(map(repr, fitting))}. "
            f"Name one, or each in turn, as in '{file.name}#{next(iter(fitting))}'."
        )
    return next(iter(fitting.values()), [])


def _rows(sheet: CalamineSheet) -> list[list[str]]:
    rows = [list(map(_text, row)) for row in sheet.to_python(skip_empty_area=False)]
    # A cell merged down a column shows its value beside each of those rows, and stores it in the first.
    with suppress(MergedCellsNotSupported):
        for (top, left), (bottom, _) in sheet.merged_cell_ranges:
            for row in rows[top + 1 : bottom + 1]:
                row[left : left + 1] = rows[top][left : left + 1]
    return rows


def _has_columns(rows: list[list[str]], wanted: Sequence[str]) -> bool:
    return any(all(matching_columns(row, name) for name in wanted) for row in rows[:HEAD_ROWS] if filled(row) > 1)


def _text(cell: object) -> str:
    # A workbook stores whole numbers as floats.
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)
