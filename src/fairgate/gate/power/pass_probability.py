"""The chance that a rule's checks pass on rows not yet seen. Planning, preflight and the search all ask here."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.special import log_ndtr, ndtr, ndtri

from fairgate.gate.bound_rules import BoundRule
from fairgate.gate.status import Limits
from fairgate.metrics.arrays import Flags, Floats, Integers
from fairgate.metrics.evaluation import evaluate
from fairgate.metrics.measures import Measures
from fairgate.metrics.metric import Metric

TYPICAL_SENSITIVITY = TYPICAL_SPECIFICITY = 0.85
_EXTREME_RATIO = 1e3
_CROSS_FITTED_STRAY = 0.6  # the judged rows are mostly those that the rates come from


def expected_confusion(rows: Floats, prevalence: Floats, sensitivity: float, specificity: float) -> Floats:
    """A (tp, fn, fp, tn) for each group, under a model whose error rates are the same in all of them."""
    positives, negatives = rows * prevalence, rows * (1 - prevalence)
    found, cleared = positives * sensitivity, negatives * specificity
    return np.column_stack([found, positives - found, negatives - cleared, cleared])


def is_plannable(bound_rule: BoundRule) -> bool:
    return "scores" not in bound_rule.metric.needs and not bound_rule.metric.is_amount


class Spread(NamedTuple):
    """Values, with their standard errors downwards and upwards. Ratios are in logs."""

    value: Floats
    below: Floats
    above: Floats


@dataclass(frozen=True)
class RulePower:
    """By the normal approximation. A check passes when its value is `demand` standard errors inside each limit."""

    rule: str
    metric: Metric
    limits: Limits
    members: Integers  # a row for each check
    blocking: Flags
    demand: Floats
    alpha: float
    widening: float  # how many standard errors the judged value strays from the one that is foreseen
    noise: float = 0  # how many the foreseen one is off the truth
    failing: float = 0  # the demand below which a check fails

    def only(self, checks: Flags) -> "RulePower":
        return replace(self, members=self.members[checks], blocking=self.blocking[checks], demand=self.demand[checks])

    def spread(self, measures: Measures, members: Integers | None = None) -> Spread:
        """`members` may stack several versions of the checks' groups, shaped (versions, checks, groups)."""
        members = self.members if members is None else members
        interval = evaluate(self.metric, measures, members.reshape(-1, members.shape[-1]), self.alpha)
        value, low, high = (self._scaled(part).reshape(members.shape[:-1]) for part in interval)
        below, above = (np.fmax(reach / -ndtri(self.alpha), 1e-4) for reach in (value - low, high - value))
        return Spread(value, below, above)

    def log_chance(self, spread: Spread, demand: Floats | float | None = None) -> Floats:
        """The two limits are taken as independent, which keeps this smooth however narrow they are."""
        return np.asarray(sum(map(log_ndtr, self._clearances(spread, demand))))

    def chance(self, spread: Spread) -> Floats:
        return np.asarray(np.maximum(sum(map(ndtr, self._clearances(spread, None))) - 1, 0))

    def centred(self, spread: Spread) -> Spread:
        """The same errors, with each value as far inside the limits as it could be."""
        least, most = self._ends
        best = (least + most) / 2 if np.isfinite(most - least) else float(np.clip(least + most, -1e3, 1e3))
        return spread._replace(value=np.full_like(spread.value, best))

    def excess(self, spread: Spread) -> Floats:
        """How far outside the limits each value is, beyond one standard error of its estimate."""
        least, most = self._ends
        under, over = least - spread.value - self.noise * spread.above, spread.value - most - self.noise * spread.below
        return np.asarray(np.maximum(under, over).clip(0, 1))

    def log_chance_of_no_failure(self, spread: Spread) -> Floats:
        """A failure is shown by the bound on the side of the limits, so the errors change places."""
        return self.log_chance(Spread(spread.value, spread.above, spread.below), self.failing)

    def room(self, values: Floats) -> Floats:
        """How far inside the limits each is. A ratio of a half is as far out as one of two."""
        least, most = self._ends
        return np.asarray(np.minimum(self._scaled(values) - least, most - self._scaled(values)))

    def unscaled(self, value: Floats) -> Floats:
        return np.exp(value) if self.metric.is_ratio else value

    @property
    def _ends(self) -> tuple[float, float]:
        least, most = (end if np.isinf(end) else float(self._scaled(np.array(end))) for end in self.limits.ends)
        return least, most

    def _scaled(self, value: Floats) -> Floats:
        if self.metric.is_ratio:
            return np.asarray(np.log(np.nan_to_num(value, nan=1).clip(1 / _EXTREME_RATIO, _EXTREME_RATIO)))
        return np.nan_to_num(value, posinf=_EXTREME_RATIO)

    def _clearances(self, spread: Spread, demand: Floats | float | None) -> tuple[Floats, Floats]:
        (least, most), demand = self._ends, self.demand if demand is None else demand
        low, high = (spread.value - least) / spread.below, (most - spread.value) / spread.above
        return (low - demand) / self.widening, (high - demand) / self.widening


def powers_of(
    bound_rule: BoundRule, alpha: float, tests: int = 1, size_ratio: float = 0, cross_fitted: bool = False
) -> Iterator[RulePower]:
    """`size_ratio` is the rows to be judged over the rows that the rates come from: 0 for rates that are assumed."""
    # Rows of unknown or provisional groups cannot hold a pass back, so they need only avoid failing.
    partition, failing = bound_rule.partition, float(ndtri(alpha / tests))
    blocking = ~np.asarray(np.isin(bound_rule.members, [*partition.unknown, *partition.provisional]).any(axis=1))
    passing = -ndtri(joint_share(alpha, tests) if cross_fitted else alpha)
    demand = np.where(blocking, passing * (bound_rule.rule.evidence == "interval"), failing)
    widening = _CROSS_FITTED_STRAY if cross_fitted else (1 + size_ratio) ** 0.5
    for metric, *limits in bound_rule.metric.terms(*bound_rule.limits):
        terms = blocking, demand, alpha, widening, size_ratio**0.5, failing
        yield RulePower(metric.name, metric, Limits(*limits), bound_rule.members, *terms)


def joint_share(alpha: float, tests: int) -> float:
    """What each limit may take of a bound on all of them together. Only some of the limits are ever near."""
    return float(alpha / tests**0.5)


def chance_of_passing(bound_rule: BoundRule, measures: Measures, members: Integers, alpha: float) -> Floats:
    """For each row of `members`, if the rates are as `measures` has them. An undefined figure never passes."""
    powers = powers_of(replace(bound_rule, members=members, partition=replace(bound_rule.partition, groups=())), alpha)
    chance = np.prod([power.chance(power.spread(measures)) for power in powers], axis=0)
    return np.where(np.isnan(evaluate(bound_rule.metric, measures, members, alpha).value), 0.0, chance)
