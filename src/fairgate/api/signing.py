"""The methods of `fairgate.Project` by which people sign."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime
from functools import partial
from pathlib import Path

from fairgate.api.notices import announcing, console_url
from fairgate.api.results import PolicyChange, Result
from fairgate.errors import InputError
from fairgate.project import ProjectFiles
from fairgate.registry.governance.drafts import (
    draft_approval,
    draft_rejection,
    draft_revocation,
    draft_set_aside,
    draft_waiver,
)
from fairgate.registry.governance.policy_changes import adopt
from fairgate.registry.governance.proposals import invite
from fairgate.registry.governance.queries import read_version
from fairgate.registry.governance.signing import consent, enter, request, sign
from fairgate.registry.ledger.chain import Statement
from fairgate.registry.ledger.keys import Key
from fairgate.registry.ledger.store import Ledger
from fairgate.registry.locations import open_ledger

Version = str | int | Result | None
KeyFile = Path | str | None


@dataclass(frozen=True)
class Signing:
    root: Path

    def result(self, version: Version = None) -> Result:
        """Where a version, or "live", stands now. Its card is written again, from the ledger alone.

        >>> project.result("live").version
        '1'
        """
        from fairgate import cards

        files = self._files
        record = read_version(files, version_text(version))
        return Result(record, cards.publish(files, record.evaluation.version), files)

    def waive(
        self,
        version: Version = None,
        *,
        reason: str,
        expires: date | str,
        checks: Sequence[str] | str = (),
        groups: Sequence[str] | str = (),
        key: KeyFile = None,
    ) -> Result:
        """Let a version be live although these checks are inconclusive.

        Args:
            reason: Why it may be live without that evidence.
            expires: The waiver's last day, in UTC.
            checks: The checks' ids.
            groups: Each as COLUMN=VALUE, for all of its inconclusive checks.

        >>> small = project.gate(other_estimator, held_out.head(150))
        >>> ids = [check.id for check in small.decision.open_checks]
        >>> project.waive(small.version, checks=ids, reason="A supervised pilot.", expires=next_month).obstacles
        ()
        """
        return self._sign(key, self._waiver(version, reason, expires, checks, groups))

    def set_aside(self, entry: int, reason: str, key: KeyFile = None) -> Result | None:
        """Rule that an evaluation's data was faulty, so that it counts neither way. None if it was another model's.

        Args:
            entry: The evaluation's number in `history`.
            reason: What was wrong with the data.

        >>> project.set_aside(small.record.entry, "Those rows were a test extract.").obstacles
        ('Its evaluation was set aside, as the data was faulty. Gate it on sound data.',)
        """
        ruling = sign(self._files, Key.open(key), partial(draft_set_aside, number=entry, reason=reason))
        return self.result(ruling.version) if ruling.version else None

    def approve_policy(self, comment: str | None = None, key: KeyFile = None) -> PolicyChange:
        """Sign for the policy as its file now has it.

        >>> name_an_approver(project, "reviewer.pem")
        >>> project.approve_policy().missing
        0
        """
        files = self._files
        with announcing(files):
            return PolicyChange(files.policy.digest(), *consent(files, Key.open(key), comment))

    def approve(self, version: Version = None, comment: str | None = None, key: KeyFile = None) -> Result:
        """Sign for a version. The signature lapses if its model, its data or the policy changes.

        >>> project.approve(2, comment="Read the card.", key="reviewer.pem").obstacles
        ()
        """
        if isinstance(key, Path | str) and not Path(key).exists():
            raise InputError(f"There is no key in {key}. Give the file whose public key the policy names.")
        return self._sign(key, partial(draft_approval, version=version_text(version), comment=comment))

    def draft_approval(self, version: Version = None, comment: str | None = None) -> Statement:
        """As `approve`, but unsigned and not entered, for an approver who cannot reach the ledger.

        >>> statement = project.draft_approval(1).sign("reviewer.pem")
        """
        return draft_approval(open_ledger(files := self._files), files.config.name, version_text(version), comment)

    def draft_waiver(
        self,
        version: Version = None,
        *,
        reason: str,
        expires: date | str,
        checks: Sequence[str] | str = (),
        groups: Sequence[str] | str = (),
    ) -> Statement:
        """As `waive`, but unsigned and not entered.

        >>> small = project.gate(other_estimator, held_out.tail(150))
        >>> project.draft_waiver(groups="sex=F", reason="A supervised pilot.", expires=next_month).kind
        'waiver'
        """
        files = self._files
        return self._waiver(version, reason, expires, checks, groups)(open_ledger(files), files.config.name)

    def enter(self, statement: Statement) -> Result:
        """Enter a statement that was signed elsewhere. It is refused if what it is about has changed since.

        >>> [approval.signer for approval in project.enter(statement).record.approvals]
        ['reviewer']
        """
        if statement.model != (files := self._files).config.name:
            raise InputError(f"The statement is about {statement.model}, and this project about {files.config.name}.")
        with open_ledger(files).writing(Key.open()) as writer:
            if not writer.ledger.last("receipt", subject=statement.receipt):  # so that it is safe to repeat
                enter(writer, statement)
        return self.result(statement.version)

    def reject(self, version: Version = None, *, reason: str, key: KeyFile = None) -> Result:
        """Refuse a version. It may not be live, on any data, until whoever signed this revokes it.

        >>> project.reject(2, reason="The consent form does not cover this use.", key="reviewer.pem").obstacles
        ('reviewer rejected it. Only they can take that back.',)
        """
        return self._sign(key, partial(draft_rejection, version=version_text(version), reason=reason), opens=False)

    def revoke(self, version: Version = None, reason: str | None = None, key: KeyFile = None) -> Result:
        """Take back your approval, waivers and rejection of a version. A live one that rests on them stops loading.

        >>> project.revoke(2, key="reviewer.pem").record.rejections
        ()
        """
        public = Key.open(key).public
        return self._sign(
            key, partial(draft_revocation, version=version_text(version), key=public, reason=reason), opens=False
        )

    def ask(self, statement: Statement) -> None:
        """Ask the approvers, in the console, to sign a draft of a waiver or of a set-aside.

        >>> project.ask(project.draft_waiver(small, groups="sex=F", reason="A longer pilot.", expires=next_month))
        """
        with announcing(files := self._files), open_ledger(files).writing(Key.open()) as writer:
            adopt(writer, files)
            request(writer, statement)

    def draft_set_aside(self, entry: int, reason: str) -> Statement:
        """As `set_aside`, but unsigned and not entered.

        >>> project.draft_set_aside(small.record.entry, "Those rows were a test extract.").kind
        'set_aside'
        """
        return draft_set_aside(open_ledger(files := self._files), files.config.name, entry, reason)

    def invite(self, name: str, *, is_me: bool = False) -> str:
        """A link to the console, at which an approver makes a passkey. It works once, for a week.

        Args:
            is_me: It is for you, so that you cannot approve with it what you submit with your own key.

        >>> project.invite("Second reviewer").startswith("http://localhost")
        True
        """
        with open_ledger(files := self._files).writing(key := Key.open()) as writer:
            adopt(writer, files)
            secret = invite(writer, files.config.name, name, key.public if is_me else None)
        return f"{console_url()}/enrol#{secret}"

    @property
    def _files(self) -> ProjectFiles:
        return ProjectFiles.open(self.root)

    def _sign(self, key: KeyFile, draft: Callable[[Ledger, str], Statement], opens: bool = True) -> Result:
        with announcing(files := self._files):
            return self.result(sign(files, Key.open(key), draft, opens=opens).version)

    @staticmethod
    def _waiver(
        version: Version, reason: str, expires: date | str, *named: Sequence[str] | str
    ) -> Callable[[Ledger, str], Statement]:
        checks, groups = ([each] if isinstance(each, str) else each for each in named)
        day = in_utc(expires).date()
        return partial(
            draft_waiver, version=version_text(version), checks=checks, groups=groups, reason=reason, expires=day
        )


def version_text(version: Version) -> str | None:
    return version.version if isinstance(version, Result) else None if version is None else str(version)


def in_utc(given: date | str) -> datetime:
    try:
        time = given if isinstance(given, datetime) else datetime.fromisoformat(str(given))
        return time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        raise InputError(f"Give an ISO date or time, such as 2031-05-04T09:30:00+02:00, not {given!r}.") from None
