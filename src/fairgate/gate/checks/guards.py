"""Which of the policy's `[guards]` apply. A guard fails a model that is shown to break it, and is otherwise silent."""

from collections.abc import Iterator
from dataclasses import replace

from fairgate.gate.bound_rules import BoundRule, bind_rules
from fairgate.gate.group_index import EVERYONE
from fairgate.gate.group_metrics import GroupMetrics
from fairgate.metrics.catalogue import METRICS
from fairgate.metrics.statistics import PREVALENCE, SELECTION_RATE
from fairgate.policy.model import guard_rules

# While under a fifth of people get the unwanted outcome, the four-fifths rule on the wanted one can hardly fail.
RARE_SHARE = 0.2


def bind_guards(measured: GroupMetrics, has_fair_champion: bool) -> Iterator[BoundRule]:
    policy, group_index = measured.policy, measured.group_index
    for rule in guard_rules(policy, group_index.attributes, measured.measures.positive_is_favourable):
        if measured.lacks(METRICS[rule.metric]) or (METRICS[rule.metric].is_ratio and not _is_rare(measured)):
            continue
        if rule.attributes:
            reported = tuple(columns for columns in rule.column_sets(()) if group_index.reports(columns))
            if not reported:
                continue
            rule = rule.model_copy(update={"attributes": reported})
        for bound_rule in bind_rules(policy, group_index, has_fair_champion, [rule]):
            yield replace(bound_rule, guard=True, members=bound_rule.members_within(bound_rule.partition.gated))


def _is_rare(measured: GroupMetrics) -> bool:
    """Whether few people have the unwanted outcome, or few are given it."""
    measures = measured.measures
    shares = (measures.rate(each).value[EVERYONE] for each in (PREVALENCE, SELECTION_RATE))
    rarest = min(1 - share if measures.positive_is_favourable else share for share in shares)
    return measured.class_ is None and bool(rarest <= RARE_SHARE)
