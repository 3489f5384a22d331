"""Approvals, waivers and consent to a looser policy."""

import json
from collections.abc import Callable, Mapping, Sequence
from datetime import date

from fairgate import gate
from fairgate.errors import InputError, RefusedError, unknown_name
from fairgate.gate.decision import EARLIER_FAILURE, NEAR_PERFECT
from fairgate.policy.loosening import loosened
from fairgate.privacy.disclosure import Disclosure
from fairgate.privacy.evaluations import disclosure_of
from fairgate.project import ProjectFiles
from fairgate.records.evaluation import Evaluation
from fairgate.registry.governance.eligibility import Eligibility, latest_eligibility, today
from fairgate.registry.governance.policy_changes import adopt, current_policy, missing_consents
from fairgate.registry.governance.queries import gated_as, judged_version
from fairgate.registry.governance.track_record import TrackRecord
from fairgate.registry.ledger.chain import Entry, Statement
from fairgate.registry.ledger.keys import Key, is_signed
from fairgate.registry.ledger.payloads import Consent, SetAside, Signed, SignedApproval, SignedWaiver
from fairgate.registry.ledger.store import Ledger
from fairgate.registry.locations import open_ledger
from fairgate.values import name_key, value_key

LONGEST_WAIVER_DAYS = 366


def draft_approval(ledger: Ledger, model: str, version: str | None, comment: str | None) -> Statement:
    eligibility = _to_sign(ledger, model, version)
    if not eligibility.rules.policy.approval.approvers:
        raise InputError("The policy names no approvers. Add the key that `fairgate key` prints to [approval].")
    signed = SignedApproval(binding=eligibility.binding, under=eligibility.rules.entry.hash, comment=comment)
    return Statement(kind="approval", model=model, version=eligibility.entry.version, content=signed.model_dump_json())


def draft_waiver(
    ledger: Ledger,
    model: str,
    version: str | None,
    checks: Sequence[str],
    groups: Sequence[str],
    reason: str,
    expires: date,
) -> Statement:
    """The waiver holds to the end of the day `expires`, in UTC. A group, as COLUMN=VALUE, stands for its checks."""
    if not reason.strip():
        raise InputError("A waiver needs a reason.")
    if not 0 <= (expires - today()).days <= LONGEST_WAIVER_DAYS:
        raise InputError(f"A waiver must expire between today and {LONGEST_WAIVER_DAYS} days from now, not {expires}.")
    eligibility = _to_sign(ledger, model, version)
    disclosure = disclosure_of(eligibility.evaluation)
    # Rare groups may be named as they are, or as the card names them.
    actual = {disclosure.check_id(check): check.id for check in eligibility.inconclusive}
    named = tuple(dict.fromkeys([*(actual.get(c, c) for c in checks), *_checks_on(eligibility, groups, disclosure)]))
    _check_waivable(eligibility, named, actual)
    under = eligibility.rules.entry.hash
    signed = SignedWaiver(
        binding=eligibility.binding, under=under, checks=named, reason=reason.strip(), expires=expires
    )
    return Statement(kind="waiver", model=model, version=eligibility.entry.version, content=signed.model_dump_json())


def sign(project: ProjectFiles, key: Key, draft: Callable[[Ledger, str], Statement]) -> Statement:
    """Draft, sign and enter in one go, under the policy as its file now has it."""
    with open_ledger(project).writing(key) as writer:
        judged_version(writer.ledger, project.config.name, None)
        adopt(writer, project)
        statement = draft(writer.ledger, project.config.name).sign(key)
        writer.append(statement.kind, statement.model, statement.version, _admitted(writer.ledger, statement))
    return statement


def enter_statement(ledger: Ledger, courier: Key, statement: Statement) -> None:
    """Entering one again changes nothing."""
    with ledger.writing(courier) as writer:
        _admitted(ledger, statement)
        if not ledger.last("receipt", subject=statement.signature):
            writer.enter(statement)


def _admitted(ledger: Ledger, statement: Statement) -> Signed:
    """Its content, if its signer may say that now."""
    if not is_signed(statement.key, statement.message, statement.signature):
        raise RefusedError("The statement is not signed, or was changed after it was.")
    eligibility = _to_sign(ledger, statement.model, statement.version)
    if unfit := eligibility.unfit_signer(statement.key):
        raise RefusedError(unfit)
    signed: Signed
    if statement.kind == "approval":
        signed = SignedApproval.parse(json.loads(statement.content), "The statement")
    else:
        signed = waiver = SignedWaiver.parse(json.loads(statement.content), "The statement")
    if signed.under is None or eligibility.entry.version != statement.version or not eligibility.is_about(signed):
        raise RefusedError("The model, its data or the policy has changed since the statement was drafted.")
    if statement.kind == "waiver":  # its terms are checked as a new one's would be
        draft_waiver(ledger, statement.model, statement.version, waiver.checks, (), waiver.reason, waiver.expires)
    return signed


def set_aside(project: ProjectFiles, key: Key, number: int, reason: str) -> Entry:
    """Rule that the data of the evaluation in entry `number` was faulty, so that it counts neither way."""
    if not reason.strip():
        raise InputError("Setting an evaluation aside needs a reason: what was wrong with its data.")
    with open_ledger(project).writing(key) as writer:
        ledger, model = writer.ledger, project.config.name
        if (entry := ledger.entry(number)) is None or entry.kind != "evaluation":
            raise InputError(f"Entry {number} of the ledger is not an evaluation. `fairgate history` lists them.")
        rules, record = adopt(writer, project), TrackRecord(ledger, entry)
        if not record.has_say(model, entry):
            raise RefusedError(f"Entry {number} is an evaluation of {entry.model}. Set it aside in that project.")
        if unfit := rules.unfit_signer(key.public, record.submitters(entry)):
            raise RefusedError(unfit)
        ruling = SetAside(evaluation=number, data=entry.read(Evaluation).data.sha256, reason=reason.strip())
        writer.append("set_aside", model, entry.version if entry.model == model else "", ruling, entry.subject)
    return entry


def consent(project: ProjectFiles, key: Key, comment: str | None = None) -> tuple[list[str], int]:
    """Sign for the policy's file. Returns what it loosens, and how many more signatures it needs to take effect."""
    with open_ledger(project).writing(key) as writer:
        current = current_policy(writer, project)
        if missing := missing_consents(writer.ledger, current, project.policy):
            if stranger := current.not_an_approver(key.public):
                raise RefusedError(stranger)
            signed = Consent(replaces=current.entry.hash, policy=project.policy.digest(), comment=comment)
            writer.append("consent", project.config.name, "", signed)
            writer.commit()
            missing = missing_consents(writer.ledger, current, project.policy)
        if not missing:
            adopt(writer, project, confirmed=True)
    return list(loosened(current.policy, project.policy)), missing


def _to_sign(ledger: Ledger, model: str, version: str | None) -> Eligibility:
    version = judged_version(ledger, model, version and gated_as(ledger, model, version))
    eligibility = latest_eligibility(ledger, model, version)
    if eligibility.decision.verdict == "fail":
        earlier = "".join(f" {c.reason}" for c in eligibility.decision.open_checks[:1] if c.metric == EARLIER_FAILURE)
        raise RefusedError(f"Version {version} failed the gate. No approval or waiver can change that.{earlier}")
    if eligibility.policy_has_changed:
        raise RefusedError(f"The policy has changed since version {version} was judged. Gate it again.")
    return eligibility


def _checks_on(eligibility: Eligibility, groups: Sequence[str], disclosure: Disclosure) -> list[str]:
    """The inconclusive checks on these groups. Being the policy's reference does not make a check a group's own."""
    known = [(each.attribute, each.group) for each in eligibility.decision.groups if each.group]
    shown = {f"{attribute}={disclosure.name(attribute, group)}": (attribute, group) for attribute, group in known}
    by_key = {_group_key(text): pair for text, pair in [*shown.items(), *((f"{a}={g}", (a, g)) for a, g in known)]}
    if absent := [group for group in groups if _group_key(group) not in by_key]:
        raise unknown_name("group", absent[0], shown)
    wanted = {by_key[_group_key(group)] for group in groups}
    with_reference = {each.name for each in eligibility.evaluation.policy.attributes if each.reference}

    def sides(check: gate.Check) -> set[tuple[str | None, str | None]]:
        names = [check.group] if check.attribute in with_reference else [check.group, check.reference]
        return {(check.attribute, name) for name in names}

    return [check.id for check in eligibility.inconclusive if not sides(check).isdisjoint(wanted)]


def _group_key(text: str) -> tuple[str, str]:
    column, _, value = text.partition("=")
    return name_key(column), value_key(value)


def _check_waivable(eligibility: Eligibility, checks: Sequence[str], by_shown_id: Mapping[str, str]) -> None:
    if not by_shown_id:
        raise InputError(f"Version {eligibility.entry.version} has no inconclusive check to waive.")
    if not checks:
        listing = "".join(f"\n  {check}" for check in by_shown_id)
        raise InputError(f"Name each check to waive with --check or --group. These are inconclusive:{listing}")
    for check in checks:
        if check not in by_shown_id.values():
            raise unknown_name("inconclusive check", check, by_shown_id)
        if check == NEAR_PERFECT:
            raise RefusedError(
                "A near-perfect result cannot be waived. Only accept_near_perfect in the policy lifts it."
            )
