"""Features that stand in for a protected attribute, or give the label away."""

from fairgate.schema import Record


class Association(Record):
    feature: str
    target: str  # a protected attribute, or the label
    strength: float  # cross-validated AUROC of the feature alone
    value: str | None = None  # the group or class that it picks out best
    settled: float | None = None  # of a leak: the share of that class which it marks almost without error


class Screening(Record):
    proxies: tuple[Association, ...] = ()  # strongest first
    accepted_leaks: tuple[Association, ...] = ()
