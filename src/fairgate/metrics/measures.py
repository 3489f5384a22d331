"""Every statistic of a single group, with its interval, for many groups at once."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, partial
from typing import Protocol

import numpy as np

from fairgate.metrics.arrays import Floats, Integers, divide
from fairgate.metrics.catalogue import CALIBRATION_ERROR, CALIBRATION_GAP, ROWS, THEIL
from fairgate.metrics.intervals import Interval, Rate, hull, midpoint, quietly, rate_interval, ratio
from fairgate.metrics.means import Distribution, Moments, at_least_zero, mean_interval, root
from fairgate.metrics.outcomes import FN, FP, JUDGED
from fairgate.metrics.rates import Counts, correlation, rate_of
from fairgate.metrics.scores import Calibration, calibration_error, calibration_gap
from fairgate.metrics.statistics import (
    SELECTION_RATE,
    Amount,
    Complement,
    Favourable,
    Mean,
    Proportion,
    Quotient,
    Statistic,
)

_FALSE_POSITIVES, _FALSE_NEGATIVES = Proportion("", (FP,), JUDGED), Proportion("", (FN,), JUDGED)


class Bounds(Protocol):
    """Whatever can bound a statistic for each group: counts, or an earlier decision."""

    def interval(self, statistic: Statistic, alpha: float) -> Interval: ...


@dataclass(frozen=True, eq=False)
class Measures:
    rows: Floats
    rate: Callable[[Proportion], Rate]
    correlation: Callable[[Proportion, Proportion], Floats]
    positive_is_favourable: bool = True
    outcome: Proportion = SELECTION_RATE  # what disparate impact is taken on: the prevalence, with labels alone
    scored: dict[Statistic, Rate] = field(default_factory=dict)  # for the calibration gap, the scored rows' prevalence
    calibration: Calibration | None = None
    moments: Callable[[Amount], Moments] | None = None  # a regression's
    distribution: Callable[[], Distribution] | None = None
    weighted: "Measures | None" = None  # where groups are probabilities, these are the linear estimator's
    _known: dict[tuple[Statistic, float], Interval] = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def of(cls, counts: Counts, positive_is_favourable: bool = True) -> "Measures":
        rates = cache(partial(rate_of, counts))
        return cls(counts.rows.sum(axis=1), rates, partial(correlation, counts), positive_is_favourable)

    def interval(self, statistic: Statistic, alpha: float) -> Interval:
        """A statistic that the evidence cannot give is undefined."""
        if (statistic, alpha) not in self._known:
            ends = [end.interval(statistic, alpha) for end in self.ends]
            self._known[statistic, alpha] = hull(*ends) if ends else self._measure(statistic, alpha)
        return self._known[statistic, alpha]

    @cached_property
    def ends(self) -> tuple["Measures", ...]:
        """Of the bracket, if there is one: the linear estimator's, and the weighted one's."""
        return (replace(self, weighted=None), self.weighted) if self.weighted else ()

    def resized(self, groups: Integers, rows: Floats) -> "Measures":
        """Groups with the rates of `groups`, but with `rows` rows."""
        growth = divide(rows, self.rows[groups])

        @quietly
        def grown(rate: Rate) -> Rate:
            heaviest = None if rate.heaviest is None else rate.heaviest[:, groups]
            error = None if rate.error is None else rate.error[groups] / np.sqrt(growth)
            return Rate(rate.value[groups], rate.size[groups] * growth, heaviest, error)

        calibration, moments, distribution = None, self.moments, self.distribution
        if self.calibration is not None:
            calibration = Calibration(*(part[groups] for part in self.calibration))
            calibration = calibration._replace(size=calibration.size * growth[:, None])
        return replace(
            self,
            rows=rows,
            rate=lambda proportion: grown(self.rate(proportion)),
            correlation=lambda first, second: self.correlation(first, second)[groups],
            scored={statistic: grown(rate) for statistic, rate in self.scored.items()},
            calibration=calibration,
            moments=moments and (lambda amount: moments(amount).resized(groups, growth)),
            distribution=distribution and (lambda: distribution().resized(groups, growth)),
            weighted=self.weighted and self.weighted.resized(groups, rows),
        )

    def like(self, group: int) -> "Measures":
        """Every group at its own size, but with the rates of this one."""

        def alike(rate: Rate) -> Rate:
            return Rate(np.full_like(rate.value, rate.value[group]), np.nan_to_num(rate.size), None, rate.error)

        scored = {statistic: alike(rate) for statistic, rate in self.scored.items()}
        sized = self.resized(np.full(len(self.rows), group), self.rows)
        return replace(
            self,
            rate=lambda proportion: alike(self.rate(proportion)),
            scored=scored,
            moments=sized.moments,
            distribution=sized.distribution,
            weighted=None,
        )

    def mean(self, statistic: Mean, source: Bounds, alpha: float) -> Interval:
        """Of the bounds in `source`, with the correlation that these counts show."""
        first, second = statistic.first, statistic.second
        shared = (
            -self.correlation(first, second.of) if isinstance(second, Complement) else self.correlation(first, second)
        )
        return midpoint(source.interval(first, alpha), source.interval(second, alpha), shared)

    def _measure(self, statistic: Statistic, alpha: float) -> Interval:
        match statistic:
            case Proportion():
                return rate_interval(self.rate(statistic), alpha)
            case Complement(of=proportion):
                return self.interval(proportion, alpha).complement()
            case Favourable(of=side):
                positive = self.interval(side or self.outcome, alpha)
                return positive if self.positive_is_favourable else positive.complement()
            case Mean():
                return self.mean(statistic, self, alpha)
            case Quotient(top=top, bottom=bottom):
                return _quotient(self.interval(top, alpha), self.interval(bottom, alpha), self.correlation(top, bottom))
            case Amount() if self.moments:
                mean = mean_interval(self.moments(statistic), alpha)
                return mean if statistic.is_signed else root(mean) if statistic.is_root else at_least_zero(mean)
        if statistic is ROWS:  # more can always be collected, so too few is never a failure
            return Interval(self.rows, self.rows, np.full_like(self.rows, np.inf))
        if statistic is THEIL:
            return _theil(self.interval(_FALSE_POSITIVES, alpha), self.interval(_FALSE_NEGATIVES, alpha))
        if statistic is CALIBRATION_ERROR and self.calibration is not None:
            return calibration_error(self.calibration, alpha)
        if statistic not in self.scored:
            return Interval(*np.full((3, len(self.rows)), np.nan))
        interval = rate_interval(self.scored[statistic], alpha)
        return (
            calibration_gap(self.calibration, interval)
            if statistic is CALIBRATION_GAP and self.calibration
            else interval
        )


@quietly
def _quotient(top: Interval, bottom: Interval, seen_correlation: Floats) -> Interval:
    """A row that is not a hit of one must be a hit of the other, which bounds their correlation."""
    odds = (1 - top.value) * (1 - bottom.value) / (top.value * bottom.value)
    return ratio(top, bottom, np.minimum(-np.sqrt(np.fmin(odds, 1)), seen_correlation))


@quietly
def _theil(false_positives: Interval, false_negatives: Interval) -> Interval:
    """The entropy of benefit, which is 2 for a false positive, 0 for a false negative, and else 1."""

    def index(gain: Floats, loss: Floats) -> Floats:
        mean = 1 + gain - loss
        return np.asarray(np.maximum(np.where(gain > 0, np.log(4) * gain / mean, 0) - np.log(mean), 0))

    # The index rises with false negatives. With false positives it rises to one peak, then falls.
    peak = np.clip((np.log(4) - 1) * (1 - false_negatives.high), false_positives.low, false_positives.high)
    low = np.minimum(index(false_positives.low, false_negatives.low), index(false_positives.high, false_negatives.low))
    value = index(false_positives.value, false_negatives.value)
    return Interval(np.where(np.isfinite(value), value, np.nan), low, index(peak, false_negatives.high))
