"""Which groups and pairs each rule is tried on."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from fairgate.gate.group_index import EVERYONE, GroupIndex, Partition
from fairgate.gate.status import Limits
from fairgate.metrics.arrays import Integers
from fairgate.metrics.metric import Metric, Scope
from fairgate.policy.model import Policy, Rule


@dataclass(frozen=True, eq=False)
class BoundRule:
    """One rule's limits on one partition."""

    rule: Rule
    metric: Metric
    partition: Partition
    members: Integers  # a row for each check, as `evaluate` takes them; none if there is nothing to compare
    limits: Limits
    against_champion: bool
    guard: bool = False

    @property
    def scope(self) -> Scope:
        return "overall" if self.rule.is_overall else self.metric.scope

    @property
    def tests(self) -> int:
        return len(self.members) * self.limits.sides

    @property
    def lacks_groups(self) -> bool:
        """Whether too few groups are gated for the rule to say anything, which holds a pass back."""
        return len(self.partition.gated) < (2 if self.scope in ("pair", "attribute") else 1)

    def members_within(self, groups: list[int]) -> Integers:
        """Those of the checks that involve no other group."""
        return self.members[np.isin(self.members, groups).all(axis=1)]


def bind_rules(
    policy: Policy, group_index: GroupIndex, has_champion: bool = False, rules: Iterable[Rule] | None = None
) -> Iterator[BoundRule]:
    """Of the policy's rules, or of others."""
    for rule in policy.rules_in_force if rules is None else rules:
        metric = policy.metric(rule.metric)
        partitions = dict.fromkeys(group_index.partition(names) for names in rule.column_sets(group_index.attributes))
        for partition in partitions or [group_index.everyone]:
            members = _members(rule, metric, partition)
            if rule.limits:
                yield BoundRule(rule, metric, partition, members, Limits(rule.min, rule.max), False)
            if rule.limits and metric.scope == "attribute" and partition.provisional:  # the others must still pass
                others = lineups([g for g in partition.gated if g not in partition.provisional], partition.reference)
                yield BoundRule(rule, metric, partition, others, Limits(rule.min, rule.max), False)
            if has_champion and rule.max_behind_champion is not None:
                yield BoundRule(rule, metric, partition, members, Limits(None, rule.max_behind_champion), True)


def pairs(groups: list[int], unknown: list[int], reference: int | None, both_ways: bool = False) -> Integers:
    """Each group with the reference, or every pair if there is none."""
    if reference is not None:
        listed = [(group, reference) for group in (*groups, *unknown) if group != reference]
        return np.array(listed, dtype=np.int64).reshape(-1, 2)
    places, order = np.array([*unknown, *groups], dtype=np.int64), np.arange(len(groups) + len(unknown))
    members = places[np.argwhere(order[:, None] < order)]
    if both_ways:
        # The unknown group is never a reference: None there means that there is none.
        return np.concatenate([members, members[~np.isin(members[:, 0], unknown), ::-1]])
    return members


def lineups(groups: list[int], reference: int | None) -> Integers:
    """All groups, with the reference last: a row for each group that could be it."""
    references = groups if reference is None else [reference]
    listed = [[*(group for group in groups if group != last), last] for last in references if len(groups) > 1]
    return np.array(listed, dtype=np.int64).reshape(-1, max(len(groups), 2))


def _members(rule: Rule, metric: Metric, partition: Partition) -> Integers:
    if rule.is_overall:
        return np.array([[EVERYONE]])
    if metric.scope == "pair":
        return pairs(partition.gated, partition.unknown, partition.reference, both_ways=not rule.is_symmetric)
    if metric.scope == "attribute":
        return lineups(partition.gated, partition.reference)
    named = [partition.require(name, f"The rule on {rule.metric}") for name in rule.groups]
    return np.array(list(dict.fromkeys(named)) or partition.gated + partition.unknown, dtype=np.int64).reshape(-1, 1)
