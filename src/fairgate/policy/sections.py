"""The tables of the policy that hold no rules."""

from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, StringConstraints, model_validator

from fairgate.errors import MIN_GROUP_SIZE
from fairgate.schema import Record, Value
from fairgate.values import name_key

PublicKey = Annotated[str, StringConstraints(pattern=r"^(ed25519:[0-9a-f]{64}|passkey:[0-9a-f]{100,1200})$")]


class ApprovalPolicy(Record):
    """`[approval]`: who must sign."""

    required: int = Field(0, ge=0)
    approvers: dict[str, PublicKey] = Field(default_factory=dict)  # name to what `fairgate key` prints, or a passkey
    submitters: dict[str, PublicKey] = Field(default_factory=dict)  # keys that sign nothing, and have a name

    @model_validator(mode="after")
    def _can_be_met(self) -> Self:
        if len(set(self.approvers.values())) < len(self.approvers):
            raise ValueError("two approvers have the same key, so one person would count twice")
        if self.required > len(self.approvers):
            raise ValueError(f"{self.required} approvals are required, but {len(self.approvers)} approvers are named")
        return self

    def approver(self, key: str) -> str | None:
        return next((name for name, known in self.approvers.items() if known == key), None)

    def signer(self, key: str) -> str:
        """What to call a key's holder. Only the policy can give a name: one that the holder chose proves nothing."""
        named = self.approver(key) or next((name for name, known in self.submitters.items() if known == key), None)
        return named or f"key {key[-12:] if key.startswith('passkey') else key.partition(':')[2][:12]}"

    def keys_of(self, key: str) -> set[str]:
        """All of one person's: a name under both tables is the same person."""
        name = name_key(self.approver(key) or "")
        return {key, *(known for other, known in self.submitters.items() if name_key(other) == name)}

    def with_approver(self, name: str, key: str, submits_with: str | None) -> "ApprovalPolicy":
        """An approver's earlier key for the command stays theirs, so that they cannot approve what it submitted."""
        name = next((known for known in self.approvers if name_key(known) == name_key(name)), name)
        earlier = self.approvers.get(name, "")
        own = self.submitters.get(name) or (earlier if earlier.startswith("ed25519") else submits_with)
        tables = {
            "approvers": self.approvers | {name: key},
            "submitters": self.submitters | ({name: own} if own else {}),
        }
        return ApprovalPolicy.parse(tables | {"required": self.required}, "The enrolment")


class CardPolicy(Record):
    """`[card]`: what a card must say, and what it must not show."""

    required_fields: tuple[str, ...] = ()  # of governance/card.toml
    min_group_size: int = Field(MIN_GROUP_SIZE, ge=1)


class MonitorPolicy(Record):
    """`[monitor]`: how readily to alert, and what a breach sets off."""

    false_alarms_per_year: float = Field(0.05, gt=0, lt=1)
    on_breach: Literal["alert", "rollback", "retrain"] = "alert"
    drift_tolerance: float = Field(0.1, gt=0, lt=1)  # the share of a column's rows that may move unreported
    max_coverage_gap: float = Field(0.1, gt=0, lt=1)  # between the shares of rows that have a label


class Proxy(Record):
    """A sign of the condition other than its diagnosis. With no test given, the column holds 0/1 or true/false."""

    column: str
    at_least: float | None = None
    at_most: float | None = None
    values: tuple[Value, ...] = ()
    set: str | None = None  # proxies of one set are left out together in the study

    @model_validator(mode="after")
    def _has_one_kind_of_test(self) -> Self:
        if self.values and (self.at_least is not None or self.at_most is not None):
            raise ValueError("give either values or limits, not both")
        if self.at_least is not None and self.at_most is not None and self.at_least > self.at_most:
            raise ValueError("at_least is above at_most")
        return self


Proxies = tuple[
    Annotated[Proxy, BeforeValidator(lambda item: {"column": item} if isinstance(item, str) else item)], ...
]


class LabelPolicy(Record):
    """`[underdiagnosis]`: recorded labels miss cases, and these columns reveal them."""

    proxies: Proxies = ()
