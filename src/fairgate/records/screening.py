"""Features that stand in for a protected attribute, or give the label away."""

from fairgate.schema import Record


class Association(Record):
    feature: str
    target: str  # a protected attribute, or the label
    strength: float  # cross-validated AUROC of the feature alone


class Screening(Record):
    proxies: tuple[Association, ...] = ()
    accepted_leaks: tuple[Association, ...] = ()
