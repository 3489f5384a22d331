"""Exact bounds on rates, and bounds on their differences and ratios recovered from those (the MOVER method).

`alpha` is always one-sided: each bound is wrong with probability at most `alpha`. NaN means undefined.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import betaincinv, ndtri

from fairgate.metrics.arrays import Floats

# Undefined and unbounded figures are expected, and pass through the arithmetic as NaN and infinity.
quietly = np.errstate(divide="ignore", invalid="ignore")


class Rate(NamedTuple):
    value: Floats
    size: Floats  # how many independent, equally weighted rows would tell as much
    heaviest: Floats | None = None  # how many of those rows one more hit, and one more miss, would count as
    error: Floats | None = None  # a standard error that the bounds must allow for too, where groups are estimated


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
    next_hit, next_miss = (None, None) if rate.heaviest is None else rate.heaviest
    low, high = _lowest(hits, misses, next_miss, alpha), 1 - _lowest(misses, hits, next_hit, alpha)
    if rate.error is not None:
        reach = -ndtri(alpha) * rate.error
        low, high = np.minimum(low, value - reach).clip(min=0), np.maximum(high, value + reach).clip(max=1)
    return Interval(value, low, high)


def hull(first: Interval, second: Interval) -> Interval:
    """The first one's value, with bounds that take in both."""
    return Interval(first.value, np.minimum(first.low, second.low), np.maximum(first.high, second.high))


def _lowest(hits: Floats, misses: Floats, next_miss: Floats | None, alpha: float) -> Floats:
    """The bound imagines one more miss. Where misses are the heavy rows, so is that one (after Fay and Feuer)."""
    if next_miss is None:
        return np.where(hits <= 0, 0.0, betaincinv(hits, misses + 1, alpha))
    padded = misses + next_miss
    shrink = padded * (hits + padded) / (padded**2 + hits * (misses + next_miss**2))
    return np.where(hits <= 0, 0.0, betaincinv(hits * shrink, padded * shrink, alpha))


@quietly
def difference(first: Interval, second: Interval) -> Interval:
    value = first.value - second.value
    below = np.hypot(first.value - first.low, second.high - second.value)
    above = np.hypot(first.high - first.value, second.value - second.low)
    return Interval(value, value - below, value + above)


@quietly
def midpoint(first: Interval, second: Interval, correlation: Floats) -> Interval:
    """The mean of two rates. A correlation widens the interval, and is never allowed to narrow it."""

    def fall(one: Interval, other: Interval) -> Floats:
        drop, other_drop = one.value - one.low, other.value - other.low
        # Bounds on a few hits reach nearly to zero, and adding those in quadrature would overstate the sum's.
        skew = np.fmax(drop * other_drop / (one.value * other.value), 0)
        shared = 2 * np.maximum(correlation, skew) * drop * other_drop
        return np.asarray(np.sqrt(drop**2 + other_drop**2 + shared) / 2)

    value = (first.value + second.value) / 2
    return Interval(value, value - fall(first, second), value + fall(first.complement(), second.complement()))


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


@quietly
def in_units(figure: Interval, unit: Interval) -> Interval:
    """A figure of either sign over one that is above zero."""

    def lowest(top: Interval) -> Floats:
        size = Interval(np.abs(top.value), np.abs(top.value), np.abs(top.value) + top.value - top.low)
        if_negative = np.where(top.value > 0, top.low / unit.low, -1 / _lowest_ratio(unit, size, 0.0))
        return np.where(top.low > 0, _lowest_ratio(top, unit, 0.0), if_negative)

    value = figure.value / unit.value
    low, high = lowest(figure), -lowest(Interval(-figure.value, -figure.high, -figure.low))
    return Interval(*(np.where(np.isfinite(value), part, np.nan) for part in (value, low, high)))


def _lowest_ratio(top: Interval, bottom: Interval, correlation: Floats | float) -> Floats:
    """The r at which the lower bound of top - r * bottom is zero: the smaller root of a quadratic."""
    below, above = top.value - top.low, bottom.high - bottom.value
    square, constant = bottom.value**2 - above**2, top.value**2 - below**2
    linear = top.value * bottom.value - correlation * below * above
    root = constant / (linear + np.sqrt(np.maximum(linear**2 - square * constant, 0)))
    return np.where(root > 0, root, 0.0)


@quietly
def recovered(formula: Callable[[Floats, Floats], Floats], first: Interval, second: Interval) -> Interval:
    """Any formula that is monotone in two independent figures: each one's bounds move it, and the moves add."""
    value = formula(first.value, second.value)
    ends = [[formula(end, second.value) for end in first[1:]], [formula(first.value, end) for end in second[1:]]]
    moves = np.array(ends) - value
    return Interval(value, value - np.hypot(*moves.min(axis=1)), value + np.hypot(*moves.max(axis=1)))
