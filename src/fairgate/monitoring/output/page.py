"""The offline page: alerts, where each check stands, and each check over time."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from fairgate import pages
from fairgate.files import write_whole
from fairgate.gate import wording
from fairgate.monitoring.output import phrases
from fairgate.monitoring.output.check_status import trend
from fairgate.monitoring.output.result import Monitoring
from fairgate.pages.document import Tone

_CHARTED = 60
_LISTED = 500
_TONES: dict[str, Tone] = {"breach": "fail", "within": "pass", "awaiting_labels": "neutral"}
_CHECKS = (
    "Each figure covers the last 30 days, and the label delay before them where labels are still arriving, but "
    "nothing from before an open breach or drift began. No alert is not a pass: an unsettled check's interval "
    "reaches a limit."
)
_ESTIMATES = (
    " An estimate from scores counts each row as positive by its score. It is no measurement, and is wrong "
    "once the scores lose their calibration."
)


def write_page(found: Monitoring, path: Path, card: str | None = None) -> None:
    breached = any(alert.kind == "breach" and not alert.ended for alert in found.alerts)
    tone: Tone = "fail" if breached else "inconclusive" if found.unanswered else "neutral"
    pressing = sorted(found.alerts, key=lambda alert: alert.kind != "breach")
    lines = [alert.message for alert in pressing if not alert.ended][:1]
    page = pages.Page(
        kind="Monitoring",
        title=f"{found.model}, {f'version {found.version}' if found.version else 'with no live version'}"
        if found.model
        else "Prediction logs",
        subtitle=phrases.extent(found),
        opening=[
            pages.Banner(tone, phrases.headline(found), lines),
            *(
                pages.Banner("neutral", title, [line.replace("`", "") for line in lines])
                for title, lines in phrases.gathering(found)
            ),
        ],
        sections=list(_sections(found)),
        links=[pages.Link("Model card", card)] if card else [],
    )
    found.page = write_whole(path, pages.to_html(page))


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
        titles, cells = phrases.check_table(found.checks[:_LISTED])
        for check, (status, title, *rest) in zip(found.checks, cells, strict=False):
            rows.append(
                [wording.capitalized(title), pages.Status(_TONES.get(check.status, "inconclusive"), status), *rest]
            )
        status, title, *others = titles
        table = pages.Table(_caption(len(found.checks), _LISTED), (title, status, *others), rows)
        yield pages.Section(
            "Checks now", [table, pages.Text(_CHECKS + _ESTIMATES * (titles == phrases.CHECK_COLUMNS), "aside")]
        )
    measured, estimated = _charts(found)
    if measured:
        key = f"{_caption(len(found.checks), _CHARTED)}. Bands are 95% intervals, and a diamond marks an alert."
        yield pages.Section("Checks over time", [pages.Text(key, "aside"), pages.Gallery(measured)])
    if estimated:
        yield pages.Section("Estimates while labels are lacking", [pages.Gallery(estimated)])
    if found.coverage:
        table = pages.Table("By group", phrases.COVERAGE_COLUMNS, phrases.coverage_rows(found), figures=True)
        yield pages.Section("Label coverage", [table])
    if found.notes:
        yield pages.Section("Notes", [pages.Bullets(found.notes)])


def _caption(checks: int, most: int) -> str:
    return "Every check" if checks <= most else f"The {most} most pressing of {checks:,} checks"


def _charts(found: Monitoring) -> tuple[list[pages.Figure], list[pages.Figure]]:
    """Those of measurements, and those of estimates."""
    measured: list[pages.Figure] = []
    estimated: list[pages.Figure] = []
    if found.context is None:
        return measured, estimated
    for check, series in zip(found.checks[:_CHARTED], found.all_series, strict=False):
        course = trend(found.context, series, check, found.alerts)
        title = wording.capitalized(wording.subject_of(check))
        pooled = f" Each point pools {course.windows_a_point} windows." if course.windows_a_point > 1 else ""
        draw = partial(pages.charts.time_series, course.times, limits=(check.min, check.max))
        values, lows, highs = zip(*course.figures, strict=True)
        if any(value is not None for value in values):
            chart = draw(values, lows, highs, flagged=course.flagged, description=title)
            measured.append(pages.Figure(chart, f"{title}.{pooled}"))
        if any(value is not None for value in course.estimates):
            caption = f"{title}, estimated from scores."
            estimated.append(pages.Figure(draw(course.estimates, description=caption), caption))
    return measured, estimated
