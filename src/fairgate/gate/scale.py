"""A check's figures on the scale where their errors are about normal."""

from math import log

from fairgate.gate.decision import Check
from fairgate.metrics.catalogue import METRICS

_EXTREME_RATIO = 1e6


def is_estimated(check: Check) -> bool:
    """Whether it holds a rule's interval against the rule's own limits."""
    is_rule = (
        check.metric in METRICS
        and check.metric != "rows"
        and not (check.guard or check.against_champion or check.stratum)
    )
    return is_rule and check.evidence == "interval"


def scaled(check: Check, figure: float | None) -> float:
    """Ratios are in logs. None is the figure of a ratio over zero."""
    figure = _EXTREME_RATIO if figure is None else figure
    return log(max(figure, 1 / _EXTREME_RATIO)) if METRICS[check.metric].is_ratio else figure
