"""Whether a version may be live. Promotion, the plugin, loading and verification all ask here."""

from dataclasses import dataclass
from datetime import UTC, date, datetime
from functools import cached_property

from fairgate.errors import RefusedError
from fairgate.gate.decision import Check
from fairgate.records.evaluation import Approval, Evaluation, Waiver
from fairgate.records.prose import CardProse
from fairgate.registry.contents import Binding, Seal, SignedApproval, SignedWaiver, Step
from fairgate.registry.entries import Entry
from fairgate.registry.ledger import Ledger
from fairgate.registry.policies import InForce, accepted_policies, in_force, judging_digest


def today() -> date:
    return datetime.now(UTC).date()


@dataclass(frozen=True)
class Standing:
    """One evaluation, under one policy, on one day."""

    ledger: Ledger
    entry: Entry
    rules: InForce
    day: date

    @cached_property
    def evaluation(self) -> Evaluation:
        evaluation = self.entry.read(Evaluation)
        if (evaluation.model, evaluation.version) != (self.entry.model, self.entry.version):
            raise RefusedError(f"The decision in entry {self.entry.number} of the ledger is about another version.")
        return evaluation

    @cached_property
    def seal(self) -> Entry:
        entry = self.ledger.entry(self.entry.number - 1)
        if entry is None or (entry.kind, entry.model, entry.version) != ("seal", self.entry.model, self.entry.version):
            raise RefusedError(f"Entry {self.entry.number} of the ledger does not say which files were judged.")
        return entry

    @cached_property
    def binding(self) -> Binding:
        model, data = self.evaluation.model_digest, self.evaluation.data.sha256
        return Binding(model=model, data=data, policy=self.rules.policy.digest(), trial=self.seal.read(Seal).trial)

    @cached_property
    def prose(self) -> CardProse:
        entry = self.ledger.last("prose", model=self.entry.model, version=self.entry.version)
        return entry.read(CardProse) if entry and entry.number > self.entry.number else self.evaluation.prose

    @property
    def inconclusive(self) -> list[Check]:
        return [check for check in self.evaluation.decision.open_checks if check.status == "inconclusive"]

    @cached_property
    def ever_failed(self) -> set[str]:
        """The checks that this model has failed, on any data and under any name."""
        decisions = (entry.read(Evaluation).decision for entry in self._judgements)
        return {check.id for decision in decisions for check in decision.checks if check.status == "fail"}

    def unfit_signer(self, key: str) -> str | None:
        if not self.rules.policy.approval.approvers:
            return None
        if stranger := self.rules.not_an_approver(key):
            return stranger
        # The first submitter too, who could otherwise have a colleague gate the model again.
        if key in (self.entry.key, self._judgements[0].key):
            return "This key submitted the model, so another approver must sign for it."
        return None

    @cached_property
    def approvals(self) -> tuple[Approval, ...]:
        approval = self.rules.policy.approval
        by_key = {
            entry.key: Approval(signer=approval.signer(entry.key), time=entry.when, comment=signed.comment)
            for entry in self.ledger.find("approval", model=self.entry.model, version=self.entry.version)
            if approval.approvers and self._counts(entry, (signed := entry.read(SignedApproval)).binding)
        }
        return tuple(by_key.values())

    @cached_property
    def waivers(self) -> tuple[Waiver, ...]:
        """Expired ones too, which a card still shows."""
        signer = self.rules.policy.approval.signer
        return tuple(
            Waiver(signer=signer(entry.key), time=entry.when, **signed.model_dump(exclude={"binding"}))
            for entry in self.ledger.find("waiver", model=self.entry.model, version=self.entry.version)
            if self._counts(entry, (signed := entry.read(SignedWaiver)).binding)
        )

    @property
    def waiver_ended(self) -> date | None:
        """The last day of the waiver that expired last, where the version now wants for one."""
        if self._failure or self._is_passed_or_waived:
            return None
        return max((waiver.expires for waiver in self.waivers if waiver.expires < self.day), default=None)

    @property
    def policy_has_changed(self) -> bool:
        return judging_digest(self.evaluation.policy) != judging_digest(self.rules.policy)

    @cached_property
    def obstacles(self) -> tuple[str, ...]:
        policy, found = self.rules.policy, self._evidence_obstacles()
        if self.policy_has_changed:
            found.append("The policy has changed since it was judged. Gate it again.")
        if unanswered := self.prose.missing(policy.card.required_fields):
            found.append(f"The policy requires {', '.join(unanswered)} in governance/card.toml.")
        if len(self.approvals) < policy.approval.required:
            found.append(
                f"It has {len(self.approvals)} of the {policy.approval.required} approvals that the policy requires. "
                f"An approver other than its submitter must run `fairgate approve {self.entry.version}`."
            )
        return tuple(found)

    def require(self) -> "Standing":
        if self.obstacles:
            reasons = "".join(f"\n  - {obstacle}" for obstacle in self.obstacles)
            raise RefusedError(f"Version {self.entry.version} of {self.entry.model} may not be live:{reasons}")
        return self

    @cached_property
    def _judgements(self) -> list[Entry]:
        return self.ledger.find("evaluation", subject=self.entry.subject)

    def _counts(self, entry: Entry, binding: Binding) -> bool:
        return binding == self.binding and self.rules.covers(entry) and not self.unfit_signer(entry.key)

    @cached_property
    def _failure(self) -> str | None:
        if self.evaluation.decision.verdict == "fail":
            return "Its verdict is fail."
        for later in self._judgements:
            is_later = later.model == self.entry.model and later.number > self.entry.number
            if is_later and later.read(Evaluation).decision.verdict == "fail":
                return f"The same model has since failed the gate (entry {later.number} of the ledger)."
        return None

    @cached_property
    def _unwaived(self) -> list[str]:
        waived = {check for waiver in self.waivers if waiver.expires >= self.day for check in waiver.checks}
        return [check.id for check in self.inconclusive if check.id not in waived - self.ever_failed]

    @property
    def _is_passed_or_waived(self) -> bool:
        return self.evaluation.decision.verdict == "pass" or bool(self.inconclusive and not self._unwaived)

    def _evidence_obstacles(self) -> list[str]:
        if self._failure:
            return [self._failure]
        if self._is_passed_or_waived:
            return []
        found = [f"Its verdict is inconclusive, and no waiver covers {len(self._unwaived)} of its checks."]
        if self.waiver_ended:
            found.append(f"A waiver expired after {self.waiver_ended}.")
        return found


def latest_standing(ledger: Ledger, model: str, version: str | None = None, day: date | None = None) -> Standing:
    """A version's last evaluation, under the policy in force. By default, the version that was judged last."""
    rules = in_force(ledger, model)
    entry = ledger.last("evaluation", model=model, **({"version": version} if version else {}))
    if entry is None:
        which = f"version {version}" if version else "any version"
        raise RefusedError(f"The ledger holds no decision on {which} of {model}. Judge it with `fairgate gate`.")
    return Standing(ledger, entry, rules, day or today())


def live_move(ledger: Ledger, model: str) -> Entry | None:
    return ledger.last("promotion", "rollback", model=model)


def unfinished_move(ledger: Ledger, model: str) -> Entry | None:
    last = ledger.last("intent", "promotion", "rollback", model=model)
    return last if last and last.kind == "intent" else None


def chosen_versions(ledger: Ledger, model: str) -> set[str]:
    """Where the alias may be: on the live version, or on the one that it is being moved to."""
    return {move.version for move in (unfinished_move(ledger, model), live_move(ledger, model)) if move}


def live_standing(ledger: Ledger, move: Entry) -> Standing:
    """A live version keeps the decision that it was promoted on, so that a new policy or a small sample is no outage.

    It still loses it when a waiver expires, or when the same model fails on other data.
    """
    latest = latest_standing(ledger, move.model, move.version)
    basis = ledger.entry(move.read(Step).evaluation)
    if not latest.obstacles and (basis is None or basis == latest.entry or _decides_alike(latest.evaluation, basis)):
        return latest
    rules = next((rules for rules in accepted_policies(ledger, move.model) if rules.covers(move)), None)
    was_last = ledger.before(move.number).last("evaluation", model=move.model, version=move.version)
    return Standing(ledger, basis, rules, today()) if basis and rules and basis == was_last else latest


def _decides_alike(evaluation: Evaluation, entry: Entry) -> bool:
    """Another cut-off or output makes other decisions, which only a promotion may put into service."""
    other = entry.read(Evaluation)
    return (evaluation.threshold, evaluation.output) == (other.threshold, other.output)


def standing_now(ledger: Ledger, model: str, version: str | None = None) -> Standing:
    latest = latest_standing(ledger, model, version)
    live = live_move(ledger, model)
    return live_standing(ledger, live) if live and live.version == latest.entry.version else latest
