"""What the methods of `Project` return. Each `to_dict` is what the command prints with `--json`."""

from dataclasses import asdict, dataclass, field
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fairgate.gate.decision import Decision, Verdict
from fairgate.gate.wording import verdict_sentence
from fairgate.project.folder import ProjectFiles
from fairgate.records.evaluation import Evaluation, VersionRecord
from fairgate.registry.governance.history import Event, LiveEvidence
from fairgate.registry.governance.queries import stored_evidence
from fairgate.registry.locations import mlflow_uris, open_ledger, without_password

if TYPE_CHECKING:
    from fairgate.gate.evidence import Evidence


@dataclass(frozen=True, repr=False)
class Result:
    """A version's verdict, and where it stands. In a notebook it shows as its card."""

    record: VersionRecord  # with exact figures for every group
    card: Path
    _project: ProjectFiles
    added: int | None = None  # by `gate` with `add`: the rows that were new, or newly labelled

    @property
    def verdict(self) -> Verdict:
        return self.record.evaluation.decision.verdict

    @property
    def version(self) -> str:
        return self.record.evaluation.version

    @property
    def promoted(self) -> bool:
        return self.record.live

    @property
    def obstacles(self) -> tuple[str, ...]:
        """Why it may not be live. Empty if it may."""
        return self.record.obstacles

    @property
    def decision(self) -> Decision:
        """Every group and check, with small groups concealed as on the card."""
        return self.evaluation().decision

    @property
    def evidence(self) -> "Evidence | None":
        """The counts behind the verdict, which add to those of other rows.

        None in format 1, and where they would come close to people's own amounts or probabilities of groups.
        """
        return stored_evidence(open_ledger(self._project), self.record.entry)

    @property
    def headline(self) -> str:
        if self.record.withdrawals and not self.promoted:
            return f"Version {self.version} is not live: this model was withdrawn."
        return f"Version {self.version} is {'live' if self.promoted else 'not promoted'}."

    def evaluation(self, exact: bool = False) -> Evaluation:
        from fairgate.privacy.evaluations import share

        return self.record.evaluation if exact else share(self.record.evaluation)

    def to_dict(self, exact: bool = False) -> dict[str, Any]:
        tracking, registry = map(without_password, mlflow_uris(self._project))
        return self.evaluation(exact).decision.to_dict() | {
            "model": self.record.evaluation.model,
            "version": self.version,
            "entry": self.record.entry,
            "judged_on": "cross_fitted" if self.record.evaluation.cross_fitting else "held_out",
            "look": (pooling := self.evaluation(exact).pooling) and pooling.look.model_dump(),
            "promoted": self.promoted,
            "obstacles": list(self.obstacles),
            "card": str(self.card),
            "tracking_uri": tracking,
            "registry_uri": registry,
        }

    def __repr__(self) -> str:
        return f"<Result: {self.headline} {verdict_sentence(self.decision)}>"

    def _repr_html_(self) -> str:
        from fairgate import cards, pages

        return pages.framed(cards.files(self.record)["card.html"], "Model card", 900)


@dataclass(frozen=True)
class Release:
    """What is live after a promotion, a rollback or a withdrawal."""

    model: str
    version: str | None
    alias: str
    card: Path = field(repr=False)
    withdrawn: str | None = None

    def to_dict(self) -> dict[str, Any]:
        about = {"withdrawn": self.withdrawn} if self.withdrawn else {"alias": self.alias}
        return {"model": self.model, "version": self.version, **about, "card": str(self.card)}


@dataclass(frozen=True)
class PolicyChange:
    digest: str
    loosened: list[str]  # a sentence for each
    missing: int  # how many more approvers must sign before it is in force


@dataclass(frozen=True)
class History:
    model: str
    at: datetime | None
    live: LiveEvidence | None
    entries: list[Event]

    def to_dict(self) -> dict[str, Any]:
        about = {"model": self.model, "at": self.at and self.at.isoformat(), "version": self.live and self.live.version}
        return about | {"evidence": self.live and self.live.facts, "entries": list(map(asdict, self.entries))}

    def _repr_html_(self) -> str:
        from fairgate import pages

        rows = [(str(e.entry), e.time[:19], e.kind, e.version or "", e.signer, e.summary) for e in self.entries[::-1]]
        columns = "Entry", "Time (UTC)", "Kind", "Version", "Signer", "Summary"
        table = pages.Table("The ledger, newest first", columns, rows, widths=(7, 20, 16, 9, 17, 31))
        live = f"Version {self.live.version} is live." if self.live else "No version is live."
        if self.live and self.live.facts.get("obstacles"):
            live += " Its decision no longer holds, so it does not load."
        page = pages.Page("History", self.model, live, opening=[table])
        return pages.framed(pages.to_html(page), "History", 260 + 40 * len(rows))


@dataclass(frozen=True, repr=False)
class Verification:
    """True in an `if` only when nothing is wrong."""

    faults: list[str]
    facts: dict[str, Any]

    @property
    def intact(self) -> bool:
        return not self.faults

    def __repr__(self) -> str:
        return f"<Verification: {' '.join(self.faults) or 'intact'}>"

    def __bool__(self) -> bool:
        return self.intact

    def to_dict(self) -> dict[str, Any]:
        return {"intact": self.intact, "faults": self.faults} | self.facts
