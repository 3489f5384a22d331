"""What the monitor found."""

from typing import Literal

from fairgate.schema import Record

AlertKind = Literal["breach", "drift", "data_drift", "feed_fault", "governance"]


class Alert(Record):
    id: str
    window: str  # the ISO date of its start
    kind: AlertKind
    metric: str | None = None
    attribute: str | None = None
    group: str | None = None
    since: str | None = None  # the likely start
    message: str


class MonitoringSummary(Record):
    first_window: str
    last_window: str
    windows: int
    rows: int
