"""What an audit returns."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import Field

from fairgate.gate import Decision, Evidence, Policy, Verdict
from fairgate.schema import Record
from fairgate.tables import write_spreadsheet


class Slice(Record):
    """People of one class who meet every condition, and whom the model gets wrong more often than the others."""

    conditions: tuple[str, ...]
    class_: str = Field(alias="class")
    rows: int
    errors: int
    error_rate: float
    error_rate_elsewhere: float
    p_value: float  # already multiplied by the number of slices tested


class SliceSearch(Record):
    tested: int
    found: tuple[Slice, ...]
    skipped: tuple[str, ...] = ()  # columns with no value common enough, such as identifiers


@dataclass(frozen=True, repr=False)
class Audit:
    decision: Decision
    evidence: Evidence
    policy: Policy
    slices: SliceSearch | None = None

    @property
    def verdict(self) -> Verdict:
        return self.decision.verdict

    def to_dict(self) -> dict[str, Any]:
        """What `fairgate audit --json` prints."""
        slices = {"slices": self.slices.model_dump(mode="json")} if self.slices else {}
        return self.decision.to_dict() | slices

    def to_csv(self, path: Path | str) -> Path:
        """Write every figure, one to a row, in a file that is safe to open in a spreadsheet."""
        from fairgate.auditing.sheet import sheet_rows

        return write_spreadsheet(path, sheet_rows(self))

    def __repr__(self) -> str:
        return f"<Audit: {self.verdict}, {self.decision.rows:,} rows, {len(self.decision.checks)} checks>"

    def _repr_html_(self) -> str:
        from fairgate.auditing.notebook import to_html

        return to_html(self)
