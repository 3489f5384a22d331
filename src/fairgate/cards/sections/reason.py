"""Why a version stands as it does, in people's terms; how sure that is; whom it does not cover; and what to do."""

from fairgate.cards import phrases
from fairgate.cards.card import Card
from fairgate.cards.sections.worst_group import side_by_side
from fairgate.cards.vocabulary import Vocabulary
from fairgate.gate import wording
from fairgate.gate.checks.provisional import unsettled_groups
from fairgate.gate.decision import ALL_LIMITS, Check
from fairgate.metrics.catalogue import METRICS
from fairgate.pages import Block, Facts, Text
from fairgate.privacy.public_records import SharedCheck
from fairgate.records.monitoring import Alert

_MOST_NAMED, _MOST_STEPS = 6, 2
_STANDING_STEPS = {
    "live": "Nothing, but to keep the monitor running.",
    "live_in_breach": "Find the cause on the monitoring page. Unless it is put right at once, roll back or withdraw.",
    "live_without_clearance": "It no longer loads. Roll back, withdraw it, or clear what stands in its way.",
    "cleared": "The team may promote it.",
    "held": "Clear what stands in its way, and the team may promote it.",
    "retired": "Nothing: it is out of use.",
}


def reason(card: Card) -> list[Block]:
    check = _deciding(card)
    facts = [("How sure", _certainty(check))] if check and check.value is not None and check.metric in METRICS else []
    facts += [("Not yet covered", not_covered(card)), ("What next", " ".join(next_steps(card)[:_MOST_STEPS]))]
    if breaches := [alert for alert in card.lasting_alerts if alert.kind == "breach" and card.live]:
        latest = max(breaches, key=lambda alert: alert.window)
        return [Text(_breach(card, latest), "lead"), Facts([("How sure", latest.message), *facts[-2:]])]
    return [Text(_lead(card, check), "lead"), Facts(facts)]


def _breach(card: Card, alert: Alert) -> str:
    words, since = Vocabulary.of(card), f", probably since {alert.since}" * bool(alert.since)
    gap = {
        "disparate_impact": f"how often they are {words.favoured}",
        "statistical_parity_difference": f"how often they are {words.favoured}",
        "equal_opportunity_difference": f"how often they are rightly {words.predicted}",
        "false_positive_rate_difference": f"how often they are wrongly {words.predicted}",
    }.get(alert.metric or "", "how it treats them")
    groups = {(g.attribute, g.group): g for g in phrases.all_groups(card.evaluation.decision)}
    one, other = (groups.get((alert.attribute or "", name or "")) for name in (alert.group, alert.reference))
    if not (one and other):
        return f"In use, it has been outside the policy's limits{since}."
    return (
        f"In use, {phrases.people_of(card, one)} and {phrases.people_of(card, other)} differ too much in {gap}{since}."
    )


def _deciding(card: Card) -> SharedCheck | None:
    """The check that holds the model back most or, where none does, the clearest difference between groups."""
    checks = card.evaluation.decision.checks
    if held := [check for check in checks if check.holds_back]:
        return min(
            held,
            key=lambda c: (
                c.status != "fail",
                c.metric == ALL_LIMITS,
                c.metric in METRICS,
                c.value is None,
                c.margin >= 0,
                c.metric != "disparate_impact",
                c.margin,
            ),
        )
    return min(filter(_shows_a_difference, checks), key=lambda check: check.margin, default=None)


def _shows_a_difference(check: Check) -> bool:
    if check.scope != "pair" or check.against_champion or None in (check.group, check.low, check.high):
        return False
    return not (check.low or 0) <= METRICS[check.metric].parity <= (check.high or 0)


def _lead(card: Card, check: SharedCheck | None) -> str:
    if check is None:
        return "No difference between the groups is shown."
    if check.metric not in METRICS:
        return _plainly(check.reason or wording.describe(check))
    if check.value is None:
        cause = "breaks the policy" if check.status == "fail" else "is not settled"
        return f"{wording.capitalized(wording.subject_of(check))} {cause}. {check.reason or ''}".strip()
    if not check.holds_back:
        return f"The groups differ, within the policy's limits. {_in_words(card, check)}"
    may_be_none = check.status == "inconclusive" and check.scope == "pair" and not check.against_champion
    return _in_words(card, check) + " That may be chance." * (may_be_none and not _shows_a_difference(check))


def _in_words(card: Card, check: SharedCheck) -> str:
    groups = {(g.attribute, g.group, g.class_): g for g in phrases.all_groups(card.evaluation.decision)}
    pair = [groups.get((check.attribute or "", name, check.class_)) for name in (check.group, check.reference)]
    value, about = check.value or 0, "about " * (check.figures != "exact")
    if check.scope == "pair" and pair[0] and pair[1] and not check.against_champion:
        one, other = (phrases.people_of(card, group) for group in pair[:: -1 if _is_turned(check) else 1] if group)
        where = (
            f"In {check.within} {check.stratum}, " if check.stratum else f"Within {check.within}, " * bool(check.within)
        )
        if check.metric == "disparate_impact":
            given = f"predicted “{check.class_}”" if check.class_ else Vocabulary.of(card).favoured
            share = 1 / value if _is_turned(check) else value
            return wording.capitalized(f"{where}{one} are {given} at {about}{share:.0%} of the rate for {other}.")
        if not check.within and (sentence := side_by_side(card, check.metric, [pair[0], pair[1]])):
            return sentence
    figure = wording.figure(check.model_copy(update={"low": None}))
    return f"{wording.capitalized(wording.subject_of(check))} is {figure}, and must be {wording.allowed(check)}."


def _is_turned(check: Check) -> bool:
    """A ratio is told from the side of the group that gets less."""
    return check.metric == "disparate_impact" and (check.value or 0) > 1


def _certainty(check: SharedCheck) -> str:
    if check.evidence == "point" or check.low is None or check.high is None:
        return "It is judged as observed." if check.evidence == "point" else "The rows do not bound it."
    ends, limits = [check.low, check.high], [check.min, check.max]
    told = f"{wording.capitalized(wording.check_title(check))} is likely to be from {ends[0]:z.3g} to {ends[1]:z.3g}"
    allowed = wording.allowed(check)
    if check.metric == "disparate_impact" and not check.against_champion and check.low > 0:
        if _is_turned(check):
            ends, limits = [1 / end for end in ends[::-1]], [end and 1 / end for end in limits[::-1]]
        told, allowed = (
            f"It is likely to be from {ends[0]:.0%} to {ends[1]:.0%}",
            f"at least {limits[0]:.0%}" if limits[0] else allowed,
        )
    outcome = {"pass": "That is shown to be met.", "fail": "That is shown to be broken."}.get(
        check.status, check.reason
    )
    return f"{told}, and the policy asks for {allowed}. {outcome or ''}".strip()


def thin_groups(card: Card) -> list[str]:
    """Those whose checks are unsettled. A check is on its reference only where that is much the smaller."""
    evaluation = card.evaluation
    sizes = {
        (g.attribute, g.group): getattr(g, "rows", None) or getattr(g, "about_rows", 0) or 0
        for g in phrases.all_groups(evaluation.decision)
    }
    unsettled = (
        c for c in evaluation.decision.checks if c.status == "inconclusive" and c.attribute and c.group and not c.guard
    )
    pairs = [((c.attribute or "", c.group or ""), (c.attribute or "", c.reference or c.group or "")) for c in unsettled]
    found = [other if 2 * sizes.get(other, 0) < sizes.get(one, 0) else one for one, other in pairs]
    found += unsettled_groups(evaluation.decision.checks, evaluation.policy)
    shown_fair = {(each.attribute, each.group) for each in card.settlements if each.verdict != "inconclusive"}
    return [
        f"{group} ({attribute})" for attribute, group in dict.fromkeys(found) if (attribute, group) not in shown_fair
    ]


def not_covered(card: Card) -> str:
    groups = [group for group in phrases.all_groups(card.evaluation.decision) if len(group.columns) == 1]
    thin, excluded = thin_groups(card), list(dict.fromkeys(f"{g.group} ({g.attribute})" for g in groups if g.excluded))
    parts = [f"The evidence does not settle {phrases.listed(thin, _MOST_NAMED)}."] * bool(thin)
    parts += [f"The policy excludes {phrases.listed(excluded, _MOST_NAMED)}."] * bool(excluded)
    examined = list(dict.fromkeys(group.attribute for group in groups))
    return " ".join([*parts, f"No attribute but {phrases.listed(examined)} was examined."])


def next_steps(card: Card) -> list[str]:
    if card.rejections and not card.live:
        return ["Answer the reason for its rejection with a new version, or have the rejection revoked."]
    return [_STANDING_STEPS[card.standing]] if card.standing in _STANDING_STEPS else steps_to_a_pass(card)


def steps_to_a_pass(card: Card) -> list[str]:
    steps, training = wording.next_steps(card.evaluation.decision), card.evaluation.training
    if tried := {each.mitigation for each in training.candidates} - {"none"} if training else set():
        spent = (
            f"{phrases.plural(len(tried), 'mitigation')} did not mend this. Get better data on the groups that it "
            "serves worse, or take the alternatives to the policy's owners. A failed check cannot be waived."
        )
        steps = [spent if step == wording.MITIGATE else step for step in steps]
    if card.waived_until:
        steps = [
            f"Settle the waived checks by {card.waived_until}.",
            *(step for step in steps if step != wording.WAIVE),
        ]
    return list(map(_plainly, steps))


def _plainly(text: str) -> str:
    return text.replace("`", "")
