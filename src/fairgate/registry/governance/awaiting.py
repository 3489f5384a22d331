"""What needs someone's signature."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from fairgate.policy.loosening import loosened
from fairgate.registry.governance.eligibility import Eligibility, current_eligibility, latest_eligibility, today
from fairgate.registry.governance.policy_changes import AcceptedPolicy, in_force
from fairgate.registry.governance.proposals import proposals
from fairgate.registry.governance.track_record import TrackRecord
from fairgate.registry.ledger.moves import last_move_of, live_move
from fairgate.registry.ledger.payloads import AliasChange, Request
from fairgate.registry.ledger.store import Ledger

_LATEST_EVALUATIONS, _MOST_CHANGES = 5, 3


@dataclass(frozen=True)
class Awaiting:
    id: str  # the same for as long as it awaits
    action: Literal["approve", "consent", "waive", "set-aside"]
    model: str
    version: str
    since: str
    summary: str  # it goes to the webhook, so it holds nothing from the rows
    signers: tuple[str, ...]  # the approvers who can sign, and have not
    subject: str = ""  # the digest of a policy, or the number of a request's entry


def awaiting(ledger: Ledger, model: str) -> list[Awaiting]:
    rules = in_force(ledger, model)
    if not rules.policy.approval.approvers:
        return []
    return [*_versions(ledger, model), *_policies(ledger, rules), *_requests(ledger, rules)]


def _free_to_sign(eligibility: Eligibility) -> tuple[str, ...]:
    approvers = eligibility.rules.policy.approval.approvers
    return tuple(name for name, key in approvers.items() if not eligibility.unfit_signer(key))


def _is_open(eligibility: Eligibility) -> bool:
    is_shut = eligibility.decision.verdict == "fail" or eligibility.policy_has_changed or eligibility.rejected_in
    return not (is_shut or eligibility.record.set_aside(eligibility.entry))


def _versions(ledger: Ledger, model: str) -> Iterator[Awaiting]:
    """Those that were judged since the live one was, and that lack only approvals."""
    live = live_move(ledger, model)
    for version in dict.fromkeys(
        each.version for each in ledger.newest(_LATEST_EVALUATIONS, "evaluation", model=model)
    ):
        eligibility = latest_eligibility(ledger, model, version)
        if live and eligibility.entry.number <= live.read(AliasChange).evaluation:
            return
        signed, required = [each.signer for each in eligibility.approvals], eligibility.required
        if len(signed) < required and _is_open(eligibility) and eligibility.is_passed_or_waived:
            state = "passed" if eligibility.decision.verdict == "pass" else "is waived"
            again = " It has been live before." * bool(last_move_of(ledger, model, version))
            summary = f"Version {version} {state}, and has {len(signed)} of its {required} approvals.{again}"
            signers = tuple(name for name in _free_to_sign(eligibility) if name not in signed)
            identity = (eligibility.entry, *eligibility.withdrawals)[-1].hash[:16] + eligibility.entry.hash[:16]
            identity += eligibility.rules.entry.hash[:32]
            yield Awaiting(identity, "approve", model, version, eligibility.entry.time, summary, signers)


def _policies(ledger: Ledger, rules: AcceptedPolicy) -> Iterator[Awaiting]:
    for digest, each in proposals(ledger, model := rules.entry.model).items():
        signers = tuple(name for name, key in rules.policy.approval.approvers.items() if key not in each.signed_by)
        changes = loosened(rules.policy, each.policy)
        rest = [f"And {len(changes) - _MOST_CHANGES} more."] * (len(changes) > _MOST_CHANGES)
        summary = " ".join(["A change of policy.", *changes[:_MOST_CHANGES], *rest])
        yield Awaiting(each.entry.hash, "consent", model, "", each.entry.time, summary, signers, digest)


def _requests(ledger: Ledger, rules: AcceptedPolicy) -> Iterator[Awaiting]:
    model, approval = rules.entry.model, rules.policy.approval
    latest = {
        (each.read(Request).action, each.read(Request).evaluation): each for each in ledger.find("request", model=model)
    }
    for (action, number), entry in latest.items():
        request, judged = entry.read(Request), ledger.entry(number)
        if judged is None or judged.kind != "evaluation" or (record := TrackRecord(ledger, judged)).set_aside(judged):
            continue
        if action == "waive":
            now = latest_eligibility(ledger, model, judged.version)
            waivers = current_eligibility(ledger, model, judged.version).waivers
            is_answered = any(each.time > entry.when for each in waivers) or not now.inconclusive
            if is_answered or now.entry != judged or not _is_open(now) or (request.expires or today()) < today():
                continue
        asked = f"a waiver of version {judged.version}" if action == "waive" else f"entry {number} to be set aside"
        submitters = record.submitters(judged)
        signers = tuple(name for name, key in approval.approvers.items() if not rules.unfit_signer(key, submitters))
        summary = f"{approval.signer(entry.key)} asks for {asked}."
        yield Awaiting(entry.hash, action, model, entry.version, entry.time, summary, signers, str(entry.number))
