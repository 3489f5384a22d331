"""Drift in features, scores and the mix of groups.

Counts decide, within the false-alarm budget, whether more than the tolerated share of a column's rows has moved.
Evidently then measures every column of the affected group, to name those that moved most.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from fairgate.gate.wording import full_title
from fairgate.metrics.arrays import Floats
from fairgate.metrics.intervals import Rate, rate_interval
from fairgate.monitoring.detectors.context import BudgetShare, DetectorContext
from fairgate.monitoring.detectors.drift_columns import Column, watched_columns
from fairgate.monitoring.detectors.e_process import (
    Episode,
    NullHypothesis,
    Series,
    allocate_alpha,
    end_of,
    find_episodes,
    gather,
)
from fairgate.monitoring.identity import key_of
from fairgate.monitoring.ingest.cache import Store
from fairgate.privacy.names import public_name
from fairgate.records.monitoring import Alert

_COLUMNS_MEASURED = 25
_COLUMNS_NAMED = 5
_EVIDENTLY_THRESHOLD = 0.1


def drift_claims(context: DetectorContext, columns: Sequence[Column]) -> list[NullHypothesis]:
    """That each share is within the tolerance of the interval which the earlier rows gave it."""
    befores = [column.shares(column.before) for column in columns]
    bounds = 2 * sum(len(before.rows) for before in befores)
    tolerance, hypotheses = context.policy.monitor.drift_tolerance, []
    for column, before in zip(columns, befores, strict=True):
        alpha = context.chance(BudgetShare.TRAINING_SAMPLE) / bounds
        _, lows, highs = rate_interval(Rate(np.minimum(before.hits / before.rows, 1), before.rows), alpha)
        hits, rows = column.shares(column.now)
        for place in np.unique([before.hits, before.rows], axis=1, return_index=True)[1]:
            series, low, high = Series(hits[:, place], rows[:, place]), lows[place], highs[place]
            hypotheses += [NullHypothesis(column, ((1, series),), low - tolerance)] if low > tolerance else []
            hypotheses += [NullHypothesis(column, ((-1, series),), -high - tolerance)] if high + tolerance < 1 else []
    return allocate_alpha(hypotheses, context.budget(BudgetShare.DATA_DRIFT))


def data_drift_alerts(
    context: DetectorContext, score: str | None, store: Store, pages: Path | None
) -> dict[Alert, Path | None]:
    """Each alert, with its Evidently report if `pages` names a folder for those."""

    def same_event(run: list[Episode], episode: Episode) -> bool:
        column = episode.hypothesis.about
        known = episode.since <= run[0].raised or any(member.hypothesis.about is column for member in run)
        return known and run[0].hypothesis.about.population == column.population

    columns = watched_columns(context, score)
    runs = gather(find_episodes(drift_claims(context, columns)), same_event)
    of_groups = [run for run in runs if run[0].hypothesis.about.attribute and not run[0].hypothesis.about.is_mix]
    alerts = {}
    for run in runs:
        first = run[0]
        told = {
            episode.hypothesis.about.name
            for other in of_groups
            for episode in other
            if episode.raised <= first.raised and (episode.ended is None or episode.ended > first.raised)
        }
        at_once = any(other[0].raised == first.raised for other in of_groups)
        if first.hypothesis.about.attribute is None and (at_once or first.hypothesis.about.name in told):
            continue  # a group's alert has said the same, and more exactly
        fellows = [column for column in columns if column.population == first.hypothesis.about.population]
        alert, page = _alert(context, run, fellows, store, pages)
        alerts[alert] = page
    return alerts


def _alert(
    context: DetectorContext, run: list[Episode], columns: list[Column], store: Store, pages: Path | None
) -> tuple[Alert, Path | None]:
    first = run[0]
    trigger: Column = first.hypothesis.about
    now = {column: column.now[first.since : first.raised + 1].sum(axis=0) for column in columns}
    showable = [c for c in columns if min(now[c][:-1].sum(), c.before[:-1].sum()) >= context.fewest]
    showable.sort(key=lambda column: (column is not trigger, -column.moved(now[column])))
    distances, page = _measure(showable[:_COLUMNS_MEASURED], now, context.fewest, store, pages)
    floor = max(_EVIDENTLY_THRESHOLD, max(distances.values(), default=0) / 2)
    ranked = sorted(distances, key=lambda name: -distances[name])
    named = [name for name in ranked[:_COLUMNS_NAMED] if distances[name] >= floor or name == trigger.name]
    named = named if trigger.name in named else [*named, trigger.name]
    moved = ", ".join(f"{name} ({distances[name]:.2f})" if name in distances else name for name in named)

    group = public_name(context.policy, trigger.attribute, trigger.group, max(trigger.before.sum(), now[trigger].sum()))
    whom = full_title(trigger.attribute, group) if trigger.attribute else "all rows"
    subject = f"The mix of groups by {trigger.attribute}" if trigger.is_mix else f"The data of {whom}"
    message = (
        f"{subject} has drifted, probably from {context.history.name(first.since)}. "
        f"Moved most, by Evidently's Jensen-Shannon distance: {moved}."
    )
    metric = "group_mix" if trigger.is_mix else "distribution"
    about: dict[str, Any] = {"metric": metric, "attribute": trigger.attribute, "group": group, "columns": tuple(named)}
    times = first.since, first.raised, end_of(run)
    return context.alert("data_drift", message, *times, hidden=trigger.group or "", **about), page


def _measure(
    columns: Sequence[Column], now: dict[Column, Floats], fewest: int, store: Store, pages: Path | None
) -> tuple[dict[str, float], Path | None]:
    if not columns:
        return {}, None
    key = key_of("evidently", fewest, [(c.name, c.before.tolist(), now[c].round(6).tolist()) for c in columns])
    page = pages and pages / f"drift-{key[:12]}.html"
    if (found := store.get(key)) is None or (page and not page.exists()):
        from fairgate.monitoring.detectors.evidently_report import distances

        before = {column.name: _blurred(column.before, fewest) for column in columns}
        after = {column.name: _blurred(now[column], fewest) for column in columns}
        found = distances(before, after, {column.name: column.codes for column in columns}, page)
        store.put({key: found})
    return dict(zip((column.name for column in columns), found, strict=True)), page


def _blurred(counts: Floats, fewest: int) -> Floats:
    """Codes with too few rows to show share their rows evenly, so that the report gives no one's place away."""
    few = counts < fewest
    return np.where(few, counts[few].mean(), counts) if few.any() else counts
