"""Whether base rates set the rules against each other, and the best accuracy that the rules leave."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from fairgate.gate.decision import Conflict
from fairgate.gate.findings import Findings
from fairgate.gate.groups import EVERYONE, Partition
from fairgate.gate.judging import FAIL, judge
from fairgate.gate.trials import Trial
from fairgate.metrics.arrays import Floats
from fairgate.metrics.catalogue import FAVOURABLE_LABEL_RATE, FAVOURABLE_RATE
from fairgate.metrics.evaluation import evaluate
from fairgate.metrics.outcomes import FN, FP, JUDGED, NEGATIVE, POSITIVE, TN, TP
from fairgate.metrics.statistics import PREVALENCE

# The rest are taken to be classified without error, so the result is still an upper bound.
MAX_GROUPS_SOLVED = 10


def conflicts(findings: Findings, trials: Sequence[Trial]) -> Iterator[Conflict]:
    for partition in findings.layout.partitions if "labels" in findings.inputs else ():
        relevant = [trial for trial in trials if trial.partition is partition and not trial.against_champion]
        groups = _groups_to_solve(findings, partition) if relevant else []
        if any(_labels_break(findings, trial, groups) for trial in relevant):
            yield _conflict(findings, partition, relevant, groups)


def _groups_to_solve(findings: Findings, partition: Partition) -> list[int]:
    """The reference, the extremes of prevalence and then the largest. Groups that cards hide play no part."""
    prevalence, least = findings.measures.rate(PREVALENCE).value, findings.policy.card.min_group_size
    groups = [place for place in partition.gated if findings.people[place] >= least and np.isfinite(prevalence[place])]
    if len(groups) <= MAX_GROUPS_SOLVED:
        return groups
    bounds = findings.measures.interval(PREVALENCE, findings.alpha)
    extremes = max(groups, key=bounds.low.__getitem__), min(groups, key=bounds.high.__getitem__)
    groups.sort(key=lambda place: (place != partition.reference, place not in extremes, -findings.people[place]))
    return groups[:MAX_GROUPS_SOLVED]


def _labels_break(findings: Findings, trial: Trial, groups: list[int]) -> bool:
    """Whether a model that repeated the labels would fail, beyond what chance explains."""
    if trial.metric.parts != (FAVOURABLE_RATE,):
        return False
    on_labels = trial.metric.on(FAVOURABLE_LABEL_RATE)
    members = trial.members_within(groups)
    bounds = partial(evaluate, on_labels, findings.measures, members)
    return bool((judge(bounds, trial.limits, findings.alpha, trial.tests)[1] == FAIL).any())


def _conflict(findings: Findings, partition: Partition, trials: list[Trial], groups: list[int]) -> Conflict:
    weight = findings.counts.weight
    positives, negatives = weight[:, POSITIVE].sum(axis=1), weight[:, NEGATIVE].sum(axis=1)
    linear = {trial: forms for trial in trials if (forms := _constraints(findings, trial, groups)) is not None}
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
        class_=findings.class_,
        metrics=tuple(dict.fromkeys(trial.metric.name for trial in linear)),
        best_accuracy=best(each_row, each_row),
        best_balanced_accuracy=best(0.5 / all_positives, 0.5 / all_negatives)
        if all_positives * all_negatives
        else None,
    )


def _constraints(findings: Findings, trial: Trial, groups: list[int]) -> Floats | None:
    """Forms that may not be negative, in each group's miss rate, then each false positive rate, then a constant."""
    count, prevalence = len(groups), findings.measures.rate(PREVALENCE).value[groups, None]
    misses, alarms, one = np.eye(count, 2 * count + 1), np.eye(count, 2 * count + 1, count), np.eye(2 * count + 1)[-1]
    of_label = {TP: one - misses, FN: misses, FP: alarms, TN: one - alarms}
    of_rows = {
        outcome: form * (prevalence if outcome in POSITIVE else 1 - prevalence) for outcome, form in of_label.items()
    }
    # A proportion is linear where no decision changes the rows that it is taken among.
    bases = {frozenset((TP, FN)): of_label, frozenset((FP, TN)): of_label, frozenset(JUDGED): of_rows}
    members, forms = (trial.members_within(groups)[:, :, None] == groups).argmax(axis=2), []
    for form, _ in trial.metric.constraints(*trial.limits, findings.measures.positive_is_favourable):
        total = np.tile(form.constant * one, (len(members), 1))
        for (member, proportion), weight in form.terms.items():
            if (base := bases.get(frozenset(proportion.among) & set(JUDGED))) is None:
                return None
            total += weight * sum(base[hit][members[:, member]] for hit in proportion.hits if hit in JUDGED)
        forms.append(total)
    return np.concatenate(forms) if forms and trial.metric.follows_decisions else None
