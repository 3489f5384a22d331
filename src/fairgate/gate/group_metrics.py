"""Everything measured for one class against the rest: what the rules are then held against."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from math import isfinite

import numpy as np

from fairgate.errors import InputError, unknown_name
from fairgate.gate.estimators.amounts import Amounts
from fairgate.gate.estimators.probable_groups import Probable, apportioned, bracketed
from fairgate.gate.evidence import Evidence
from fairgate.gate.group_counts import GroupCounter, PairedCounts
from fairgate.gate.group_index import GroupIndex
from fairgate.metrics.arrays import Integers
from fairgate.metrics.catalogue import SCORING_RATE
from fairgate.metrics.intervals import Interval
from fairgate.metrics.measures import Measures
from fairgate.metrics.metric import Metric
from fairgate.metrics.rates import Counts
from fairgate.metrics.statistics import PREVALENCE, SELECTION_RATE, Input
from fairgate.policy.model import Policy
from fairgate.values import name_key, value_key

Bounded = tuple[float | None, float | None, float | None]


@dataclass(frozen=True, eq=False)
class GroupMetrics:
    policy: Policy
    group_index: GroupIndex
    alpha: float
    class_: str | None  # None when there are two classes
    counts: Counts
    people: Integers
    measures: Measures
    inputs: frozenset[Input]
    evidence: Evidence
    positive: int  # the class's place
    paired: PairedCounts | None = None  # where the champion answered the same rows
    amounts: Amounts | None = None  # a regression's
    estimated: tuple[Probable, ...] = ()  # the partitions whose groups are probabilities

    def lacks(self, metric: Metric) -> Input | None:
        return next((need for need in metric.needs if need not in self.inputs), None)


def measure(
    evidence: Evidence, policy: Policy, attempt: int = 1, share: float = 1, group_index: GroupIndex | None = None
) -> list[GroupMetrics]:
    """For the positive class, or for each class when there are more than two. A regression has one.

    With a `group_index` of the same cells, the groups keep its places whichever of them have rows.
    """
    _check(evidence, policy, attempt)
    present: dict[Input, bool] = {"labels": evidence.has_labels, "predictions": evidence.has_predictions}
    whole = apportioned(evidence)
    index = group_index or GroupIndex(whole, policy)
    amounts = Amounts(whole, index) if evidence.is_regression else None
    whole = amounts.above(policy.quantile) if amounts else whole
    tallies = GroupCounter(whole, index)
    people, by_class = tallies.people(), classes_judged(evidence, policy)

    def of_class(positive: int, class_: str | None, is_favourable: bool) -> GroupMetrics:
        counts = tallies.counts(positive)
        outcome = SELECTION_RATE if present["predictions"] else PREVALENCE
        measures = replace(Measures.of(counts, is_favourable), outcome=outcome)
        if amounts:
            measures = amounts.added_to(measures)
        elif class_ is None:
            measures = tallies.with_scores(measures)
        scored = SCORING_RATE in measures.scored
        given: dict[Input, bool] = {**present, "scores": scored, "probabilities": scored and evidence.probabilities}
        estimated = tuple(Probable(evidence, p, policy, positive) for p in index.partitions if index.is_probable(p))
        return GroupMetrics(
            policy,
            index,
            policy.alpha(attempt) * share,
            class_,
            counts,
            measures.rows.astype(np.int64) if people is None else people,
            bracketed(measures, estimated) if estimated else measures,
            frozenset(name for name, there in given.items() if there),
            whole,
            positive,
            tallies.paired(positive),
            amounts,
            estimated,
        )

    return [of_class(*each) for each in by_class]


def _check(evidence: Evidence, policy: Policy, attempt: int) -> None:
    if attempt < 1:
        raise InputError(f"Attempts count from 1, not {attempt}.")
    if evidence.is_regression != policy.is_regression:
        raise InputError(f"The policy's task is {policy.task}, and the evidence is not of one.")
    if lacking := {name_key(each.name) for each in policy.probable} ^ {name_key(name) for name, _ in evidence.probable}:
        raise InputError(f"Only one of the policy and the evidence has probabilities of {min(lacking)!r}.")
    if len(evidence.classes) < 2 and not evidence.is_regression:
        raise InputError(f"A verdict needs at least two classes, and there are {len(evidence.classes)}.")
    if not evidence.rows.sum():
        raise InputError("There are no rows to judge.")
    if not (evidence.has_labels or evidence.has_predictions):
        raise InputError("No row has a label or a prediction, so there is nothing to measure.")


def classes_judged(evidence: Evidence, policy: Policy) -> list[tuple[int, str | None, bool]]:
    """Each class that is set against the rest: its place, its name if there are several, and whether it is wanted.

    In a regression it is the rows above the policy's quantile.
    """
    favoured = favourable_class(evidence, policy)
    if len(evidence.classes) > 2:
        return [(place, name, True) for place, name in enumerate(evidence.classes)]
    return [(1, None, favoured in (None, "higher" if evidence.is_regression else evidence.classes[1]))]


def favourable_class(evidence: Evidence, policy: Policy) -> str | None:
    """The class that disparate impact is taken on. None with more than two, where each is taken in turn."""
    if evidence.is_regression:
        return policy.favourable
    favoured: str | None = evidence.classes[-1]
    if policy.favourable is not None:
        favoured = next((name for name in evidence.classes if value_key(name) == value_key(policy.favourable)), None)
        if favoured is None:
            error = unknown_name("class", policy.favourable, evidence.classes)
            raise InputError(f"The favourable outcome must be one of the classes. {error}")
    return favoured if len(evidence.classes) == 2 else None


def to_json_bounds(interval: Interval) -> Iterator[Bounded]:
    """Each (value, low, high) as JSON holds it: a number, or None if it is undefined or unbounded."""
    for value, low, high in zip(*(part.tolist() for part in interval), strict=True):
        yield value if isfinite(value) else None, low if isfinite(low) else None, high if isfinite(high) else None
