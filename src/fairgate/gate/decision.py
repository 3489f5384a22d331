"""What the gate concluded, and the figures behind it. An undefined number and an unknown group are None."""

from typing import Literal

from pydantic import Field

from fairgate.schema import Record

Verdict = Literal["pass", "fail", "inconclusive"]


class Estimate(Record):
    value: float | None = None
    low: float | None = None
    high: float | None = None


class CalibrationBin(Record):
    rows: int
    mean_score: float
    observed: Estimate


class GroupResult(Record):
    attribute: str  # "sex", or "sex & race" for an intersection
    group: str | None  # "F", or "F & Asian"
    columns: tuple[str, ...]
    values: tuple[str | None, ...]
    class_: str | None = Field(None, alias="class")  # with more than two classes only
    rows: int
    people: int  # distinct subjects, where rows repeat them
    selected: int  # predicted positive, labelled or not
    tp: int
    fn: int
    fp: int
    tn: int
    metrics: dict[str, Estimate]
    calibration: tuple[CalibrationBin, ...] = ()
    excluded: str | None = None  # the policy's reason


class Comparison(Estimate):
    metric: str
    attribute: str | None = None  # None for a figure over all rows
    group: str | None = None
    reference: str | None = None
    class_: str | None = Field(None, alias="class")


class Check(Comparison):
    id: str  # what a waiver names; the same for this check on any data
    min: float | None = None
    max: float | None = None
    status: Verdict
    blocking: bool = True  # False where being inconclusive does not hold the verdict back
    reason: str | None = None
    rows_needed: dict[str, int] = Field(default_factory=dict)  # by group: about how many more would settle it


class Decision(Record):
    format: Literal[1] = 1
    verdict: Verdict
    rows: int
    confidence: float  # after the charge for earlier attempts
    attempt: int = 1
    classes: tuple[str, ...]
    positive: str | None
    favourable: str | None
    overall: dict[str, Estimate]
    groups: tuple[GroupResult, ...]
    comparisons: tuple[Comparison, ...] = ()  # measured, whether or not a rule names them
    checks: tuple[Check, ...]
    notes: tuple[str, ...] = ()
