"""Approvals, waivers and consent to a looser policy."""

from collections.abc import Sequence
from datetime import date

from fairgate import gate
from fairgate.errors import InputError, RefusedError, unknown_name
from fairgate.project import Project
from fairgate.registry.contents import Consent, SignedApproval, SignedWaiver
from fairgate.registry.keys import Key
from fairgate.registry.ledger import Writer
from fairgate.registry.locations import open_ledger
from fairgate.registry.policies import adopt, current_policy, missing_consents
from fairgate.registry.reading import judged_version
from fairgate.registry.standing import Standing, latest_standing, today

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
        checks = list(dict.fromkeys([*checks, *_checks_on(standing, groups)]))
        _check_waivable(standing, checks)
        model, version = standing.entry.model, standing.entry.version
        waiver = SignedWaiver(binding=standing.binding, checks=tuple(checks), reason=reason.strip(), expires=expires)
        writer.append("waiver", model, version, waiver)
    return latest_standing(writer.ledger, model, version)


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
            adopt(writer, project)
    return list(gate.loosened(current.policy, project.policy)), missing


def _to_sign(writer: Writer, project: Project, version: str | None) -> Standing:
    version = judged_version(writer.ledger, project.config.name, version)
    adopt(writer, project)
    standing = latest_standing(writer.ledger, project.config.name, version)
    if standing.evaluation.decision.verdict == "fail":
        raise RefusedError(f"Version {version} failed the gate. No signature can change that.")
    if standing.policy_has_changed:
        raise RefusedError(f"The policy has changed since version {version} was judged. Gate it again.")
    if unfit := standing.unfit_signer(writer.key.public):
        raise RefusedError(unfit)
    return standing


def _checks_on(standing: Standing, groups: Sequence[str]) -> list[str]:
    """The inconclusive checks on these groups. Being the policy's reference does not make a check a group's own."""
    known = [f"{each.attribute}={each.group}" for each in standing.evaluation.decision.groups if each.group]
    for group in groups:
        if group not in known:
            raise unknown_name("group", group, known)
    with_reference = {each.name for each in standing.evaluation.policy.attributes if each.reference}

    def sides(check: gate.Check) -> set[str]:
        names = [check.group] if check.attribute in with_reference else [check.group, check.reference]
        return {f"{check.attribute}={name}" for name in names if name}

    return [check.id for check in standing.inconclusive if not sides(check).isdisjoint(groups)]


def _check_waivable(standing: Standing, checks: Sequence[str]) -> None:
    waivable = [check.id for check in standing.inconclusive]
    if not waivable:
        raise InputError(f"Version {standing.entry.version} has no inconclusive check to waive.")
    if not checks:
        listing = "".join(f"\n  {check}" for check in waivable)
        raise InputError(f"Name each check to waive with --check or --group. These are inconclusive:{listing}")
    for check in checks:
        if check in standing.ever_failed:
            raise RefusedError(f"This model has failed {check} before, so that check cannot be waived.")
        if check not in waivable:
            raise unknown_name("inconclusive check", check, waivable)
