"""Statuses for rules stated on observed rates, where 48/60 must count as four fifths and not a hair less."""

from fractions import Fraction

import numpy as np

from fairgate.gate.findings import Findings
from fairgate.gate.judging import FAIL, INCONCLUSIVE, PASS, Limits
from fairgate.gate.policy import as_written
from fairgate.metrics.arrays import Floats, Integers
from fairgate.metrics.catalogue import Metric
from fairgate.metrics.measures import COMPLEMENTS
from fairgate.metrics.rates import RATES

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
    try:
        figures = [[_figure(part, findings, member) for member in members] for part in metric.parts]
    except (KeyError, ZeroDivisionError):
        return None
    gaps = [figure - part[-1] for part in figures for figure in part[:-1]]
    match metric.kind:
        case "group":
            return figures[0][0]
        case "ratio":
            return figures[0][0] / figures[0][1]
        case "difference" | "average":
            return sum(gaps, Fraction()) / len(gaps)
        case "largest":
            return max(map(abs, gaps))
        case "cumulative":
            return sum(map(abs, gaps), Fraction())
    return None


def _figure(name: str, findings: Findings, place: int) -> Fraction:
    def figure(part: str) -> Fraction:
        return _figure(part, findings, place)

    if name in COMPLEMENTS:
        return 1 - figure(COMPLEMENTS[name])
    match name:
        case "favourable_rate" | "favourable_label_rate":
            positive = figure(findings.measures.outcome if name == "favourable_rate" else "prevalence")
            return positive if findings.measures.positive_is_favourable else 1 - positive
        case "balanced_accuracy":
            return (figure("sensitivity") + figure("specificity")) / 2
        case "group_benefit":
            return figure("selected_of_involved") / figure("positive_of_involved")
    hits, among = (int(findings.counts.weight[place, outcomes].sum()) for outcomes in RATES[name])
    return Fraction(hits, among)
