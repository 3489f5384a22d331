"""What one run of the monitor found."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, get_args

from fairgate.monitoring.breaches import figure_alerts
from fairgate.monitoring.coverage import Coverage, coverage, coverage_alerts
from fairgate.monitoring.data_drift import data_drift_alerts
from fairgate.monitoring.faults import fault_alerts
from fairgate.monitoring.feed import Feed
from fairgate.monitoring.gauges import Gauge, build_gauges
from fairgate.monitoring.scene import Scene
from fairgate.monitoring.standings import Standing, Status, standing
from fairgate.monitoring.store import Store
from fairgate.records.monitoring import Alert, AlertKind, MonitoringSummary


@dataclass
class Monitoring:
    alerts: list[Alert] = field(default_factory=list)
    checks: list[Standing] = field(default_factory=list)  # the most pressing first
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

    scene: Scene | None = field(default=None, repr=False)
    gauges: list[Gauge] = field(default_factory=list, repr=False)  # one for each check

    @property
    def unanswered(self) -> list[Alert]:
        return [alert for alert in self.alerts if alert.id not in self.acknowledged]

    def add(self, alerts: Iterable[Alert]) -> None:
        def order(alert: Alert) -> tuple[str, int, str, str]:
            return alert.window, get_args(AlertKind).index(alert.kind), alert.metric or "", alert.message

        self.alerts = sorted([*self.alerts, *alerts], key=order)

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
            "undelivered": self.undelivered,
            "page": self.page and str(self.page),
            "notes": self.notes,
        }


def examine(
    scene: Scene, feed: Feed, store: Store, *, awaits_labels: bool, pages: Path | None, first_not_due: int | None = None
) -> Monitoring:
    """Everything that follows from the counts. Evidently's reports go to `pages`."""
    history = scene.history
    gauges, notes = build_gauges(scene)
    drifts = data_drift_alerts(scene, feed.score, store, pages)
    found = Monitoring(
        coverage=list(coverage(scene)) if feed.label else [],
        summary=MonitoringSummary(
            first_window=history.name(0),
            last_window=history.name(len(history) - 1),
            windows=len(history),
            rows=int(history.rows.sum()),
        ),
        notes=[*history.notes, *notes],
        drift_reports={alert.id: page for alert, page in drifts.items() if page},
        scene=scene,
    )
    found.add([*figure_alerts(scene, gauges), *coverage_alerts(scene), *drifts])
    found.add(fault_alerts(scene, feed.label if awaits_labels else None, first_not_due))
    standings = [(standing(scene, gauge, found.alerts), gauge) for gauge in gauges if gauge.opens < len(history)]
    standings.sort(key=lambda pair: get_args(Status).index(pair[0].status))
    found.checks, found.gauges = [now for now, _ in standings], [gauge for _, gauge in standings]
    if any(not alert.ended for alert in drifts) and any(c.estimate_from_scores is not None for c in found.checks):
        found.notes.append("The data has drifted, so the estimates from scores may be far off. Trust the labels.")
    if not any(len(gauge.sides) == 2 for gauge in found.gauges):
        found.notes.append("No two groups could be compared.")
    return found
