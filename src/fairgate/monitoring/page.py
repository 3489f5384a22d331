"""The offline page: alerts, where each check stands, and each check over time."""

from collections.abc import Iterator
from pathlib import Path

from fairgate import pages
from fairgate.errors import InputError
from fairgate.files import write_whole
from fairgate.gate import wording
from fairgate.monitoring import phrases
from fairgate.monitoring.report import Monitoring
from fairgate.monitoring.standings import trend
from fairgate.pages.document import Tone

_CHARTED = 60
_LISTED = 500
_TONES: dict[str, Tone] = {"breach": "fail", "within": "pass", "awaiting_labels": "neutral"}
_CHECKS = (
    "Each figure covers the last 30 days, and the label delay before them where labels are still arriving. No alert is "
    "not a pass: an unsettled check has too few rows to say. An estimate from scores counts each row as positive by "
    "its score. It is no measurement, and is wrong once the scores lose their calibration."
)


def write_page(found: Monitoring, path: Path) -> None:
    breached = any(alert.kind == "breach" and not alert.ended for alert in found.alerts)
    tone: Tone = "fail" if breached else "inconclusive" if found.unanswered else "neutral"
    pressing = sorted(found.alerts, key=lambda alert: alert.kind != "breach")
    lines = [alert.message for alert in pressing if not alert.ended][:1]
    page = pages.Page(
        kind="Monitoring",
        title=f"{found.model}, version {found.version or 'none'}" if found.model else "Prediction logs",
        subtitle=phrases.extent(found),
        opening=[pages.Banner(tone, phrases.headline(found), lines)],
        sections=list(_sections(found)),
    )
    try:
        found.page = write_whole(path, pages.to_html(page))
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from None


def _sections(found: Monitoring) -> Iterator[pages.Section]:
    if found.alerts:
        rows: list[list[pages.Cell]] = [
            [
                alert.window,
                pages.Status("fail" if alert.kind == "breach" else "inconclusive", phrases.kind(alert)),
                alert.message,
                pages.Value(phrases.state(alert, alert.id in found.acknowledged), alert.id),
            ]
            for alert in reversed(found.alerts)
        ]
        blocks: list[pages.Block] = [pages.Table("Newest first", ("Window", "Kind", "What happened", "State"), rows)]
        links = [pages.Link(f"Evidently's report on alert {name}", to.name) for name, to in found.drift_reports.items()]
        yield pages.Section("Alerts", [*blocks, pages.Bullets(links)] if links else blocks)
    if found.checks:
        rows = []
        for check in found.checks[:_LISTED]:
            status, title, *rest = phrases.check_row(check)
            rows.append(
                [wording.capitalized(title), pages.Status(_TONES.get(check.status, "inconclusive"), status), *rest]
            )
        status, title, *others = phrases.CHECK_COLUMNS
        table = pages.Table(_caption(len(found.checks), _LISTED), (title, status, *others), rows)
        yield pages.Section("Checks now", [table, pages.Text(_CHECKS, "aside")])
    if figures := list(_charts(found)):
        key = f"{_caption(len(found.checks), _CHARTED)}. Bands are 95% intervals, and a diamond marks an alert."
        yield pages.Section("Checks over time", [pages.Text(key, "aside"), pages.Gallery(figures)])
    if found.coverage:
        table = pages.Table("By group", phrases.COVERAGE_COLUMNS, phrases.coverage_rows(found), figures=True)
        yield pages.Section("Label coverage", [table])
    if found.notes:
        yield pages.Section("Notes", [pages.Bullets(found.notes)])


def _caption(checks: int, most: int) -> str:
    return "Every check" if checks <= most else f"The {most} most pressing of {checks:,} checks"


def _charts(found: Monitoring) -> Iterator[pages.Figure]:
    for check, gauge in zip(found.checks[:_CHARTED], found.gauges, strict=False) if found.scene else ():
        assert found.scene is not None
        course = trend(found.scene, gauge, check, found.alerts)
        title = f"{wording.capitalized(wording.metric_title(check.metric))} ({wording.compared(check)})"
        pooled = f" Each point pools {course.windows_a_point} windows." if course.windows_a_point > 1 else ""
        values, lows, highs = zip(*course.figures, strict=True)
        limits = check.min, check.max
        if any(value is not None for value in values):
            chart = pages.charts.time_series(
                course.times, values, lows, highs, limits=limits, flagged=course.flagged, description=title
            )
            yield pages.Figure(chart, f"{title}.{pooled}")
        if any(value is not None for value in course.estimates):
            caption = f"Estimate from scores, where labels are lacking: {title}."
            chart = pages.charts.time_series(course.times, course.estimates, limits=limits, description=caption)
            yield pages.Figure(chart, caption)
