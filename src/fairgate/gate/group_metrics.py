"""Everything measured for one class against the rest: what the rules are then held against."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from math import isfinite

import numpy as np

from fairgate.errors import InputError, unknown_name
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
from fairgate.values import value_key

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

    def lacks(self, metric: Metric) -> Input | None:
        return next((need for need in metric.needs if need not in self.inputs), None)


def measure(evidence: Evidence, policy: Policy, attempt: int = 1, share: float = 1) -> list[GroupMetrics]:
    """For the positive class, or for each class when there are more than two."""
    if attempt < 1:
        raise InputError(f"Attempts count from 1, not {attempt}.")
    if len(evidence.classes) < 2:
        raise InputError(f"A verdict needs at least two classes, and there are {len(evidence.classes)}.")
    if not evidence.rows.sum():
        raise InputError("There are no rows to judge.")
    present: dict[Input, bool] = {"labels": evidence.has_labels, "predictions": evidence.has_predictions}
    if not any(present.values()):
        raise InputError("No row has a label or a prediction, so there is nothing to measure.")
    group_index = GroupIndex(evidence, policy)
    tallies = GroupCounter(evidence, group_index)
    binary, people = len(evidence.classes) == 2, tallies.people()
    favoured = favourable_class(evidence, policy)

    def of_class(positive: int) -> GroupMetrics:
        counts = tallies.counts(positive)
        measures = replace(
            Measures.of(counts, favoured in (None, evidence.classes[positive])),
            outcome=SELECTION_RATE if present["predictions"] else PREVALENCE,
        )
        if binary:
            measures = tallies.with_scores(measures)
        scored = SCORING_RATE in measures.scored
        given: dict[Input, bool] = {**present, "scores": scored, "probabilities": scored and evidence.probabilities}
        return GroupMetrics(
            policy,
            group_index,
            policy.alpha(attempt) * share,
            None if binary else evidence.classes[positive],
            counts,
            measures.rows.astype(np.int64) if people is None else people,
            measures,
            frozenset(name for name, there in given.items() if there),
            evidence,
            positive,
            tallies.paired(positive),
        )

    return [of_class(positive) for positive in ([1] if binary else range(len(evidence.classes)))]


def favourable_class(evidence: Evidence, policy: Policy) -> str | None:
    """The class that disparate impact is taken on. None with more than two, where each is taken in turn."""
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
