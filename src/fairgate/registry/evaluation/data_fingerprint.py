"""Counts attempts on the same source data, whatever its file, its order or the model's name."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import pandas as pd

from fairgate.gate.sample_size import about
from fairgate.registry.ledger.payloads import Attempt, RowSketch
from fairgate.registry.ledger.store import Ledger
from fairgate.tables.hashes import Hashes, cell_hashes, combined, rough_hashes

_BUCKETS = 512
# Unrelated tables agree on 32 digits, give or take 5.5. Tables that share a tenth of their rows agree on 80.
_AGREEING_DIGITS = 80
_FEWEST_COLUMNS_IN_A_HALF = 3
_MOSTLY = 0.6  # of the rows


class DataFingerprint:
    """A table, known by min-hash sketches: four bits from each of 512 buckets of rows, which single out nobody."""

    def __init__(self, frame: pd.DataFrame, rough: bool = False) -> None:
        hashes, self._frame, self._is_rough = rough_hashes if rough else cell_hashes, frame, rough
        self._cells = {str(name).casefold(): hashes(frame[name]) for name in frame.columns}
        self._known: dict[tuple[str, ...], str] = {}
        self.rows = about(len(frame))

    def sketches(self) -> tuple[RowSketch, ...]:
        """Of whole rows, and of each half of the columns that tells rows apart, in case a column is dropped."""
        names = tuple(sorted(self._cells))
        halves = [half for half in (names[::2], names[1::2]) if self._tells_rows_apart(half)]
        return tuple(
            RowSketch(columns=columns, digits=self._digits(columns), rough=self._is_rough)
            for columns in (names, *halves)
            if columns
        )

    def resembles(self, sketch: RowSketch) -> bool:
        return (self._rough if sketch.rough else self)._agreeing(sketch) >= _AGREEING_DIGITS

    def rough_sketches(self) -> tuple[RowSketch, ...]:
        """By which a copy with rounded numbers is known. None if different people's rows then look alike."""
        rough = self._rough
        return tuple(each for each in rough.sketches() if rough._tells_rows_apart(each.columns))

    @cached_property
    def _rough(self) -> "DataFingerprint":
        return DataFingerprint(self._frame, rough=True)

    def share_seen_in(self, attempt: Attempt) -> float:
        """About how many of these rows that attempt had, from the share of both tables' rows that are in each."""
        if (agreeing := max(map(self._agreeing, attempt.sketches), default=0)) < _AGREEING_DIGITS:
            return 0
        jaccard = (agreeing - _BUCKETS / 16) / (_BUCKETS - _BUCKETS / 16)
        return min(jaccard / (1 + jaccard) * (1 + (attempt.rows or self.rows) / self.rows), 1)

    def _agreeing(self, sketch: RowSketch) -> int:
        if not self._cells.keys() >= set(sketch.columns):
            return 0
        return sum(map(str.__eq__, self._digits(sketch.columns), sketch.digits))

    def without(self, part: "DataFingerprint") -> "DataFingerprint":
        columns = sorted(self._cells)
        kept = ~np.isin(self._rows(columns), part._rows(columns))
        return DataFingerprint(self._frame[kept] if kept.any() else pd.DataFrame())

    def _rows(self, columns: Sequence[str]) -> Hashes:
        return combined(self._cells[name] for name in columns)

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


def next_attempt(
    ledger: Ledger, model: str, source: DataFingerprint, data_digest: str | None = None, besides: str | None = None
) -> int:
    """One more than the times that these rows have blocked a model, under any name, since this one passed on them.

    An attempt counts by the share of the rows that it had. Those of this model's version `besides` do not count.
    """
    tries = 0.0
    for entry in ledger.find("attempt"):
        attempt = entry.read(Attempt)
        share = 1 if attempt.data == data_digest else source.share_seen_in(attempt)
        if attempt.blocked and (entry.model, entry.version) != (model, besides):
            tries += share * attempt.tries
        elif not attempt.blocked and entry.model == model:
            tries *= 1 - share
    return 1 + int(tries + 1 - _MOSTLY)
