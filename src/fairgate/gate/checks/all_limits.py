"""For cross-fitted evidence: one bound on all the limits together, for the model that is served.

A model that is tuned on the rows that judge it can be pushed towards several limits at once, and each adds its risk.
"""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy.special import ndtr, ndtri

from fairgate.gate.decision import ALL_LIMITS, Check, Decision
from fairgate.gate.scale import is_estimated, scaled
from fairgate.metrics.catalogue import METRICS

_TOGETHER = "The checks that pass do so one by one, but the rows are too few to show that they all hold at once."
_STRAYS = "The saved model decides otherwise than the models that were judged, and may be outside a limit."


def shifts_between(judged: Decision, served: Decision) -> dict[str, float]:
    """By check, how far the served model's value is from the judged models', on the same rows."""
    values = {check.id: check.value for check in judged.checks}
    return {
        check.id: scaled(check, check.value) - scaled(check, values[check.id])
        for check in served.checks
        if is_estimated(check) and None not in (check.value, values.get(check.id))
    }


def all_limits_check(decision: Decision, shifts: Mapping[str, float]) -> Check:
    """The sum of the one-sided p-values of the checks that pass, each moved as the served model moves it."""
    alpha = 1 - decision.confidence
    passing = [check for check in decision.checks if is_estimated(check) and check.blocking and check.status == "pass"]
    risk = _risk(passing, shifts, alpha)
    reason = None if risk <= alpha else _STRAYS if _risk(passing, {}, alpha) <= alpha else _TOGETHER
    about = {"id": ALL_LIMITS, "metric": ALL_LIMITS, "scope": "overall", "max": round(alpha, 12), "reason": reason}
    return Check(**about, value=risk, low=risk, high=risk, status="inconclusive" if reason else "pass")


def _risk(checks: Sequence[Check], shifts: Mapping[str, float], alpha: float) -> float:
    total = 0.0
    for check in checks:
        metric, value = METRICS[check.metric], scaled(check, check.value)
        hidden_limits = 2 * len(metric.parts) if metric.pool else 1  # it stands for several gaps, in both directions
        for sign, limit, bound in ((1, check.min, check.low), (-1, check.max, check.high)):
            if limit is not None and bound is not None and (reach := abs(value - scaled(check, bound))):
                room = sign * (value + shifts.get(check.id, 0) - scaled(check, limit))
                total += hidden_limits * float(ndtr(ndtri(alpha) * room / reach))
    return float(np.minimum(total, 1))
