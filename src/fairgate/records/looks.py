"""How a version's evidence was gathered, where that was not in one go on held-out rows."""

from pydantic import Field

from fairgate.gate.decision import Look, Verdict
from fairgate.schema import Record


class CrossFitting(Record):
    folds: int
    rows: int
    shifts: dict[str, float] = Field(default_factory=dict)  # by check: the saved model's value, less the folds' models'


class Pooling(Record):
    """The evaluation's data was added to that of earlier ones."""

    earlier: tuple[str, ...]  # the digests of their data
    added: int  # rows that were new, or newly labelled
    look: Look


class Settlement(Record):
    """What the live version's logs show of a provisional group."""

    attribute: str
    group: str
    verdict: Verdict
    failed: tuple[str, ...] = ()  # the metrics
    look: Look
