"""Bounds on the mean of an amount, such as a cost, whose tail may be long.

As Clopper and Pearson's bounds imagine one more miss, these imagine one more extreme row (after Gaffke). The quantile
then follows from three moments.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri, stdtrit

from fairgate.metrics.arrays import Floats, Integers
from fairgate.metrics.intervals import Interval, quietly


class Moments(NamedTuple):
    """Of each group's mean. A row's pull is its share of the weight, times its distance from the mean."""

    value: Floats
    size: Floats  # how many independent, equally weighted rows would tell as much
    second: Floats  # the sum of the squared pulls, which is the mean's variance
    third: Floats
    down: Floats  # the pull of the imagined row, in each direction
    up: Floats

    @quietly
    def resized(self, groups: Integers, growth: Floats) -> "Moments":
        value, size, second, third, down, up = (part[groups] for part in self)
        return Moments(value, size * growth, second / growth, third / growth**2, down / growth, up / growth)


@quietly
def mean_interval(moments: Moments, alpha: float) -> Interval:
    z = -stdtrit(np.fmax(moments.size - 1, 1), alpha)

    def reach(pull: Floats, third: Floats) -> Floats:
        error = np.sqrt(moments.second + pull**2)
        skew = np.nan_to_num(2 * (third + pull**3) / error**3).clip(-1 / z, 2)
        bend = 1 + skew * z / 6 - skew**2 / 36  # Wilson and Hilferty's
        return np.asarray(pull + error * (z - skew / 6) * (bend**2 + bend + 1) / 3)

    below, above = reach(moments.down, -moments.third), reach(moments.up, moments.third)
    return Interval(moments.value, moments.value - below, moments.value + above)


def at_least_zero(interval: Interval) -> Interval:
    return Interval(*(np.maximum(part, 0) for part in interval))


def root(interval: Interval) -> Interval:
    return Interval(*map(np.sqrt, at_least_zero(interval)))


class Distribution(NamedTuple):
    """A row for each group, and a column for each bin of predictions, in rising order."""

    below: Floats  # the share of the group's weight in this bin and those before it
    is_tied: Floats  # 1 for a bin whose predictions are all equal
    variance: Floats  # the most that any of a group's shares varies
    size: Floats

    @quietly
    def resized(self, groups: Integers, growth: Floats) -> "Distribution":
        return Distribution(
            self.below[groups], self.is_tied, self.variance[groups] / growth, self.size[groups] * growth
        )


@quietly
def largest_gap(distribution: Distribution, members: Integers, alpha: float) -> Interval:
    """Between two groups' shares below any one cut-off: Kolmogorov and Smirnov's distance."""
    value, hidden = np.full((2, len(members)), np.nan)
    for row, pair in enumerate(members):
        upto = distribution.below[pair]
        before = upto - np.diff(upto, prepend=0) * (1 - distribution.is_tied)
        value[row], hidden[row] = np.abs(upto[0] - upto[1]).max(), (upto - before[::-1]).max()
    error, step = np.sqrt(distribution.variance[members].sum(axis=1)), (1 / distribution.size[members]).sum(axis=1)
    # Noise only ever adds to the largest gap, so the lower bound must hold at every cut-off at once.
    low = value - np.sqrt(2 * np.log(2 / alpha)) * np.fmax(error, np.sqrt(step) / 2)
    return Interval(value, np.maximum(low, 0), np.minimum(hidden - ndtri(alpha) * error + step, 1))
