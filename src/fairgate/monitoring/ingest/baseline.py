"""What the logs are compared with: the figures at promotion, and the training data."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from fairgate.gate import Decision
from fairgate.metrics.arrays import Integers

if TYPE_CHECKING:
    from fairgate.monitoring.ingest.profiles import Coding

CODES = 12  # of a column's values
NO_VALUE = CODES - 1

# An attribute and the key of one of its groups, or (None, None) for everyone.
Population = tuple[str | None, str | None]


class TrainingSpread(NamedTuple):
    """How many rows had each code of a column."""

    column: str
    ordered: bool
    counts: Integers


@dataclass(frozen=True)
class Baseline:
    version: str | None = None
    decision: Decision | None = None
    first_window: int = 0  # earlier rows that name no version are an earlier version's
    groups: dict[str, dict[str | None, int]] = field(default_factory=dict)  # rows by attribute and group
    is_weighted: bool = False  # the rows that were judged then stand for the traffic only through their weights
    coding: "Coding | None" = None
    spreads: dict[Population, list[TrainingSpread]] = field(default_factory=dict)
