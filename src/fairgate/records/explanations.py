"""Explanations as aggregates: no figure here belongs to one person."""

from typing import Literal

from fairgate.schema import Record

Error = Literal["miss", "false_alarm"] | None
ERRORS: dict[Error, str] = {"miss": "misses", "false_alarm": "false alarms", None: "cases"}
ATTENTION_UNIT = "attention-weighted mean minus plain mean, in standard deviations"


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
    effects: tuple[FeatureEffect, ...]  # largest first

    @property
    def is_attention(self) -> bool:
        """Whether the effects are a bag model's attention, and not SHAP values."""
        return self.unit == ATTENTION_UNIT


class FeatureShift(Record):
    """A feature's mean LIME weight towards the true class, over one group's corrected cases.

    Each p-value is of a t-test, Bonferroni-adjusted over the features, and None where nothing varies.
    """

    attribute: str
    group: str
    feature: str
    before: float
    after: float
    adjusted_p: float | None  # paired: did the weight change?
    before_p: float | None = None  # one-sample: does it differ from zero?
    after_p: float | None = None
    cases: int = 0
    error: Error = None  # that was corrected, where there are two classes


class Convergence(Record):
    """How alike the groups' explanations are, as means over the pairs of groups."""

    attribute: str
    distance_before: float | None  # cosine distance of the mean weights: 0 alike, 1 unrelated, 2 opposed
    distance_after: float | None
    overlap_before: float | None  # Jaccard index of the significant features
    overlap_after: float | None
    error: Error = None


class CorrectedCases(Record):
    """LIME on the cases that debiasing corrected."""

    cases: int
    explained: int = 0  # a sample of the cases, where there are many
    shifts: tuple[FeatureShift, ...] = ()
    convergence: tuple[Convergence, ...] = ()
    group_distance_before: float | None = None  # the mean over the attributes
    group_distance_after: float | None = None
    caveat: str | None = None


class FeatureShare(Record):
    feature: str
    share: float  # in the units of what is split


class GapSplit(Record):
    """The group's rate less the reference's, and the features' shares, which add up to it. Largest first."""

    attribute: str
    group: str
    reference: str
    metric: str
    gap: float
    shares: tuple[FeatureShare, ...]


class GapSplits(Record):
    gaps: tuple[GapSplit, ...]
    accuracy: tuple[FeatureShare, ...] = ()  # these add up to the balanced accuracy, less one half


class Explanations(Record):
    gap_splits: GapSplits | None = None
    attributions: tuple[Attribution, ...] = ()
    corrected: CorrectedCases | None = None
    notes: tuple[str, ...] = ()
