"""A result too good to believe. A model that is never wrong is never unfairly wrong, so it would pass any gap."""

from collections.abc import Iterator

from fairgate.gate.decision import Check, Decision, Estimate
from fairgate.gate.policy import Policy

NEAR_PERFECT = "near_perfect"
_BARS = {"balanced_accuracy": 0.98, "auroc": 0.995}
_NO_FLUKE = 0.9  # a few rows can all be right by luck
_REASON = (
    "The model is almost never wrong on these rows. Either it was trained on them, or its inputs give the label away, "
    "alone or together, as columns that are filled in after the outcome do. Judge it on new rows, or drop those "
    "inputs. If the task really is this easy, the policy's owners can set accept_near_perfect = true."
)


def is_near_perfect(decision: Decision) -> bool:
    figures = ((decision.overall.get(name, Estimate()), bar) for name, bar in _BARS.items())
    return any((figure.value or 0) >= bar and (figure.low or 0) >= _NO_FLUKE for figure, bar in figures)


def near_perfect_checks(decision: Decision, policy: Policy) -> Iterator[Check]:
    if is_near_perfect(decision) and not policy.accept_near_perfect:
        yield Check(id=NEAR_PERFECT, metric=NEAR_PERFECT, scope="overall", status="inconclusive", reason=_REASON)
