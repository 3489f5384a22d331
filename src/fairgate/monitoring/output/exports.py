"""The current figures, for MLflow and for Prometheus."""

from collections import Counter
from datetime import datetime
from pathlib import Path
from typing import Any, get_args

from fairgate import registry
from fairgate.files import write_whole
from fairgate.monitoring.identity import key_of
from fairgate.monitoring.ingest.cache import Store
from fairgate.monitoring.output.result import Monitoring
from fairgate.project import ProjectFiles
from fairgate.records.monitoring import AlertKind


def to_mlflow(project: ProjectFiles, found: Monitoring, store: Store) -> None:
    """One run for each version, with a step for each number of windows. MLflow is started only for news."""
    key = key_of("mlflow", found.version, found.summary, found.checks, found.coverage, found.unanswered)
    if found.summary is None or found.version is None or store.get(key):
        return
    from fairgate.registry.tracking.run_metrics import check_figures, metric_key

    figures = {"rows": float(found.summary.rows), "unanswered_alerts": float(len(found.unanswered))}
    for check in found.checks:
        figures |= check_figures(check)
    for group in found.coverage:
        if group.all_rows is not None:
            figures[metric_key("label_coverage", group.attribute, group.group)] = group.all_rows
    registry.Registry(project).runs.log_monitoring(found.version, figures, found.summary.windows)
    store.put({key: True})


def to_prometheus(found: Monitoring, path: Path, now: datetime) -> None:
    from prometheus_client import CollectorRegistry, Gauge, generate_latest

    collected = CollectorRegistry()
    all_series: dict[str, Any] = {}

    def put(name: str, meaning: str, value: float | None, **labels: str | None) -> None:
        labels = {"model": found.model, "version": found.version, **labels}
        if name not in all_series:
            all_series[name] = Gauge(f"fairgate_{name}", meaning, list(labels), registry=collected)
        if value is not None:
            all_series[name].labels(*(label or "" for label in labels.values())).set(value)

    put("last_success_timestamp_seconds", "When the monitor last ran to its end.", now.timestamp())
    put("alerts_undelivered", "Alerts that wait for the webhook.", found.undelivered)
    unanswered = Counter(alert.kind for alert in found.unanswered)
    for kind in get_args(AlertKind):
        put("alerts_unacknowledged", "Alerts that nobody has acknowledged.", unanswered[kind], kind=kind)
    if found.context and found.summary:
        history = found.context.history
        newest = history.window.start(history.numbers[-1]).timestamp()
        put("newest_window_timestamp_seconds", "The start of the newest window with rows.", newest)
        put("rows", "Rows counted.", found.summary.rows)
    for check in found.checks:
        about = check.model_dump(include={"metric", "attribute", "group", "reference", "class_", "within"})
        for figure in ("value", "low", "high", "min", "max", "estimate_from_scores"):
            put("check", "A check's recent figures, and its limits.", getattr(check, figure), **about, figure=figure)
        put("check_status", "1 for the status that a check has.", 1, **about, status=check.status)
    for group in found.coverage:
        about = {"attribute": group.attribute, "group": group.group}
        put("label_coverage_ratio", "The share of rows with a label.", group.all_rows, **about)
    write_whole(path, generate_latest(collected))
