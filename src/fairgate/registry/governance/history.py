"""The ledger's entries in words, and what was live at a given time."""

from bisect import bisect_right
from dataclasses import dataclass
from datetime import datetime
from typing import TypeVar, get_args

from fairgate.policy.model import Policy
from fairgate.policy.sections import ApprovalPolicy
from fairgate.records.alternatives import IssuedReport
from fairgate.records.evaluation import Acknowledgement, Evaluation, Waiver
from fairgate.records.looks import Settlement
from fairgate.records.monitoring import Alert
from fairgate.registry.governance.eligibility import live_eligibility
from fairgate.registry.governance.policy_changes import accepted_policies
from fairgate.registry.governance.track_record import TrackRecord
from fairgate.registry.ledger.chain import Entry, Kind, timestamp
from fairgate.registry.ledger.moves import live_move
from fairgate.registry.ledger.payloads import (
    AliasChange,
    Consent,
    Copied,
    Enrolment,
    Invitation,
    Order,
    Request,
    Revocation,
    SetAside,
    Shadow,
    SignedApproval,
    SignedRejection,
    SignedWaiver,
)
from fairgate.registry.ledger.store import Ledger

AnyWaiver = TypeVar("AnyWaiver", Waiver, SignedWaiver)
_BOOKKEEPING = ("attempt", "probe", "failure", "seal", "evidence", "receipt", "intent", "monitoring", "notice", "trend")


@dataclass(frozen=True)
class Event:
    entry: int
    time: str
    kind: str
    version: str | None
    signer: str
    summary: str


@dataclass(frozen=True)
class LiveEvidence:
    version: str
    facts: dict[str, object]


def events(ledger: Ledger, model: str, most: int) -> list[Event]:
    """The last `most`, oldest first."""
    policies = accepted_policies(ledger, model)

    def signer(entry: Entry) -> str:
        then = [rules.policy.approval for rules in policies if rules.entry.number < entry.number]
        return (then[-1] if then else ApprovalPolicy()).signer(entry.key)

    kinds = [kind for kind in get_args(Kind) if kind not in _BOOKKEEPING]
    return [
        Event(entry.number, entry.time, entry.kind, entry.version or None, signer(entry), _summary(ledger, entry))
        for entry in reversed(ledger.newest(most, *kinds, model=model))
    ]


def as_of(ledger: Ledger, time: datetime) -> Ledger:
    """Times never fall along the chain, so the place is found by halving."""

    def time_of(number: int) -> str:
        return entry.time if (entry := ledger.entry(number)) else ""

    return ledger.before(bisect_right(range(1, ledger.head().entries + 1), timestamp(time), key=time_of) + 1)


def live_evidence(ledger: Ledger, model: str) -> LiveEvidence | None:
    move = live_move(ledger, model)
    if move is None:
        return None
    eligibility = live_eligibility(ledger, move)
    evaluation = eligibility.evaluation
    waivers = [shared_waiver(waiver, evaluation) for waiver in eligibility.waivers]
    facts: dict[str, object] = {
        "since": move.time,
        "by": move.kind,
        "entry": eligibility.entry.number,
        "verdict": evaluation.decision.verdict,
        "attempt": evaluation.decision.attempt,
        "rows": evaluation.decision.rows,
        "data": evaluation.data.name + (" (synthetic)" if evaluation.data.synthetic else ""),
        "model_digest": evaluation.model_digest,
        "data_digest": evaluation.data.sha256,
        "policy_digest": evaluation.policy.digest(),
        "submitter": evaluation.submitter,
        "approvals": [approval.signer for approval in eligibility.approvals],
        "waivers": [f"{', '.join(w.checks)} until {w.expires}, by {w.signer}: {w.reason}" for w in waivers],
    }
    if eligibility.obstacles:
        facts["obstacles"] = list(eligibility.obstacles)
    return LiveEvidence(move.version, facts)


def shared_waiver(waiver: AnyWaiver, evaluation: Evaluation) -> AnyWaiver:
    """Without the names of rare groups. Concealing needs NumPy, so it is loaded only where there is one."""
    if all(group.people >= evaluation.policy.card.min_group_size for group in evaluation.decision.groups):
        return waiver
    from fairgate.privacy.evaluations import disclosure_of, share_waiver

    return share_waiver(waiver, evaluation, disclosure_of(evaluation))


def _summary(ledger: Ledger, entry: Entry) -> str:
    match entry.kind:
        case "evaluation":
            evaluation = entry.read(Evaluation)
            verdict, then = str(evaluation.decision.verdict), ledger.before(entry.number + 1)
            if verdict != "fail" and then.last("failure") and TrackRecord(then, entry).failures:
                verdict = f"fail, for an earlier failure; {verdict}"
            earlier = " and earlier rows" * bool(evaluation.pooling and evaluation.pooling.earlier)
            return f"{verdict} on {evaluation.data.name}{earlier}, attempt {evaluation.decision.attempt}"
        case "policy" | "proposal":
            return f"policy {entry.read(Policy).digest()[:12]}"
        case "consent":
            return f"to policy {entry.read(Consent).policy[:12]}"
        case "approval":
            return entry.read(SignedApproval).comment or ""
        case "waiver":
            judged = ledger.before(entry.number).last("evaluation", model=entry.model, version=entry.version)
            waiver = entry.read(SignedWaiver)
            waiver = shared_waiver(waiver, judged.read(Evaluation)) if judged else waiver
            return f"{', '.join(waiver.checks)} until {waiver.expires}: {waiver.reason}"
        case "promotion" | "rollback":
            step = entry.read(AliasChange)
            replaced = f" in place of version {step.replaces}" if step.replaces else ""
            return f"@{step.alias}{replaced}, on entry {step.evaluation}{f': {step.reason}' if step.reason else ''}"
        case "withdrawal":
            return entry.read(AliasChange).reason or ""
        case "set_aside":
            ruling = entry.read(SetAside)
            return f"entry {ruling.evaluation}: {ruling.reason}"
        case "rejection":
            return entry.read(SignedRejection).reason
        case "revocation":
            return entry.read(Revocation).reason or ""
        case "order":
            return f"to withdraw: {entry.read(Order).reason}"
        case "request":
            return f"to {entry.read(Request).action}: {entry.read(Request).reason}"
        case "invitation":
            return entry.read(Invitation).name
        case "enrolment":
            return entry.read(Enrolment).name
        case "shadow":
            return "answers beside the live version" if entry.read(Shadow).starts else "ended"
        case "settlement":
            return f"{entry.subject}, provisional: {entry.read(Settlement).verdict} on the logs"
        case "alternatives":
            return entry.read(IssuedReport).finding
        case "copy":
            return f"gated as version {entry.read(Copied).version}"
        case "alert":
            return entry.read(Alert).message
        case "acknowledgement":
            return ": ".join(filter(None, [entry.subject, entry.read(Acknowledgement).comment]))
        case _:
            return entry.subject
