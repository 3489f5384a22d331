"""Approvals, waivers and consent to a looser policy."""

from collections.abc import Mapping, Sequence
from datetime import date

from fairgate import gate
from fairgate.errors import InputError, RefusedError, unknown_name
from fairgate.gate.disclosure import Disclosure
from fairgate.gate.near_perfect import NEAR_PERFECT
from fairgate.gate.wording import EARLIER_FAILURE
from fairgate.project import Project
from fairgate.records.evaluation import Evaluation
from fairgate.records.sharing import disclosure_of
from fairgate.registry.contents import Consent, SetAside, SignedApproval, SignedWaiver
from fairgate.registry.entries import Entry
from fairgate.registry.keys import Key
from fairgate.registry.ledger import Writer
from fairgate.registry.locations import open_ledger
from fairgate.registry.policies import adopt, current_policy, missing_consents
from fairgate.registry.reading import gated_as, judged_version
from fairgate.registry.standing import Standing, latest_standing, today
from fairgate.registry.track_record import TrackRecord
from fairgate.values import name_key, value_key

LONGEST_WAIVER_DAYS = 366


def approve(project: Project, key: Key, version: str | None = None, comment: str | None = None) -> Standing:
    with open_ledger(project).writing(key) as writer:
        standing = _to_sign(writer, project, version)
        if not standing.rules.policy.approval.approvers:
            raise InputError("The policy names no approvers. Add the key that `fairgate key` prints to [approval].")
        model, version = standing.entry.model, standing.entry.version
        writer.append("approval", model, version, SignedApproval(binding=standing.binding, comment=comment))
    return latest_standing(writer.ledger, model, version)


def waive(
    project: Project,
    key: Key,
    version: str | None,
    checks: Sequence[str],
    reason: str,
    expires: date,
    *,
    groups: Sequence[str] = (),
) -> Standing:
    """The waiver holds to the end of the day `expires`, in UTC. A group, as COLUMN=VALUE, stands for its checks."""
    if not reason.strip():
        raise InputError("A waiver needs a reason.")
    if not 0 <= (expires - today()).days <= LONGEST_WAIVER_DAYS:
        raise InputError(f"A waiver must expire between today and {LONGEST_WAIVER_DAYS} days from now, not {expires}.")
    with open_ledger(project).writing(key) as writer:
        standing = _to_sign(writer, project, version)
        disclosure = disclosure_of(standing.evaluation)
        # Rare groups may be named as they are, or as the card names them.
        actual = {disclosure.check_id(check): check.id for check in standing.inconclusive}
        checks = list(dict.fromkeys([*(actual.get(c, c) for c in checks), *_checks_on(standing, groups, disclosure)]))
        _check_waivable(standing, checks, actual)
        model, version = standing.entry.model, standing.entry.version
        waiver = SignedWaiver(binding=standing.binding, checks=tuple(checks), reason=reason.strip(), expires=expires)
        writer.append("waiver", model, version, waiver)
    return latest_standing(writer.ledger, model, version)


def set_aside(project: Project, key: Key, number: int, reason: str) -> Entry:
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


def consent(project: Project, key: Key, comment: str | None = None) -> tuple[list[str], int]:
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
    return list(gate.loosened(current.policy, project.policy)), missing


def _to_sign(writer: Writer, project: Project, version: str | None) -> Standing:
    version = judged_version(
        writer.ledger, project.config.name, version and gated_as(writer.ledger, project.config.name, version)
    )
    adopt(writer, project)
    standing = latest_standing(writer.ledger, project.config.name, version)
    if standing.decision.verdict == "fail":
        earlier = "".join(f" {c.reason}" for c in standing.decision.open_checks[:1] if c.metric == EARLIER_FAILURE)
        raise RefusedError(f"Version {version} failed the gate. No approval or waiver can change that.{earlier}")
    if standing.policy_has_changed:
        raise RefusedError(f"The policy has changed since version {version} was judged. Gate it again.")
    if unfit := standing.unfit_signer(writer.key.public):
        raise RefusedError(unfit)
    return standing


def _checks_on(standing: Standing, groups: Sequence[str], disclosure: Disclosure) -> list[str]:
    """The inconclusive checks on these groups. Being the policy's reference does not make a check a group's own."""
    known = [(each.attribute, each.group) for each in standing.decision.groups if each.group]
    shown = {f"{attribute}={disclosure.name(attribute, group)}": (attribute, group) for attribute, group in known}
    by_key = {_group_key(text): pair for text, pair in [*shown.items(), *((f"{a}={g}", (a, g)) for a, g in known)]}
    if absent := [group for group in groups if _group_key(group) not in by_key]:
        raise unknown_name("group", absent[0], shown)
    wanted = {by_key[_group_key(group)] for group in groups}
    with_reference = {each.name for each in standing.evaluation.policy.attributes if each.reference}

    def sides(check: gate.Check) -> set[tuple[str | None, str | None]]:
        names = [check.group] if check.attribute in with_reference else [check.group, check.reference]
        return {(check.attribute, name) for name in names}

    return [check.id for check in standing.inconclusive if not sides(check).isdisjoint(wanted)]


def _group_key(text: str) -> tuple[str, str]:
    column, _, value = text.partition("=")
    return name_key(column), value_key(value)


def _check_waivable(standing: Standing, checks: Sequence[str], by_shown_id: Mapping[str, str]) -> None:
    if not by_shown_id:
        raise InputError(f"Version {standing.entry.version} has no inconclusive check to waive.")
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
