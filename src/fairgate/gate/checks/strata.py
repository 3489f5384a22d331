"""Like with like: two groups' rates inside each stratum, pooled with Mantel and Haenszel's weights.

Each group's rate is standardised to the same mix of strata, so their ratio and difference are Mantel and Haenszel's.
That is a weighted rate, and it gets the interval of one.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np

from fairgate.errors import InputError
from fairgate.gate.bound_rules import BoundRule
from fairgate.gate.estimators.amounts import Amounts
from fairgate.gate.group_index import Partition
from fairgate.gate.group_metrics import GroupMetrics
from fairgate.gate.wording import UNKNOWN
from fairgate.metrics.arrays import Flags, Floats, Integers, cross_sums, divide
from fairgate.metrics.catalogue import FAVOURABLE_RATE
from fairgate.metrics.contingency import customary_figures
from fairgate.metrics.intervals import Rate
from fairgate.metrics.means import Moments
from fairgate.metrics.measures import Measures
from fairgate.metrics.metric import Metric
from fairgate.metrics.outcomes import OUTCOMES
from fairgate.metrics.rates import Counts, outcomes, rate_of, subject_products
from fairgate.metrics.scores import placements
from fairgate.metrics.statistics import Amount, Proportion
from fairgate.values import name_key

LARGE = 30  # rows of each group, for a stratum to be judged by itself too
MOST_UNMATCHED = 0.5
_STANDS_IN, _SETTLES = 0.7, 0.95  # AUROCs of the strata: for a group, and for the outcome
_MOST_CELLS = 5_000_000


@dataclass(frozen=True, eq=False)
class Stratified:
    """One partition's counts by group and stratum. A figure's `sides` are its group and reference, in that order."""

    measured: GroupMetrics
    partition: Partition
    column: str
    names: tuple[str, ...]  # of the strata
    stratum: Integers  # of each tally

    @classmethod
    def of(cls, measured: GroupMetrics, bound_rule: BoundRule) -> "Stratified | None":
        """None where the rule has no strata, or the evidence lacks them."""
        evidence, within = measured.evidence, name_key(bound_rule.rule.within or "")
        if within in map(name_key, bound_rule.partition.columns):
            raise InputError(
                f"The rule on {bound_rule.metric.name} cannot compare the groups of {within} within {within}."
            )
        if within not in (keys := [*map(name_key, evidence.strata)]) or evidence.stratum is None:
            return None
        settings = measured.policy.settings_for(column := evidence.strata[place := keys.index(within)])
        values = [
            UNKNOWN if cell[place] is None else settings.merged(str(cell[place])) for cell in evidence.stratum_cells
        ]
        names, codes = np.unique(values, return_inverse=True)
        if len(bound_rule.members) * len(names) * OUTCOMES > _MOST_CELLS:
            raise InputError(f"There are too many pairs to compare within {column}. Name a reference.")
        return cls(measured, bound_rule.partition, column, tuple(names.tolist()), codes[evidence.stratum])

    def pooled(self, members: Integers) -> Measures:
        """Of each pair's two sides in turn."""
        sides, whole = members - self.partition.start, self.measured.measures

        @cache
        def rate(proportion: Proportion) -> Rate:
            sizes = self._weight[sides][..., proportion.among].sum(axis=-1)
            return rate_of(self._counts(sides.ravel(), _to_common_mix(sizes)), proportion)

        def correlation(first: Proportion, second: Proportion) -> Floats:
            return whole.correlation(first, second)[members.ravel()]

        @cache
        def moments(amount: Amount) -> Moments:
            if amount.is_pooled:
                return self._amounts.moments(amount).resized(members.ravel(), np.ones(1))
            weights = self.measured.evidence.weights * self._amounts.has(amount)
            sizes = cross_sums(self._group, self.stratum, weights, len(self.partition.groups), len(self.names))[sides]
            parts = []
            for pair, factors in zip(sides, _to_common_mix(sizes), strict=True):
                side = np.select([self._group == group for group in pair], [0, 1], -1)
                parts.append(self._amounts.of(amount, side, 2, factors[side, self.stratum]))
            return Moments(*map(np.concatenate, zip(*parts, strict=True)))

        rows, of_amounts = whole.rows[members.ravel()], whole.moments and moments
        return Measures(rows, rate, correlation, whole.positive_is_favourable, whole.outcome, moments=of_amounts)

    def apart(self, members: Integers) -> tuple[Integers, Integers, Measures]:
        """The pair and the stratum of each comparison that is large enough, and the measures of its two sides."""
        sides = members - self.partition.start
        pair, stratum = np.nonzero(self._is_large[sides].all(axis=1))
        cells = sides[pair].ravel(), stratum.repeat(2)
        products = self._products_apart and self._products_apart[0][cells]
        counts = Counts(self._rows[cells], self._weight[cells], self._squares[cells], products)
        whole = self.measured.measures

        def moments(amount: Amount) -> Moments:
            size = len(self.names)
            each = self._amounts.of(amount, self._group * size + self.stratum, len(self.partition.groups) * size)
            found, places = (
                (self._amounts.moments(amount), 0 * cells[0])
                if amount.is_pooled
                else (each, cells[0] * size + cells[1])
            )
            return found.resized(places, np.ones(1))

        plain = Measures.of(counts, whole.positive_is_favourable)
        return pair, stratum, replace(plain, outcome=whole.outcome, moments=whole.moments and moments)

    def coverage(self, members: Integers) -> tuple[Integers, Integers, Flags, Floats]:
        """For each pair, as `Strata` has them: compared, thin, is_few and unmatched."""
        rows = self._rows.sum(axis=-1)[sides := members - self.partition.start]
        shared = (rows > 0).all(axis=1)
        smaller = rows[np.arange(len(rows)), rows.sum(axis=2).argmin(axis=1)]
        thin = shared & ~self._is_large[sides].all(axis=1)
        is_few = (self._sizes[sides] * shared[:, None]).sum(axis=2).min(
            axis=1
        ) < self.measured.policy.card.min_group_size
        return (
            shared.sum(axis=1),
            thin.sum(axis=1),
            is_few,
            divide((smaller * ~shared).sum(axis=1), smaller.sum(axis=1)),
        )

    def customary(self, metric: Metric, members: Integers) -> list[dict[str, float]]:
        """For each pair. They hold only for favourable rates, and for rows that are independent and unweighted."""
        measures = self.measured.measures
        if metric.parts != (FAVOURABLE_RATE,) or not self.measured.counts.is_plain:
            return [{} for _ in members]
        hits, among = (self._rows[..., part].sum(axis=-1) for part in (measures.outcome.hits, measures.outcome.among))
        tables = np.stack([hits, among - hits][:: 1 if measures.positive_is_favourable else -1], axis=-1)
        return [customary_figures(tables[pair].swapaxes(0, 1)) for pair in members - self.partition.start]

    @cached_property
    def settles_outcome(self) -> bool:
        """As a recoding of the decision does. A product may well settle the level of a regression's amounts."""
        outcome = self.measured.measures.outcome
        hits, among = (self._rows[..., part].sum(axis=(0, 2)) for part in (outcome.hits, outcome.among))
        return not self.measured.amounts and _tells(hits, among) >= _SETTLES

    def notes(self) -> Iterator[str]:
        """On strata that could explain a real gap away."""
        rows = self._rows.sum(axis=-1)
        large = [g for g in np.array(self.partition.gated, int) - self.partition.start if rows[g].sum() >= LARGE]
        if (strength := max((_tells(rows[g], rows.sum(axis=0)) for g in large), default=0)) >= _STANDS_IN:
            yield (
                f"{self.column} stands in for {self.partition.name}: alone, it tells a group with an AUROC of "
                f"{strength:.2f}. Comparing within it can explain real discrimination away, so weigh the crude figures."
            )
        if self.settles_outcome:
            yield f"{self.column} nearly settles the outcome, so groups could hardly differ within it."

    def _counts(self, groups: Integers, factor: Floats) -> Counts:
        """Of these groups, with the rows of each stratum weighted by a factor."""
        factor = factor.reshape(len(groups), -1)
        rows, weight, squares = (
            np.einsum("gs,gso->go", by, sums[groups])
            for by, sums in ((factor > 0, self._rows), (factor, self._weight), (factor**2, self._squares))
        )
        if self.measured.evidence.subject is None:
            return Counts(rows, weight, squares)
        products = []
        for group, by in zip(groups, factor, strict=True):
            own, person = self._people[group]
            amounts = self.measured.evidence.weights[own] * by[self.stratum[own]]
            by_person = cross_sums(person, self._outcome[own], amounts, people := person.max(initial=0) + 1, OUTCOMES)
            products.append(subject_products(np.zeros(people, dtype=np.int64), by_person, 1)[0])
        return Counts(rows, weight, squares, np.array(products))

    @cached_property
    def _group(self) -> Integers:
        return self.partition.of_cell[self.measured.evidence.cell]

    @cached_property
    def _outcome(self) -> Integers:
        return outcomes(self.measured.evidence.label, self.measured.evidence.prediction, self.measured.positive)

    @property
    def _amounts(self) -> Amounts:
        assert self.measured.amounts
        return self.measured.amounts

    def _table(self, amount: Floats) -> Floats:
        shape = len(self.partition.groups), len(self.names)
        cell = self._group * shape[1] + self.stratum
        return cross_sums(cell, self._outcome, amount, shape[0] * shape[1], OUTCOMES).reshape(*shape, OUTCOMES)

    @cached_property
    def _rows(self) -> Floats:
        return self._table(self.measured.evidence.rows * 1.0)

    @cached_property
    def _weight(self) -> Floats:
        return self._table(self.measured.evidence.weights)

    @cached_property
    def _squares(self) -> Floats:
        return self._table(self.measured.evidence.squared_weights)

    @cached_property
    def _people(self) -> list[tuple[Integers, Integers]]:
        """By group: its tallies, and the person of each, from 0."""
        subject = np.asarray(self.measured.evidence.subject)
        own = (np.flatnonzero(self._group == group) for group in range(len(self.partition.groups)))
        return [(each, np.unique(subject[each], return_inverse=True)[1]) for each in own]

    @cached_property
    def _products_apart(self) -> tuple[Floats, Integers] | None:
        """By group and stratum: the products, and the people."""
        if (subject := self.measured.evidence.subject) is None:
            return None
        shape = self._rows.shape[:2]
        cell, cells = self._group * shape[1] + self.stratum, shape[0] * shape[1]
        visits, of_tally = np.unique(np.unique(subject, return_inverse=True)[1] * cells + cell, return_inverse=True)
        by_visit = cross_sums(of_tally, self._outcome, self.measured.evidence.weights, len(visits), OUTCOMES)
        products = subject_products(visits % cells, by_visit, cells).reshape(*shape, OUTCOMES, OUTCOMES)
        return products, np.bincount(visits % cells, minlength=cells).reshape(shape)

    @cached_property
    def _sizes(self) -> Floats | Integers:
        """The people, by group and stratum."""
        return self._products_apart[1] if self._products_apart else np.asarray(self._rows.sum(axis=-1))

    @cached_property
    def _is_large(self) -> Flags:
        return np.asarray(self._sizes >= max(LARGE, self.measured.policy.card.min_group_size))


def _to_common_mix(sizes: Floats) -> Floats:
    """From each pair's sizes by side and stratum, the factors that give both sides Mantel and Haenszel's weights."""
    mix = np.nan_to_num(divide(sizes.prod(axis=1), sizes.sum(axis=1)))[:, None]
    return np.asarray(np.nan_to_num(divide(mix + 0 * sizes, sizes)))


def _tells(hits: Floats, rows: Floats) -> float:
    """The AUROC of the strata's own shares of hits. Thin ones are taken together, or they would tell anything."""
    hits, rows = (np.append(each[rows >= LARGE], each[rows < LARGE].sum()) for each in (hits, rows))
    order = np.argsort(divide(hits, rows))
    return float(np.nan_to_num(placements(hits[order], (rows - hits)[order]).auroc))
