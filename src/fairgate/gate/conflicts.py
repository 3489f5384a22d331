"""Whether base rates set the rules against each other, and the best accuracy that the rules leave."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from fairgate.gate.decision import Conflict
from fairgate.gate.findings import Findings
from fairgate.gate.groups import EVERYONE, Partition
from fairgate.gate.judging import FAIL, judge
from fairgate.gate.trials import Trial
from fairgate.metrics.arrays import Floats
from fairgate.metrics.evaluation import evaluate
from fairgate.metrics.linear import least_cost
from fairgate.metrics.rates import NEGATIVE, POSITIVE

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
    prevalence, least = findings.measures.rates["prevalence"].value, findings.policy.card.min_group_size
    groups = [place for place in partition.gated if findings.people[place] >= least and np.isfinite(prevalence[place])]
    if len(groups) <= MAX_GROUPS_SOLVED:
        return groups
    bounds = findings.measures.interval("prevalence", findings.alpha)
    extremes = max(groups, key=bounds.low.__getitem__), min(groups, key=bounds.high.__getitem__)
    groups.sort(key=lambda place: (place != partition.reference, place not in extremes, -findings.people[place]))
    return groups[:MAX_GROUPS_SOLVED]


def _labels_break(findings: Findings, trial: Trial, groups: list[int]) -> bool:
    """Whether a model that repeated the labels would fail, beyond what chance explains."""
    if trial.metric.parts != ("favourable_rate",):
        return False
    on_labels = replace(trial.metric, parts=("favourable_label_rate",))
    members = trial.members_within(groups)
    bounds = partial(evaluate, on_labels, findings.measures, members)
    return bool((judge(bounds, trial.limits, findings.alpha, trial.tests)[1] == FAIL).any())


def _conflict(findings: Findings, partition: Partition, trials: list[Trial], groups: list[int]) -> Conflict:
    weight = findings.counts.weight
    positives, negatives = weight[:, POSITIVE].sum(axis=1), weight[:, NEGATIVE].sum(axis=1)
    forms = _linear_forms(findings, groups)
    linear = [trial for trial in trials if _is_linear(trial, forms)]
    errors = 2 * len(groups)
    at_most_one = np.column_stack([np.eye(errors), -np.ones(errors)])
    rows = np.concatenate([*(row for trial in linear for row in _constraints(trial, forms, groups)), at_most_one])

    def best(miss_cost: float, alarm_cost: float) -> float | None:
        cost = np.concatenate([positives[groups] * miss_cost, negatives[groups] * alarm_cost])
        lost = least_cost(cost, rows[:, :-1], -rows[:, -1])
        return None if lost is None else 1 - lost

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


def _linear_forms(findings: Findings, groups: list[int]) -> dict[str, Floats]:
    """Each group's figures in terms of every group's miss rate, then every false positive rate, then a constant."""
    count = len(groups)
    prevalence = findings.measures.rates["prevalence"].value[groups, None]
    misses, alarms = np.eye(count, 2 * count + 1), np.eye(count, 2 * count + 1, count)
    one = np.zeros_like(misses)
    one[:, -1] = 1
    selected = prevalence * (one - misses) + (1 - prevalence) * alarms
    return {
        "one": one,
        "sensitivity": one - misses,
        "false_negative_rate": misses,
        "specificity": one - alarms,
        "false_positive_rate": alarms,
        "balanced_accuracy": one - (misses + alarms) / 2,
        "accuracy": one - prevalence * misses - (1 - prevalence) * alarms,
        "selection_rate": selected,
        "favourable_rate": selected if findings.measures.positive_is_favourable else one - selected,
    }


def _is_linear(trial: Trial, forms: dict[str, Floats]) -> bool:
    return trial.scope != "attribute" and all(part in forms for part in trial.metric.parts)


def _constraints(trial: Trial, forms: dict[str, Floats], groups: list[int]) -> Iterator[Floats]:
    """Forms that must not exceed zero."""
    members = trial.members_within(groups)
    rows = (members[:, :, None] == groups).argmax(axis=2)
    first, last, kind = rows[:, 0], rows[:, -1], trial.metric.kind
    parts = [forms[part] for part in trial.metric.parts]
    least, most = trial.limits
    if kind == "largest":
        least = None if most is None else -most
    for part in [np.mean(parts, axis=0)] if kind == "average" else parts:
        figure = part[first] if kind in ("group", "ratio") else part[first] - part[last]
        unit = part[last] if kind == "ratio" else forms["one"][first]
        if least is not None:
            yield least * unit - figure
        if most is not None:
            yield figure - most * unit
