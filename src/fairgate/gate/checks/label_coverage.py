"""Labels that are missing unevenly. Error rates rest on the labelled rows, so they can then look fair and not be."""

from collections.abc import Iterator, Sequence

import numpy as np

from fairgate.gate.checks.rules import check_id
from fairgate.gate.decision import LABEL_COVERAGE, Check
from fairgate.gate.group_metrics import GroupMetrics
from fairgate.metrics.arrays import Floats, divide
from fairgate.metrics.catalogue import FALSE_POSITIVE_RATE, SENSITIVITY
from fairgate.metrics.intervals import Rate, rate_interval
from fairgate.metrics.outcomes import FN, FP, TN, TP, UNLABELLED_PASSED_OVER, UNLABELLED_SELECTED
from fairgate.metrics.rates import Counts, rate_of

_ALPHA = 0.01  # of calling labels uneven that are missing at random
_UNLABELLED = [UNLABELLED_PASSED_OVER, UNLABELLED_SELECTED]
_UNEVEN = (
    "Labels are missing more often for some groups or decisions than for others, so the error rates may be wrong. "
    "Label a random sample, or the rows that lack one."
)


def unevenly_missing(rows: Floats, independent: Floats | float = 1.0, within_groups: bool = False) -> Floats:
    """For each group and decision, the share of its unlabelled rows beyond what the best covered would have.

    `rows` has a line for each group, and `independent` is its people for each row. Zero where chance explains it.
    """
    missing = rows[:, _UNLABELLED]
    total = missing + rows[:, [TN, FP]] + rows[:, [FN, TP]]
    share = rate_interval(Rate(divide(missing, total), total * independent), _ALPHA / max(total.size, 1))
    least = np.fmin.reduce(share.high, axis=1 if within_groups else None, initial=1, keepdims=True)
    return np.where(share.low > least, 1 - divide(least, share.value), 0)


def completions(outcomes: Floats, shares: Floats) -> Floats:
    """The outcomes if those shares of the unlabelled rows had each label: four extremes, along a new first axis."""
    passed_over, selected = (outcomes[:, _UNLABELLED] * shares).T
    filled = np.tile(outcomes, (4, 1, 1))
    for extreme, (first, second) in zip(filled, [(TN, FP), (TN, TP), (FN, FP), (FN, TP)], strict=True):
        extreme[:, first] += passed_over
        extreme[:, second] += selected
        extreme[:, _UNLABELLED] *= 1 - shares
    return filled


def label_coverage_checks(by_class: Sequence[GroupMetrics], within_groups: bool = False) -> Iterator[Check]:
    """Made only where labels are shown to be uneven, and a rule needs them.

    With `within_groups`, some groups were labelled more on purpose, and only decisions are compared.
    """
    first = by_class[0]
    policy, needs = first.policy, {"labels", "predictions"}
    if not needs <= first.inputs or not any("labels" in policy.metric(rule.metric).needs for rule in policy.rules):
        return
    for name in first.group_index.attributes:
        groups = first.group_index.partition([name]).gated
        if effect := max(_effect(measured, groups, within_groups) for measured in by_class):
            over = effect > policy.max_missing_label_effect
            yield Check(
                id=check_id(LABEL_COVERAGE, name),
                metric=LABEL_COVERAGE,
                scope="attribute",
                attribute=name,
                value=effect,
                low=effect,
                high=effect,
                max=policy.max_missing_label_effect,
                evidence="point",
                status="inconclusive" if over else "pass",
                reason=_UNEVEN if over else None,
            )


def _effect(measured: GroupMetrics, groups: list[int], within_groups: bool) -> float:
    """The most that the unevenly missing labels could move a group's sensitivity or false positive rate.

    A missing amount could be anything, so in a regression it is the share of a group's rows that they are.
    """
    rows, weight = measured.counts.rows[groups], measured.counts.weight[groups]
    if not rows[:, _UNLABELLED].any():
        return 0
    shares = unevenly_missing(rows, (measured.people[groups] / rows.sum(axis=1))[:, None], within_groups)
    if measured.amounts:
        return float(((weight[:, _UNLABELLED] * shares).sum(axis=1) / weight.sum(axis=1)).max())
    uneven = shares.any(axis=1)
    versions = [Counts.plain(each) for each in (weight[uneven], *completions(weight, shares)[:, uneven])]
    found = np.array([[rate_of(each, rate).value for rate in (SENSITIVITY, FALSE_POSITIVE_RATE)] for each in versions])
    moves = found[1:] - found[0]
    return float(np.nan_to_num(np.abs(moves), nan=1).max(initial=0))
