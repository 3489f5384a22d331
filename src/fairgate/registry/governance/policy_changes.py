"""The policy in force is the last one that the ledger accepted, whatever the file says now."""

import json
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from fairgate.errors import RefusedError
from fairgate.policy.loosening import loosened
from fairgate.policy.model import Policy
from fairgate.registry.ledger.chain import Entry
from fairgate.registry.ledger.payloads import Consent
from fairgate.registry.ledger.store import Ledger, Writer
from fairgate.registry.locations import chosen_ledger

if TYPE_CHECKING:
    from fairgate.project import ProjectFiles


@dataclass(frozen=True)
class AcceptedPolicy:
    entry: Entry
    policy: Policy
    digest: str  # what signatures name
    until: float = float("inf")  # the number of the entry that replaced it

    def covers(self, entry: Entry) -> bool:
        return self.entry.number < entry.number < self.until

    def not_an_approver(self, key: str) -> str | None:
        approval = self.policy.approval
        if approval.approver(key):
            return None
        return f"This key is not one of the approvers in force ({', '.join(approval.approvers)})."

    def unfit_signer(self, key: str, submitters: Collection[str]) -> str | None:
        if not self.policy.approval.approvers:
            return None
        own = "This key's holder submitted the model, so another approver must sign for it."
        return self.not_an_approver(key) or (None if self.policy.approval.keys_of(key).isdisjoint(submitters) else own)


def judging_digest(policy: Policy) -> str:
    """Of the parts that bear on a verdict. Changing how readily the monitor alerts undoes no decision."""
    others = {name: Policy.model_fields[name].default for name in ("approval", "card", "monitor")}
    return policy.model_copy(update=others).digest()


def judges_alike(then: Policy, now: Policy) -> bool:
    return judging_digest(then) in map(judging_digest, [now] if then.data else [now, in_format_1(now)])


def in_format_1(policy: Policy) -> Policy:
    """As format 1 would have recorded it: without the columns' roles, and without the default policy's guards."""
    is_default = (policy.rules, policy.guards) == (Policy().rules, Policy().guards)
    return policy.model_copy(update={"data": None, "guards": None if is_default else policy.guards})


def accepted_policies(ledger: Ledger, model: str) -> list[AcceptedPolicy]:
    """Anyone can sign an entry, so each change is checked against the approvers named before it."""
    accepted: list[AcceptedPolicy] = []
    for entry in ledger.find("policy", model=model):
        policy = entry.read(Policy)
        if accepted and accepted[-1].policy.data is None and in_format_1(policy) == accepted[-1].policy != policy:
            accepted[-1] = replace(accepted[-1], policy=policy)  # the same policy, so its signatures still count
            continue
        if accepted:
            if missing_consents(ledger.before(entry.number), accepted[-1], policy):
                continue
            accepted[-1] = replace(accepted[-1], until=entry.number)
        accepted.append(AcceptedPolicy(entry, policy, policy.digest()))
    return accepted


def in_force(ledger: Ledger, model: str) -> AcceptedPolicy:
    if accepted := accepted_policies(ledger, model):
        return accepted[-1]
    raise RefusedError(f"The ledger {ledger} holds no decision on {model}. Run `fairgate run` or `fairgate gate`.")


def missing_consents(ledger: Ledger, current: AcceptedPolicy, proposed: Policy) -> int:
    approval = current.policy.approval
    if not approval.approvers or not loosened(current.policy, proposed):
        return 0
    wanted = (current.entry.hash, proposed.digest())
    signers = {
        entry.key
        for entry in ledger.find("consent", model=current.entry.model)
        if approval.approver(entry.key) and ((consent := entry.read(Consent)).replaces, consent.policy) == wanted
    }
    return max(0, max(1, approval.required) - len(signers))


def current_policy(writer: Writer, project: "ProjectFiles") -> AcceptedPolicy:
    """The policy in force. A model's first is its file's; in a project's own ledger, a new name inherits one."""
    name, ledger = project.config.name, writer.ledger
    if not ledger.last("policy", model=name):
        earlier = None if chosen_ledger(project) else ledger.last("policy")
        writer.append("policy", name, "", in_force(ledger, earlier.model).policy if earlier else project.policy)
        writer.commit()
    return in_force(ledger, name)


def adopt(writer: Writer, project: "ProjectFiles", *, confirmed: bool = False) -> AcceptedPolicy:
    """Enter the project's policy if it has changed. A looser one needs the signatures of the approvers in force."""
    current = current_policy(writer, project)
    if current.policy.digest() == project.policy.digest():
        propose(writer, current, current.policy)
        return current
    if missing := missing_consents(writer.ledger, current, project.policy):
        _refuse_stale_file(writer.ledger, current, project.policy)
        propose(writer, current, project.policy)
        changes = "".join(f"\n  - {change}" for change in loosened(current.policy, project.policy))
        raise RefusedError(
            f"The files are looser than the policy in force:{changes}\nUndo that, or have {missing} more "
            f"of its approvers ({', '.join(current.policy.approval.approvers)}) run `fairgate approve --policy`, "
            "or consent in the console."
        )
    if not (confirmed or current.policy.approval.approvers) and _changes_roles(current.policy, project.policy):
        changes = "".join(f"\n  - {change}" for change in loosened(current.policy, project.policy))
        raise RefusedError(
            f"[data] in fairgate.toml changes what models are judged against:{changes}\n"
            "Undo that, or have whoever owns the policy run `fairgate approve --policy`."
        )
    writer.append("policy", project.config.name, "", project.policy)
    writer.commit()
    return in_force(writer.ledger, project.config.name)


def propose(writer: Writer, current: AcceptedPolicy, policy: Policy) -> None:
    """So that approvers who have no clone can read it. Proposing the policy in force takes one's proposal back."""
    own = last_proposals(writer.ledger, current).get(writer.key.public)
    if (own.read(Policy).digest() if own else current.policy.digest()) != policy.digest():
        writer.append("proposal", current.entry.model, "", policy, subject=current.entry.hash)
        writer.commit()


def last_proposals(ledger: Ledger, current: AcceptedPolicy) -> dict[str, Entry]:
    """By the key that made each."""
    return {entry.key: entry for entry in ledger.find("proposal", subject=current.entry.hash)}


def _refuse_stale_file(ledger: Ledger, current: AcceptedPolicy, written: Policy) -> None:
    approval, earlier = current.policy.approval, accepted_policies(ledger, current.entry.model)
    enrolled = {name: key for name, key in approval.approvers.items() if written.approval.approvers.get(name) != key}
    if any(key.startswith("passkey") for key in enrolled.values()) and written.digest() in [
        each.digest for each in earlier
    ]:
        tables = (f"{name} = {toml_table(getattr(approval, name))}" for name in ("approvers", "submitters"))
        raise RefusedError(
            f"{', '.join(enrolled)} enrolled since this copy of the policy was written. Pull it, or set under "
            "[approval]:\n" + "\n".join(tables)
        )


def toml_table(people: Mapping[str, str]) -> str:
    return (
        "{ "
        + ", ".join(f"{json.dumps(name, ensure_ascii=False)} = {json.dumps(key)}" for name, key in people.items())
        + " }"
    )


def _changes_roles(old: Policy, new: Policy) -> bool:
    """The ML team owns that file, so with no approvers an edit is not taken as the policy's owners' word."""
    if old.data is None or new.data is None:
        return False
    return new.data != old.data.model_copy(update={"subject": old.data.subject or new.data.subject})
