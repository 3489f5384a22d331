"""Any metric, with its interval, from the figures of single groups."""

from collections.abc import Callable

import numpy as np

from fairgate.metrics.arrays import Integers
from fairgate.metrics.catalogue import Metric
from fairgate.metrics.intervals import Interval, difference, midpoint, ratio, standardized_difference
from fairgate.metrics.measures import Figures

_COMPARISONS: dict[str, Callable[[Interval, Interval], Interval]] = {
    "difference": difference,
    "average": difference,
    "ratio": ratio,
    "standardized": standardized_difference,
}


def evaluate(metric: Metric, figures: Figures, members: Integers, alpha: float) -> Interval:
    """One figure for each row of `members`, which holds a group, or else groups and last of all their reference."""
    if metric.kind in ("group", "overall"):
        return figures.interval(metric.rate, alpha).at(members[:, 0])
    if metric.kind in ("largest", "cumulative"):
        # Noise only ever adds to a distance, so the lower bound must hold for every term, in both directions, at once.
        terms = len(metric.parts) * (members.shape[1] - 1)
        low = _distances(metric, figures, members, alpha / (2 * terms)).low
        return _distances(metric, figures, members, alpha)._replace(low=low)
    groups, references = members.T
    parts = [figures.interval(part, alpha) for part in metric.parts]
    if metric.kind == "average":
        parts = [midpoint(parts[0], parts[1], figures.odds_correlation)]
    return _COMPARISONS[metric.kind](parts[0].at(groups), parts[0].at(references))


def _distances(metric: Metric, figures: Figures, members: Integers, alpha: float) -> Interval:
    parts = [figures.interval(part, alpha) for part in metric.parts]
    gaps = np.array([difference(part.at(members[:, :-1]), part.at(members[:, -1:])).distance() for part in parts])
    return Interval(*(gaps.max(axis=(0, 3)) if metric.kind == "largest" else gaps.sum(axis=(0, 3))))
