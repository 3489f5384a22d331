"""The columns that are watched for drift: their counts by code, before release and in each window."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from fairgate.metrics.arrays import Floats
from fairgate.metrics.scores import CALIBRATION_BINS, tenth_of
from fairgate.monitoring.detectors.context import DetectorContext
from fairgate.monitoring.detectors.e_process import Series
from fairgate.monitoring.ingest.baseline import CODES
from fairgate.monitoring.ingest.window_counts import NO_SCORE
from fairgate.values import value_key


@dataclass(frozen=True, eq=False)
class Column:
    """One column of one population, in counts by code. The last code is for rows with no value."""

    attribute: str | None
    group: str | None
    name: str
    ordered: bool
    before: Floats
    now: Floats  # by window
    is_mix: bool = False

    @property
    def population(self) -> tuple[bool, str | None, str | None]:
        return self.is_mix, self.attribute, self.group

    def shares(self, counts: Floats) -> Series:
        """Hits and rows of each share watched: up to each code or at each code, and with no value."""
        present, used = counts[..., :-1], self.before[:-1] > 0
        rows = present.sum(axis=-1, keepdims=True)
        hits = present.cumsum(axis=-1)[..., :-1] if self.ordered else present[..., used]
        # A column with no values at all is a fault of the feed, and has its own alert.
        all_rows = (rows + counts[..., -1:]) * (rows > 0)
        hits = np.concatenate([hits, counts[..., -1:] * (rows > 0)], axis=-1)
        return Series(hits, np.concatenate([np.repeat(rows, hits.shape[-1] - 1, axis=-1), all_rows], axis=-1))

    def moved(self, counts: Floats) -> float:
        return float(np.abs(counts / counts.sum() - self.before / self.before.sum()).sum())

    @property
    def codes(self) -> list[str]:
        kind = "band" if self.ordered else "category"
        return [*(f"{kind} {code:02}" for code in range(1, len(self.before))), "missing"]


def watched_columns(context: DetectorContext, score: str | None) -> list[Column]:
    history, baseline = context.history, context.baseline
    names = {(a, value_key(g) or None): g for a, groups in baseline.groups.items() for g in groups}
    columns = []
    for (attribute, key), spreads in baseline.spreads.items():
        profile = history.profiles.get((attribute, key), np.zeros((len(history), len(spreads), CODES)))
        group = names.get((attribute or "", key), key)
        for place, (name, ordered, counts) in enumerate(spreads):
            columns.append(Column(attribute, group, name, ordered, counts.astype(np.float64), profile[:, place]))
    for attribute, before in baseline.groups.items() if baseline.coding or not baseline.is_weighted else ():
        if context.policy.settings_for(attribute).probabilities:  # its rows are only shared out
            continue
        logged = {value_key(group): rows[:, 0] for group, rows in history.by_group(attribute).items()}
        groups = [*(group for group in before if group is not None), None]
        now = [logged.pop(value_key(group), np.zeros(len(history))) for group in groups]
        now.insert(-1, np.sum([np.zeros(len(history)), *logged.values()], axis=0))  # new codes
        mix = np.insert([float(before.get(group, 0)) for group in groups], -1, 0)
        columns.append(Column(attribute, None, attribute, False, mix, np.array(now).T, is_mix=True))
    columns += _score_columns(context, score) if score and not baseline.is_weighted else []
    return [column for column in columns if column.before[:-1].any()]


def _score_columns(context: DetectorContext, score: str) -> Iterator[Column]:
    """The held-out rows' scores are known by tenths, from the decision's calibration or bands."""
    history, decision = context.history, context.baseline.decision
    if decision is None:
        return
    tenths = np.where(np.asarray(history.evidence.score_bin) < 0, NO_SCORE, np.asarray(history.evidence.score_bin))
    for attribute in history.evidence.attributes:
        logged = {value_key(g): rows for g, rows in history.by_group(attribute, tenths, NO_SCORE + 1).items()}
        total = np.zeros(CALIBRATION_BINS + 1)
        for result in (r for r in decision.groups if r.attribute == attribute):
            before = np.zeros(CALIBRATION_BINS + 1)
            for tenth in result.calibration:
                before[tenth_of(tenth.mean_score)] += tenth.rows * result.people / result.rows
            for band in result.bands:
                before[band.first] += band.rows * result.people / result.rows
            total += before
            now = logged.get(value_key(result.group), np.zeros((len(history), len(before))))
            yield Column(attribute, result.group, score, True, before, now)
        if attribute == history.evidence.attributes[0]:
            yield Column(None, None, score, True, total, np.sum(list(logged.values()), axis=0))
