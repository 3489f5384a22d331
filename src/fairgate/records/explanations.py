"""Explanations as aggregates: no figure here belongs to one person."""

from fairgate.schema import Record


class SwarmCell(Record):
    attribution: float  # the centre of the bin
    level: float | None  # the feature's mean rank in the bin, 0 low to 1 high; None for categories
    rows: int


class FeatureEffect(Record):
    feature: str
    mean_absolute: float
    direction: float | None = None  # rank correlation of the feature with its attribution
    swarm: tuple[SwarmCell, ...] = ()


class Attribution(Record):
    attribute: str | None = None  # None for all rows
    group: str | None = None
    explained_class: str
    unit: str
    rows: int
    effects: tuple[FeatureEffect, ...]


class FeatureShift(Record):
    attribute: str
    group: str
    feature: str
    before: float
    after: float
    adjusted_p: float | None


class CorrectedCases(Record):
    """LIME on the cases that debiasing corrected."""

    cases: int
    shifts: tuple[FeatureShift, ...] = ()
    group_distance_before: float | None = None
    group_distance_after: float | None = None
    caveat: str | None = None


class Explanations(Record):
    attributions: tuple[Attribution, ...] = ()
    corrected: CorrectedCases | None = None
    notes: tuple[str, ...] = ()
