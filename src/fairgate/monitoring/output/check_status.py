"""Where each check stands now, and how it got there."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

import numpy as np

from fairgate.gate.decision import Comparison
from fairgate.gate.group_metrics import Bounded
from fairgate.metrics.arrays import Floats, Integers, divide
from fairgate.metrics.outcomes import BLANK, UNLABELLED_PASSED_OVER, UNLABELLED_SELECTED
from fairgate.monitoring.detectors.context import DetectorContext
from fairgate.monitoring.detectors.fairness import UNEVEN_LABELS, comparison
from fairgate.monitoring.detectors.metric_series import MetricSeries
from fairgate.monitoring.ingest.window_counts import WindowCounts
from fairgate.monitoring.ingest.windows import DAY
from fairgate.records.monitoring import Alert

Status = Literal["breach", "uneven_labels", "unsettled", "awaiting_labels", "within"]

_RECENT = 30 * DAY
_POINTS = 60
_CHANGES = ("breach", "drift", "data_drift")
_UNLABELLED = [UNLABELLED_PASSED_OVER, UNLABELLED_SELECTED, BLANK]


class CheckStatus(Comparison):
    """A check over the recent windows, with a 95% interval."""

    since: str
    min: float | None
    max: float | None
    status: Status
    estimate_from_scores: float | None = None  # a stand-in while labels are lacking; it never raises an alert
    crude: float | None = None  # of a figure within strata


@dataclass(frozen=True)
class Trend:
    times: list[str]
    figures: list[Bounded]
    estimates: list[float | None]  # from scores, where labels are lacking
    flagged: set[str]
    windows_a_point: int


def check_status(context: DetectorContext, series: MetricSeries, alerts: Sequence[Alert]) -> CheckStatus:
    history, last = context.history, len(context.history) - 1
    needs_labels = "labels" in series.metric.needs
    recent = history.slot_before(last, _RECENT)
    late = needs_labels and any(side.outcomes[recent:, _UNLABELLED].any() for side in series.sides)
    since = history.slot_before(last, _RECENT + context.label_delay) if late else recent
    now = comparison(context, series, since, last)
    lasting = [alert for alert in alerts if not alert.ended]
    # Pooled with the good days before a change, a figure could look well within its limits.
    if (changed := _last_change(history, alerts_on(now, lasting) or lasting)) > since:
        since, recent, now = changed, max(recent, changed), comparison(context, series, changed, last)
    outcomes = [side.outcomes[since:].sum(axis=0) for side in series.sides]
    unlabelled = [float(divide(rows[_UNLABELLED].sum(), rows.sum())) for rows in outcomes]
    uneven = (a for a in lasting if a.metric == UNEVEN_LABELS or (a.metric or "").startswith("label_coverage"))
    doubted = any(alert.attribute in (None, series.attribute) for alert in uneven)
    least, most = series.bound_rule.limits.ends

    status: Status = "unsettled"
    if any(alert.kind == "breach" for alert in alerts_on(now, lasting)):
        status = "breach"
    elif needs_labels and min(unlabelled) == 1:
        status = "awaiting_labels"
    elif needs_labels and (doubted or max(unlabelled) - min(unlabelled) > context.policy.monitor.max_coverage_gap):
        status = "uneven_labels"
    elif now.low is not None and now.high is not None and least <= now.low and now.high <= most:
        status = "within"
    [estimate] = _estimates(context, series, np.array([recent, last + 1]))
    limits = series.bound_rule.limits._asdict()
    if series.spans and series.check and now.within and now.value is not None:
        crude = series.spans.crude(series.check, since, last)
        limits["crude"] = crude if np.isfinite(crude) else None
    return CheckStatus(**dict(now), **limits, since=history.name(since), status=status, estimate_from_scores=estimate)


def trend(context: DetectorContext, series: MetricSeries, now: CheckStatus, alerts: Sequence[Alert]) -> Trend:
    """Windows are pooled, so that a long history stays legible."""
    history = context.history
    step = int(history.numbers[-1] - history.numbers[0]) // _POINTS + 1
    starts = np.arange(history.numbers[0], history.numbers[-1] + step + 1, step)
    edges = np.searchsorted(history.numbers, starts)
    times = [history.window.name(start) for start in starts[:-1]]
    flagged = {max((time for time in times if time <= a.window), default="") for a in alerts_on(now, alerts)}
    return Trend(times, series.over(list(pairwise(edges.tolist()))), _estimates(context, series, edges), flagged, step)


def _last_change(history: WindowCounts, alerts: Sequence[Alert]) -> int:
    """The window in which the latest of these breaches and drifts probably began."""
    start = max((alert.since or "" for alert in alerts if alert.kind in _CHANGES), default="")
    return bisect_left(range(len(history) - 1), start, key=history.name)


def alerts_on(figure: Comparison, alerts: Sequence[Alert]) -> list[Alert]:
    return [
        alert
        for alert in alerts
        if (alert.metric, alert.attribute, alert.class_) == (figure.metric, figure.attribute, figure.class_)
        if {alert.group, alert.reference} == {figure.group, figure.reference}
    ]


def _pooled(outcomes: Floats, edges: Integers) -> Floats:
    running = np.concatenate([outcomes[:1] * 0, outcomes.cumsum(axis=0)])
    return np.asarray(np.diff(running[edges], axis=0))


def _estimates(context: DetectorContext, series: MetricSeries, edges: Integers) -> list[float | None]:
    lacking = sum(_pooled(side.outcomes, edges)[:, _UNLABELLED].sum(axis=1) for side in series.sides) > np.zeros(1)
    expected = [_pooled(side.estimated, edges) for side in series.sides if side.estimated is not None]
    if "labels" not in series.metric.needs or series.spans or not expected or not lacking.any():
        return [None] * len(lacking)
    values = (value for value, _, _ in series.shown(expected, series.measure(expected)))
    return [
        round(value, 6) if lacks and value is not None else None for value, lacks in zip(values, lacking, strict=True)
    ]
