"""All the models of one ledger, for people who have no clone of their projects. The console calls only this."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import date
from functools import lru_cache
from typing import Self

from fairgate import cards
from fairgate.api import what_if
from fairgate.api.inventory import Inventory
from fairgate.api.notices import announce
from fairgate.cards.card import Card, card_of
from fairgate.errors import InputError, RefusedError
from fairgate.files import write_whole
from fairgate.policy import Policy
from fairgate.privacy.evaluations import disclosure_of, share_remark
from fairgate.project import ProjectFiles
from fairgate.project.folder import POLICY_FILE
from fairgate.records.monitoring import AlertTrend
from fairgate.registry.governance import drafts, proposals, signing
from fairgate.registry.governance.eligibility import Eligibility, latest_eligibility, today
from fairgate.registry.governance.policy_changes import in_force, toml_table
from fairgate.registry.governance.queries import judged_version, record_of
from fairgate.registry.ledger.chain import Statement
from fairgate.registry.ledger.keys import Key, is_signed
from fairgate.registry.ledger.payloads import Invitation, Request
from fairgate.registry.ledger.store import Ledger, Writer
from fairgate.registry.locations import mlflow_uris, open_ledger


class Portfolio:
    def __init__(self, ledger: Ledger, mlflow: tuple[str, str], project: ProjectFiles | None = None) -> None:
        """`mlflow` has the tracking and the registry URI. A `project`'s cards and policy file are kept up to date."""
        self.ledger, self.inventory, self._mlflow, self._root = (
            ledger,
            Inventory(ledger),
            mlflow,
            project and project.root,
        )
        self._cards, self._scenarios = lru_cache(64)(self._card), lru_cache(16)(self._what_if)

    @classmethod
    def of(cls, project: ProjectFiles) -> Self:
        return cls(open_ledger(project), mlflow_uris(project), project)

    def policy(self, model: str) -> Policy:
        return in_force(self.ledger, model).policy

    def card(self, model: str, version: str | None = None) -> Card:
        return self._cards(model, judged_version(self.ledger, model, version), self.ledger.head(), today())

    def eligibility(self, model: str, version: str | None) -> Eligibility:
        return latest_eligibility(self.ledger, model, judged_version(self.ledger, model, version))

    def versions(self, model: str, most: int = 30) -> list[str]:
        found = {each.version for each in self.ledger.newest(most, "evaluation", model=model)}
        return sorted(found, key=lambda version: (len(version), version))

    def trend(self, model: str, alert: str) -> AlertTrend | None:
        entry = self.ledger.last("trend", model=model, subject=alert)
        return entry.read(AlertTrend) if entry else None

    def scenarios(self, model: str, version: str) -> list[what_if.Scenario] | None:
        """None until they have been opened."""
        what_if.scores_of(eligibility := self.eligibility(model, version))
        if not what_if.is_open(eligibility):
            return None
        return self._scenarios(
            model, version, eligibility.entry.number, self.card(model, version).evaluation.decision.min_group_size
        )

    def open_scenarios(self, model: str, version: str) -> None:
        with self.ledger.writing(Key.open()) as writer:
            what_if.open_scenarios(writer, self.eligibility(model, version))

    def proposal(self, model: str, digest: str) -> proposals.Proposal:
        if (found := proposals.proposals(self.ledger, model).get(digest)) is None:
            raise RefusedError(
                "That change of policy is no longer proposed: it is in force, or the policy has changed."
            )
        return found

    def requested(self, model: str, number: int) -> list[tuple[str, str]]:
        """What a request asks for, by the names of `draft`'s form."""
        if (entry := self.ledger.entry(number)) is None or (entry.kind, entry.model) != ("request", model):
            raise InputError("There is no such request.")
        asked = entry.read(Request)
        reason = share_remark(asked, "reason", disclosure_of(self.eligibility(model, entry.version).evaluation)).reason
        about = {"version": entry.version, "reason": reason, "expires": str(asked.expires or "")}
        about["shown" if asked.action == "waive" else "evaluation"] = str(asked.evaluation)
        return [*about.items(), *(("check", check) for check in asked.checks)]

    def draft(
        self,
        action: str,
        model: str,
        version: str,
        reason: str,
        subject: str,
        checks: Sequence[str],
        expires: date | None,
    ) -> Statement:
        """`subject` is an evaluation's number, an alert, a policy's digest, or the name of whoever revokes."""
        ledger = self.ledger
        match action:
            case "approve":
                return drafts.draft_approval(ledger, model, version, reason or None)
            case "reject":
                return drafts.draft_rejection(ledger, model, version, reason)
            case "revoke":
                return drafts.draft_revocation(
                    ledger, model, version, self.policy(model).approval.approvers.get(subject, ""), reason
                )
            case "waive" if expires:
                return drafts.draft_waiver(ledger, model, version, checks, (), reason, expires, as_shown=True)
            case "set-aside" if subject.isdecimal():
                return drafts.draft_set_aside(ledger, model, int(subject), reason)
            case "withdraw" if (order := drafts.draft_order(ledger, model, reason)).version == version:
                return order
            case "acknowledge":
                return drafts.draft_acknowledgement(
                    ledger, model, self._alert_behind(model, version, subject), reason or None
                )
            case "consent":
                return drafts.draft_consent(
                    ledger, model, self.proposal(model, subject).policy.digest(), reason or None
                )
        raise RefusedError("That can no longer be signed. Open the version again.")

    def _alert_behind(self, model: str, version: str, shown: str) -> str:
        """A card gives another id to an alert on a rare group."""
        actual = record_of(self.ledger, model, version).alerts
        return next(
            (a.id for a, b in zip(actual, self.card(model, version).alerts, strict=True) if b.id == shown), shown
        )

    def enter(self, statement: Statement) -> None:
        """One that a passkey signed. Whose it is, the signature itself shows."""
        keys = self.policy(statement.model).approval.approvers.values()
        signer = next((key for key in keys if is_signed(key, statement.message, statement.signature)), None)
        if signer is None:
            raise RefusedError(
                f"That is not signed by an approver of {statement.model}, or was changed after it was. "
                "If you have several passkeys, choose the one that names this model."
            )
        statement = statement.model_copy(update={"key": signer})
        with self._changing(statement.model, statement.version) as writer:
            if statement.kind != "order":
                return signing.enter(writer, statement)
            from fairgate.registry.governance.promotion import Mover
            from fairgate.registry.tracking.client import Tracking

            (mover := Mover(statement.model, writer, Tracking(*self._mlflow))).settle()
            signing.enter(writer, statement)
            mover.withdraw(signing.content_of(statement).reason)
        return None

    def invitation(self, secret: str) -> tuple[str, str]:
        """The model, and the name that is invited."""
        entry = proposals.invitation_of(self.ledger, secret)
        return entry.model, entry.read(Invitation).name

    def enrol(self, secret: str, passkey: str) -> bool:
        """Whether it is in force at once."""
        with self._changing(self.invitation(secret)[0], "") as writer:
            return proposals.enrol(writer, secret, passkey)[1]

    def _card(self, model: str, version: str, _head: object, day: date) -> Card:
        return card_of(record_of(self.ledger, model, version), day, self.policy(model).card.min_group_size)

    def _what_if(self, model: str, version: str, _entry: int, fewest: int) -> list[what_if.Scenario]:
        return what_if.scenarios(self.eligibility(model, version), fewest)

    @contextmanager
    def _changing(self, model: str, version: str) -> Iterator[Writer]:
        before = self.policy(model)
        with self.ledger.writing(Key.open()) as writer:
            yield writer
        with suppress(InputError):  # the ledger has it, whatever state the folder is in
            if self._root and (project := ProjectFiles.open(self._root)).config.name == model:
                _write_approvers(project, before, self.policy(model))
                cards.publish(project, version or None)
        announce(self.ledger, model)


def _write_approvers(project: ProjectFiles, before: Policy, now: Policy) -> None:
    """Only into a file that named the approvers as they were, so that nobody's edit is lost."""
    import tomlkit

    if project.policy.approval != before.approval or before.approval == now.approval:
        return
    document = tomlkit.parse((file := project.root / POLICY_FILE).read_text(encoding="utf-8-sig"))
    table = document.setdefault("approval", tomlkit.table())
    for name in ("approvers", "submitters"):
        table.pop(name, None)
        if people := getattr(now.approval, name):
            table[name] = tomlkit.value(toml_table(people))
    write_whole(file, tomlkit.dumps(document))
