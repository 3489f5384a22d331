"""What an audit returns."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fairgate.gate import Decision, Evidence, Verdict
from fairgate.policy import Policy
from fairgate.records.slices import SliceSearch
from fairgate.tables import write_spreadsheet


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

        return write_spreadsheet(path, sheet_rows(self.decision, self.slices))

    def __repr__(self) -> str:
        return f"<Audit: {self.verdict}, {self.decision.rows:,} rows, {len(self.decision.checks)} checks>"

    def _repr_html_(self) -> str:
        from fairgate.auditing.notebook import to_html

        return to_html(self.decision, self.slices)
