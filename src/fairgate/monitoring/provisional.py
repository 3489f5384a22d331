"""Gathers the live version's logs on each provisional group, until they show it to be served fairly or not."""

from collections.abc import Iterator
from functools import cache, partial

from fairgate import gate
from fairgate.gate import Check, Decision, Evidence, looks
from fairgate.gate.checks.provisional import checks_on, unsettled_groups
from fairgate.gate.decision import LABEL_COVERAGE
from fairgate.monitoring.deployed_model import DeployedModel
from fairgate.records.looks import Settlement


def settle(live: DeployedModel, logs: Evidence, known: dict[tuple[str, str], Settlement]) -> Iterator[Settlement]:
    """Where each stands now. Only the logs count, since the rows at promotion had a look of their own."""

    @cache
    def judge(share: float) -> Decision:
        return gate.decide(logs, live.policy, share=share)

    for attribute, group in unsettled_groups(live.evaluation.decision.checks, live.policy):
        last = known.get((attribute, group))
        if last and last.verdict != "inconclusive":
            yield last
            continue
        pick = partial(_checks, attribute=attribute, group=group)
        look, decision = looks.next_look(last.look if last else looks.FIRST, judge, pick)
        is_uneven = any(check.metric == LABEL_COVERAGE for check in decision.open_checks)
        failed = tuple(dict.fromkeys(check.metric for check in pick(decision) if check.status == "fail"))
        verdict: gate.Verdict = "fail" if failed else "pass" if look.has_passed else "inconclusive"
        if is_uneven:
            verdict, look = "inconclusive", look.model_copy(update={"has_passed": False})
        yield Settlement(attribute=attribute, group=group, verdict=verdict, failed=failed, look=look)


def _checks(decision: Decision, attribute: str, group: str) -> list[Check]:
    return checks_on(decision.checks, attribute, group)
