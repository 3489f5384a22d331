"""Statuses for rules stated on observed rates, where 48/60 must count as four fifths and not a hair less."""

from fractions import Fraction
from functools import partial

import numpy as np

from fairgate.gate.group_metrics import GroupMetrics
from fairgate.gate.status import FAIL, INCONCLUSIVE, PASS, Limits
from fairgate.metrics.arrays import Floats, Integers
from fairgate.metrics.metric import Metric
from fairgate.metrics.statistics import Proportion, Proportions
from fairgate.policy.model import as_written

_ROUNDING = 1e-12


def judge_point(
    metric: Metric | None, measured: GroupMetrics, members: Integers, value: Floats, limits: Limits
) -> Integers:
    """A figure that is no fraction of whole counts is compared to twelve decimal places."""
    room = limits.room(value)
    status = np.where(np.isnan(value), INCONCLUSIVE, np.where(room < -_ROUNDING, FAIL, PASS))
    if metric is None or not np.array_equal(measured.counts.weight, measured.counts.weight.round()):
        return status
    for row in np.flatnonzero(np.abs(room) <= _ROUNDING):
        if (fraction := _fraction(metric, measured, members[row].tolist())) is not None:
            under = limits.min is not None and fraction < as_written(limits.min)
            over = limits.max is not None and fraction > as_written(limits.max)
            status[row] = FAIL if under or over else PASS
    return status


def _fraction(metric: Metric, measured: GroupMetrics, members: list[int]) -> Fraction | None:
    def share(place: int, proportion: Proportion) -> Fraction:
        return Fraction(*(int(measured.counts.weight[place, of].sum()) for of in (proportion.hits, proportion.among)))

    sides = measured.measures.positive_is_favourable, measured.measures.outcome
    try:
        value = metric.value([Proportions(partial(share, place), *sides) for place in members])
    except (TypeError, ZeroDivisionError):
        return None
    return value if isinstance(value, Fraction) else None
