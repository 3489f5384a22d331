"""What one scan of the rows gives: the result of a single GROUP BY, as arrays."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fairgate.errors import InputError
from fairgate.metrics.arrays import Floats, Integers

Cell = tuple[str | None, ...]
MISSING = -1

_KEYS = ("cell", "label", "prediction", "champion", "subject", "score_bin")
_SUMS = ("rows", "weight", "weight_squared", "score_sum", "score_squared")


@dataclass(frozen=True, eq=False)
class Evidence:
    """Tallies of rows. Each array has one entry a tally; the order is free, and tallies may repeat a key.

    A tally's key is its cell, label and prediction, with its subject and score bin where there are any.
    With `subject` set the tallies describe single people, so evidence is never stored or logged.
    """

    attributes: tuple[str, ...]
    cells: tuple[Cell, ...]  # one group for each attribute; None is unknown
    classes: tuple[str, ...]  # (negative, positive) when there are two
    cell: Integers  # index into `cells`
    label: Integers  # index into `classes`, or MISSING
    prediction: Integers  # index into `classes`, or MISSING
    rows: Integers
    weight: Floats | None = None  # sum(w); given together with `weight_squared`
    weight_squared: Floats | None = None  # sum(w * w)
    subject: Integers | None = None  # a hash that is the same in every scan, so that evidence adds
    score_bin: Integers | None = None  # any whole number that never falls as the score rises
    score_sum: Floats | None = None  # sum(w * score); NaN where the tally's rows have no score
    score_squared: Floats | None = None  # sum(w * score * score)
    champion: Integers | None = None  # the live model's prediction for the same rows, or MISSING
    probabilities: bool = True  # whether every score lies in [0, 1]
    notes: tuple[str, ...] = ()  # what the reader did to the rows, such as joining spellings

    @classmethod
    def from_confusion(
        cls, attribute: str, counts: Mapping[str | None, Sequence[int]], classes: tuple[str, str] = ("0", "1")
    ) -> "Evidence":
        """From each group's (tp, fn, fp, tn)."""
        rows = np.array(list(counts.values()), dtype=np.int64).ravel()
        size = len(counts)
        cells = tuple((group,) for group in counts)
        label, prediction = np.tile([1, 1, 0, 0], size), np.tile([1, 0, 1, 0], size)
        return cls((attribute,), cells, classes, np.repeat(np.arange(size), 4), label, prediction, rows).where(rows > 0)

    @classmethod
    def from_rows(
        cls,
        groups: Mapping[str, Sequence[str | None]],
        label: ArrayLike | None = None,
        prediction: ArrayLike | None = None,
        *,
        classes: tuple[str, ...] = ("0", "1"),
        weight: ArrayLike | None = None,
        subject: ArrayLike | None = None,
    ) -> "Evidence":
        """From rows that are already clean: groups as text, and labels, predictions and subjects as whole numbers."""
        index: dict[Cell, int] = {}
        cell = np.array([index.setdefault(key, len(index)) for key in zip(*groups.values(), strict=True)], np.int64)
        absent = np.full(len(cell), MISSING)
        weights = None if weight is None else np.asarray(weight, dtype=np.float64)
        return cls(
            tuple(groups),
            tuple(index),
            classes,
            cell,
            absent if label is None else np.asarray(label, dtype=np.int64),
            absent if prediction is None else np.asarray(prediction, dtype=np.int64),
            np.ones(len(cell), dtype=np.int64),
            weight=weights,
            weight_squared=None if weights is None else weights**2,
            subject=None if subject is None else np.asarray(subject, dtype=np.int64),
        )._compacted()

    @property
    def has_labels(self) -> bool:
        return bool((self.label != MISSING).any())

    @property
    def has_predictions(self) -> bool:
        return bool((self.prediction != MISSING).any())

    def where(self, keep: NDArray[Any]) -> "Evidence":
        """The tallies that a mask or an index picks."""
        kept: dict[str, Any] = {name: values[keep] for name, values in self._arrays().items()}
        return replace(self, **kept)

    def __add__(self, other: "Evidence") -> "Evidence":
        mine, theirs = self._arrays(), other._arrays()
        if (self.attributes, self.classes, mine.keys()) != (other.attributes, other.classes, theirs.keys()):
            raise InputError("Evidence adds only when its attributes, classes and columns are the same.")
        index = {cell: place for place, cell in enumerate(dict.fromkeys(self.cells + other.cells))}
        for arrays, cells in ((mine, self.cells), (theirs, other.cells)):
            arrays["cell"] = np.array([index[cell] for cell in cells], dtype=np.int64)[arrays["cell"]]
        joined: dict[str, Any] = {name: np.concatenate([mine[name], theirs[name]]) for name in mine}
        notes = tuple(dict.fromkeys(self.notes + other.notes))
        probabilities = self.probabilities and other.probabilities
        return replace(self, cells=tuple(index), notes=notes, probabilities=probabilities, **joined)._compacted()

    def _arrays(self) -> dict[str, NDArray[Any]]:
        return {name: values for name in _KEYS + _SUMS if (values := getattr(self, name)) is not None}

    def _compacted(self) -> "Evidence":
        """The same evidence with one tally a key."""
        if not len(self.rows):
            return self
        arrays = self._arrays()
        keys = [arrays[name] for name in _KEYS if name in arrays]
        if self.score_sum is not None:
            keys.append(np.isnan(self.score_sum))
        order = np.lexsort(keys)
        changed = np.any([key[order][1:] != key[order][:-1] for key in keys], axis=0)
        starts = np.flatnonzero(np.concatenate([[True], changed]))
        sums: dict[str, Any] = {name: np.add.reduceat(arrays[name][order], starts) for name in _SUMS if name in arrays}
        return replace(self.where(order[starts]), **sums)
