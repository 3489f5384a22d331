"""What the ledger's own kinds of entry hold. The others hold a policy, an evaluation, an alert or a report."""

import secrets
from datetime import date, datetime
from typing import Literal

from fairgate.records.interface import Probe
from fairgate.schema import Record, Terms


class Consent(Terms):
    """An approver's signature on one change of policy."""

    replaces: str  # the hash of the entry in force, so that the signature cannot be used a second time
    policy: str
    comment: str | None = None


class RowSketch(Record):
    columns: tuple[str, ...]
    digits: str
    rough: bool = False  # of numbers to two figures


class Attempt(Record):
    number: int
    blocked: bool
    data: str
    sketches: tuple[RowSketch, ...]
    rows: int | None = None  # to two significant figures
    tries: int = 1  # that it counts as


class Binding(Record):
    """What a signature is for. It lapses when any of these changes."""

    model: str
    data: str
    policy: str
    trial: str  # of the label, the rows judged and the predictions


class Seal(Terms):
    """Comes just before each evaluation. Its subject is where the files are: the server refuses writes there."""

    trial: str
    trained_on: tuple[RowSketch, ...] = ()  # known only for a model trained here
    outline: str | None = None  # of the evaluation, for a bundle that conceals it


class ProbeEntry(Record):
    """Entered once for each version. Versions that decide alike have the same subject, and share their failures."""

    probe: Probe | None
    kin: tuple[str, ...] = ()  # the subjects of versions with the same scores, and another cut-off


class Copied(Record):
    """The entry's version needed other files to give the gated decisions, so it was gated as this one."""

    version: str


class Shadow(Record):
    """The entry's version starts, or stops, answering beside the live one."""

    starts: bool


class SetAside(Terms):
    """A ruling that the data of an evaluation was faulty."""

    evaluation: int  # the number of its entry
    data: str
    reason: str


class Signed(Terms):
    binding: Binding
    under: str | None = None  # the hash of the policy's entry, so that a statement cannot be entered under a later one
    nonce: str | None = None  # so that a signature which was revoked is not the same as a new one


class SignedApproval(Signed):
    comment: str | None = None


class SignedWaiver(Signed):
    checks: tuple[str, ...]
    reason: str
    expires: date


class SignedRejection(Signed):
    """It holds for the model, whatever data or policy comes later."""

    reason: str


class Revocation(Terms):
    digests: tuple[str, ...]  # of the contents that its signer takes back
    reason: str | None = None


class Order(Terms):
    """To take the live version down. Whoever enters it carries it out."""

    move: str  # the hash of the entry that made the version live
    reason: str


class Request(Record):
    """Asks the approvers for a signature."""

    action: Literal["waive", "set-aside"]
    evaluation: int
    reason: str
    checks: tuple[str, ...] = ()  # as a card names them
    expires: date | None = None


class Invitation(Record):
    """Its subject is the digest of the link's secret."""

    name: str
    submits_with: str | None = None  # the same person's key for the command
    ends: datetime


class Enrolment(Record):
    """It has the subject of its invitation, and counts for nothing until the policy names the passkey."""

    name: str
    passkey: str
    submits_with: str | None = None


def new_nonce() -> str:
    return secrets.token_hex(8)


class AliasChange(Terms):
    """A move of the alias: entered once as an intent before MLflow is asked, and again once it has moved."""

    rollback: bool
    alias: str
    evaluation: int  # the number of the entry that it rests on
    replaces: str | None
    reason: str | None = None
