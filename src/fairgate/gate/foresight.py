"""What the labels alone say will stand in the way of a pass, and the policy lines that would clear it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from math import ceil

import numpy as np

from fairgate.gate.conflicts import conflicts
from fairgate.gate.data_checks import data_checks
from fairgate.gate.evidence import Evidence
from fairgate.gate.findings import Findings, measure
from fairgate.gate.groups import EVERYONE, Partition
from fairgate.gate.policy import Policy
from fairgate.gate.power import (
    TYPICAL_SENSITIVITY,
    TYPICAL_SPECIFICITY,
    can_be_foreseen,
    chance_of_passing,
    expected_confusion,
)
from fairgate.gate.remedies import group_choices, rule_choices
from fairgate.gate.shortfall import MOST_ROWS, about, fewest_rows
from fairgate.gate.trials import Trial, trials
from fairgate.gate.wording import describe, describe_conflict, listed
from fairgate.metrics.arrays import Flags, Floats, Integers
from fairgate.metrics.evaluation import evaluate
from fairgate.metrics.intervals import Rate
from fairgate.metrics.measures import Measures
from fairgate.metrics.rates import Counts
from fairgate.metrics.statistics import PREVALENCE, SELECTION_RATE


@dataclass(frozen=True)
class Obstacle:
    message: str
    policy_lines: tuple[str, ...] = ()  # alternatives, each as TOML


def foresee(evidence: Evidence, policy: Policy, share: float = 1.0) -> list[Obstacle]:
    """`evidence` covers all of the data, and `share` is the part of it that the gate will see."""
    by_class = measure(evidence, policy)
    first = by_class[0]
    first.layout.require_excluded_groups()
    planned = list(trials(policy, first.layout))
    obstacles = list(_in_the_data(first))
    for partition in first.layout.partitions:
        on_it = [trial for trial in planned if trial.partition is partition]
        if len(partition.gated) < 2 and any(trial.scope != "group" for trial in on_it):
            obstacles.append(Obstacle(f"{partition.name} has fewer than two groups, so there is nothing to compare."))
        elif sized := [t for t in on_it if can_be_foreseen(t) and t.scope != "attribute" and partition.gated]:
            obstacles += _small_groups(by_class, partition, sized, share)
    if found := [conflict for findings in by_class for conflict in conflicts(findings, planned)]:
        obstacles.append(Obstacle(" ".join(map(describe_conflict, found)), rule_choices(policy)))
    return obstacles


def _in_the_data(findings: Findings) -> Iterator[Obstacle]:
    for check in data_checks(findings):
        if check.holds_back and check.metric == "unknown_share" and check.value is not None:
            raised = f"# at the top of the file\nmax_unknown_share = {min(ceil(100 * check.value + 1) / 100, 1.0)}"
            yield Obstacle(f"{describe(check)} Fill them in, or raise the limit.", (raised,))
        elif check.holds_back:
            yield Obstacle(describe(check))


def _could_pass(findings: Findings, on_it: Sequence[Trial], groups: list[int], rows: Floats) -> Flags:
    """Whether each group's narrowest interval fits the limits: with rates of 0 or 1, beside an endless partner."""
    sizes = np.concatenate([rows, np.full(len(rows), MOST_ROWS)])
    usual = _imagined(findings, groups, sizes, 1.0, 1.0)
    all_favoured = Rate(np.full(len(sizes), float(usual.positive_is_favourable)), sizes)
    measures = replace(usual, rate=lambda each: all_favoured if each is SELECTION_RATE else usual.rate(each))
    fits = np.ones(len(groups), dtype=bool)
    for trial in on_it:
        _, low, high = evaluate(trial.metric, measures, _with_partners(trial, groups), findings.alpha)
        least, most = np.clip(trial.limits.ends, *trial.metric.range)
        fitting = rows >= least if trial.metric.name == "rows" else high - low <= most - least
        fits &= fitting | (trial.rule.evidence == "point") | ~np.isin(groups, trial.members)
    return fits


def _likely_to_pass(
    findings: Findings, on_it: Sequence[Trial], groups: list[int], rows: Floats, largest: float
) -> Flags:
    """Whether a fair and fairly good model has an even chance on each group, beside a partner of the largest size."""

    def chances(sizes: Floats) -> Floats:
        measures = _imagined(findings, groups, sizes, TYPICAL_SENSITIVITY, TYPICAL_SPECIFICITY)
        return np.array([chance_of_passing(t, measures, _with_partners(t, groups), findings.alpha) for t in on_it])

    # A rule that this model would break at any size says nothing of a group's size.
    at_issue = (chances(np.full(2 * len(rows), MOST_ROWS)) >= 0.5) & [np.isin(groups, t.members) for t in on_it]
    chance = np.where(at_issue, chances(np.concatenate([rows, np.maximum(rows, largest)])), 1)
    return np.asarray(chance.prod(axis=0) >= 0.5)


def _imagined(findings: Findings, groups: list[int], sizes: Floats, sensitivity: float, specificity: float) -> Measures:
    """The groups, then a partner for each with the same prevalence, so that size alone is at issue."""
    prevalence = np.tile(findings.measures.rate(PREVALENCE).value[groups], 2)
    counts = Counts.from_confusion(expected_confusion(sizes, prevalence, sensitivity, specificity))
    return Measures.of(counts, findings.measures.positive_is_favourable)


def _with_partners(trial: Trial, groups: list[int]) -> Integers:
    return np.arange(2 * len(groups)).reshape(2, -1).T[:, : trial.members.shape[1]]


def _small_groups(
    by_class: Sequence[Findings], partition: Partition, on_it: Sequence[Trial], share: float
) -> Iterator[Obstacle]:
    first, groups = by_class[0], partition.gated
    rows = first.measures.rows[groups]
    judged = share * np.nan_to_num(first.measures.rate(PREVALENCE).size[groups])
    never = ~np.all([_could_pass(each, on_it, groups, judged) for each in by_class], axis=0)
    small = never | ~np.all([_likely_to_pass(each, on_it, groups, judged, judged.max()) for each in by_class], axis=0)
    if not small.any():
        return
    names = [first.layout.groups[place].name or "" for place in groups]
    needed = _typical_need(by_class, on_it, judged.max()) * rows.sum() / judged.sum()
    sentences = [
        f"{opening}: {listed(f'{names[index]} ({rows[index]:,.0f} rows)' for index in np.flatnonzero(chosen))}."
        for opening, chosen in (
            ("Too small ever to pass, or with too few of one label", never),
            ("So small that even a fair model will probably be inconclusive", small & ~never),
        )
        if chosen.any()
    ]
    if np.isfinite(needed):
        basis = f", of which the gate will see {share:.0%}," if share < 1 else ""
        sentences.append(f"A typical group needs about {about(needed):,} rows{basis} for an even chance.")
    lines: tuple[str, ...] = ()
    if len(partition.columns) == 1 and (~small).any():
        lines = group_choices(partition, names, rows, small, pooled=rows[small].sum() >= needed)
    if not lines:
        sentences.append("More rows, or a waiver after the run, are the ways forward.")
    yield Obstacle(f"Groups of {partition.name}. {' '.join(sentences)}", lines)


def _typical_need(by_class: Sequence[Findings], on_it: Sequence[Trial], largest: float) -> float:
    """The size for a group with the prevalence of all rows."""
    on_it = [replace(trial, members=np.full_like(trial.members[:1], EVERYONE)) for trial in on_it]

    def enough(size: Floats) -> Flags:
        return np.asarray(np.all([_likely_to_pass(c, on_it, [EVERYONE], size, largest) for c in by_class], axis=0))

    return float(fewest_rows(enough, np.array([1.0]), np.array([MOST_ROWS]))[0])
