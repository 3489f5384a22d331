"""The pages of one version. All that they show of it comes from its card."""

from fairgate.api.portfolio import Portfolio
from fairgate.cards import phrases
from fairgate.cards.card import NOTICE, Card
from fairgate.cards.formats.forms import TITLES, form_names
from fairgate.cards.sections import alternatives, checks, comparisons, history, summary
from fairgate.console.links import Query, about, around, just_done, to_card
from fairgate.gate.wording import capitalized
from fairgate.pages import Block, Bullets, Buttons, Facts, Figure, Gallery, Link, Page, Section, Text, charts
from fairgate.records.monitoring import Alert

_MOST_INCIDENTS = 20


def version(portfolio: Portfolio, query: Query) -> Page:
    card = portfolio.card(model := query["model"], query["version"] or None)
    others = [
        Link(f"Version {each}", "version", {"model": model, "version": each}) for each in portfolio.versions(model)
    ]
    counted = (each for each in card.evaluations if each.effect != "set_aside" and each.model == model)
    doubts = [
        Link(f"Set aside entry {e.entry}", "form", about(card, action="set-aside", evaluation=str(e.entry)))
        for e in counted
    ]
    can_sign = bool(portfolio.policy(model).approval.approvers)
    sections = [
        Section("How does it compare with the live version?", comparisons.changes(card)),
        Section("Who signed, and how often was it judged?", [*history.signatures(card), Buttons(doubts * can_sign)]),
        alternatives.alternatives_section(card),
        Section(
            "Files and versions",
            [Bullets([to_card(card, TITLES[name], name) for name in form_names(card)]), Buttons(others)],
        ),
    ]
    no_signers = Text(
        "The policy names no approvers, so nothing can be signed here. The team adds one with “fairgate enrol”.",
        "aside",
    )
    actions = Buttons(_actions(card)) if can_sign else no_signers
    return _page(card, "Version", [*just_done(query), *summary.opening(card), checks.in_brief(card), actions], sections)


def _actions(card: Card) -> list[Link]:
    verdict = card.evaluation.decision.verdict
    offered = {
        "approve": verdict != "fail" and not card.rejections,
        "waive": verdict == "inconclusive" and not card.rejections,
        "reject": True,
        "revoke": bool(card.approvals or card.waivers or card.rejections),
        "withdraw": card.live,
    }
    return [
        Link(f"{name.capitalize()}…", "form", about(card, action=name, shown=str(card.entry)))
        for name, is_on in offered.items()
        if is_on
    ]


def monitoring(portfolio: Portfolio, query: Query) -> Page:
    card = portfolio.card(query["model"], query["version"] or None)
    still_open = {alert.id for alert in card.open_alerts}
    pressing = sorted(card.alerts, key=lambda alert: (alert.id in still_open, alert.lasts, alert.window), reverse=True)
    can_sign = bool(portfolio.policy(card.evaluation.model).approval.approvers)
    sections = [_incident(portfolio, card, alert, can_sign) for alert in pressing[:_MOST_INCIDENTS]]
    extent, table = history.monitoring(card)
    sections += [Section("Every alert", [table])] * (len(pressing) > _MOST_INCIDENTS)
    return _page(card, "Monitoring", [*just_done(query), summary.verdict(card), extent], sections)


def _incident(portfolio: Portfolio, card: Card, alert: Alert, can_sign: bool) -> Section:
    raised, kind, state, message = history.alert_row(alert, card)
    blocks: list[Block] = [Text(str(message)), Facts([("Raised", raised), ("State", state)])]
    groups = {
        (group.attribute, group.group)
        for group in phrases.all_groups(card.evaluation.decision)
        if not phrases.is_small(group)
    }
    is_shown = all((alert.attribute, name) in groups for name in (alert.group, alert.reference) if name)
    if is_shown and (trend := portfolio.trend(card.evaluation.model, alert.id)):
        (values, lows, highs), title = zip(*trend.figures, strict=True), capitalized(trend.title)
        chart = charts.time_series(
            trend.times, values, lows, highs, limits=(trend.min, trend.max), flagged=trend.flagged, description=title
        )
        blocks.append(Gallery([Figure(chart, f"{title}. The band is its interval, and a diamond marks the alert.")]))
    if can_sign and alert.id not in card.acknowledged and not alert.withdrawn:
        blocks.append(Buttons([Link("Acknowledge…", "form", about(card, action="acknowledge", alert=alert.id))]))
    return Section(f"{kind}, {alert.window}", blocks)


def _page(card: Card, kind: str, opening: list[Block], sections: list[Section]) -> Page:
    subtitle = (
        f"{card.evaluation.model}, version {card.evaluation.version}. Judged on {phrases.day(card.evaluation.time)}."
    )
    return Page(kind, card.title, subtitle, opening, sections, NOTICE, around(card))
