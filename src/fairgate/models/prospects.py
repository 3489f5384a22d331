"""One rule's checks, and each one's chance of passing on rows not yet seen."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.special import log_ndtr, ndtr, ndtri

from fairgate.gate.judging import Limits
from fairgate.gate.trials import Trial
from fairgate.metrics.arrays import Flags, Floats, Integers
from fairgate.metrics.catalogue import Metric
from fairgate.metrics.evaluation import evaluate
from fairgate.metrics.measures import Measures

_EXTREME_RATIO = 1e3


class Spread(NamedTuple):
    """Values, with their standard errors on held-out rows, downwards and upwards. Ratios are in logs."""

    value: Floats
    below: Floats
    above: Floats


@dataclass(frozen=True)
class Prospect:
    """A check passes when its value is `demand` standard errors inside each limit."""

    rule: str
    metric: Metric
    limits: Limits
    members: Integers  # a row for each check
    blocking: Flags
    demand: Floats
    alpha: float
    widening: float  # the training figure is itself an estimate, so the held-out one strays further from it

    def only(self, checks: Flags) -> "Prospect":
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
        """How far outside the limits each value is, beyond one standard error of the training rows."""
        least, most = self._ends
        noise = np.sqrt(self.widening**2 - 1)
        outside = np.maximum(least - spread.value - noise * spread.above, spread.value - most - noise * spread.below)
        return np.asarray(outside.clip(0, 1))

    def unscaled(self, value: Floats) -> Floats:
        return np.exp(value) if self.metric.kind == "ratio" else value

    @property
    def _ends(self) -> tuple[float, float]:
        least, most = (end if np.isinf(end) else float(self._scaled(np.array(end))) for end in self.limits.ends)
        return least, most

    def _scaled(self, value: Floats) -> Floats:
        if self.metric.kind == "ratio":
            return np.asarray(np.log(np.nan_to_num(value, nan=1).clip(1 / _EXTREME_RATIO, _EXTREME_RATIO)))
        return np.nan_to_num(value, posinf=_EXTREME_RATIO)

    def _clearances(self, spread: Spread, demand: Floats | float | None) -> tuple[Floats, Floats]:
        (least, most), demand = self._ends, self.demand if demand is None else demand
        low, high = (spread.value - least) / spread.below, (most - spread.value) / spread.above
        return (low - demand) / self.widening, (high - demand) / self.widening


def prospects_of(trial: Trial, alpha: float, tests: int, held_out_share: float) -> Iterator[Prospect]:
    """Rows of unknown group cannot hold a pass back, so they need only avoid failing."""
    blocking = ~np.isin(trial.members[:, 0], trial.partition.unknown)
    demand = np.where(blocking, -ndtri(alpha) * (trial.rule.evidence == "interval"), ndtri(alpha / tests))
    widening = float(np.sqrt(1 + held_out_share))
    whole = Prospect(trial.metric.name, trial.metric, trial.limits, trial.members, blocking, demand, alpha, widening)
    if trial.metric.kind == "largest" and trial.limits.max is not None:
        both_ways = Limits(-trial.limits.max, trial.limits.max)
        for part in trial.metric.parts:
            yield replace(whole, metric=replace(trial.metric, kind="difference", parts=(part,)), limits=both_ways)
    else:
        yield whole
