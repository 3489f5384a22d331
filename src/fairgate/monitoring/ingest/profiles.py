"""Columns coded against the training data: a tenth of its range, or a category's rank. Only counts of codes leave."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from fairgate import tables
from fairgate.metrics.arrays import Integers
from fairgate.monitoring.ingest.baseline import CODES, NO_VALUE, Baseline, TrainingSpread
from fairgate.monitoring.ingest.log_schema import LogSchema
from fairgate.policy import Attribute
from fairgate.tables import matching_columns
from fairgate.values import value_key

_CATEGORIES = 10
_TRAINING_ROWS = 200_000


@dataclass(frozen=True)
class Coder:
    """Made from the training data on each run, and never stored."""

    column: str
    cuts: tuple[float, ...] = ()
    categories: tuple[str, ...] = ()

    @classmethod
    def fit(cls, column: str, values: "pd.Series[Any]") -> Self:
        if not pd.api.types.is_numeric_dtype(values):
            rows = values.dropna().astype(str).value_counts().groupby(value_key).sum()
            return cls(column, categories=tuple(rows.sort_values(ascending=False, kind="stable").index[:_CATEGORIES]))
        numbers = _numbers(values.dropna())
        cuts = np.unique(np.quantile(numbers, np.arange(1, 10) / 10, method="lower"))
        if cuts[-1] == numbers.max():  # or a common top value would share its code with all below it
            cuts = np.unique([*cuts, np.nextafter(cuts[-1], np.float32("-inf"))])
        return cls(column, cuts=tuple(cuts.tolist()))

    def code(self, values: "pd.Series[Any]") -> Integers:
        if self.cuts:
            numbers = _numbers(values)
            return np.where(np.isnan(numbers), NO_VALUE, np.searchsorted(np.array(self.cuts, np.float32), numbers))
        places, distinct = pd.factorize(values)
        ranks = {key: rank for rank, key in enumerate(self.categories)}
        codes = [ranks.get(value_key(value), _CATEGORIES) for value in distinct]
        return np.array([*codes, NO_VALUE], dtype=np.int64)[places]


def _numbers(values: "pd.Series[Any]") -> Any:
    """In 32 bits, so that a log which stores fewer digits than the training data falls on the same side of a cut."""
    with np.errstate(over="ignore"):
        return pd.to_numeric(values, errors="coerce").to_numpy(np.float64, na_value=np.nan).astype(np.float32)


@dataclass(frozen=True)
class Coding:
    coders: tuple[Coder, ...]
    version: str | None  # the rows of other versions are left out

    def profiles(self, table: tables.Table, sample: str, share: float, feed: LogSchema) -> list[Any]:
        """[window, attribute, group's key, share of the file sampled, counts by column and code]."""
        attributes = [each for each in feed.attributes if table.has(each.name) and not each.probabilities]
        features = [coder.column for coder in self.coders if table.has(coder.column)]
        if not features:
            return []
        version = [feed.version] if feed.version and table.has(feed.version) else []
        names = list(dict.fromkeys([*features, *(attribute.name for attribute in attributes), *version]))
        fields = ", ".join(map(table.column, names))
        window = feed.window_sql(table)
        rows = table.arrow(f"SELECT {fields}, {window} FROM {sample} WHERE {window} IS NOT NULL")
        if not rows.num_rows:
            return []
        windows = rows.column(len(names)).to_numpy()
        frame = tables.read(rows.select(range(len(names))).rename_columns(names))
        if version:
            places, versions = pd.factorize(frame[feed.version])
            wanted = [value_key(found) == value_key(self.version) for found in versions]
            keep = np.array([*wanted, True])[places]
            frame, windows = frame[keep], windows[keep]
        for attribute in attributes:
            if attribute.bins:  # as in the tally, a value that is no number has no group
                numbers = pd.to_numeric(frame[attribute.name], errors="coerce")
                frame = frame.assign(**{attribute.name: numbers.where(np.isfinite(numbers))})
        counted = self.counts(frame, windows, attributes) if len(frame) else ()
        return [[window, attribute, group, share, counts.tolist()] for window, attribute, group, counts in counted]

    def counts(
        self, frame: pd.DataFrame, windows: Integers, attributes: Sequence[Attribute]
    ) -> Iterator[tuple[int, str | None, str | None, Integers]]:
        absent = np.full(len(frame), NO_VALUE)
        codes = [coder.code(frame[coder.column]) if coder.column in frame else absent for coder in self.coders]
        numbers, slots = np.unique(windows, return_inverse=True)
        groups = tables.group_frame(frame, attributes)
        splits: list[tuple[str | None, Any, Any]] = [(None, np.zeros(len(frame), int), [None])]
        splits += [(name, *pd.factorize(groups[name].fillna(""))) for name in groups.columns]
        for attribute, places, names in splits:
            cells, cell = np.unique(slots * len(names) + places, return_inverse=True)
            counts = np.array([np.bincount(cell * CODES + column, minlength=len(cells) * CODES) for column in codes])
            counts = counts.reshape(len(codes), len(cells), CODES)
            for place, found in enumerate(cells):
                group = value_key(names[found % len(names)]) or None
                yield int(numbers[found // len(names)]), attribute, group, counts[:, place]


def with_training(baseline: Baseline, training: pd.DataFrame, features: Sequence[str], feed: LogSchema) -> Baseline:
    """The baseline with the spread of each feature in the training data, overall and by group."""
    if feed.weight and (found := matching_columns(training.columns, feed.weight)):
        weight = pd.to_numeric(training[found[0]], errors="coerce").fillna(0)
        training = training[np.random.default_rng(0).random(len(training)) * weight.max() < weight]
    if len(training) > _TRAINING_ROWS:
        training = training.sample(_TRAINING_ROWS, random_state=0)
    measured = {attribute.name for attribute in feed.attributes if attribute.bins} | {feed.score}
    measured |= {stratum.name for stratum in feed.strata}
    roles = [name for name in (*feed.columns, *(a.name for a in feed.attributes)) if name not in measured]
    usable = [
        name
        for name in features
        if name in training and not matching_columns(roles, name)
        if training[name].notna().any() and not pd.api.types.is_datetime64_any_dtype(training[name])
    ]
    coding = Coding(tuple(Coder.fit(name, training[name]) for name in usable), baseline.version)
    spreads, recorded = {}, [attribute for attribute in feed.attributes if not attribute.probabilities]
    counted = coding.counts(training, np.zeros(len(training), np.int64), recorded) if usable else ()
    for _, attribute, group, counts in counted:
        coded = zip(coding.coders, counts, strict=True)
        spreads[attribute, group] = [TrainingSpread(coder.column, bool(coder.cuts), row) for coder, row in coded]
    groups = dict(baseline.groups)
    for name, column in tables.group_frame(training, recorded).items():
        sizes = Counter[str | None](column.tolist())
        # Held-out rows, where there are any, give the mix. The training data then only says which groups exist.
        promoted = baseline.groups.get(str(name))
        unseen = set(map(value_key, sizes)) - set(map(value_key, promoted or ()))
        rare = {group: 0 for group in sizes if value_key(group) in unseen}
        groups[str(name)] = promoted | rare if promoted else dict(sizes)
        if baseline.is_weighted:
            groups[str(name)] = dict.fromkeys(promoted or (), 0) | dict(sizes)
    return replace(baseline, groups=groups, coding=coding, spreads=spreads)
