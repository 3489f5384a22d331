"""Statuses for rules stated on observed rates, where 48/60 must count as four fifths and not a hair less."""

from fractions import Fraction
from functools import partial

import numpy as np

from fairgate.gate.findings import Findings
from fairgate.gate.judging import FAIL, INCONCLUSIVE, PASS, Limits
from fairgate.gate.policy import as_written
from fairgate.metrics.arrays import Floats, Integers
from fairgate.metrics.metric import Metric
from fairgate.metrics.statistics import Proportion, Proportions

_ROUNDING = 1e-12


def judge_point(
    metric: Metric | None, findings: Findings, members: Integers, value: Floats, limits: Limits
) -> Integers:
    """A figure that is no fraction of whole counts is compared to twelve decimal places."""
    room = limits.room(value)
    status = np.where(np.isnan(value), INCONCLUSIVE, np.where(room < -_ROUNDING, FAIL, PASS))
    if metric is None or not np.array_equal(findings.counts.weight, findings.counts.weight.round()):
        return status
    for row in np.flatnonzero(np.abs(room) <= _ROUNDING):
        if (fraction := _fraction(metric, findings, members[row].tolist())) is not None:
            under = limits.min is not None and fraction < as_written(limits.min)
            over = limits.max is not None and fraction > as_written(limits.max)
            status[row] = FAIL if under or over else PASS
    return status


def _fraction(metric: Metric, findings: Findings, members: list[int]) -> Fraction | None:
    def share(place: int, proportion: Proportion) -> Fraction:
        return Fraction(*(int(findings.counts.weight[place, of].sum()) for of in (proportion.hits, proportion.among)))

    sides = findings.measures.positive_is_favourable, findings.measures.outcome
    try:
        value = metric.value([Proportions(partial(share, place), *sides) for place in members])
    except (TypeError, ZeroDivisionError):
        return None
    return value if isinstance(value, Fraction) else None
