"""What the monitor found."""

from datetime import date
from typing import Literal

from pydantic import Field

from fairgate.gate.decision import Verdict
from fairgate.schema import Record

AlertKind = Literal["breach", "drift", "data_drift", "feed_fault", "governance"]


class Alert(Record):
    """One episode, however long it lasts. Its text holds no figure of a group too small to show."""

    id: str
    window: str  # the ISO date of its start
    kind: AlertKind
    metric: str | None = None
    attribute: str | None = None
    group: str | None = None
    reference: str | None = None
    class_: str | None = Field(None, alias="class")
    columns: tuple[str, ...] = ()  # those that moved most, or went empty
    since: str | None = None  # the likely start
    ended: str | None = None  # the window in which it was shown to be over
    withdrawn: bool = False  # the logs, as corrected or completed since, no longer bear it out
    message: str

    @property
    def lasts(self) -> bool:
        return self.ended is None and not self.withdrawn


class AlertTrend(Record):
    """The course of the figure that an alert is about, for readers who have only the ledger."""

    alert: str
    title: str
    times: tuple[str, ...]
    figures: tuple[tuple[float | None, float | None, float | None], ...]  # value, low and high
    min: float | None
    max: float | None
    flagged: tuple[str, ...]


class MonitoringSummary(Record):
    first_window: str
    last_window: str
    windows: int
    rows: int


class ShadowStatus(Record):
    version: str
    verdict: Verdict = "inconclusive"
    rows: int | None = None  # in all its evidence
    progress: float | None = None  # the share of the evidence that a verdict needs, if the rates hold
    likely_date: date | None = None  # of a verdict
    summary: str
    next_steps: tuple[str, ...] = ()
