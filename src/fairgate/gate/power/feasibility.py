"""Whether base rates set the rules against each other, and the best accuracy that the rules leave."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from fairgate.gate.bound_rules import BoundRule
from fairgate.gate.decision import Conflict
from fairgate.gate.group_index import EVERYONE, Partition
from fairgate.gate.group_metrics import GroupMetrics
from fairgate.gate.status import FAIL, judge
from fairgate.metrics.arrays import Floats
from fairgate.metrics.catalogue import FAVOURABLE_LABEL_RATE, FAVOURABLE_RATE
from fairgate.metrics.evaluation import evaluate
from fairgate.metrics.outcomes import FN, FP, JUDGED, NEGATIVE, POSITIVE, TN, TP
from fairgate.metrics.statistics import PREVALENCE

# The rest are taken to be classified without error, so the result is still an upper bound.
MAX_GROUPS_SOLVED = 10


def conflicts(measured: GroupMetrics, bound_rules: Sequence[BoundRule]) -> Iterator[Conflict]:
    for partition in measured.group_index.partitions if "labels" in measured.inputs and not measured.amounts else ():
        relevant = [
            bound_rule
            for bound_rule in bound_rules
            if bound_rule.partition is partition and not (bound_rule.against_champion or bound_rule.rule.within)
        ]
        groups = (
            _groups_to_solve(measured, partition)
            if relevant and not measured.group_index.is_probable(partition)
            else []
        )
        if any(_labels_break(measured, bound_rule, groups) for bound_rule in relevant):
            yield _conflict(measured, partition, relevant, groups)


def _groups_to_solve(measured: GroupMetrics, partition: Partition) -> list[int]:
    """The reference, the extremes of prevalence and then the largest. Groups that cards hide play no part."""
    prevalence, least = measured.measures.rate(PREVALENCE).value, measured.policy.card.min_group_size
    groups = [place for place in partition.gated if measured.people[place] >= least and np.isfinite(prevalence[place])]
    if len(groups) <= MAX_GROUPS_SOLVED:
        return groups
    bounds = measured.measures.interval(PREVALENCE, measured.alpha)
    extremes = max(groups, key=bounds.low.__getitem__), min(groups, key=bounds.high.__getitem__)
    groups.sort(key=lambda place: (place != partition.reference, place not in extremes, -measured.people[place]))
    return groups[:MAX_GROUPS_SOLVED]


def _labels_break(measured: GroupMetrics, bound_rule: BoundRule, groups: list[int]) -> bool:
    """Whether a model that repeated the labels would fail, beyond what chance explains."""
    if bound_rule.metric.parts != (FAVOURABLE_RATE,):
        return False
    on_labels = bound_rule.metric.on(FAVOURABLE_LABEL_RATE)
    members = bound_rule.members_within(groups)
    bounds = partial(evaluate, on_labels, measured.measures, members)
    return bool((judge(bounds, bound_rule.limits, measured.alpha, bound_rule.tests)[1] == FAIL).any())


def _conflict(
    measured: GroupMetrics, partition: Partition, bound_rules: list[BoundRule], groups: list[int]
) -> Conflict:
    weight = measured.counts.weight
    positives, negatives = weight[:, POSITIVE].sum(axis=1), weight[:, NEGATIVE].sum(axis=1)
    linear = {
        bound_rule: forms
        for bound_rule in bound_rules
        if (forms := _constraints(measured, bound_rule, groups)) is not None
    }
    rows = np.concatenate([np.zeros((1, 2 * len(groups) + 1)), *linear.values()])

    def best(miss_cost: float, alarm_cost: float) -> float | None:
        from scipy.optimize import linprog

        cost = np.concatenate([positives[groups] * miss_cost, negatives[groups] * alarm_cost])
        solved = linprog(cost, -rows[:, :-1], rows[:, -1], bounds=(0, 1))
        return 1 - float(solved.fun) if solved.success else None

    all_positives, all_negatives = positives[EVERYONE], negatives[EVERYONE]
    each_row = 1 / (all_positives + all_negatives)
    return Conflict(
        attribute=partition.name,
        class_=measured.class_,
        metrics=tuple(dict.fromkeys(bound_rule.metric.name for bound_rule in linear)),
        best_accuracy=best(each_row, each_row),
        best_balanced_accuracy=best(0.5 / all_positives, 0.5 / all_negatives)
        if all_positives * all_negatives
        else None,
    )


def _constraints(measured: GroupMetrics, bound_rule: BoundRule, groups: list[int]) -> Floats | None:
    """Forms that may not be negative, in each group's miss rate, then each false positive rate, then a constant."""
    count, prevalence = len(groups), measured.measures.rate(PREVALENCE).value[groups, None]
    misses, alarms, one = np.eye(count, 2 * count + 1), np.eye(count, 2 * count + 1, count), np.eye(2 * count + 1)[-1]
    of_label = {TP: one - misses, FN: misses, FP: alarms, TN: one - alarms}
    of_rows = {
        outcome: form * (prevalence if outcome in POSITIVE else 1 - prevalence) for outcome, form in of_label.items()
    }
    # A proportion is linear where no decision changes the rows that it is taken among.
    bases = {frozenset((TP, FN)): of_label, frozenset((FP, TN)): of_label, frozenset(JUDGED): of_rows}
    members, forms = (bound_rule.members_within(groups)[:, :, None] == groups).argmax(axis=2), []
    for form, _ in bound_rule.metric.constraints(*bound_rule.limits, measured.measures.positive_is_favourable):
        total = np.tile(form.constant * one, (len(members), 1))
        for (member, proportion), weight in form.terms.items():
            if (base := bases.get(frozenset(proportion.among) & set(JUDGED))) is None:
                return None
            total += weight * sum(base[hit][members[:, member]] for hit in proportion.hits if hit in JUDGED)
        forms.append(total)
    return np.concatenate(forms) if forms and bound_rule.metric.follows_decisions else None
