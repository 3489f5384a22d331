"""The search for slices that nobody declared and that the model serves badly.

A slice is one or two conditions on columns. Within each true class, Fisher's exact test sets its error rate against
everyone else's, so a slice does not stand out merely because the outcome is common in it. The slices are chosen
without looking at errors, and Bonferroni's correction over all of them holds the chance of any false report to one
minus the policy's confidence, however they overlap and whichever of them are shown.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import hypergeom

from fairgate import tables
from fairgate.errors import InputError
from fairgate.metrics.arrays import Flags, Integers
from fairgate.policy import Policy
from fairgate.records.slices import Slice, SliceSearch

MIN_ROWS = 30
MAX_CONDITIONS = 2000
MAX_SHOWN = 10
_VALUES_A_COLUMN = 30
_QUANTILES = (0.1, 0.25, 0.5, 0.75, 0.9)
_CHUNK_ROWS = 1 << 14


@dataclass(frozen=True)
class _Condition:
    """Met by the rows whose code in one column lies from `first` to `last`."""

    text: str
    codes: Integers
    first: int
    last: int

    def met(self, rows: Integers) -> Flags:
        codes = self.codes[rows]
        return (codes >= self.first) & (codes <= self.last)


def find_slices(
    source: tables.Source,
    columns: tables.Columns,
    classes: tuple[str, ...],
    policy: Policy,
    within: Sequence[str] | None = None,
) -> SliceSearch:
    if not columns.label or not (columns.prediction or columns.score):
        raise InputError("The search for slices needs both labels and predictions.")
    wanted = None if within is None else list(dict.fromkeys([*columns.names, *within]))
    frame = tables.read(source, columns=wanted)
    label, prediction = _outcomes(frame, columns, classes)
    roles = {tables.find_column(frame.columns, name) for name in columns.names}
    least = max(MIN_ROWS, policy.card.min_group_size)
    by_column = {name: list(_conditions(name, frame[name], least)) for name in frame.columns if name not in roles}
    conditions = [condition for found in by_column.values() for condition in found]
    if len(conditions) > MAX_CONDITIONS:
        raise InputError(
            f"The columns give {len(conditions):,} conditions to search, and the limit is {MAX_CONDITIONS:,}. "
            "Name the columns to search, with --slice-column."
        )
    people = frame[tables.find_column(frame.columns, columns.subject)] if columns.subject else None
    searches = [
        _Search(name, conditions, _one_row_each(np.flatnonzero(label == code), people), prediction != label, least)
        for code, name in enumerate(classes)
    ]
    tested = sum(search.tested for search in searches)
    found = [each for search in searches for each in search.worst(tested, 1 - policy.confidence)]
    return SliceSearch(
        tested=tested,
        found=tuple(sorted(found, key=lambda each: each.p_value)[:MAX_SHOWN]),
        skipped=tuple(name for name, made in by_column.items() if not made),
    )


def _outcomes(frame: pd.DataFrame, columns: tables.Columns, classes: tuple[str, ...]) -> tuple[Integers, Integers]:
    def column(name: str | None) -> "pd.Series[Any]":
        return frame[tables.find_column(frame.columns, name or "")]

    positive = classes[1] if len(classes) == 2 else None
    label, _ = tables.encode_labels(column(columns.label), positive, classes)
    if columns.threshold is None:
        return label, tables.encode_labels(column(columns.prediction), positive, classes)[0]
    return label, np.asarray(pd.to_numeric(column(columns.score)) >= columns.threshold, dtype=np.int64)


def _one_row_each(rows: Integers, people: "pd.Series[Any] | None") -> Integers:
    """The test needs independent rows, and one person's errors are not."""
    return rows if people is None else rows[tables.first_of_each(people.iloc[rows])]


def _conditions(name: str, values: "pd.Series[Any]", least: int) -> Iterator[_Condition]:
    present = values.dropna()
    if len(present) and not pd.api.types.is_scalar(present.iloc[0]):
        return
    if pd.api.types.is_numeric_dtype(values) and present.nunique() > 2 * len(_QUANTILES):
        numbers = values.to_numpy(np.float64, na_value=np.nan)
        quantiles = np.quantile(present.to_numpy(np.float64), _QUANTILES, method="higher")
        cuts = sorted({float(f"{cut:.4g}") for cut in quantiles if np.isfinite(cut)})
        codes = np.where(np.isnan(numbers), -1, np.searchsorted(cuts, numbers, side="right"))
        made = [_Condition(f"{name} < {cut:.15g}", codes, 0, place) for place, cut in enumerate(cuts)]
        made += [_Condition(f"{name} >= {cut:.15g}", codes, place, len(cuts)) for place, cut in enumerate(cuts, 1)]
    else:
        codes, names = pd.factorize(tables.in_one_spelling(values), sort=True)
        commonest = np.argsort(-np.bincount(codes[codes >= 0], minlength=len(names)), kind="stable")[:_VALUES_A_COLUMN]
        made = [_Condition(f"{name} = {names[code]}", codes, code, code) for code in commonest]
    made.append(_Condition(f"{name} is missing", codes, -1, -1))
    everyone = np.arange(len(values))
    yield from (condition for condition in made if least <= condition.met(everyone).sum() <= len(values) - least)


class _Search:
    """Every condition and pair of conditions, among the rows of one class."""

    def __init__(self, name: str, conditions: Sequence[_Condition], rows: Integers, wrong: Flags, least: int) -> None:
        self._name, self._conditions, self._rows, self._wrong = name, conditions, rows, wrong[rows]
        sizes, errors = self._together(rows), self._together(rows[self._wrong])
        alone = np.diag(sizes)
        # A pair that one of its conditions implies would only repeat the other.
        new = np.triu((sizes < alone) & (sizes < alone[:, None])) | np.eye(len(alone), dtype=bool)
        self._pairs = np.argwhere(new & (sizes >= least) & (sizes <= len(rows) - least))
        self._sizes, self._errors = sizes[tuple(self._pairs.T)], errors[tuple(self._pairs.T)]
        self.tested = len(self._pairs)

    def _together(self, rows: Integers) -> Integers:
        """How many of the rows meet each two conditions."""
        counts = np.zeros((len(self._conditions),) * 2, dtype=np.int64)
        for start in range(0, len(rows) if self._conditions else 0, _CHUNK_ROWS):
            met = np.array([each.met(rows[start : start + _CHUNK_ROWS]) for each in self._conditions], np.float32)
            counts += (met @ met.T).astype(np.int64)
        return counts

    def worst(self, tested: int, alpha: float) -> Iterator[Slice]:
        """The surest slices, leaving out each one that is no longer sure without the rows of those before it."""
        total, wrong = len(self._rows), int(self._wrong.sum())
        # One term of the tail is far cheaper than the tail, and rules out nearly every slice.
        first_term = hypergeom.logpmf(self._errors, total, wrong, self._sizes) if self.tested else np.zeros(0)
        hopeful = (self._errors * total > self._sizes * wrong) & (first_term <= np.log(alpha / max(tested, 1)))
        everyone, left = np.ones((2, total), dtype=bool)
        shown = 0

        def is_sure(inside: Flags) -> bool:
            return all(self._tail(inside & among, among) * tested <= alpha for among in (left, everyone))

        for place in sorted(np.flatnonzero(hopeful), key=first_term.__getitem__):
            members = [self._conditions[each] for each in dict.fromkeys(self._pairs[place])]
            wider = [member.met(self._rows) for member in members]
            inside = np.all(wider, axis=0)
            if not is_sure(inside):
                continue
            if len(wider) > 1 and any(is_sure(each) and self._adds_nothing(inside, each, alpha) for each in wider):
                continue
            size, errors = int(self._sizes[place]), int(self._errors[place])
            yield Slice(
                conditions=tuple(member.text for member in members),
                class_=self._name,
                rows=size,
                errors=errors,
                error_rate=errors / size,
                error_rate_elsewhere=(wrong - errors) / (total - size),
                p_value=self._tail(inside, everyone) * tested,
            )
            left &= ~inside
            if (shown := shown + 1) == MAX_SHOWN:
                return

    def _adds_nothing(self, pair: Flags, single: Flags, alpha: float) -> bool:
        """Whether a second condition may only be the luckiest of all those tried beside the first."""
        return self._tail(pair, single) * len(self._conditions) > alpha

    def _tail(self, inside: Flags, among: Flags) -> float:
        """The chance of so many errors inside, were the errors spread at random over `among`."""
        if not inside.any():
            return 1.0
        errors, wrong = (self._wrong & inside).sum(), (self._wrong & among).sum()
        return float(hypergeom.sf(errors - 1, among.sum(), wrong, inside.sum()))
