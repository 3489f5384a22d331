"""Counts attempts on the same source data, whatever its file, its order or the model's name."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fairgate.registry.ledger.payloads import Attempt, RowSketch
from fairgate.registry.ledger.store import Ledger

_BUCKETS = 512
# Unrelated tables agree on 32 digits, give or take 5.5. Tables that share a tenth of their rows agree on 80.
_AGREEING_DIGITS = 80
_FEWEST_COLUMNS_IN_A_HALF = 3
Hashes = NDArray[np.uint64]


class DataFingerprint:
    """A table, known by min-hash sketches: four bits from each of 512 buckets of rows, which single out nobody."""

    def __init__(self, frame: pd.DataFrame) -> None:
        self._cells = {str(name).casefold(): _cell_hashes(frame[name]) for name in frame.columns}
        self._known: dict[tuple[str, ...], str] = {}

    def sketches(self) -> tuple[RowSketch, ...]:
        """Of whole rows, and of each half of the columns that tells rows apart, in case a column is dropped."""
        names = tuple(sorted(self._cells))
        halves = [half for half in (names[::2], names[1::2]) if self._tells_rows_apart(half)]
        return tuple(
            RowSketch(columns=columns, digits=self._digits(columns)) for columns in (names, *halves) if columns
        )

    def resembles(self, sketch: RowSketch) -> bool:
        if not self._cells.keys() >= set(sketch.columns):
            return False
        return sum(map(str.__eq__, self._digits(sketch.columns), sketch.digits)) >= _AGREEING_DIGITS

    def without(self, part: "DataFingerprint") -> "DataFingerprint":
        columns = sorted(self._cells)
        kept = ~np.isin(self._rows(columns), part._rows(columns))
        rest = DataFingerprint(pd.DataFrame())
        rest._cells = {name: cells[kept] for name, cells in self._cells.items()} if kept.any() else {}
        return rest

    def _rows(self, columns: Sequence[str]) -> Hashes:
        rows = self._cells[columns[0]]
        for name in columns[1:]:
            rows = pd.util.hash_array(rows) + self._cells[name]
        return pd.util.hash_array(rows)

    def _tells_rows_apart(self, columns: Sequence[str]) -> bool:
        return len(columns) >= _FEWEST_COLUMNS_IN_A_HALF and pd.Series(self._rows(columns)).duplicated().mean() < 0.01

    def _digits(self, columns: tuple[str, ...]) -> str:
        if columns not in self._known:
            rows = self._rows(columns)
            buckets = (rows % _BUCKETS).astype(np.intp)
            least = np.full(_BUCKETS, np.iinfo(np.uint64).max, dtype=np.uint64)
            np.minimum.at(least, buckets, rows)
            # An empty bucket borrows from the next, and hashes again, so that nobody's absence shows either.
            filled, every = np.unique(buckets), np.arange(_BUCKETS)
            lender = filled[np.searchsorted(filled, every) % len(filled)]
            mixed = pd.util.hash_array(least[lender] + every.astype(np.uint64))
            self._known[columns] = "".join(f"{digit:x}" for digit in mixed >> np.uint64(60))
        return self._known[columns]


def _cell_hashes(column: "pd.Series[Any]") -> Hashes:
    """The same for 1 and 1.0, and for the last digits that saving a file again may round."""
    codes, values = pd.factorize(column)
    if pd.api.types.is_numeric_dtype(values):
        with np.errstate(over="ignore"):
            hashes = pd.util.hash_array(np.asarray(values, dtype=np.float64).astype(np.float32) + np.float32(0))
    else:
        hashes = pd.util.hash_array(values.astype(str).str.strip().str.casefold().to_numpy(dtype=object))
    return np.append(hashes, np.uint64(0))[codes]  # a missing value has code -1


def next_attempt(ledger: Ledger, source: DataFingerprint, data_digest: str | None = None) -> int:
    """1 until a model has been blocked on this data. From then on, every attempt on it counts."""
    attempts = (entry.read(Attempt) for entry in ledger.find("attempt"))
    same = [each for each in attempts if each.data == data_digest or any(map(source.resembles, each.sketches))]
    return len(same) + 1 if any(attempt.blocked for attempt in same) else 1
