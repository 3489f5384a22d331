"""One model judged once: the record that the ledger signs, and all that has happened to it since."""

from datetime import date, datetime
from typing import Literal

from pydantic import Field

from fairgate.gate.decision import Decision
from fairgate.gate.policy import Policy
from fairgate.records.data import DataVersion
from fairgate.records.explanations import Explanations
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


class Evaluation(Record):
    format: Literal[1] = 1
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
    prose: CardProse = CardProse()
    code_revision: str | None = None
    packages: dict[str, str] = Field(default_factory=dict)
    champion: Champion | None = None
    training: TrainingReport | None = None
    before_and_after: BeforeAndAfter | None = None
    explanations: Explanations | None = None


class Approval(Record):
    signer: str
    time: datetime
    comment: str | None = None


class Waiver(Record):
    signer: str
    time: datetime
    checks: tuple[str, ...]
    reason: str
    expires: date


class Move(Record):
    kind: Literal["promotion", "rollback"]
    version: str
    time: datetime
    signer: str
    reason: str | None = None


class Acknowledgement(Record):
    alert: str  # its id
    comment: str | None = None


class Dossier(Record):
    """Everything that a card shows, read from the ledger alone."""

    evaluation: Evaluation
    live: bool
    obstacles: tuple[str, ...] = ()  # why this version may not be live now; empty if it may
    approvals: tuple[Approval, ...] = ()
    waivers: tuple[Waiver, ...] = ()
    moves: tuple[Move, ...] = ()
    monitoring: MonitoringSummary | None = None
    alerts: tuple[Alert, ...] = ()
    acknowledged: tuple[str, ...] = ()  # alert ids
    studies: tuple[StudyReport, ...] = ()
    ledger_entries: int
    ledger_head: str

    @property
    def head(self) -> str:
        """As `fairgate verify --head` takes it."""
        return f"{self.ledger_entries}:{self.ledger_head}"
