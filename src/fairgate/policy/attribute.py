"""A protected attribute, and how its values become groups."""

import re
from collections import Counter
from collections.abc import Callable, Iterable
from itertools import pairwise
from typing import Annotated, Self

from pydantic import Field, StringConstraints, model_validator

from fairgate.schema import Record, Value
from fairgate.values import is_number, name_key, value_key

Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
Number = Annotated[float, Field(strict=True)]  # `true` and "0.8" are slips, not limits
_OFTEN_PROTECTED = re.compile(
    r"sex|gender|(fe)?male|race|racial|ethnic\w*|hispanic|colou?r|caste|religio\w+|nationality|citizen\w*|native"
    r"|origin|birth\w*|dob|age|disab\w+|marital|marriage|married|pregnan\w+|veteran|orientation"
)


def sounds_protected(column: str) -> bool:
    return any(_OFTEN_PROTECTED.fullmatch(word.lower()) for word in re.split(r"[\W\d_]+|(?<=[a-z])(?=[A-Z])", column))


def refuse_repeats(names: Iterable[str], place: str, key: Callable[[str], str] = name_key) -> None:
    if repeated := [name for name, count in Counter(map(key, names)).items() if count > 1]:
        raise ValueError(f"{repeated[0]!r} is named twice in {place}")


class Merge(Record):
    groups: tuple[Value, ...] = Field(min_length=1)
    into: Value
    reason: Text


class GroupReason(Record):
    group: Value
    reason: Text


class Attribute(Record):
    name: Text
    reference: Value | None = None
    expected: tuple[Value, ...] = ()  # groups that the data must hold
    bins: tuple[Number, ...] = ()  # cut points of a numeric attribute
    merge: tuple[Merge, ...] = ()
    exclude: tuple[GroupReason, ...] = ()
    provisional: tuple[GroupReason, ...] = ()  # can fail, but being too few does not block
    missing: tuple[Value, ...] = ()  # codes that mean unknown
    not_missing: tuple[Number, ...] = ()  # numbers that look like such codes, and are quantities
    probabilities: dict[Text, Text] = Field(default_factory=dict)  # each group's column, for rows that lack the group

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if any(low >= high for low, high in pairwise(self.bins)):
            raise ValueError("bins must be cut points in rising order")
        if self.probabilities and self.bins:
            raise ValueError("an attribute has bins or probabilities, and not both")
        refuse_repeats(self.probabilities, "the probabilities", value_key)
        refuse_repeats(self.probabilities.values(), "the probabilities")
        merged = (name for merge in self.merge for name in {*map(value_key, merge.groups), value_key(merge.into)})
        refuse_repeats(merged, "the merges", value_key)
        if self.bins and not all(map(is_number, self.missing)):
            raise ValueError("with bins, each code under missing must be a number")
        for state, entries in (("excluded", self.exclude), ("provisional", self.provisional)):
            for entry in entries:
                if value_key(into := self.merged(entry.group)) != value_key(entry.group):
                    raise ValueError(f"{entry.group!r} is both {state} and merged into {into!r}")
            if self.reference is not None and _reason(entries, self.merged(self.reference)):
                raise ValueError(f"the reference {self.reference!r} cannot be {state}")
        if both := [entry.group for entry in self.provisional if self.exclusion(entry.group)]:
            raise ValueError(f"{both[0]!r} is both excluded and provisional")
        return self

    def bin_names(self) -> tuple[str, ...]:
        """One name more than there are cut points. A value equal to a cut point falls in the bin above it."""
        cuts = [f"{cut:.15g}" for cut in self.bins]
        if not cuts:
            return ()
        return (f"<{cuts[0]}", *(f"[{low}-{high})" for low, high in pairwise(cuts)), f"{cuts[-1]}+")

    def named_groups(self) -> tuple[str, ...]:
        """Every group that the policy spells out. Where it spells one in two ways, the first is the one to use."""
        return (
            *([] if self.reference is None else [self.reference]),
            *(name for merge in self.merge for name in (merge.into, *merge.groups)),
            *(entry.group for entry in (*self.exclude, *self.provisional)),
            *self.expected,
            *self.probable_groups,
            *self.bin_names(),
        )

    @property
    def probable_groups(self) -> tuple[str, ...]:
        """Those that have probabilities. A single column sets its group against everyone else."""
        names = tuple(self.probabilities)
        return (*names, f"not {names[0]}") if len(names) == 1 else names

    @property
    def columns(self) -> tuple[str, ...]:
        """Those that tell a row's group."""
        return self.name, *self.probabilities.values()

    def merged(self, group: str) -> str:
        """The group that `group` counts under."""
        if len(self.probabilities) == 1 and value_key(group) != value_key(self.probable_groups[0]):
            return self.probable_groups[1]
        merges = (merge for merge in self.merge if value_key(group) in map(value_key, (*merge.groups, merge.into)))
        return next((merge.into for merge in merges), group)

    def members(self, group: str) -> set[str]:
        """The keys of the values that count under the same group as `group`."""
        name = self.merged(group)
        return {value_key(name), *(value_key(each) for m in self.merge if m.into == name for each in m.groups)}

    @property
    def missing_numbers(self) -> list[float]:
        return [float(code.replace(",", ".")) for code in self.missing]

    def exclusion(self, group: str) -> str | None:
        """The policy's reason for leaving `group` out of the checks, if it does."""
        return _reason(self.exclude, group)

    def is_provisional(self, group: str) -> bool:
        return _reason(self.provisional, group) is not None


def _reason(entries: Iterable[GroupReason], group: str) -> str | None:
    return next((entry.reason for entry in entries if value_key(entry.group) == value_key(group)), None)
