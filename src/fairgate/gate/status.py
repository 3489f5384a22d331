"""From intervals to statuses. The simulation drives these same functions."""

from collections.abc import Callable
from math import inf
from typing import NamedTuple

import numpy as np

from fairgate.gate.decision import Verdict
from fairgate.metrics.arrays import Flags, Floats, Integers
from fairgate.metrics.intervals import Interval, quietly

PASS, INCONCLUSIVE, FAIL = range(3)
STATUSES: tuple[Verdict, ...] = ("pass", "inconclusive", "fail")


class Limits(NamedTuple):
    min: float | None
    max: float | None

    @property
    def ends(self) -> tuple[float, float]:
        return -inf if self.min is None else self.min, inf if self.max is None else self.max

    @property
    def sides(self) -> int:
        return (self.min is not None) + (self.max is not None)

    def hold(self, interval: Interval) -> Flags:
        least, most = self.ends
        return (interval.low >= least) & (interval.high <= most) & ~np.isnan(interval.value)

    def shut_out(self, interval: Interval) -> Flags:
        least, most = self.ends
        return ((interval.high < least) | (interval.low > most)) & ~np.isnan(interval.value)

    @quietly
    def room(self, value: Floats, in_logs: bool = False) -> Floats:
        """How far inside the nearer limit a value lies; negative outside."""
        least, most = self.ends
        if in_logs:
            return np.asarray(np.fmin(np.log(value) - np.log(max(least, 0)), np.log(most) - np.log(value)))
        return np.asarray(np.fmin(value - least, most - value))


def judge(bounds: Callable[[float], Interval], limits: Limits, alpha: float, tests: int) -> tuple[Interval, Integers]:
    """The interval at `alpha`, and each status.

    A pass needs every check, so each may spend the whole of `alpha`. Any one check can fail the model, so a failure
    must hold at `alpha` shared among all `tests` of the decision.
    """
    interval = bounds(alpha)
    status = np.where(limits.hold(interval), PASS, INCONCLUSIVE)
    if limits.shut_out(interval).any():
        status[limits.shut_out(bounds(alpha / tests))] = FAIL
    return interval, status
