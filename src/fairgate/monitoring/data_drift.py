"""Drift in features, scores and the mix of groups.

Counts decide, within the false-alarm budget, whether more than the tolerated share of a column's rows has moved.
Evidently then measures every column of the affected group, to name those that moved most.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from fairgate.gate.wording import group_title
from fairgate.metrics.arrays import Floats
from fairgate.metrics.intervals import Rate, rate_interval
from fairgate.metrics.scores import CALIBRATION_BINS
from fairgate.monitoring.baseline import CODES
from fairgate.monitoring.gauges import score_tenth
from fairgate.monitoring.history import NO_SCORE
from fairgate.monitoring.scene import Scene, Share
from fairgate.monitoring.sequential import Claim, Episode, Series, end_of, find_episodes, fund, gather
from fairgate.monitoring.store import Store, key_of
from fairgate.records.monitoring import Alert
from fairgate.tables import value_key

_COLUMNS_MEASURED = 25
_COLUMNS_NAMED = 5
_EVIDENTLY_THRESHOLD = 0.1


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


def watched_columns(scene: Scene, score: str | None) -> list[Column]:
    history, baseline = scene.history, scene.baseline
    names = {(a, value_key(g) or None): g for a, groups in baseline.groups.items() for g in groups}
    columns = []
    for (attribute, key), spreads in baseline.spreads.items():
        profile = history.profiles.get((attribute, key), np.zeros((len(history), len(spreads), CODES)))
        group = names.get((attribute or "", key), key)
        for place, (name, ordered, counts) in enumerate(spreads):
            columns.append(Column(attribute, group, name, ordered, counts.astype(np.float64), profile[:, place]))
    for attribute, before in baseline.groups.items():
        logged = {value_key(group): rows[:, 0] for group, rows in history.by_group(attribute).items()}
        groups = [*(group for group in before if group is not None), None]
        now = [logged.pop(value_key(group), np.zeros(len(history))) for group in groups]
        now.insert(-1, np.sum([np.zeros(len(history)), *logged.values()], axis=0))  # new codes
        mix = np.insert([float(before.get(group, 0)) for group in groups], -1, 0)
        columns.append(Column(attribute, None, attribute, False, mix, np.array(now).T, is_mix=True))
    columns += _score_columns(scene, score) if score else []
    return [column for column in columns if column.before[:-1].any()]


def _score_columns(scene: Scene, score: str) -> Iterator[Column]:
    """The held-out rows' scores are known by tenths, from the decision's calibration."""
    history, decision = scene.history, scene.baseline.decision
    tenths = np.where(history.score_bin < 0, NO_SCORE, history.score_bin)
    for attribute in history.attributes if decision else ():
        logged = {value_key(g): rows for g, rows in history.by_group(attribute, tenths, NO_SCORE + 1).items()}
        total = np.zeros(CALIBRATION_BINS + 1)
        for result in (r for r in decision.groups if r.attribute == attribute) if decision else ():
            before = np.zeros(CALIBRATION_BINS + 1)
            for tenth in result.calibration:
                before[score_tenth(tenth.mean_score)] += tenth.rows * result.people / result.rows
            total += before
            now = logged.get(value_key(result.group), np.zeros((len(history), len(before))))
            yield Column(attribute, result.group, score, True, before, now)
        if attribute == history.attributes[0]:
            yield Column(None, None, score, True, total, np.sum(list(logged.values()), axis=0))


def drift_claims(scene: Scene, columns: Sequence[Column]) -> list[Claim]:
    """That each share is within the tolerance of the interval which the earlier rows gave it."""
    befores = [column.shares(column.before) for column in columns]
    bounds = 2 * sum(len(before.rows) for before in befores)
    tolerance, claims = scene.policy.monitor.drift_tolerance, []
    for column, before in zip(columns, befores, strict=True):
        alpha = scene.chance(Share.TRAINING_SAMPLE) / bounds
        _, lows, highs = rate_interval(Rate(np.minimum(before.hits / before.rows, 1), before.rows), alpha)
        hits, rows = column.shares(column.now)
        for place in np.unique([before.hits, before.rows], axis=1, return_index=True)[1]:
            series, low, high = Series(hits[:, place], rows[:, place]), lows[place], highs[place]
            claims += [Claim(column, ((1, series),), low - tolerance)] if low > tolerance else []
            claims += [Claim(column, ((-1, series),), -high - tolerance)] if high + tolerance < 1 else []
    return fund(claims, scene.budget(Share.DATA_DRIFT))


def data_drift_alerts(scene: Scene, score: str | None, store: Store, pages: Path | None) -> dict[Alert, Path | None]:
    """Each alert, with its Evidently report if `pages` names a folder for those."""

    def same_event(run: list[Episode], episode: Episode) -> bool:
        column = episode.claim.about
        known = episode.since <= run[0].raised or any(member.claim.about is column for member in run)
        return known and run[0].claim.about.population == column.population

    columns = watched_columns(scene, score)
    runs = gather(find_episodes(drift_claims(scene, columns)), same_event)
    of_groups = [run for run in runs if run[0].claim.about.attribute and not run[0].claim.about.is_mix]
    alerts = {}
    for run in runs:
        first = run[0]
        told = {
            episode.claim.about.name
            for other in of_groups
            for episode in other
            if episode.raised <= first.raised and (episode.ended is None or episode.ended > first.raised)
        }
        at_once = any(other[0].raised == first.raised for other in of_groups)
        if first.claim.about.attribute is None and (at_once or first.claim.about.name in told):
            continue  # a group's alert has said the same, and more exactly
        fellows = [column for column in columns if column.population == first.claim.about.population]
        alert, page = _alert(scene, run, fellows, store, pages)
        alerts[alert] = page
    return alerts


def _alert(
    scene: Scene, run: list[Episode], columns: list[Column], store: Store, pages: Path | None
) -> tuple[Alert, Path | None]:
    first = run[0]
    trigger: Column = first.claim.about
    now = {column: column.now[first.since : first.raised + 1].sum(axis=0) for column in columns}
    showable = [c for c in columns if min(now[c][:-1].sum(), c.before[:-1].sum()) >= scene.fewest]
    showable.sort(key=lambda column: (column is not trigger, -column.moved(now[column])))
    distances, page = _measure(showable[:_COLUMNS_MEASURED], now, scene.fewest, store, pages)
    floor = max(_EVIDENTLY_THRESHOLD, max(distances.values(), default=0) / 2)
    ranked = sorted(distances, key=lambda name: -distances[name])
    named = [name for name in ranked[:_COLUMNS_NAMED] if distances[name] >= floor or name == trigger.name]
    named = named if trigger.name in named else [*named, trigger.name]
    moved = ", ".join(f"{name} ({distances[name]:.2f})" if name in distances else name for name in named)

    group = scene.shown(trigger.attribute, trigger.group, max(trigger.before.sum(), now[trigger].sum()))
    whom = f"{trigger.attribute}: {group_title(group)}" if trigger.attribute else "all rows"
    subject = f"The mix of groups by {trigger.attribute}" if trigger.is_mix else f"The data of {whom}"
    message = (
        f"{subject} has drifted, probably from {scene.history.name(first.since)}. "
        f"Moved most, by Evidently's Jensen-Shannon distance: {moved}."
    )
    metric = "group_mix" if trigger.is_mix else "distribution"
    about: dict[str, Any] = {"metric": metric, "attribute": trigger.attribute, "group": group, "columns": tuple(named)}
    times = first.since, first.raised, end_of(run)
    return scene.alert("data_drift", message, *times, hidden=trigger.group or "", **about), page


def _measure(
    columns: Sequence[Column], now: dict[Column, Floats], fewest: int, store: Store, pages: Path | None
) -> tuple[dict[str, float], Path | None]:
    if not columns:
        return {}, None
    key = key_of("evidently", fewest, [(c.name, c.before.tolist(), now[c].round(6).tolist()) for c in columns])
    page = pages and pages / f"drift-{key[:12]}.html"
    if (found := store.get(key)) is None or (page and not page.exists()):
        from fairgate.monitoring.evidently_report import distances

        before, after = (
            {c.name: _blurred(counts(c), fewest) for c in columns} for counts in (_before, now.__getitem__)
        )
        found = distances(before, after, {column.name: column.codes for column in columns}, page)
        store.put({key: found})
    return dict(zip((column.name for column in columns), found, strict=True)), page


def _before(column: Column) -> Floats:
    return column.before


def _blurred(counts: Floats, fewest: int) -> Floats:
    """Codes with too few rows to show share their rows evenly, so that the report gives no one's place away."""
    few = counts < fewest
    return np.where(few, counts[few].mean(), counts) if few.any() else counts
