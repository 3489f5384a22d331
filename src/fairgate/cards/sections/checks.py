"""Each check as an interval drawn against its limits."""

from collections import Counter
from collections.abc import Sequence

from fairgate.cards import phrases
from fairgate.cards.card import Card
from fairgate.cards.sections.meanings import meaning
from fairgate.cards.sections.reason import steps_to_a_pass
from fairgate.gate.decision import Check
from fairgate.gate.wording import (
    allowed,
    behind_bracket,
    behind_strata,
    capitalized,
    check_title,
    compared,
    worst_checks,
)
from fairgate.metrics.catalogue import METRICS
from fairgate.pages import Block, Bullets, Cell, Heading, Missing, Section, Status, Table, Text, Value, charts, plain
from fairgate.privacy.public_records import SharedCheck

# Every pair of 50 groups would be thousands of charts.
_MOST_CHARTS = 600
_MOST_IN_BRIEF = 10
_COLUMNS = ("Comparison", "Result", "Value and interval", "Allowed", "Interval against the limits")
_WIDTHS = (25, 16, 18, 14, 27)
_ORDER = {"fail": 0, "inconclusive": 1, "pass": 2}


def checks_section(card: Card) -> Section:
    decision = card.evaluation.decision
    blocks: list[Block] = [Text(f"{tally(card)} {how_checks_work(card)}")]
    rules: dict[tuple[str, bool, str | None], list[SharedCheck]] = {}
    for check in sorted(decision.checks, key=lambda check: (not check.holds_back, check.scope != "pair")):
        rules.setdefault((check.metric, check.against_champion, check.within), []).append(check)
    waived = {name for waiver in card.valid_waivers for name in waiver.checks}
    for checks in rules.values():
        shown = worst_first(checks, _MOST_CHARTS // len(rules))
        span = _span(shown)
        rows = [_row(check, span, check.id in waived) for check in shown]
        remarks = [meaning(checks[0], decision)]
        if len(shown) < len(checks):
            remarks.append(f"The worst {len(shown)} of {len(checks):,} checks are drawn, and card.json has all.")
        blocks.append(
            Table(capitalized(check_title(checks[0])), _COLUMNS, rows, note=" ".join(remarks), widths=_WIDTHS)
        )
    if decision.verdict != "pass":
        blocks += [
            Heading("What it would take to pass"),
            Bullets(steps_to_a_pass(card)),
        ]
    return Section("Does it meet the policy?", blocks)


def tally(card: Card) -> str:
    checks = card.evaluation.decision.checks
    found = Counter(check.status for check in checks)
    excused = sum(check.is_excused for check in checks)
    outcomes = f"{found['pass']:,} passed, {found['fail']:,} failed and {found['inconclusive'] - excused:,}"
    aside = f" The other {excused:,} are unsettled too, but cannot block the model." if excused else ""
    return f"Of {phrases.plural(len(checks), 'check')}, {outcomes} could not be settled.{aside}"


def how_checks_work(card: Card) -> str:
    decision = card.evaluation.decision
    charge = f", raised from the policy's because this is attempt {decision.attempt}" if decision.attempt > 1 else ""
    if card.evaluation.pooling:
        charge = ", raised from the policy's because the evidence is looked at again as it grows"
    return (
        "A check passes when its whole interval lies inside the limits. It fails when the interval lies clearly "
        f"outside, and is otherwise inconclusive. Each end of an interval holds with {100 * decision.confidence:.6g}% "
        f"confidence{charge}."
    )


def in_brief(card: Card) -> Table:
    """The worst case under each rule, to decide from."""
    waived = {name for waiver in card.valid_waivers for name in waiver.checks}
    worst = worst_checks(card.evaluation.decision)
    rows = []
    for check in sorted((c for c in card.evaluation.decision.checks if c in worst), key=lambda c: not c.holds_back)[
        :_MOST_IN_BRIEF
    ]:
        _, *cells = _row(check, _span([check]), check.id in waived)
        rows.append([Value(capitalized(check_title(check)), compared(check)), *cells])
    note = f"The {len(rows)} most pressing of {len(worst)}." * (len(rows) < len(worst))
    return Table("The worst case under each rule, as judged", _COLUMNS, rows, note=note, widths=_WIDTHS)


def value(check: SharedCheck) -> Cell:
    form = "{:,.0f}".format if check.metric == "rows" else phrases.decimal
    form = phrases.amount if check.metric in METRICS and METRICS[check.metric].is_amount else form
    return phrases.estimate(check, form, check.figures == "exact")


def worst_first(checks: Sequence[SharedCheck], most: int) -> list[SharedCheck]:
    """If there are more than `most`, only the worst check of each group."""
    ordered = sorted(checks, key=lambda check: (_ORDER[check.status], check.figures == "withheld", check.margin))
    if len(ordered) <= most:
        return ordered
    seen: set[tuple[str | None, ...]] = set()
    kept = []
    for check in ordered:
        groups = {(check.attribute, check.class_, name) for name in (check.group, check.reference)}
        if not groups <= seen:
            seen |= groups
            kept.append(check)
    return kept[:most]


def _span(checks: Sequence[Check]) -> list[float]:
    """One scale for a rule. An interval far beyond the limits runs off it, so that the limits stay readable."""
    edges = [limit for check in checks for limit in (check.min, check.max) if limit is not None]
    figures = [x for check in checks for x in (check.value, check.low, check.high) if x is not None]
    if not edges:
        return figures
    width = max(edges) - min(edges)
    reach = 2 * width or max(1, 4 * edges[0])
    near = [min(max(figure, min(edges) - reach), max(edges) + reach) for figure in figures]
    return [min(edges) - width / 4, max(edges) + width / 4, *near]


def _row(check: SharedCheck, span: Sequence[float], waived: bool) -> list[Cell]:
    result = phrases.status(check.status)
    if check.status == "inconclusive" and (waived or not check.blocking):
        result = Status("inconclusive", f"Inconclusive, {'waived' if waived else 'does not block'}")
    if check.figures == "withheld":
        return [compared(check), result, Missing(f"Figures withheld for privacy. {check.reason or ''}".strip())]
    if check.value is None and check.low is None and check.high is None:
        return [compared(check), result, check.reason or ("" if check.status == "pass" else phrases.UNDEFINED)]
    description = f"{plain(value(check))}; the policy allows {allowed(check)}"
    chart = charts.interval(
        check.value, check.low, check.high, limits=(check.min, check.max), span=span, description=description
    )
    limits = Value(allowed(check), "as observed" if check.evidence == "point" else "")
    behind = behind_strata(check.strata) if check.strata else behind_bracket(check.bracket) if check.bracket else ""
    why = check.reason if check.status == "inconclusive" and check.margin < 0 else None
    about = Value(compared(check), " ".join(filter(None, [behind, why])))
    return [about, result, value(check), limits, chart]
