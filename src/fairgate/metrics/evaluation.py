"""Any metric, with its interval, from the statistics of single groups."""

from operator import sub

import numpy as np

from fairgate.metrics.arrays import Integers
from fairgate.metrics.catalogue import DISTRIBUTION, PREDICTION
from fairgate.metrics.intervals import Interval, difference, hull, in_units, ratio, recovered
from fairgate.metrics.means import largest_gap
from fairgate.metrics.measures import Bounds, Measures
from fairgate.metrics.metric import Contrast, Metric


def evaluate(metric: Metric, source: Bounds, members: Integers, alpha: float) -> Interval:
    """One figure for each row of `members`, which holds a group, or else groups and last of all their reference."""
    if isinstance(source, Measures) and source.ends:
        return hull(*(evaluate(metric, end, members, alpha) for end in source.ends))
    if isinstance(source, Measures) and source.distribution and metric.parts == (DISTRIBUTION,):
        return largest_gap(source.distribution(), members, alpha)
    if metric.pool:
        # Noise only ever adds to a distance, so the lower bound must hold for every term, in both directions, at once.
        terms = len(metric.parts) * (members.shape[1] - 1)
        low = _distances(metric, source, members, alpha / (2 * terms)).low
        return _distances(metric, source, members, alpha)._replace(low=low)
    part = source.interval(metric.parts[0], alpha)
    if metric.is_ratio and metric.parts == (PREDICTION,):  # a ratio of means that may be negative says nothing
        part = Interval(*(np.where(part.value > 0, np.maximum(each, 0), np.nan) for each in part))
    figure = part.at(members[:, 0])
    if metric.contrast:
        figure = _contrasted(metric.contrast, figure, part.at(members[:, 1]))
    if metric.unit is None:
        return figure
    scaled = in_units(figure, source.interval(metric.unit, alpha).at(members[:, 0]))
    return scaled._replace(high=np.minimum(scaled.high, metric.range[1]))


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
