"""The first screen: whether this version may be used, for what, and whom it serves worst."""

from fairgate.cards import phrases
from fairgate.cards.card import Card, LifecycleState
from fairgate.cards.sections.reason import reason
from fairgate.gate.checks.near_perfect import near_perfect_check
from fairgate.gate.checks.provisional import unsettled_groups
from fairgate.gate.decision import EARLIER_FAILURE
from fairgate.gate.wording import DOUBTS_ON_THE_DATA, ESTIMATED, SETTLEMENTS, capitalized, verdict_sentence
from fairgate.pages import Banner, Block, Facts, Status, Text

STANDINGS: dict[LifecycleState, Status] = {
    "live": Status("pass", "Live"),
    "live_in_breach": Status("fail", "Live, and now in breach"),
    "live_on_waiver": Status("inconclusive", "Live under a waiver"),
    "live_without_clearance": Status("fail", "Live, but no longer cleared for use"),
    "cleared": Status("neutral", "Cleared for promotion, not live"),
    "held": Status("inconclusive", "Not cleared for use"),
    "blocked": Status("fail", "Blocked"),
    "retired": Status("neutral", "No longer live"),
    "as_judged": Status("neutral", "As it was judged"),
}
_VERDICTS = {
    "pass": "it met the fairness policy when judged",
    "fail": "it breaks the fairness policy",
    "inconclusive": "it is not shown to meet the fairness policy",
}
_OBSTACLES_SHOWN = 3
_TOLD_AT_ONCE = (EARLIER_FAILURE, *DOUBTS_ON_THE_DATA)
CROSS_FITTED = (
    "Cross-fitted. This model was trained on all the rows, so none was held out to test it. The figures are those of "
    "{} models that were built in the same way, each judged on the rows that it was built without. This one was "
    "checked to decide as they do."
)
INFERRED = (
    "It has no single cut-off. It estimates each person's group from their other details, and moves the cut-off by "
    "that, so people with the same score can get different decisions."
)


def opening(card: Card) -> list[Block]:
    uses = [("Intended use", "intended_use"), ("Not to be used for", "out_of_scope")]
    facts = [(name, phrases.answer(card, field)) for name, field in uses]
    if (training := card.evaluation.training) and training.protected_inputs:
        facts.append(("Protected inputs", f"It reads {phrases.listed(training.protected_inputs)} when it decides."))
    if card.evaluation.cross_fitting:
        facts.append(("Evidence", CROSS_FITTED.format(card.evaluation.cross_fitting.folds)))
    for attribute in dict.fromkeys(
        g.attribute for g in card.evaluation.decision.groups if g.is_probable and len(g.columns) == 1
    ):
        facts.append(("Estimated groups", f"For some or all people, {attribute} {ESTIMATED}"))
    if card.evaluation.infers_groups:
        facts.append(("Inferred groups", INFERRED))
    elif card.evaluation.policy.protected_attributes_at_decision == "infer":
        facts.append(("Inferred groups", "The policy allows cut-offs that follow an estimate of each person's group."))
    return [verdict(card), *reason(card), *_caveat(card), *warnings(card), Facts(facts)]


def _caveat(card: Card) -> list[Block]:
    is_doubted = any(check.metric in _TOLD_AT_ONCE for check in card.evaluation.decision.open_checks)
    return [Text("These figures are from the last evaluation alone, and may mislead.", "aside")] * is_doubted


def verdict(card: Card) -> Banner:
    decision, standing = card.evaluation.decision, STANDINGS[card.standing]
    lines = [verdict_sentence(decision)]
    if card.standing == "live_in_breach":
        lines = ["Monitoring has since found it outside the policy's limits. The card's figures are from before."]
    if card.live and card.waivers and decision.verdict == "pass":
        lines.append("This later evaluation is not yet approved, so the version still rests on its earlier one.")
    if card.waivers and (card.live or decision.verdict == "inconclusive"):
        ending = f"holds until {card.waived_until}" if card.waived_until else "has expired"
        lines.append(f"A signed waiver {ending}. A waiver accepts the doubt; it is no evidence of fairness.")
        lines += [f"{capitalized(phrases.signer(each))}: “{each.reason}”" for each in card.waivers[-1:]]
    lines += [f"{each.signer} rejected it on {phrases.day(each.time)}: “{each.reason}”" for each in card.rejections]
    if card.standing == "as_judged":
        lines.append("This copy does not say whether it is live or still cleared. The console and fairgate card do.")
    if card.standing in ("held", "live_without_clearance") or (card.standing == "blocked" and card.waivers):
        lines += [each for each in card.obstacles if " rejected it." not in each][:_OBSTACLES_SHOWN]
    elif card.standing == "blocked":
        lines += [check.reason or "" for check in decision.open_checks if check.metric in _TOLD_AT_ONCE][
            :_OBSTACLES_SHOWN
        ]
    if card.is_shadow:
        lines.append("It is a shadow: its logged answers decide nothing, and are added to its evidence.")
    if card.standing == "retired":
        last = max(place for place, move in enumerate(card.moves) if move.version == card.evaluation.version)
        if (move := card.moves[last]).kind == "withdrawal":
            judged = f"When it was judged, its verdict was {decision.verdict}."
            return Banner("fail", f"Withdrawn on {phrases.day(move.time)}: not to be used", [move.reason or "", judged])
        lines += [
            f"A {move.kind} to version {move.version} replaced it on {phrases.day(move.time)}."
            for move in card.moves[last + 1 : last + 2]
        ]
    tone = "inconclusive" if (card.standing, decision.verdict) == ("blocked", "inconclusive") else standing.tone
    is_despite = card.standing in ("live_in_breach", "live_without_clearance", "held") and decision.verdict == "pass"
    title = f"{standing.text}{', though' if is_despite else ':'} {_VERDICTS[decision.verdict]}"
    if card.rejections and not card.live and decision.verdict != "fail":
        tone, title = "fail", f"Rejected by {phrases.listed([each.signer for each in card.rejections])}: not to be used"
    return Banner(tone, title, [line.replace("`", "") for line in lines])


def warnings(card: Card) -> list[Banner]:
    """What would change how a reviewer reads the verdict."""
    evaluation, found = card.evaluation, []
    # Acknowledging a breach does not end it.
    if alerts := [alert for alert in card.lasting_alerts if alert.kind == "breach" or alert in card.open_alerts]:
        kinds = sorted({alert.kind.replace("_", " ") for alert in alerts})
        title = f"{phrases.plural(len(alerts), 'unresolved alert')} from monitoring ({phrases.listed(kinds)})"
        if seen := len(alerts) - len(card.open_alerts):
            title += f", {seen} of them acknowledged"
        gravest = max(alerts, key=lambda alert: (alert.kind == "breach", alert.window))
        found.append(
            Banner(
                "fail" if "breach" in kinds else "inconclusive",
                title,
                [gravest.message] * (card.standing != "live_in_breach"),
            )
        )
    failed = [past for past in card.evaluations if past.verdict == "fail"]
    if failed and evaluation.decision.verdict != "fail":
        title = f"This model has failed the gate {phrases.plural(len(failed), 'time')}"
        found.append(
            Banner("inconclusive", title, [f"On {p.data}. {phrases.effect(p)}" for p in failed[-_OBSTACLES_SHOWN:]])
        )
    if card.standing != "retired" and (withdrawals := card.withdrawals):
        title = f"It was withdrawn on {phrases.day(withdrawals[-1].time)}" + ", and has been put back" * card.live
        found.append(Banner("inconclusive", title, [withdrawals[-1].reason or ""]))
    if evaluation.policy.accept_near_perfect and near_perfect_check(evaluation.decision):
        line = "The policy accepts that. It often comes from training rows, or from inputs that leak the label."
        found.append(Banner("inconclusive", "It is almost never wrong on these rows", [line]))
    if evaluation.data.synthetic:
        found.append(Banner("inconclusive", "Synthetic data: these figures say nothing about real people"))
    if evaluation.label_basis == "proxy-validated":
        proxies = evaluation.policy.underdiagnosis.proxies if evaluation.policy.underdiagnosis else ()
        signs = phrases.listed([proxy.column for proxy in proxies]) or "proxies"
        line = f"It was judged on people with no recorded diagnosis, against {signs}. These signs can be wrong too."
        found.append(Banner("inconclusive", "Proxy-validated labels", [line]))
    if evaluation.label_basis == "none":
        found.append(Banner("inconclusive", "No trusted labels: its error rates are unknown"))
    if evaluation.training and (leaks := evaluation.training.screening.accepted_leaks):
        line = f"The team kept {phrases.listed([leak.feature for leak in leaks])}, so accuracy may be overstated."
        found.append(Banner("inconclusive", "An input may give the answer away", [line]))
    settled = {
        (each.attribute, each.group): each.verdict for each in card.settlements if each.verdict != "inconclusive"
    }
    for (attribute, group), outcome in settled.items():
        found.append(Banner(outcome, f"{group} ({attribute}), a provisional group, {SETTLEMENTS[outcome]}"))
    if unsettled := [
        each for each in unsettled_groups(evaluation.decision.checks, evaluation.policy) if each not in settled
    ]:
        names = phrases.listed([f"{group} ({attribute})" for attribute, group in unsettled], most=len(unsettled))
        line = "The policy marks them as provisional. They are judged and can fail, but there are too few to tell yet."
        found.append(Banner("inconclusive", f"Not yet shown to be served fairly: {names}", [line]))
    if excluded := {(g.attribute, g.group) for g in phrases.all_groups(evaluation.decision) if _excluded_alone(g)}:
        names = phrases.listed([f"{group} ({attribute})" for attribute, group in sorted(excluded, key=str)], most=4)
        found.append(Banner("inconclusive", f"The verdict does not cover {names}, which the policy excludes"))
    return found


def _excluded_alone(group: phrases.Group) -> bool:
    return group.excluded is not None and len(group.columns) == 1
