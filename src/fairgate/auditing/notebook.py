"""An audit as a notebook shows it: tables, with each interval drawn over its limits."""

from fairgate import pages
from fairgate.auditing import summary
from fairgate.gate import Check, wording
from fairgate.gate.decision import Decision
from fairgate.records.slices import SliceSearch


def to_html(decision: Decision, slices: SliceSearch | None) -> str:
    checks = [_check_row(check) for check in wording.worst_checks(decision)]
    titles, groups = summary.group_table(decision)
    blocks: list[pages.Block] = [
        pages.Banner(decision.verdict, wording.verdict_sentence(decision), wording.next_steps(decision)),
        pages.Table(
            "The worst check of each rule", ("Rule", "Groups", "Value", "Interval and limits", "Status"), checks
        ),
        pages.Table("Groups", titles, groups, figures=True),
    ]
    if slices:
        blocks.append(pages.Text(summary.slice_sentence(slices)))
        if rows := [summary.slice_row(found) for found in slices.found]:
            blocks.append(pages.Table("Slices", summary.SLICE_COLUMNS, rows, figures=True))
    if decision.notes:
        blocks.append(pages.Bullets(decision.notes))
    page = pages.to_html(pages.Page("Audit", f"{decision.rows:,} rows", summary.outcomes(decision), opening=blocks))
    return pages.framed(page, "Fairness audit", 420 + 70 * len(checks) + 32 * len(groups))


def _check_row(check: Check) -> list[pages.Cell]:
    chart = pages.charts.interval(
        check.value,
        check.low,
        check.high,
        limits=(check.min, check.max),
        span=(check.value, check.low, check.high),
        description=wording.describe(check),
    )
    return [
        wording.capitalized(wording.check_title(check)),
        wording.compared(check),
        pages.Value(wording.figure(check), f"allowed: {wording.allowed(check)}"),
        chart,
        pages.Status(check.status, summary.status(check)),
    ]
