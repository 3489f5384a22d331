"""What the labels alone say will stand in the way of a pass, and the policy lines that would clear it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from math import ceil

import numpy as np

from fairgate.gate.bound_rules import BoundRule, bind_rules
from fairgate.gate.checks.data import data_checks
from fairgate.gate.estimators.amounts import Amounts
from fairgate.gate.evidence import Evidence
from fairgate.gate.group_index import EVERYONE, Partition
from fairgate.gate.group_metrics import GroupMetrics, measure
from fairgate.gate.power.feasibility import conflicts
from fairgate.gate.power.pass_probability import (
    TYPICAL_SENSITIVITY,
    TYPICAL_SPECIFICITY,
    chance_of_passing,
    expected_confusion,
    is_plannable,
)
from fairgate.gate.power.planning import plan
from fairgate.gate.power.remedies import provisional_lines, rule_choices
from fairgate.gate.sample_size import MOST_ROWS, about, fewest_rows
from fairgate.gate.wording import describe, describe_conflict, listed
from fairgate.metrics.arrays import Flags, Floats, Integers, divide
from fairgate.metrics.catalogue import LABEL
from fairgate.metrics.evaluation import evaluate
from fairgate.metrics.intervals import Rate
from fairgate.metrics.measures import Measures
from fairgate.metrics.rates import Counts
from fairgate.metrics.statistics import PREVALENCE, SELECTION_RATE
from fairgate.policy.model import Policy


@dataclass(frozen=True)
class Obstacle:
    message: str
    policy_lines: tuple[str, ...] = ()  # alternatives, each as TOML


def preflight(evidence: Evidence, policy: Policy, share: float = 1.0) -> list[Obstacle]:
    """`evidence` covers all of the data, and `share` is the part of it that the gate will see."""
    by_class = measure(evidence, policy)
    first = by_class[0]
    first.group_index.require_named_groups()
    planned = list(bind_rules(policy, first.group_index))
    obstacles = list(_in_the_data(first))
    if first.amounts:
        return [*obstacles, *_too_few_for_amounts(first, first.amounts)]
    for partition in first.group_index.partitions:
        on_it = [bound_rule for bound_rule in planned if bound_rule.partition is partition]
        if len(partition.gated) < 2 and any(bound_rule.scope != "group" for bound_rule in on_it):
            obstacles.append(Obstacle(f"{partition.name} has fewer than two groups, so there is nothing to compare."))
        elif sized := [t for t in on_it if is_plannable(t) and t.scope != "attribute" and partition.gated]:
            obstacles += _small_groups(by_class, partition, sized, share)
    if found := [conflict for measured in by_class for conflict in conflicts(measured, planned)]:
        obstacles.append(Obstacle(" ".join(map(describe_conflict, found)), rule_choices(policy)))
    return obstacles


def _in_the_data(measured: GroupMetrics) -> Iterator[Obstacle]:
    for check in data_checks(measured):
        if check.holds_back and check.metric == "unknown_share" and check.value is not None:
            raised = f"# at the top of the file\nmax_unknown_share = {min(ceil(100 * check.value + 1) / 100, 1.0)}"
            yield Obstacle(f"{describe(check)} Fill them in, or raise the limit.", (raised,))
        elif check.holds_back:
            yield Obstacle(describe(check))


def _too_few_for_amounts(measured: GroupMetrics, amounts: Amounts) -> Iterator[Obstacle]:
    label = amounts.moments(LABEL)
    skewness = float(np.nan_to_num(divide(label.third, label.second**1.5) * np.sqrt(label.size))[EVERYONE])
    ample = plan({"small": 1, "large": 4}, power=0.5, policy=measured.policy, skewness=skewness).by_group.get(
        "small", 0
    )
    for partition in (each for each in measured.group_index.partitions if len(each.columns) == 1):
        places = [at for at in partition.gated if measured.people[at] < ample and at not in partition.provisional]
        if names := [measured.group_index.groups[at].name or "" for at in places]:
            message = (
                f"Groups of {partition.name}. So small that even a fair model will probably be inconclusive: "
                f"{listed(names)}. With a label as skewed as this, a group needs about {ample:,} people."
            )
            settings, has_others = measured.policy.settings_for(partition.name), len(partition.gated) > len(names) + 1
            yield Obstacle(message, provisional_lines(settings, names) if has_others else ())


def _could_pass(measured: GroupMetrics, on_it: Sequence[BoundRule], groups: list[int], rows: Floats) -> Flags:
    """Whether each group's narrowest interval fits the limits: with rates of 0 or 1, beside an endless partner."""
    sizes = np.concatenate([rows, np.full(len(rows), MOST_ROWS)])
    usual = _imagined(measured, groups, sizes, 1.0, 1.0)
    all_favoured = Rate(np.full(len(sizes), float(usual.positive_is_favourable)), sizes)
    measures = replace(usual, rate=lambda each: all_favoured if each is SELECTION_RATE else usual.rate(each))
    fits = np.ones(len(groups), dtype=bool)
    for bound_rule in on_it:
        _, low, high = evaluate(bound_rule.metric, measures, _with_partners(bound_rule, groups), measured.alpha)
        least, most = np.clip(bound_rule.limits.ends, *bound_rule.metric.range)
        fitting = rows >= least if bound_rule.metric.name == "rows" else high - low <= most - least
        fits &= fitting | (bound_rule.rule.evidence == "point") | ~np.isin(groups, bound_rule.members)
    return fits


def _likely_to_pass(
    measured: GroupMetrics, on_it: Sequence[BoundRule], groups: list[int], rows: Floats, largest: float
) -> Flags:
    """Whether a fair and fairly good model has an even chance on each group, beside a partner of the largest size."""

    def chances(sizes: Floats) -> Floats:
        measures = _imagined(measured, groups, sizes, TYPICAL_SENSITIVITY, TYPICAL_SPECIFICITY)
        return np.array([chance_of_passing(t, measures, _with_partners(t, groups), measured.alpha) for t in on_it])

    # A rule that this model would break at any size says nothing of a group's size.
    at_issue = (chances(np.full(2 * len(rows), MOST_ROWS)) >= 0.5) & [np.isin(groups, t.members) for t in on_it]
    chance = np.where(at_issue, chances(np.concatenate([rows, np.maximum(rows, largest)])), 1)
    return np.asarray(chance.prod(axis=0) >= 0.5)


def _imagined(
    measured: GroupMetrics, groups: list[int], sizes: Floats, sensitivity: float, specificity: float
) -> Measures:
    """The groups, then a partner for each with the same prevalence, so that size alone is at issue."""
    prevalence = np.tile(measured.measures.rate(PREVALENCE).value[groups], 2)
    counts = Counts.from_confusion(expected_confusion(sizes, prevalence, sensitivity, specificity))
    return Measures.of(counts, measured.measures.positive_is_favourable)


def _with_partners(bound_rule: BoundRule, groups: list[int]) -> Integers:
    return np.arange(2 * len(groups)).reshape(2, -1).T[:, : bound_rule.members.shape[1]]


def _small_groups(
    by_class: Sequence[GroupMetrics], partition: Partition, on_it: Sequence[BoundRule], share: float
) -> Iterator[Obstacle]:
    first, groups = by_class[0], partition.gated
    rows = first.measures.rows[groups]
    judged = share * np.nan_to_num(first.measures.rate(PREVALENCE).size[groups])
    never = ~np.all([_could_pass(each, on_it, groups, judged) for each in by_class], axis=0)
    small = never | ~np.all([_likely_to_pass(each, on_it, groups, judged, judged.max()) for each in by_class], axis=0)
    ample = int((~small).sum())
    small &= ~np.isin(groups, partition.provisional)
    if not small.any():
        return
    names = [first.group_index.groups[place].name or "" for place in groups]
    needed = _typical_need(by_class, on_it, judged.max()) * rows.sum() / judged.sum()
    sentences = [
        f"{opening}: {listed(f'{names[index]} ({rows[index]:,.0f} rows)' for index in np.flatnonzero(chosen))}."
        for opening, chosen in (
            ("Too small ever to pass, or with too few of one label", never & small),
            ("So small that even a fair model will probably be inconclusive", small & ~never),
        )
        if chosen.any()
    ]
    if np.isfinite(needed):
        basis = f", of which the gate will see {share:.0%}," if share < 1 else ""
        sentences.append(f"A typical group needs about {about(needed):,} rows{basis} for an even chance.")
    lines: tuple[str, ...] = ()
    # Some comparison must be left that can hold a model back.
    if len(partition.columns) == 1 and ample >= (2 if len(first.group_index.attributes) == 1 else 1):
        lines = provisional_lines(
            first.policy.settings_for(partition.name), [names[at] for at in np.flatnonzero(small)]
        )
    if not lines:
        sentences.append("More rows (`fairgate gate --add`), or a waiver after the run, are the ways forward.")
    yield Obstacle(f"Groups of {partition.name}. {' '.join(sentences)}", lines)


def _typical_need(by_class: Sequence[GroupMetrics], on_it: Sequence[BoundRule], largest: float) -> float:
    """The size for a group with the prevalence of all rows."""
    on_it = [replace(bound_rule, members=np.full_like(bound_rule.members[:1], EVERYONE)) for bound_rule in on_it]

    def enough(size: Floats) -> Flags:
        return np.asarray(np.all([_likely_to_pass(c, on_it, [EVERYONE], size, largest) for c in by_class], axis=0))

    return float(fewest_rows(enough, np.array([1.0]), np.array([MOST_ROWS]))[0])
