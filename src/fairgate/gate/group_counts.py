"""From the evidence's tallies to the counts and measures of every group."""

from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fairgate.gate.evidence import MISSING, Evidence
from fairgate.gate.group_index import EVERYONE, GroupIndex, Partition
from fairgate.metrics.arrays import Flags, Floats, Integers, cross_sums, divide
from fairgate.metrics.catalogue import AUCPR, AUROC, BRIER_SCORE, CALIBRATION_GAP, SCORING_RATE
from fairgate.metrics.intervals import Rate
from fairgate.metrics.measures import Measures
from fairgate.metrics.outcomes import NEGATIVE, OUTCOMES, POSITIVE
from fairgate.metrics.rates import Counts, independent_size, outcomes, rate_of, subject_products, totals
from fairgate.metrics.scores import CALIBRATION_BINS, Calibration, ranking, tenth_of
from fairgate.metrics.statistics import PREVALENCE, SELECTION_RATE

PAIRED_OUTCOMES = 12
_MAX_HISTOGRAM_CELLS = 4_000_000


class PairedCounts(NamedTuple):
    """As `Counts`, but an outcome is 4 * label + 2 * the model's prediction + the champion's."""

    weight: Floats
    products: Floats


class GroupCounter:
    def __init__(self, evidence: Evidence, group_index: GroupIndex) -> None:
        self.evidence, self.group_index = evidence, group_index
        self._partitions = (group_index.everyone, *group_index.partitions)
        self._weight, self._squares = evidence.weights, evidence.squared_weights

    def counts(self, positive: int) -> Counts:
        """Of one class against the rest."""
        evidence = self.evidence
        outcome = outcomes(evidence.label, evidence.prediction, positive)

        def by_group(amount: Floats | Integers) -> Floats:
            return self._gather(totals(evidence.cell, outcome, amount, len(evidence.cells)))

        rows = by_group(evidence.rows)
        weights = (rows, rows) if evidence.weight is None else (by_group(self._weight), by_group(self._squares))
        everyone = np.full(len(rows), EVERYONE)
        if evidence.subject is None:
            return Counts(rows, *weights, everyone=everyone)
        return Counts(rows, *weights, self._products(outcome, OUTCOMES), everyone)

    def paired(self, positive: int) -> PairedCounts | None:
        """Over the rows that both the model and the champion answered, if there are any."""
        evidence = self.evidence
        if evidence.champion is None or not (both := np.minimum(evidence.champion, evidence.prediction) >= 0).any():
            return None
        outcome = outcomes(evidence.label, evidence.prediction, positive)[both]
        outcome = outcome // 3 * 4 + outcome % 3 * 2 + (evidence.champion[both] == positive)
        kept = self._only(both)
        weight, squares = (
            kept._histogram(amount, outcome, PAIRED_OUTCOMES) for amount in (kept._weight, kept._squares)
        )
        if evidence.subject is None:
            return PairedCounts(weight, squares[:, :, None] * np.eye(PAIRED_OUTCOMES))
        return PairedCounts(weight, kept._products(outcome, PAIRED_OUTCOMES))

    def _products(self, outcome: Integers, width: int) -> Floats:
        products = [
            subject_products(group, cross_sums(of_tally, outcome, self._weight, len(group), width), len(part.groups))
            for part, (group, of_tally) in zip(self._partitions, self._subjects, strict=True)
        ]
        return np.concatenate(products)

    def people(self) -> Integers | None:
        if self.evidence.people is not None:
            return np.asarray(self._histogram(self.evidence.people)[:, 0] + 1e-6, dtype=np.int64)
        if self.evidence.subject is None:
            return None
        sizes = (len(partition.groups) for partition in self._partitions)
        return np.concatenate([np.bincount(g, minlength=n) for (g, _), n in zip(self._subjects, sizes, strict=True)])

    def with_scores(self, measures: Measures) -> Measures:
        """Add what the scores say of the positive class. Rows without a score say nothing."""
        evidence = self.evidence
        if evidence.score_sum is None or evidence.score_bin is None or evidence.score_squared is None:
            return measures
        keep = ~np.isnan(evidence.score_sum) & (self._weight > 0)
        if keep.any():
            side = 1 if measures.positive_is_favourable else -1
            scoring_rate = self._only(keep)._scoring_rate(evidence.score_bin[keep] * side)
            measures = replace(measures, scored={SCORING_RATE: scoring_rate})
        keep &= evidence.label != MISSING
        if not keep.any():
            return measures
        scored = self._only(keep)
        counts = scored.counts(1)
        rates = measures.scored | dict(
            zip((AUROC, AUCPR), scored._ranking(evidence.score_bin[keep], counts), strict=True)
        )
        if not evidence.probabilities:
            return replace(measures, scored=rates)
        sums, positive = evidence.score_sum[keep], scored.evidence.label == 1
        errors = evidence.score_squared[keep] + positive * (scored._weight - 2 * sums)
        weight, size = counts.weight.sum(axis=1), independent_size(counts, POSITIVE + NEGATIVE)
        # A squared error lies in [0, 1], so it varies no more than a rate with the same mean.
        rates[BRIER_SCORE] = Rate(np.clip(divide(scored._histogram(errors)[:, 0], weight), 0, 1), size)
        rates[CALIBRATION_GAP] = rate_of(counts, PREVALENCE)
        return replace(measures, scored=rates, calibration=scored._calibration(sums, size))

    def _only(self, keep: Flags) -> "GroupCounter":
        return self if keep.all() else GroupCounter(self.evidence.where(keep), self.group_index)

    def _scoring_rate(self, score_bin: Integers) -> Rate:
        """The share of rows above the bin that holds the median score of all rows."""
        order = np.argsort(score_bin)
        running = self._weight[order].cumsum()
        above = score_bin > score_bin[order[np.searchsorted(running, running[-1] / 2)]]
        selection = GroupCounter(replace(self.evidence, prediction=above.astype(np.int64)), self.group_index)
        return rate_of(selection.counts(1), SELECTION_RATE)

    def _ranking(self, score_bin: Integers, counts: Counts) -> tuple[Rate, Rate]:
        distinct, rank = np.unique(score_bin, return_inverse=True)
        bins = min(len(distinct), max(_MAX_HISTOGRAM_CELLS // len(self.group_index.groups), 1))
        both = self._histogram(self._weight, rank * bins // len(distinct) + bins * self.evidence.label, 2 * bins)
        sizes = independent_size(counts, POSITIVE), independent_size(counts, NEGATIVE)
        return ranking(both[:, bins:], both[:, :bins], *sizes)

    def _calibration(self, score_sum: Floats, size: Floats) -> Calibration:
        tenth = tenth_of(score_sum / self._weight)
        amounts = (self.evidence.rows, self._weight, self._squares, score_sum, self._weight * self.evidence.label)
        rows, weight, squares, scores, positives = (self._histogram(a, tenth, CALIBRATION_BINS) for a in amounts)
        total = weight.sum(axis=1, keepdims=True)
        repetition = divide(total**2, squares.sum(axis=1, keepdims=True) * size[:, None])
        observed = np.minimum(divide(positives, weight), 1)
        sizes = divide(weight**2, squares * repetition)
        return Calibration(rows, divide(weight, total), divide(scores, weight), observed, sizes)

    def _histogram(self, amount: Floats | Integers, column: Integers | int = 0, width: int = 1) -> Floats:
        cell, cells = self.evidence.cell, len(self.evidence.cells)
        if cells * width <= len(cell):
            return self._gather(cross_sums(cell, column, amount, cells, width))
        tables = [cross_sums(part.of_cell[cell], column, amount, len(part.groups), width) for part in self._partitions]
        return np.concatenate(tables)

    def _gather(self, by_cell: Floats) -> Floats:
        """Add each cell's row to that of every group it lies in."""
        width = by_cell.shape[1]
        places = np.array([partition.of_cell + partition.start for partition in self._partitions])
        amounts = np.broadcast_to(by_cell, (len(places), *by_cell.shape))
        return cross_sums(places[:, :, None], np.arange(width), amounts, len(self.group_index.groups), width)

    @cached_property
    def _subjects(self) -> list[tuple[Integers, Integers]]:
        """By partition: the group of each subject, and the subject of each tally. One in two groups counts in both."""
        assert self.evidence.subject is not None
        subject = np.unique(self.evidence.subject, return_inverse=True)[1]
        return [self._split(subject, partition) for partition in self._partitions]

    def _split(self, subject: Integers, partition: Partition) -> tuple[Integers, Integers]:
        group, groups = partition.of_cell[self.evidence.cell], len(partition.groups)
        home = np.zeros(subject.max() + 1, dtype=np.int64)
        home[subject] = group
        if np.array_equal(home[subject], group):
            return home, subject
        visits, of_tally = np.unique(subject * groups + group, return_inverse=True)
        return visits % groups, of_tally
