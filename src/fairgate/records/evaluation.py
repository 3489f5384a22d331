"""One model judged once: the record that the ledger signs, and all that has happened to it since."""

from datetime import date, datetime
from typing import Literal

from pydantic import Field

from fairgate.gate.decision import Decision, Verdict
from fairgate.policy.model import Policy
from fairgate.records.data import DataVersion
from fairgate.records.explanations import Explanations
from fairgate.records.looks import CrossFitting, Pooling, Settlement
from fairgate.records.monitoring import Alert, MonitoringSummary
from fairgate.records.prose import CardProse
from fairgate.records.study import StudyReport
from fairgate.records.training import BeforeAndAfter, TrainingReport
from fairgate.schema import Record


class Champion(Record):
    """The version that was live when another was judged."""

    version: str
    decision: Decision
    policy: Policy
    rescored: bool = False  # whether the decision is on the same rows as the other's


class Evaluation(Record):
    format: Literal[1, 2] = 2
    time: datetime
    model: str
    version: str
    model_digest: str
    alias: str = "champion"
    label: str
    label_basis: Literal["recorded", "proxy-validated", "none"] = "recorded"
    data: DataVersion
    policy: Policy
    decision: Decision
    submitter: str
    threshold: float | None = None  # where the model gives scores, the cut-off that it was judged at
    output: str | None = None  # where it gives several, the one that was judged
    codes: tuple[str, ...] = ()  # the label's values in the order of the model's, where the submitter named them
    prose: CardProse = CardProse()
    code_revision: str | None = None
    packages: dict[str, str] = Field(default_factory=dict)
    champion: Champion | None = None
    training: TrainingReport | None = None
    before_and_after: BeforeAndAfter | None = None
    explanations: Explanations | None = None
    cross_fitting: CrossFitting | None = None
    pooling: Pooling | None = None
    salt: str | None = None  # so that what a bundle conceals cannot be guessed from this record's digest

    @property
    def cut_off(self) -> tuple[object, ...]:
        """What, besides the model's files, settles its decisions."""
        return self.threshold, self.output, self.codes

    @property
    def data_digests(self) -> tuple[str, ...]:
        return *(self.pooling.earlier if self.pooling else ()), self.data.sha256

    @property
    def kind_of_rows(self) -> str:
        if self.cross_fitting and not self.pooling:
            return "cross-fitted rows"
        return "held-out rows" if self.training and not self.pooling else "rows"

    @property
    def infers_groups(self) -> bool:
        """Whether its cut-off follows each person's likely group."""
        chosen = (
            [each for each in self.training.candidates if each.name == self.training.chosen] if self.training else []
        )
        return any(each.parameters.get("by") == "features" for each in chosen)


class PastEvaluation(Record):
    """One of the times that a model was judged, under any name and at any cut-off."""

    entry: int
    time: datetime
    model: str
    version: str
    data: str
    threshold: float | None
    verdict: Verdict
    effect: Literal["counts", "set_aside", "lifted", "other_cut_off", "overruled"]
    signer: str | None = None  # who set it aside
    reason: str | None = None


class Approval(Record):
    signer: str
    time: datetime
    comment: str | None = None


class Rejection(Record):
    signer: str
    time: datetime
    reason: str


class Waiver(Record):
    signer: str
    time: datetime
    checks: tuple[str, ...]
    reason: str
    expires: date
    by_submitter: bool = False


class Move(Record):
    kind: Literal["promotion", "rollback", "withdrawal"]
    version: str
    time: datetime
    signer: str
    reason: str | None = None


class Acknowledgement(Record):
    alert: str  # its id
    comment: str | None = None


class VersionRecord(Record):
    """Everything that a card shows, read from the ledger alone."""

    evaluation: Evaluation
    live: bool
    obstacles: tuple[str, ...] = ()  # why this version may not be live now; empty if it may
    entry: int = 0  # of the evaluation, in the ledger
    evaluations: tuple[PastEvaluation, ...] = ()
    approvals: tuple[Approval, ...] = ()
    waivers: tuple[Waiver, ...] = ()
    rejections: tuple[Rejection, ...] = ()
    moves: tuple[Move, ...] = ()
    monitoring: MonitoringSummary | None = None
    alerts: tuple[Alert, ...] = ()
    acknowledged: tuple[str, ...] = ()  # alert ids
    studies: tuple[StudyReport, ...] = ()
    is_shadow: bool = False
    settlements: tuple[Settlement, ...] = ()
    ledger_entries: int
    ledger_head: str

    @property
    def withdrawals(self) -> list[Move]:
        """Of this model at this cut-off, as any version."""
        own = (past for past in self.evaluations if past.model == self.evaluation.model)
        versions = {self.evaluation.version, *(past.version for past in own if past.effect != "other_cut_off")}
        return [move for move in self.moves if move.kind == "withdrawal" and move.version in versions]

    @property
    def head(self) -> str:
        """As `fairgate verify --head` takes it."""
        return f"{self.ledger_entries}:{self.ledger_head}"
