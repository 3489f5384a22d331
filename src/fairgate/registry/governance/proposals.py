"""Changes of policy that await consent: those from a file, and enrolments of approvers' passkeys."""

import secrets
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from fairgate.errors import InputError, RefusedError
from fairgate.policy.model import Policy
from fairgate.registry.governance.policy_changes import accepted_policies, in_force, last_proposals, missing_consents
from fairgate.registry.ledger import passkeys
from fairgate.registry.ledger.chain import Entry, sha256
from fairgate.registry.ledger.payloads import Consent, Enrolment, Invitation
from fairgate.registry.ledger.store import Ledger, Writer

_INVITED_FOR, _PROPOSED_FOR = timedelta(days=7), timedelta(days=30)


@dataclass(frozen=True)
class Proposal:
    entry: Entry
    policy: Policy
    signed_by: frozenset[str]  # keys
    invited_by: str | None = None  # the key behind an enrolment's link


def proposals(ledger: Ledger, model: str) -> dict[str, Proposal]:
    """By digest. One from a file lapses when another policy comes into force, and each after 30 days."""
    accepted, since = accepted_policies(ledger, model), datetime.now(UTC) - _PROPOSED_FOR
    if not accepted:
        return {}
    current = accepted[-1]
    found: list[tuple[Entry, Policy, str | None]] = [
        (entry, entry.read(Policy), None) for entry in last_proposals(ledger, current).values()
    ]
    named = {key for each in accepted for key in each.policy.approval.approvers.values()}
    for entry in ledger.find("enrolment", model=model):
        if (person := entry.read(Enrolment)).passkey not in named:
            inviter = ledger.last("invitation", subject=entry.subject) or entry
            found.append((entry, _with(current.policy, person), inviter.key))
    consents = [(entry.key, entry.read(Consent)) for entry in ledger.find("consent", model=model)] if found else []

    def signed_by(digest: str) -> frozenset[str]:
        return frozenset(key for key, said in consents if (said.replaces, said.policy) == (current.entry.hash, digest))

    return {
        p.digest(): Proposal(e, p, signed_by(p.digest()), by)
        for e, p, by in found
        if e.when > since and e.model == model and p.digest() != current.policy.digest()
    }


def invite(writer: Writer, model: str, name: str, submits_with: str | None) -> str:
    """The secret of a link that works once. The ledger holds only its digest."""
    if not (name := " ".join(name.split())):
        raise InputError("Give the name by which cards should call the approver.")
    secret = secrets.token_urlsafe(24)
    invitation = Invitation(name=name, submits_with=submits_with, ends=datetime.now(UTC) + _INVITED_FOR)
    writer.append("invitation", model, "", invitation, subject=sha256(secret))
    return secret


def invitation_of(ledger: Ledger, secret: str) -> Entry:
    entry = ledger.last("invitation", subject=sha256(secret))
    if (
        entry is None
        or entry.read(Invitation).ends < datetime.now(UTC)
        or ledger.last("enrolment", subject=entry.subject)
    ):
        raise RefusedError("This link has been used, has expired or is not whole. Ask for another: `fairgate enrol`.")
    return entry


def enrol(writer: Writer, secret: str, passkey: str) -> tuple[Entry, bool]:
    """With whether it is in force, as it is at once where there are no approvers yet to consent."""
    invited = invitation_of(writer.ledger, secret)
    try:
        passkeys.public_key(passkey)
    except ValueError:
        raise InputError("The browser did not give a passkey's public key.") from None
    person = Enrolment(passkey=passkey, **invited.read(Invitation).model_dump(exclude={"ends"}))
    policy = _with((current := in_force(writer.ledger, invited.model)).policy, person)
    entry = writer.append("enrolment", invited.model, "", person, subject=invited.subject)
    if is_in_force := not missing_consents(writer.ledger, current, policy):
        writer.append("policy", invited.model, "", policy)
    return entry, is_in_force


def _with(policy: Policy, person: Enrolment) -> Policy:
    approval = policy.approval.with_approver(person.name, person.passkey, person.submits_with)
    return policy.model_copy(update={"approval": approval})
