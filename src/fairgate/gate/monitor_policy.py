"""The policy's `[monitor]` table: how readily to alert, and what a breach sets off."""

from typing import Literal

from pydantic import Field

from fairgate.schema import Record


class MonitorPolicy(Record):
    false_alarms_per_year: float = Field(0.05, gt=0, lt=1)
    on_breach: Literal["alert", "rollback", "retrain"] = "alert"
    drift_tolerance: float = Field(0.1, gt=0, lt=1)  # the share of a column's rows that may move unreported
    max_coverage_gap: float = Field(0.1, gt=0, lt=1)  # between the shares of rows that have a label
