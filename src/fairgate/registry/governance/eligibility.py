"""Whether a version may be live. Promotion, the plugin, loading and verification all ask here."""

from dataclasses import dataclass, replace
from datetime import UTC, date, datetime
from functools import cached_property

from fairgate.errors import RefusedError
from fairgate.gate.decision import EARLIER_FAILURE, NEAR_PERFECT, Check, Decision
from fairgate.gate.wording import capitalized, check_title, figure, listed, subject_of
from fairgate.records.evaluation import Approval, Evaluation, Rejection, Waiver
from fairgate.records.prose import CardProse
from fairgate.registry.governance.policy_changes import AcceptedPolicy, accepted_policies, in_force, judges_alike
from fairgate.registry.governance.track_record import Failure, TrackRecord, current_evaluation, has_lapsed
from fairgate.registry.ledger.chain import Entry, Kind
from fairgate.registry.ledger.moves import live_move, ordered_by
from fairgate.registry.ledger.payloads import (
    AliasChange,
    Binding,
    Revocation,
    Seal,
    Shadow,
    Signed,
    SignedApproval,
    SignedRejection,
    SignedWaiver,
)
from fairgate.registry.ledger.store import Ledger

_LAPSED = "It was held back for being behind a champion. That version is no longer live, so the check has lapsed."


def today() -> date:
    return datetime.now(UTC).date()


@dataclass(frozen=True)
class Eligibility:
    """One evaluation, under one policy, on one day."""

    ledger: Ledger
    entry: Entry
    rules: AcceptedPolicy
    day: date
    move: Entry | None = None  # that made it live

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
        return Binding(model=model, data=data, policy=self.rules.digest, trial=self.seal.read(Seal).trial)

    @cached_property
    def prose(self) -> CardProse:
        entry = self.ledger.last("prose", model=self.entry.model, version=self.entry.version)
        return entry.read(CardProse) if entry and entry.number > self.entry.number else self.evaluation.prose

    @property
    def inconclusive(self) -> list[Check]:
        return [check for check in self.decision.open_checks if check.status == "inconclusive"]

    @cached_property
    def record(self) -> TrackRecord:
        return TrackRecord(self.ledger, self.entry)

    @cached_property
    def failures(self) -> list[Failure]:
        """Those that stand, in any evaluation of this model at this cut-off."""
        if self.move is None or self.move.format > 1:
            return self.record.failures

        def counted(entry: Entry) -> bool:
            """A version that format 1 made live answers only for the failures that it counted, and for new ones."""
            return entry.format > 1 or (entry.model == self.entry.model and entry.number >= basis)

        basis = self.move.read(AliasChange).evaluation
        return [failure for failure in self.record.failures if counted(failure.entry)]

    @cached_property
    def decision(self) -> Decision:
        """The evaluation's, with the model's other failures, and without any lag behind a champion that has gone."""
        own = self.evaluation.decision
        others = [_remembered(failure) for failure in self.failures if failure.entry != self.entry]
        kept = [check for check in own.checks if not has_lapsed(self.ledger, check, self.evaluation)]
        if len(kept) < len(own.checks):
            own = own.model_copy(update={"notes": (*own.notes, _LAPSED)})
        return own if not others and len(kept) == len(own.checks) else own.with_checks([*others, *kept])

    def unfit_signer(self, key: str) -> str | None:
        return self.rules.unfit_signer(key, self.record.submitters(self.entry))

    @cached_property
    def approvals(self) -> tuple[Approval, ...]:
        approval = self.rules.policy.approval
        by_key = {
            entry.key: Approval(signer=approval.signer(entry.key), time=entry.when, comment=signed.comment)
            for entry in self.ledger.find("approval", model=self.entry.model, version=self.entry.version)
            if all(entry.number > each.number for each in self.withdrawals)
            if approval.approvers and self._counts(entry, signed := entry.read(SignedApproval))
        }
        return tuple(by_key.values())

    @cached_property
    def withdrawals(self) -> list[Entry]:
        return self._of_this_model("withdrawal")

    @property
    def required(self) -> int:
        """Approvals. What an approver took down, its submitter alone cannot put back."""
        approval = self.rules.policy.approval
        return max(approval.required, int(bool(approval.approvers) and any(map(self._is_approvers, self.withdrawals))))

    def _is_approvers(self, move: Entry) -> bool:
        """Whether an approver but the submitter made it, by the policy of its day or by the present one."""
        key, submitters = ordered_by(self.ledger, move), self.record.submitters(self.entry)
        both = (self._rules_at(move), self.rules)
        return any(each.policy.approval.approvers and not each.unfit_signer(key, submitters) for each in both)

    def _of_this_model(self, kind: Kind) -> list[Entry]:
        """At this cut-off, as any version."""
        found = self.ledger.find(kind, model=self.entry.model)
        versions = {each.version for each in self.record.same_cut_off if each.model == self.entry.model}
        return [entry for entry in found if entry.version in versions]

    @cached_property
    def waivers(self) -> tuple[Waiver, ...]:
        """Expired ones too, which a card still shows."""
        signer = self.rules.policy.approval.signer
        return tuple(
            Waiver(
                signer=signer(entry.key),
                time=entry.when,
                by_submitter=entry.key in self.record.submitters(self.entry),
                **signed.model_dump(include={"checks", "reason", "expires"}),
            )
            for entry in self.ledger.find("waiver", model=self.entry.model, version=self.entry.version)
            if self._counts(entry, signed := entry.read(SignedWaiver))
        )

    @cached_property
    def rejected_in(self) -> list[Entry]:
        """The rejections that stand."""
        return [
            entry
            for entry in self._of_this_model("rejection")
            if not self._rules_at(entry).unfit_signer(entry.key, ()) and not self.is_revoked(entry)
        ]

    @property
    def rejections(self) -> tuple[Rejection, ...]:
        return tuple(
            Rejection(signer=self._signer_then(e), time=e.when, reason=e.read(SignedRejection).reason)
            for e in self.rejected_in
        )

    def is_revoked(self, entry: Entry) -> bool:
        return any(
            entry.digest in each.read(Revocation).digests and self.may_revoke(each.key, entry, self._rules_at(each))
            for each in self._revocations
        )

    def may_revoke(self, key: str, entry: Entry, rules: AcceptedPolicy) -> bool:
        """Only its signer may. A rejection follows their name to a new key, and falls to the others if they go."""
        approvers = rules.policy.approval.approvers
        if key == entry.key or entry.kind != "rejection" or not approvers:
            return key == entry.key
        heir = approvers.get(rules.policy.approval.approver(entry.key) or self._signer_then(entry))
        return key == heir if heir else not rules.unfit_signer(key, self.record.submitters(self.entry))

    def _signer_then(self, entry: Entry) -> str:
        return self._rules_at(entry).policy.approval.signer(entry.key)

    def _rules_at(self, entry: Entry) -> AcceptedPolicy:
        return next((each for each in self._policies if each.covers(entry)), self.rules)

    @cached_property
    def _policies(self) -> list[AcceptedPolicy]:
        return accepted_policies(self.ledger, self.entry.model)

    @cached_property
    def _revocations(self) -> list[Entry]:
        return self.ledger.find("revocation", model=self.entry.model)

    @property
    def waiver_ended(self) -> date | None:
        """The last day of the waiver that expired last, where the version now wants for one."""
        if self.decision.verdict == "fail" or self.is_passed_or_waived:
            return None
        return max((waiver.expires for waiver in self.waivers if waiver.expires < self.day), default=None)

    @property
    def policy_has_changed(self) -> bool:
        return not judges_alike(self.evaluation.policy, self.rules.policy)

    @cached_property
    def obstacles(self) -> tuple[str, ...]:
        policy, found = self.rules.policy, self._evidence_obstacles()
        found += [f"{each.signer} rejected it. Only they can take that back." for each in self.rejections]
        if self.policy_has_changed:
            found.append("The policy has changed since it was judged. Gate it again.")
        if unanswered := self.prose.missing(policy.card.required_fields):
            found.append(f"The policy requires {', '.join(unanswered)} in governance/card.toml.")
        if len(self.approvals) < self.required and self.decision.verdict != "fail":
            needed = "that it needs since its withdrawal" if self.withdrawals else "that the policy requires"
            found.append(
                f"It has {len(self.approvals)} of the {self.required} approvals {needed}. "
                f"An approver other than its submitter must run `fairgate approve {self.entry.version}`, "
                "or sign in the console."
            )
        return tuple(found)

    def require(self) -> "Eligibility":
        if self.obstacles:
            reasons = "".join(f"\n  - {obstacle}" for obstacle in self.obstacles)
            raise RefusedError(f"Version {self.entry.version} of {self.entry.model} may not be live:{reasons}")
        return self

    def is_about(self, signed: Signed) -> bool:
        return signed.binding == self.binding and signed.under in (None, self.rules.entry.hash)

    def _counts(self, entry: Entry, signed: Signed) -> bool:
        stands = self.is_about(signed) and self.rules.covers(entry) and not self.is_revoked(entry)
        return stands and not self.unfit_signer(entry.key)

    @cached_property
    def _unwaived(self) -> list[str]:
        waived = {check for waiver in self.waivers if waiver.expires >= self.day for check in waiver.checks}
        if not waived <= {check.id for check in self.decision.checks}:  # the console names rare groups as a card does
            from fairgate.privacy.evaluations import disclosure_of

            disclosure = disclosure_of(self.evaluation)
            waived |= {check.id for check in self.inconclusive if disclosure.check_id(check) in waived}
        return [check.id for check in self.inconclusive if check.id not in waived - {NEAR_PERFECT}]

    @property
    def is_passed_or_waived(self) -> bool:
        return self.decision.verdict == "pass" or bool(self.inconclusive and not self._unwaived)

    def _evidence_obstacles(self) -> list[str]:
        if self.record.set_aside(self.entry):
            return ["Its evaluation was set aside, as the data was faulty. Gate it on sound data."]
        if self.decision.verdict == "fail":
            failed = [check for check in self.decision.open_checks if check.status == "fail"]
            reasons = [check.reason if check.metric == EARLIER_FAILURE else None for check in failed]
            return list(dict.fromkeys(reason or "Its verdict is fail." for reason in reasons))
        if self.is_passed_or_waived:
            return []
        found = [f"Its verdict is inconclusive, and no waiver covers {len(self._unwaived)} of its checks."]
        if self.waiver_ended:
            found.append(f"A waiver expired after {self.waiver_ended}.")
        return found


def _remembered(failure: Failure) -> Check:
    number, evaluation = failure.entry.number, failure.evaluation
    topics = listed(f"{check_title(c)}{f' by {c.attribute}' if c.attribute else ''}" for c in failure.checks)
    first = failure.checks[0]
    if first.value is not None and all(
        g.people >= evaluation.policy.card.min_group_size for g in evaluation.decision.groups
    ):
        topics += f". {capitalized(subject_of(first))} was {figure(first)}"
    reason = (
        f"The same model failed the gate on {evaluation.data.name}, as version {evaluation.version} of "
        f"{evaluation.model} (entry {number} of the ledger): {topics}. Other data cannot undo that. Change the model "
        f"or, if that data was faulty, have it set aside: `fairgate set-aside {number} --reason TEXT`."
    )
    return Check(
        id=f"{EARLIER_FAILURE}:{number}", metric=EARLIER_FAILURE, scope="overall", status="fail", reason=reason
    )


def latest_eligibility(ledger: Ledger, model: str, version: str | None = None, day: date | None = None) -> Eligibility:
    """A version's current evaluation, under the policy in force. By default, the version that was judged last."""
    rules = in_force(ledger, model)
    last = None if version else ledger.last("evaluation", model=model)
    if (entry := current_evaluation(ledger, model, last.version if last else version or "")) is None:
        which = f"version {version}" if version else "any version"
        raise RefusedError(f"The ledger holds no decision on {which} of {model}. Judge it with `fairgate gate`.")
    return Eligibility(ledger, entry, rules, day or today())


def live_eligibility(ledger: Ledger, move: Entry) -> Eligibility:
    """A live version keeps the decision that it was promoted on, so that a new policy or a small sample is no outage.

    It still loses it when a waiver expires, or when the same model fails on other data.
    """
    latest = replace(latest_eligibility(ledger, move.model, move.version), move=move)
    basis = ledger.entry(move.read(AliasChange).evaluation)
    # Format 1 judged one version at several cut-offs, and only a promotion puts another into service.
    is_alike = basis is None or basis == latest.entry or basis.read(Evaluation).cut_off == latest.evaluation.cut_off
    if is_alike and not latest.obstacles:
        return latest
    rules = next((rules for rules in accepted_policies(ledger, move.model) if rules.covers(move)), None)
    was_current = current_evaluation(ledger.before(move.number), move.model, move.version)
    return Eligibility(ledger, basis, rules, today(), move) if basis and rules and basis == was_current else latest


def current_eligibility(ledger: Ledger, model: str, version: str | None = None) -> Eligibility:
    latest = latest_eligibility(ledger, model, version)
    live = live_move(ledger, model)
    return live_eligibility(ledger, live) if live and live.version == latest.entry.version else latest


def shadow_version(ledger: Ledger, model: str) -> str | None:
    mark, live = ledger.last("shadow", model=model), live_move(ledger, model)
    if mark is None or not mark.read(Shadow).starts or (live and live.version == mark.version):
        return None
    return mark.version if latest_eligibility(ledger, model, mark.version).decision.verdict == "inconclusive" else None
