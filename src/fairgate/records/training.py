"""What the search tried, and what mitigation changed."""

from pydantic import Field

from fairgate.gate.decision import Decision
from fairgate.records.alternatives import Alternatives
from fairgate.records.screening import Screening
from fairgate.schema import Record


class Candidate(Record):
    """One learner with one mitigation, measured on out-of-fold predictions."""

    name: str
    learner: str
    mitigation: str  # "none" for the plain model
    parameters: dict[str, str | int | float | bool | None] = Field(default_factory=dict)
    balanced_accuracy: float | None = None
    accuracy: float | None = None
    pass_probability: float | None = None
    worst: dict[str, float | None] = Field(default_factory=dict)  # each rule's value nearest to breaking it
    on_frontier: bool = False
    without: tuple[str, ...] = ()  # features
    dropped: str | None = None  # why it was skipped or given up early


class TrainingReport(Record):
    chosen: str
    baseline: str
    objective: str
    candidates: tuple[Candidate, ...]
    features: tuple[str, ...]
    protected_inputs: tuple[str, ...] = ()  # protected attributes that the model reads when it decides
    cutoffs: dict[str, float] = Field(default_factory=dict)
    screening: Screening = Screening()
    notes: tuple[str, ...] = ()
    alternatives: Alternatives | None = None


class GroupChange(Record):
    attribute: str
    group: str | None
    corrected: int  # wrong before mitigation, right after
    spoiled: int  # right before, wrong after
    worse_off: tuple[str, ...] = ()  # the metrics that fell


class BeforeAndAfter(Record):
    """The plain model on the same held-out rows: a comparison, not an attempt."""

    baseline: Decision
    corrected: int
    spoiled: int
    groups: tuple[GroupChange, ...]
