"""A result too good to believe. A model that is never wrong is never unfairly wrong, so it would pass any gap."""

from collections.abc import Iterator

from fairgate.gate.decision import NEAR_PERFECT, Check, Decision, Estimate
from fairgate.gate.group_metrics import GroupMetrics

# For the value, and for its lower bound: a few rows can all be right by luck.
_BARS = {"balanced_accuracy": (0.98, 0.9), "auroc": (0.995, 0.9), "r_squared": (0.99, 0.3)}
# With one kind of error absent, both the rate and the predictive value that count it are perfect. An extreme
# cut-off does that honestly, but at the price of most of its accuracy.
_ONE_SIDED = (("sensitivity", "negative_predictive_value"), ("specificity", "positive_predictive_value"))
_ONE_SIDED_BAR, _ONE_SIDED_LOW = 0.999, 0.99
_FILLED_IN = (
    "One of the model's decisions is almost never wrong on these rows. That happens when the people who got it have no "
    "real outcome, and their labels were filled in. Leave those labels empty, and label a random sample. If the "
    "labels are real, the policy's owners can set accept_near_perfect = true."
)
_REASON = (
    "The model is almost never wrong on these rows. Either it was trained on them, or its inputs give the label away, "
    "alone or together, as columns that are filled in after the outcome do. Judge it on new rows, or drop those "
    "inputs. If the task really is this easy, the policy's owners can set accept_near_perfect = true."
)


_MOST_EXACT = 0.1
_COPIED = (
    "Many labels equal the prediction. That happens when missing labels were filled in from the model, or when it was "
    "trained on these rows. Leave such labels empty. If they are real, the policy's owners can set "
    "accept_near_perfect = true."
)


def copied_labels_checks(measured: GroupMetrics) -> Iterator[Check]:
    """A regression's. They would shrink every gap in its errors."""
    is_watched = "labels" in measured.inputs and not measured.policy.accept_near_perfect
    if is_watched and measured.amounts and (share := round(measured.amounts.exact_share(), 2)) > _MOST_EXACT:
        about = {"id": NEAR_PERFECT, "metric": NEAR_PERFECT, "scope": "overall", "status": "inconclusive"}
        yield Check(**about, value=share, low=share, high=share, max=_MOST_EXACT, reason=_COPIED)


def near_perfect_check(decision: Decision) -> Check | None:
    def reaches(name: str, bar: float, low: float) -> bool:
        figure = decision.overall.get(name, Estimate())
        return (figure.value or 0) >= bar and (figure.low or 0) >= low

    found = [(name, bar, _REASON) for name, (bar, low) in _BARS.items() if reaches(name, bar, low)]
    one_sided = (names for names in _ONE_SIDED if all(reaches(name, _ONE_SIDED_BAR, _ONE_SIDED_LOW) for name in names))
    found += [(names[0], _ONE_SIDED_BAR, _FILLED_IN) for names in one_sided if reaches("balanced_accuracy", 0.75, 0)]
    for name, bar, reason in found:
        about = {"id": NEAR_PERFECT, "metric": NEAR_PERFECT, "scope": "overall", "status": "inconclusive"}
        return Check(**about, **dict(decision.overall[name]), max=bar, reason=reason)
    return None
