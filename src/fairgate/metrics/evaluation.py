"""Any metric, with its interval, from the statistics of single groups."""

from operator import sub

import numpy as np

from fairgate.metrics.arrays import Integers
from fairgate.metrics.intervals import Interval, difference, ratio, recovered
from fairgate.metrics.measures import Bounds
from fairgate.metrics.metric import Contrast, Metric


def evaluate(metric: Metric, source: Bounds, members: Integers, alpha: float) -> Interval:
    """One figure for each row of `members`, which holds a group, or else groups and last of all their reference."""
    if metric.pool:
        # Noise only ever adds to a distance, so the lower bound must hold for every term, in both directions, at once.
        terms = len(metric.parts) * (members.shape[1] - 1)
        low = _distances(metric, source, members, alpha / (2 * terms)).low
        return _distances(metric, source, members, alpha)._replace(low=low)
    part = source.interval(metric.parts[0], alpha)
    if metric.contrast is None:
        return part.at(members[:, 0])
    return _contrasted(metric.contrast, part.at(members[:, 0]), part.at(members[:, 1]))


def _contrasted(contrast: Contrast, group: Interval, reference: Interval) -> Interval:
    if contrast.formula is sub:
        return difference(group, reference)
    return ratio(group, reference) if contrast.is_ratio else recovered(contrast.formula, group, reference)


def _distances(metric: Metric, source: Bounds, members: Integers, alpha: float) -> Interval:
    assert metric.contrast is not None
    parts = [source.interval(part, alpha) for part in metric.parts]
    pairs = ((part.at(members[:, :-1]), part.at(members[:, -1:])) for part in parts)
    gaps = np.array([_contrasted(metric.contrast, *pair).distance() for pair in pairs])
    return Interval(*(gaps.max(axis=(0, 3)) if metric.pool is max else gaps.sum(axis=(0, 3))))
