"""Exact bounds on rates, and bounds on their differences and ratios recovered from those (the MOVER method).

`alpha` is always one-sided: each bound is wrong with probability at most `alpha`. NaN means undefined.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import betaincinv

from fairgate.metrics.arrays import Floats

# Undefined and unbounded figures are expected, and pass through the arithmetic as NaN and infinity.
quietly = np.errstate(divide="ignore", invalid="ignore")


class Rate(NamedTuple):
    value: Floats
    size: Floats  # how many independent, equally weighted rows would tell as much


class Interval(NamedTuple):
    value: Floats
    low: Floats
    high: Floats

    def at(self, index: NDArray[Any] | slice) -> "Interval":
        return Interval(self.value[index], self.low[index], self.high[index])

    def complement(self) -> "Interval":
        return Interval(1 - self.value, 1 - self.high, 1 - self.low)

    def distance(self, centre: float = 0.0) -> "Interval":
        below, above = self.low - centre, self.high - centre
        nearest = np.maximum(np.maximum(below, -above), 0)
        return Interval(np.abs(self.value - centre), nearest, np.maximum(-below, above))


@quietly
def rate_interval(rate: Rate, alpha: float) -> Interval:
    """Clopper and Pearson's bounds, which hold at every size and rate."""
    value = np.where(rate.size > 0, rate.value, np.nan)
    hits, misses = value * rate.size, (1 - value) * rate.size
    low = np.where(hits <= 0, 0.0, betaincinv(hits, misses + 1, alpha))
    high = np.where(misses <= 0, 1.0, 1 - betaincinv(misses, hits + 1, alpha))
    return Interval(value, low, high)


def difference_interval(group: Rate, reference: Rate, alpha: float) -> Interval:
    return difference(rate_interval(group, alpha), rate_interval(reference, alpha))


def ratio_interval(group: Rate, reference: Rate, alpha: float) -> Interval:
    return ratio(rate_interval(group, alpha), rate_interval(reference, alpha))


@quietly
def difference(first: Interval, second: Interval) -> Interval:
    value = first.value - second.value
    below = np.hypot(first.value - first.low, second.high - second.value)
    above = np.hypot(first.high - first.value, second.value - second.low)
    return Interval(value, value - below, value + above)


def midpoint(first: Interval, second: Interval, correlation: Floats) -> Interval:
    """The mean of two figures. A correlation widens the interval, and is never allowed to narrow it."""
    value, shared = (first.value + second.value) / 2, 2 * np.maximum(correlation, 0)

    def reach(one: Floats, other: Floats) -> Floats:
        return np.asarray(np.sqrt(one**2 + other**2 + shared * one * other) / 2)

    below = reach(first.value - first.low, second.value - second.low)
    return Interval(value, value - below, value + reach(first.high - first.value, second.high - second.value))


def mean(terms: Interval) -> Interval:
    """The mean of independent figures."""
    value, count = terms.value.mean(keepdims=True), len(terms.value)
    below, above = np.linalg.norm(terms.value - terms.low), np.linalg.norm(terms.high - terms.value)
    return Interval(value, value - below / count, value + above / count)


@quietly
def ratio(top: Interval, bottom: Interval, correlation: Floats | float = 0.0) -> Interval:
    """0/0 is undefined. x/0 is infinite, with a finite lower bound, just as 0/x has a finite upper one."""
    value = top.value / bottom.value
    undefined = np.isnan(value)
    low, high = _lowest_ratio(top, bottom, correlation), 1 / _lowest_ratio(bottom, top, correlation)
    return Interval(value, np.where(undefined, np.nan, low), np.where(undefined, np.nan, high))


def _lowest_ratio(top: Interval, bottom: Interval, correlation: Floats | float) -> Floats:
    """The r at which the lower bound of top - r * bottom is zero: the smaller root of a quadratic."""
    below, above = top.value - top.low, bottom.high - bottom.value
    square, constant = bottom.value**2 - above**2, top.value**2 - below**2
    linear = top.value * bottom.value - correlation * below * above
    root = constant / (linear + np.sqrt(np.maximum(linear**2 - square * constant, 0)))
    return np.where(root > 0, root, 0.0)


@quietly
def standardized_difference(first: Interval, second: Interval) -> Interval:
    """The difference of two rates over the root of their mean variance."""

    def effect(one: Floats, other: Floats) -> Floats:
        return (one - other) / np.sqrt((one * (1 - one) + other * (1 - other)) / 2)

    value = effect(first.value, second.value)
    below = np.hypot(value - effect(first.low, second.value), value - effect(first.value, second.high))
    above = np.hypot(effect(first.high, second.value) - value, effect(first.value, second.low) - value)
    return Interval(value, value - below, value + above)
