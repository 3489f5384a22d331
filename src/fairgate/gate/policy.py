"""The policy: everything that can change a verdict."""

from itertools import pairwise
from typing import Literal

from pydantic import Field

from fairgate.gate.approval_policy import ApprovalPolicy
from fairgate.gate.card_policy import CardPolicy
from fairgate.gate.monitor_policy import MonitorPolicy
from fairgate.schema import Record, Value


def name_key(name: str) -> str:
    """Names of columns, groups and classes match whatever their letter case and spacing."""
    return " ".join(name.split()).casefold()


class Merge(Record):
    groups: tuple[Value, ...] = Field(min_length=1)
    into: Value
    reason: str = Field(min_length=1)


class Exclusion(Record):
    group: Value
    reason: str = Field(min_length=1)


class Attribute(Record):
    name: str
    reference: Value | None = None
    expected: tuple[Value, ...] = ()  # groups that the data must hold
    bins: tuple[float, ...] = ()  # cut points of a numeric attribute
    merge: tuple[Merge, ...] = ()
    exclude: tuple[Exclusion, ...] = ()

    def bin_names(self) -> tuple[str, ...]:
        """One name more than there are cut points. A value equal to a cut point falls in the bin above it."""
        cuts = [f"{cut:.15g}" for cut in self.bins]
        if not cuts:
            return ()
        return (f"<{cuts[0]}", *(f"[{low}-{high})" for low, high in pairwise(cuts)), f"{cuts[-1]}+")

    def merged(self, group: str) -> str:
        """The group that `group` counts under."""
        key = name_key(group)
        return next((merge.into for merge in self.merge if key in map(name_key, (*merge.groups, merge.into))), group)

    def exclusion(self, group: str) -> str | None:
        """The policy's reason for leaving `group` out of the checks, if it does."""
        return next((entry.reason for entry in self.exclude if name_key(entry.group) == name_key(group)), None)


class Rule(Record):
    metric: str
    min: float | None = None
    max: float | None = None
    attributes: tuple[str | tuple[str, ...], ...] | None = None
    evidence: Literal["interval", "point"] = "interval"


DEFAULT_RULES = (
    Rule(metric="disparate_impact", min=0.8, max=1.25),
    Rule(metric="equal_opportunity_difference", min=-0.1, max=0.1),
    Rule(metric="false_positive_rate_difference", min=-0.1, max=0.1),
)


class Policy(Record):
    format: Literal[1] = 1
    confidence: float = Field(0.95, gt=0.5, lt=1)
    protected_attributes_at_decision: Literal["forbid", "allow"] = "forbid"
    support_vectors: Literal["forbid", "allow"] = "forbid"
    favourable: Value | None = None
    max_unknown_share: float = Field(0.05, ge=0, le=1)
    attributes: tuple[Attribute, ...] = Field((), alias="attribute")
    rules: tuple[Rule, ...] = Field(DEFAULT_RULES, alias="rule", min_length=1)
    approval: ApprovalPolicy = ApprovalPolicy()
    card: CardPolicy = CardPolicy()
    monitor: MonitorPolicy = MonitorPolicy()
