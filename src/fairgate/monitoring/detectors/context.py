"""What every detector works from: the history, the policy, the false-alarm budget, and how an alert is written."""

from dataclasses import dataclass
from enum import Enum
from typing import Any

import numpy as np

from fairgate.metrics.arrays import Floats
from fairgate.monitoring.identity import new_alert
from fairgate.monitoring.ingest.baseline import Baseline
from fairgate.monitoring.ingest.window_counts import WindowCounts
from fairgate.monitoring.ingest.windows import YEAR
from fairgate.policy import Policy
from fairgate.records.monitoring import Alert, AlertKind


class BudgetShare(Enum):
    """The parts of the yearly budget, which add up to 1. Breaches get most, so that they are found soonest."""

    BREACH = 0.65
    DRIFT = 0.08
    PROMOTION_SAMPLE = 0.12  # that the held-out rows were unlike their population
    DATA_DRIFT = 0.05
    TRAINING_SAMPLE = 0.06
    LABEL_COVERAGE = 0.03
    FEED = 0.01


@dataclass(frozen=True, eq=False)
class DetectorContext:
    history: WindowCounts
    policy: Policy
    baseline: Baseline
    label_delay: float = 0.0  # in seconds

    def chance(self, share: BudgetShare) -> float:
        """Of a false alarm, in a year."""
        return self.policy.monitor.false_alarms_per_year * share.value

    def budget(self, share: BudgetShare) -> Floats:
        """Of each window."""
        return np.full(len(self.history), self.chance(share) * min(self.history.window.seconds / YEAR, 1))

    @property
    def fewest(self) -> int:
        return self.policy.card.min_group_size

    def alert(
        self, kind: AlertKind, message: str, since: int, raised: int, ended: int | None, hidden: str = "", **about: Any
    ) -> Alert:
        """Times are positions in the history. `hidden` tells apart alerts whose groups are not named."""
        name = self.history.name
        over = None if ended is None else name(ended)
        return new_alert(kind, message, name(raised), hidden, since=name(since), ended=over, **about)
