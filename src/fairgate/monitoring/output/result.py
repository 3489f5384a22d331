"""What one run of the monitor found."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, get_args

from fairgate import pages
from fairgate.gate.wording import subject_of
from fairgate.monitoring.detectors.context import DetectorContext
from fairgate.monitoring.detectors.data_drift import data_drift_alerts
from fairgate.monitoring.detectors.data_quality import fault_alerts
from fairgate.monitoring.detectors.fairness import figure_alerts
from fairgate.monitoring.detectors.label_coverage import Coverage, coverage, coverage_alerts
from fairgate.monitoring.detectors.metric_series import MetricSeries, build_series
from fairgate.monitoring.ingest.cache import Store
from fairgate.monitoring.ingest.log_schema import LogSchema
from fairgate.monitoring.output.check_status import CheckStatus, Status, alerts_on, check_status, trend
from fairgate.records.looks import Settlement
from fairgate.records.monitoring import Alert, AlertKind, AlertTrend, MonitoringSummary, ShadowStatus


@dataclass
class Monitoring:
    alerts: list[Alert] = field(default_factory=list)
    checks: list[CheckStatus] = field(default_factory=list)  # the most pressing first
    coverage: list[Coverage] = field(default_factory=list)
    summary: MonitoringSummary | None = None  # None where there are no rows
    notes: list[str] = field(default_factory=list)
    drift_reports: dict[str, Path] = field(default_factory=dict)  # by alert
    page: Path | None = None

    # In a project only.
    model: str | None = None
    version: str | None = None
    acknowledged: list[str] = field(default_factory=list)
    undelivered: int = 0
    shadow: ShadowStatus | None = None
    provisional: list[Settlement] = field(default_factory=list)

    context: DetectorContext | None = field(default=None, repr=False)
    all_series: list[MetricSeries] = field(default_factory=list, repr=False)  # one for each check

    @property
    def unanswered(self) -> list[Alert]:
        return [alert for alert in self.alerts if alert.id not in self.acknowledged]

    def add(self, alerts: Iterable[Alert]) -> None:
        def order(alert: Alert) -> tuple[str, int, str, str]:
            return alert.window, get_args(AlertKind).index(alert.kind), alert.metric or "", alert.message

        self.alerts = sorted([*self.alerts, *alerts], key=order)

    def trends(self) -> Iterator[AlertTrend]:
        """For each alert on a figure that still lasts."""
        for check, series in zip(self.checks, self.all_series, strict=True):
            for alert in alerts_on(check, [each for each in self.alerts if each.lasts]) if self.context else ():
                assert self.context
                course = trend(self.context, series, check, [alert])
                figures = [[each and float(f"{each:.3g}") for each in bounded] for bounded in course.figures]
                about = {"alert": alert.id, "title": subject_of(check), "min": check.min, "max": check.max}
                yield AlertTrend(**about, times=course.times, figures=figures, flagged=sorted(course.flagged))

    def _repr_html_(self) -> str | None:
        return pages.framed(self.page.read_text(encoding="utf-8"), "Monitoring", 900) if self.page else None

    def to_dict(self) -> dict[str, Any]:
        summary = self.summary.model_dump() if self.summary else dict.fromkeys(MonitoringSummary.model_fields)
        return {
            "format": 1,
            "model": self.model,
            "version": self.version,
            **summary,
            "alerts": [a.model_dump(mode="json") | {"acknowledged": a.id in self.acknowledged} for a in self.alerts],
            "checks": [check.model_dump(mode="json") for check in self.checks],
            "label_coverage": [group.model_dump(mode="json") for group in self.coverage],
            "shadow": self.shadow and self.shadow.model_dump(mode="json"),
            "provisional": [each.model_dump(exclude={"look"}) for each in self.provisional],
            "undelivered": self.undelivered,
            "page": self.page and str(self.page),
            "notes": self.notes,
        }


def examine(
    context: DetectorContext,
    feed: LogSchema,
    store: Store,
    *,
    awaits_labels: bool,
    pages: Path | None,
    first_not_due: int | None = None,
) -> Monitoring:
    """Everything that follows from the counts. Evidently's reports go to `pages`."""
    history = context.history
    all_series, notes = build_series(context)
    drifts = data_drift_alerts(context, feed.prediction if feed.regression else feed.score, store, pages)
    found = Monitoring(
        coverage=list(coverage(context)) if feed.label else [],
        summary=MonitoringSummary(
            first_window=history.name(0),
            last_window=history.name(len(history) - 1),
            windows=len(history),
            rows=int(history.evidence.rows.sum()),
        ),
        notes=[*history.notes, *notes],
        drift_reports={alert.id: page for alert, page in drifts.items() if page},
        context=context,
    )
    found.add([*figure_alerts(context, all_series, store), *coverage_alerts(context), *drifts])
    found.add(fault_alerts(context, feed.label if awaits_labels else None, first_not_due))
    statuses = [
        (check_status(context, series, found.alerts), series) for series in all_series if series.opens < len(history)
    ]
    statuses.sort(key=lambda pair: get_args(Status).index(pair[0].status))
    found.checks, found.all_series = [now for now, _ in statuses], [series for _, series in statuses]
    if any(not alert.ended for alert in drifts) and any(c.estimate_from_scores is not None for c in found.checks):
        found.notes.append("The data has drifted, so the estimates from scores may be far off. Trust the labels.")
    if not any(len(series.sides) == 2 for series in found.all_series):
        found.notes.append("No two groups could be compared.")
    return found
