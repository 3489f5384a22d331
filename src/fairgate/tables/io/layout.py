"""Where the table lies in a CSV file or a sheet: its separator, its header and its last row."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from fairgate.errors import InputError
from fairgate.values import is_number, tidy

Row = Sequence[str]
HEAD_ROWS = 200
_SEPARATORS = "\t;|,"  # a tie goes to the first, since commas also occur inside names and numbers
_TOTAL = re.compile(r"(grand |sub)?totals?:?|sum:?", re.IGNORECASE)


def split(lines: Iterable[str], separator: str) -> Iterator[list[str]]:
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def filled(row: Row) -> int:
    return sum(1 for cell in row if cell.strip())


def find_separator(lines: Sequence[str]) -> str:
    """The one that splits the most lines into the same number of cells."""

    def agreeing(separator: str) -> tuple[int, bool]:
        if not any(separator in line for line in lines):
            return 0, separator == ","
        rows = list(split(lines, separator))
        widths = Counter(len(row) for row in rows if len(row) > 1)
        return max(widths.values(), default=0), bool(widths)

    return max(_SEPARATORS, key=agreeing)


def find_header(rows: Sequence[Row]) -> int:
    """The place of the row of column names, below any title. Some row must have a value."""
    counts = [filled(row) for row in rows]
    # The widest row that is not a lone stray: titles are narrower, and so are rows with gaps.
    ordered = sorted(counts, reverse=True)
    full = ordered[1] if len(ordered) > 2 and ordered[1] else ordered[0]
    first = next(place for place, count in enumerate(counts) if count >= full)
    # A header with an unnamed column, such as pandas' index, is narrower than the data below it.
    above = [place for place in range(first) if counts[place] > full / 2]
    if not above or not looks_like_data(rows, first):
        return first
    return next((place for place in reversed(above) if not looks_like_data(rows, place)), above[0])


def looks_like_data(rows: Sequence[Row], place: int) -> bool:
    """Whether a row holds numbers, or words that come again below it, as names of columns seldom do."""
    return any(map(is_number, rows[place])) or _words_recur(rows, place)


def is_surely_data(rows: Sequence[Row], place: int) -> bool:
    numbers = [is_number(cell) for cell in rows[place] if cell.strip()]
    return all(numbers) or (any(numbers) and _words_recur(rows, place))


def _words_recur(rows: Sequence[Row], place: int) -> bool:
    below = [row for row in rows[place + 1 :] if row != rows[place]]
    words = [(column, cell) for column, cell in enumerate(rows[place]) if cell.strip() and not is_number(cell)]
    return any(column < len(row) and row[column] == cell for column, cell in words for row in below)


def column_names(header: Row) -> tuple[str, ...]:
    return tuple(tidy(cell) for cell in header)


def refuse_totals(name: str, last_rows: Sequence[Row]) -> None:
    """A row of totals would be counted as a person."""
    firsts = [next(cell for cell in row if cell.strip()).strip() for row in last_rows if filled(row)]
    if len(firsts) > 1 and _TOTAL.fullmatch(firsts[-1]) and firsts[-1] not in firsts[:-1]:
        raise InputError(f"The last row of {name} looks like a row of totals. Remove it: each row must be one case.")
