"""What every detector works from: the history, the policy, the false-alarm budget, and how an alert is written."""

from dataclasses import dataclass
from enum import Enum
from typing import Any

import numpy as np

from fairgate.gate import Policy
from fairgate.gate.disclosure import RARE
from fairgate.metrics.arrays import Floats
from fairgate.monitoring.baseline import Baseline
from fairgate.monitoring.history import History
from fairgate.monitoring.store import key_of
from fairgate.monitoring.windows import YEAR
from fairgate.records.monitoring import Alert, AlertKind
from fairgate.values import value_key

ID_LENGTH = 8


class Share(Enum):
    """The parts of the yearly budget, which add up to 1. Breaches get most, so that they are found soonest."""

    BREACH = 0.65
    DRIFT = 0.08
    PROMOTION_SAMPLE = 0.12  # that the held-out rows were unlike their population
    DATA_DRIFT = 0.05
    TRAINING_SAMPLE = 0.06
    LABEL_COVERAGE = 0.03
    FEED = 0.01


@dataclass(frozen=True, eq=False)
class Scene:
    history: History
    policy: Policy
    baseline: Baseline
    label_delay: float = 0.0  # in seconds

    def chance(self, share: Share) -> float:
        """Of a false alarm, in a year."""
        return self.policy.monitor.false_alarms_per_year * share.value

    def budget(self, share: Share) -> Floats:
        """Of each window."""
        return np.full(len(self.history), self.chance(share) * min(self.history.window.seconds / YEAR, 1))

    @property
    def fewest(self) -> int:
        return self.policy.card.min_group_size

    def shown(self, attribute: str | None, group: str | None, rows: float) -> str | None:
        """A group's name, unless it is so rare that the name could point to a person."""
        if group is None or attribute is None or rows >= self.fewest:
            return group
        settings = self.policy.settings_for(attribute)
        named = (settings.reference, *settings.expected, *settings.bin_names(), *(m.into for m in settings.merge))
        return group if value_key(group) in map(value_key, named) else RARE

    def alert(
        self, kind: AlertKind, message: str, since: int, raised: int, ended: int | None, hidden: str = "", **about: Any
    ) -> Alert:
        """Times are positions in the history. `hidden` tells apart alerts whose groups are not named."""
        name = self.history.name
        over = None if ended is None else name(ended)
        return new_alert(kind, message, name(raised), hidden, since=name(since), ended=over, **about)


def new_alert(kind: AlertKind, message: str, window: str, hidden: str = "", **about: Any) -> Alert:
    alert = Alert(id="", window=window, kind=kind, message=message, **about)
    return alert.model_copy(update={"id": key_of(topic(alert), window, value_key(hidden))[:ID_LENGTH]})


def topic(alert: Alert) -> tuple[object, ...]:
    """What an alert is about, whenever it was raised."""
    columns = alert.columns if alert.kind == "feed_fault" else ()
    return alert.kind, alert.metric, alert.attribute, value_key(alert.group), alert.class_, columns
