"""Enters what people have signed, if they may say it now."""

import json
from collections.abc import Callable
from typing import Any

from fairgate.errors import InputError, RefusedError
from fairgate.policy.loosening import loosened
from fairgate.project import ProjectFiles
from fairgate.records.evaluation import Acknowledgement
from fairgate.registry.governance import drafts
from fairgate.registry.governance.eligibility import latest_eligibility
from fairgate.registry.governance.history import shared_waiver
from fairgate.registry.governance.policy_changes import adopt, current_policy, in_force, missing_consents, propose
from fairgate.registry.governance.proposals import proposals
from fairgate.registry.governance.queries import judged_version
from fairgate.registry.governance.track_record import TrackRecord
from fairgate.registry.ledger import payloads
from fairgate.registry.ledger.chain import Signable, Statement
from fairgate.registry.ledger.keys import Key, is_signed
from fairgate.registry.ledger.store import Ledger, Writer
from fairgate.registry.locations import open_ledger
from fairgate.schema import Record

_CONTENTS: dict[Signable, type[Record]] = {
    "approval": payloads.SignedApproval,
    "waiver": payloads.SignedWaiver,
    "rejection": payloads.SignedRejection,
    "revocation": payloads.Revocation,
    "consent": payloads.Consent,
    "set_aside": payloads.SetAside,
    "order": payloads.Order,
    "acknowledgement": Acknowledgement,
}
_CHANGED = "The model, its data or the policy has changed since the statement was drafted. Read it again."


def sign(
    project: ProjectFiles, key: Key, draft: Callable[[Ledger, str], Statement], *, opens: bool = True
) -> Statement:
    """Draft, sign and enter in one go. What `opens` the gate is signed under the policy as its file now has it."""
    with open_ledger(project).writing(key) as writer:
        if not writer.ledger.last("evaluation"):
            judged_version(writer.ledger, project.config.name, None)  # which says how to get one
        if opens:
            adopt(writer, project)
        statement = draft(writer.ledger, project.config.name).sign(key)
        writer.append(statement.kind, statement.model, statement.version, *admitted(writer.ledger, statement))
    return statement


def enter(writer: Writer, statement: Statement) -> None:
    """One that was signed elsewhere. A consent that was the last one wanted puts its policy in force."""
    ledger = writer.ledger
    if ledger.last("receipt", subject=statement.receipt):
        raise RefusedError("This signature has been entered already, and counts once.")
    content, subject = admitted(ledger, statement)
    writer.enter(statement, subject)
    if isinstance(content, payloads.Consent):
        writer.commit()
        policy = proposals(ledger, statement.model)[content.policy].policy
        if not missing_consents(ledger, in_force(ledger, statement.model), policy):
            writer.append("policy", statement.model, "", policy)


def request(writer: Writer, draft: Statement) -> None:
    ledger, said = writer.ledger, content_of(draft)
    if not in_force(ledger, draft.model).policy.approval.approvers:
        raise InputError("The policy names no approvers, so there is nobody to ask. Sign it yourself.")
    if draft.kind == "waiver":
        now = latest_eligibility(ledger, draft.model, draft.version)
        checks = shared_waiver(said, now.evaluation).checks
        asked = payloads.Request(
            action="waive", evaluation=now.entry.number, reason=said.reason, checks=checks, expires=said.expires
        )
    elif draft.kind == "set_aside":
        asked = payloads.Request(action="set-aside", evaluation=said.evaluation, reason=said.reason)
    else:
        raise InputError("Only a waiver or a set-aside is asked for. What else awaits a signature is listed by itself.")
    writer.append("request", draft.model, draft.version, asked)


def content_of(statement: Statement) -> Any:
    try:
        content = json.loads(statement.content)
    except ValueError:
        content = None
    return _CONTENTS[statement.kind].parse(content, "The statement")


def admitted(ledger: Ledger, statement: Statement) -> tuple[Record, str]:
    """Its content and its entry's subject. It must be what would be drafted now, so nothing has changed since."""
    if not is_signed(statement.key, statement.message, statement.signature):
        raise RefusedError("The statement is not signed, or was changed after it was.")
    model, version, said, subject = statement.model, statement.version, content_of(statement), ""
    submitters: set[str] = set()
    match statement.kind:
        case "approval":
            again = drafts.draft_approval(ledger, model, version, said.comment)
        case "waiver":
            terms = said.checks, (), said.reason, said.expires
            again = drafts.draft_waiver(ledger, model, version, *terms)
            if content_of(again).checks != said.checks:
                again = drafts.draft_waiver(ledger, model, version, *terms, as_shown=True)
        case "rejection":
            again = drafts.draft_rejection(ledger, model, version, said.reason)
        case "revocation":
            again = drafts.draft_revocation(ledger, model, version, statement.key, said.reason)
        case "set_aside":
            again, judged = (
                drafts.draft_set_aside(ledger, model, said.evaluation, said.reason),
                ledger.entry(said.evaluation),
            )
            assert judged is not None
            submitters, subject = TrackRecord(ledger, judged).submitters(judged), judged.subject
        case "order":
            again = drafts.draft_order(ledger, model, said.reason)
        case "consent":
            is_proposed = said.policy in proposals(ledger, model)
            again = drafts.draft_consent(ledger, model, said.policy if is_proposed else "", said.comment)
        case "acknowledgement":
            again, subject = drafts.draft_acknowledgement(ledger, model, said.alert, said.comment), said.alert
    if statement.kind in ("approval", "waiver"):
        eligibility = latest_eligibility(ledger, model, again.version)
        submitters = eligibility.record.submitters(eligibility.entry)
    if statement.kind != "revocation" and (unfit := in_force(ledger, model).unfit_signer(statement.key, submitters)):
        raise RefusedError(unfit)
    if (again.version, content_of(again).model_dump(exclude={"nonce"})) != (
        version,
        said.model_dump(exclude={"nonce"}),
    ):
        raise RefusedError(_CHANGED)
    return said, subject


def consent(project: ProjectFiles, key: Key, comment: str | None = None) -> tuple[list[str], int]:
    """Sign for the policy's file. Returns what it loosens, and how many more signatures it needs to take effect."""
    with open_ledger(project).writing(key) as writer:
        current = current_policy(writer, project)
        if missing := missing_consents(writer.ledger, current, project.policy):
            propose(writer, current, project.policy)
            if stranger := current.not_an_approver(key.public):
                raise RefusedError(f"{stranger} The change awaits them in the console.")
            signed = payloads.Consent(replaces=current.entry.hash, policy=project.policy.digest(), comment=comment)
            writer.append("consent", project.config.name, "", signed)
            writer.commit()
            missing = missing_consents(writer.ledger, current, project.policy)
        if not missing:
            adopt(writer, project, confirmed=True)
    return list(loosened(current.policy, project.policy)), missing
