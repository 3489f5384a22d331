"""What one scan of the rows gives: the result of a single GROUP BY, as arrays."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fairgate.errors import InputError
from fairgate.metrics.arrays import Flags, Floats, Integers, divide
from fairgate.schema import Record

Cell = tuple[str | None, ...]
MISSING = -1

BEYOND_PROBABILITY = 1000  # further than the logit of any float: the bins of scores outside 0 to 1 lie past it
TENTHS = 0  # as a resolution: the bins are tenths of the scale, and there is one more for a row with no score
_KEYS = ("cell", "label", "prediction", "champion", "subject", "score_bin", "residual_bin", "window", "fold", "stratum")
_MOST_STORED_BINS = 64
_SUMS = (
    *("rows", "people", "weight", "weight_squared", "score_sum", "score_squared"),
    *("residual_sum", "residual_squared", "residual_score", "membership", "membership_products", "membership_squares"),
)
_HEADING = ("attributes", "cells", "classes", "score_resolution", "probabilities")


class StoredEvidence(Record):
    attributes: tuple[str, ...]
    cells: tuple[Cell, ...]
    classes: tuple[str, ...]
    score_resolution: int
    probabilities: bool
    tallies: dict[str, list[int | float | None]]


@dataclass(frozen=True, eq=False)
class Evidence:
    """Tallies of rows. Each array has one entry a tally; the order is free, and tallies may repeat a key.

    A tally's key is its cell, label and prediction, and each of the optional keys that is set. The gate pools windows,
    folds and strata. Subjects and fine score bins describe single people, so only `anonymous` evidence is stored.
    """

    attributes: tuple[str, ...]
    cells: tuple[Cell, ...]  # one group for each attribute; None is unknown
    classes: tuple[str, ...]  # (negative, positive) when there are two; none in a regression
    cell: Integers  # index into `cells`
    label: Integers  # index into `classes`, or MISSING
    prediction: Integers  # index into `classes`, or MISSING
    rows: Integers
    weight: Floats | None = None  # sum(w); given together with `weight_squared`
    weight_squared: Floats | None = None  # sum(w * w)
    subject: Integers | None = None  # a hash that is the same in every scan, so that evidence adds
    score_bin: Integers | None = None  # never falls as the score rises
    score_resolution: int = TENTHS  # bins for each unit of the logit: a power of two
    score_sum: Floats | None = None  # sum(w * score); NaN where the tally's rows have no score
    score_squared: Floats | None = None  # sum(w * score * score)
    champion: Integers | None = None  # the live model's prediction for the same rows, or MISSING
    # A regression's predictions are its scores. Its `label` and `prediction` are 0 where there is one.
    residual_bin: Integers | None = None  # one for each sign and power of two of the label less the prediction
    residual_sum: Floats | None = None  # sum(w * residual)
    residual_squared: Floats | None = None
    residual_score: Floats | None = None  # sum(w * residual * score)
    # For each attribute in `probable`, with b as a row's probabilities. All are zero where a tally's rows have none.
    probable: tuple[tuple[str, tuple[str, ...]], ...] = ()  # with the groups that they are of
    membership: Floats | None = None  # sum(w * b): a column for each of those groups
    membership_products: Floats | None = None  # sum(w * b * b'): a column for each ordered pair of an attribute's
    membership_squares: Floats | None = None  # sum(w * w * b * b'), where there are weights
    window: Integers | None = None
    fold: Integers | None = None
    stratum: Integers | None = None
    strata: tuple[str, ...] = ()  # the columns that `stratum` is of
    stratum_cells: tuple[Cell, ...] = ()  # a value of each, for each `stratum`
    people: Floats | None = None  # in place of `subject`: each person counts once, shared among their tallies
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

    @property
    def is_regression(self) -> bool:
        return self.residual_bin is not None

    @property
    def can_be_stored(self) -> bool:
        """Sums of amounts or of probabilities are close to single people's own, however they are coarsened."""
        return not (self.is_regression or self.probable)

    @property
    def weights(self) -> Floats:
        return self.rows.astype(np.float64) if self.weight is None else self.weight

    @property
    def squared_weights(self) -> Floats:
        return self.weights if self.weight_squared is None else self.weight_squared

    def where(self, keep: NDArray[Any]) -> "Evidence":
        """The tallies that a mask or an index picks."""
        kept: dict[str, Any] = {name: values[keep] for name, values in self.arrays().items()}
        return replace(self, **kept)

    def split(self, tallies: Integers, rows: Integers, whole: Flags) -> "Evidence":
        """The `whole` tallies, and then a part of each of `tallies` that has so many `rows`."""
        picked = np.concatenate([np.flatnonzero(whole), tallies])
        kept, rows = self.where(picked), np.concatenate([self.rows[whole], rows])
        share = np.nan_to_num(divide(rows, kept.rows))
        sums: dict[str, Any] = {name: (each.T * share).T for name, each in kept.arrays().items() if name in _SUMS}
        return replace(replace(kept, **sums), rows=rows)

    def __add__(self, other: "Evidence") -> "Evidence":
        """As if the rows had been counted together. Where the `people` are anonymous, they must be different ones."""
        if self._shape() != other._shape():
            raise InputError("Evidence adds only when its attributes, classes and columns are the same.")
        resolution = min(self.score_resolution, other.score_resolution)
        mine, theirs = self.coarsened(resolution).arrays(), other.coarsened(resolution).arrays()
        index = {cell: place for place, cell in enumerate(dict.fromkeys(self.cells + other.cells))}
        for arrays, cells in ((mine, self.cells), (theirs, other.cells)):
            arrays["cell"] = np.array([index[cell] for cell in cells], dtype=np.int64)[arrays["cell"]]
        strata = {cell: place for place, cell in enumerate(dict.fromkeys(self.stratum_cells + other.stratum_cells))}
        for arrays, cells in ((mine, self.stratum_cells), (theirs, other.stratum_cells)) if self.strata else ():
            arrays["stratum"] = np.array([strata[cell] for cell in cells], dtype=np.int64)[arrays["stratum"]]
        joined: dict[str, Any] = {name: np.concatenate([mine[name], theirs[name]]) for name in mine}
        notes = tuple(dict.fromkeys(self.notes + other.notes))
        probabilities = self.probabilities and other.probabilities
        joined |= {"score_resolution": resolution, "probabilities": probabilities, "stratum_cells": tuple(strata)}
        return replace(self, cells=tuple(index), notes=notes, **joined)._compacted()

    def by_window(self) -> Callable[[int, int], "Evidence"]:
        """A quick way to pool the windows from one to another, both included."""
        pooled = replace(self, window=None)
        order, is_first = pooled._in_order()
        key, distinct = np.empty(len(order), dtype=np.int64), pooled.where(order[is_first])
        key[order] = is_first.cumsum() - 1
        by_time = np.argsort(np.asarray(self.window), kind="stable")
        key, windows = key[by_time], np.asarray(self.window)[by_time]
        sums = {name: each[by_time] for name, each in self.arrays().items() if name in _SUMS}

        def between(since: int, until: int) -> "Evidence":
            span = slice(*np.searchsorted(windows, [since, until + 1]))
            added: dict[str, Any] = {name: np.zeros_like(getattr(distinct, name)) for name in sums}
            for name, each in sums.items():
                np.add.at(added[name], key[span], each[span])
            return replace(distinct, **added).where(added["rows"] > 0)

        return between

    def coarsened(self, resolution: int) -> "Evidence":
        if self.score_bin is None or resolution == self.score_resolution:
            return self
        bins, factor = self.score_bin, self.score_resolution // resolution
        rounded_up = bins >= BEYOND_PROBABILITY * self.score_resolution  # as the scan rounds these
        return replace(
            self, score_bin=np.where(rounded_up, -(-bins // factor), bins // factor), score_resolution=resolution
        )

    def anonymous(self, fewest: int) -> "Evidence":
        """With no subject or stratum, and no mean score of under `fewest` rows. A subject's rows count as alike."""
        evidence = replace(self, champion=None, stratum=None, strata=(), stratum_cells=())
        weight = self.weights
        if self.subject is not None:
            subject = np.unique(self.subject, return_inverse=True)[1]
            squares, people = weight * np.bincount(subject, weight)[subject], 1 / np.bincount(subject)[subject]
            evidence = replace(evidence, subject=None, weight=weight, weight_squared=squares, people=people)
        while evidence.score_resolution > 1 and len(np.unique(np.asarray(evidence.score_bin))) > _MOST_STORED_BINS:
            evidence = evidence.coarsened(evidence.score_resolution // 2)
        return evidence._compacted()._with_pooled_scores(fewest)

    def to_record(self) -> StoredEvidence:
        arrays = {name: [None if v != v else v for v in values.tolist()] for name, values in self.arrays().items()}
        return StoredEvidence(tallies=arrays, **{name: getattr(self, name) for name in _HEADING})

    @classmethod
    def from_record(cls, stored: StoredEvidence) -> "Evidence":
        kinds = {name: np.int64 if name in (*_KEYS, "rows") else np.float64 for name in stored.tallies}
        arrays: dict[str, Any] = {name: np.array(stored.tallies[name], kind) for name, kind in kinds.items()}
        return cls(**arrays, **{name: getattr(stored, name) for name in _HEADING})

    def _with_pooled_scores(self, fewest: int) -> "Evidence":
        if self.score_sum is None or self.score_squared is None or self.score_bin is None:
            return self
        weight = self.weights * ~np.isnan(self.score_sum)
        place = np.unique(self.score_bin, return_inverse=True)[1]
        mean = divide(np.bincount(place, np.nan_to_num(self.score_sum)), np.bincount(place, weight))[place].round(2)
        thin = ((self.rows if self.people is None else self.people) < fewest) & (weight > 0)
        sums, squares = (
            np.where(thin, weight * mean, self.score_sum),
            np.where(thin, weight * mean**2, self.score_squared),
        )
        return replace(self, score_sum=sums, score_squared=squares)

    def _shape(self) -> tuple[object, ...]:
        heading = self.attributes, self.strata, self.classes, self.probable
        return heading, self.arrays().keys(), self.score_resolution == TENTHS

    def arrays(self) -> dict[str, NDArray[Any]]:
        return {name: values for name in _KEYS + _SUMS if (values := getattr(self, name)) is not None}

    def _in_order(self) -> tuple[Integers, Flags]:
        """The tallies by key, and whether each is its key's first."""
        arrays = self.arrays()
        keys = [arrays[name] for name in _KEYS if name in arrays]
        if self.score_sum is not None:
            keys.append(np.isnan(self.score_sum))
        if self.membership is not None:
            keys += list((self.membership > 0).T)
        order = np.lexsort(keys)
        changed = np.any([key[order][1:] != key[order][:-1] for key in keys], axis=0)
        return order, np.concatenate([[True], changed])[: len(order)]

    def _compacted(self) -> "Evidence":
        """The same evidence with one tally a key."""
        if not len(self.rows):
            return self
        arrays, (order, is_first) = self.arrays(), self._in_order()
        starts = np.flatnonzero(is_first)
        sums: dict[str, Any] = {name: np.add.reduceat(arrays[name][order], starts) for name in _SUMS if name in arrays}
        return replace(self.where(order[starts]), **sums)
