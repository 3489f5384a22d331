"""The monitor's findings in words, for the terminal and the page alike."""

from collections.abc import Sequence

from fairgate.gate import wording
from fairgate.monitoring.output.check_status import CheckStatus
from fairgate.monitoring.output.result import Monitoring
from fairgate.records.monitoring import Alert

CHECK_COLUMNS = ("Status", "Check", "Groups", "Since", "Value (95% interval)", "Allowed", "Estimate from scores")
COVERAGE_COLUMNS = ("Group", "Rows with a label", "Of those old enough")
_STATUSES = {
    "breach": "breach",
    "uneven_labels": "uneven labels",
    "unsettled": "unsettled",
    "awaiting_labels": "awaiting labels",
    "within": "within limits",
}
_HIDDEN = "too few rows"


def kind(alert: Alert) -> str:
    return alert.kind.replace("_", " ")


def state(alert: Alert, acknowledged: bool) -> str:
    course = "withdrawn" if alert.withdrawn else f"over by {alert.ended}" if alert.ended else "open"
    return f"{course}, acknowledged" if acknowledged else course


def check_row(check: CheckStatus) -> tuple[str, ...]:
    absent = "" if check.status == "awaiting_labels" else _HIDDEN
    return (
        _STATUSES[check.status],
        wording.metric_title(check.metric),
        wording.compared(check),
        check.since,
        absent
        if check.low is None
        else wording.figure(check) + ("" if check.crude is None else f"; crude {check.crude:z.3f}"),
        wording.limits_in_words(check.min, check.max),
        "" if check.estimate_from_scores is None else f"{check.estimate_from_scores:z.3f}",
    )


def check_table(checks: Sequence[CheckStatus]) -> tuple[tuple[str, ...], list[tuple[str, ...]]]:
    """Without the last column, where it would be empty."""
    rows = list(map(check_row, checks))
    width = len(CHECK_COLUMNS) - (not any(row[-1] for row in rows))
    return CHECK_COLUMNS[:width], [row[:width] for row in rows]


def coverage_rows(found: Monitoring) -> list[tuple[str, ...]]:
    return [
        (
            wording.full_title(group.attribute, group.group),
            *(_HIDDEN if share is None else f"{share:.0%}" for share in (group.all_rows, group.due)),
        )
        for group in found.coverage
    ]


def extent(found: Monitoring) -> str:
    if not (summary := found.summary):
        return "No version is live" if found.model and not found.version else "No rows"
    windows = f"{summary.windows:,} window{'s' * (summary.windows != 1)}"
    return f"{summary.rows:,} rows in {windows}, {summary.first_window} to {summary.last_window}"


def headline(found: Monitoring) -> str:
    count, answered = len(found.unanswered), len(found.alerts) - len(found.unanswered)
    if not count:
        return f"No alert{' beyond those acknowledged' if answered else ''}."
    kinds = ", ".join(dict.fromkeys(map(kind, found.unanswered)))
    return f"{count} alert{'s' * (count != 1)}: {kinds}."


def gathering(found: Monitoring) -> list[tuple[str, list[str]]]:
    """A title and lines for the shadow version, and for each provisional group."""
    told = []
    if shadow := found.shadow:
        lines = [shadow.summary]
        if shadow.verdict == "inconclusive" and shadow.progress is not None:
            lines.append(f"Its {shadow.rows:,} rows are about {shadow.progress:.0%} of what a verdict needs.")
        lines += [f"At this pace a verdict is likely around {shadow.likely_date}."] * bool(shadow.likely_date)
        told.append((f"Shadow version {shadow.version}: {shadow.verdict}", [*lines, *shadow.next_steps]))
    for each in found.provisional:
        told.append((f"{each.group} ({each.attribute}), a provisional group, {wording.SETTLEMENTS[each.verdict]}", []))
    return told
