"""Looks at evidence as it grows, by alpha spending: each look has its own share of the chance of a false pass.

The shares sum to at most one, so the bound holds whatever is added and however the looks depend on each other. A look
is due only once the widest interval has narrowed enough, so frequent small additions waste nothing.
"""

from collections.abc import Callable, Sequence

from scipy.special import ndtri

from fairgate.gate.decision import NEXT_LOOK, Check, Decision, Look
from fairgate.gate.scale import is_estimated, scaled
from fairgate.metrics.catalogue import METRICS

_START = 2.0  # with less information, no interval at a look's confidence would fit its limits
_GROWTH = 1.4  # of the information, from one look to the next
_PACE = 0.7  # each doubling of the information spends 1 - 2 ** -_PACE of what is left
_USUAL_ROOM = 0.1  # for a limit that has no parity to measure from
# What a single look at full confidence leaves. Its exact bounds spend less than their due, and next to nothing while
# an interval is wider than its limits.
_LEFT_BY_A_LOOK, _LEFT_BY_A_HOPELESS_LOOK = 0.3, 0.9
_NOT_DUE = "The rows are still too few for the next look. Each look spends some of the chance of a false pass."

FIRST = Look(information=0, left=1, share=1)
Judge = Callable[[float], Decision]  # at a share
Pick = Callable[[Decision], Sequence[Check]]


def _blocking(decision: Decision) -> list[Check]:
    return [check for check in decision.checks if check.blocking]


def after_single_look(decision: Decision) -> Look:
    found = information(decision, _blocking(decision))
    left = _LEFT_BY_A_HOPELESS_LOOK if found < 1 else _LEFT_BY_A_LOOK
    return Look(information=found, left=left, share=1, has_passed=decision.verdict == "pass")


def next_look(last: Look, judge: Judge, pick: Pick = _blocking, *, is_due: bool = False) -> tuple[Look, Decision]:
    """`pick` gives the checks that are to be settled. The decision cannot pass unless a look was due."""
    if last.has_passed:  # the risk of a false pass has been run already
        return last, judge(last.share)
    trial = judge(1)
    now, before = information(trial, pick(trial)), max(last.information, _START)
    progress = 1.0 if is_due else min(now / (before * _GROWTH), 1)
    share = last.left * (1 - max(now / before, _GROWTH) ** -_PACE)
    decision = judge(share)
    if progress < 1:
        about = {"id": NEXT_LOOK, "metric": NEXT_LOOK, "scope": "overall", "status": "inconclusive", "reason": _NOT_DUE}
        waiting = Check(**about, value=int(100 * progress) / 100, min=1)
        look = last.model_copy(update={"share": share, "progress": progress})
        return look, decision.with_checks([*decision.checks, waiting])
    has_passed = all(check.status == "pass" for check in pick(decision))
    return Look(information=now, left=last.left - share, share=share, has_passed=has_passed), decision


def information(decision: Decision, checks: Sequence[Check]) -> float:
    """Of the least settled check: the square of the room that its limits leave, over its margin at 95%."""
    stretch = ndtri(0.05) / ndtri(1 - decision.confidence)

    def of(check: Check) -> float:
        if check.value is None or check.low is None or check.high is None:
            return 0
        metric, limits = METRICS[check.metric], [limit for limit in (check.min, check.max) if limit is not None]
        room = min(abs(scaled(check, limit) - scaled(check, metric.parity)) for limit in limits)
        margin = (scaled(check, check.high) - scaled(check, check.low)) / 2 * stretch
        return float((((metric.contrast and room) or _USUAL_ROOM) / max(margin, 1e-6)) ** 2)

    return min((of(check) for check in checks if is_estimated(check)), default=0)
