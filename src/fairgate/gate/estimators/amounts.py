"""A regression's tallies as the moments of each group's means, and as its distribution of predictions."""

from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np

from fairgate.gate.evidence import MISSING, Evidence
from fairgate.gate.group_index import GroupIndex, Partition
from fairgate.metrics import catalogue
from fairgate.metrics.arrays import Flags, Floats, Integers, cross_sums, divide
from fairgate.metrics.intervals import Rate, quietly
from fairgate.metrics.means import Distribution, Moments
from fairgate.metrics.measures import Measures
from fairgate.metrics.statistics import Amount, Proportion

BANDS = 10
_MOST_DISTRIBUTION_CELLS = 4_000_000
_TAIL_ROWS = 4  # the step is the most extreme row over the mean of this many
_KNOWN_CUT = 0.85  # of the rows' worth that is left when the quantile is taken from the same rows
_NO_ERROR, _MANY_ANSWERS = 0.005, 20  # in standard deviations of the predictions; and distinct predictions
_ROUNDING = 1e-12


class _Sums(NamedTuple):
    """Of one amount, for the tallies that have it. Within a tally the amount varies little."""

    tally: Integers
    total: Floats
    variance: Floats


class _Units(NamedTuple):
    """What is drawn independently: a subject, or the like rows of a tally."""

    group: Integers
    copies: Floats
    weight: Floats  # of each of them
    mean: Floats
    variance: Floats


@dataclass(frozen=True, eq=False)
class Amounts:
    evidence: Evidence
    group_index: GroupIndex

    def __post_init__(self) -> None:
        for name in ("moments", "distribution", "_sums", "_tails"):
            object.__setattr__(self, name, cache(getattr(self, name)))

    def added_to(self, measures: Measures) -> Measures:
        """`measures` are of the evidence that `above` gives."""

        def rate(proportion: Proportion) -> Rate:
            found = measures.rate(proportion)
            return found._replace(size=found.size * _KNOWN_CUT)

        return replace(measures, rate=rate, moments=self.moments, distribution=self.distribution)

    def moments(self, amount: Amount) -> Moments:
        """For each of the index's groups."""
        index, cell = self.group_index, self.evidence.cell
        if amount.is_pooled:
            return self.of(amount, np.zeros_like(cell), 1).resized(np.zeros(len(index.groups), int), np.ones(1))
        parts = (self.of(amount, part.of_cell[cell], len(part.groups)) for part in (index.everyone, *index.partitions))
        return Moments(*map(np.concatenate, zip(*parts, strict=True)))

    @quietly
    def of(self, amount: Amount, group: Integers, groups: int, factor: Floats | None = None) -> Moments:
        """`group` has each tally's, or -1 to leave it out. `factor` multiplies each tally's weight."""
        units = self._units(amount, group, factor)

        def by_group(each: Floats) -> Floats:
            return np.bincount(units.group, units.copies * each, groups).astype(np.float64)

        weight, squares = by_group(units.weight), by_group(units.weight**2)
        value = by_group(units.weight * units.mean) / weight
        distance, size = units.mean - value[units.group], weight**2 / squares
        pull, blur = units.weight * distance, units.weight**2 * units.variance
        second, third = by_group(pull * pull + blur), by_group(pull * (pull * pull + 3 * blur))
        # The imagined row is a step beyond the group's most extreme, or the one that all rows' tail predicts.
        shares, tails, usual, usual_pull, usual_weight = self._tails(amount)
        count = np.maximum(by_group(np.ones(1)), 1)
        scale = np.fmax(by_group(np.abs(pull)) / count / usual_pull, weight / count / usual_weight)
        imagined = []
        for sign, share, tail in zip((-1, 1), shares, tails, strict=True):
            np.maximum.at(own := np.zeros(groups), units.group, sign * pull + np.sqrt(blur))
            top, wider = (np.interp(rows / count, share, tail) * count / rows for rows in (1, _TAIL_ROWS))
            steepness = np.nan_to_num(top / wider, nan=1).clip(1, _TAIL_ROWS)
            back = np.maximum(sign * (usual - value), 0) * weight / count  # a few extreme rows may be a fluke
            imagined.append((np.fmax(own, scale * top) * steepness + back) / weight)
        return Moments(value, size, second / weight**2, third / weight**3, *imagined)

    @quietly
    def distribution(self) -> Distribution:
        evidence, index = self.evidence, self.group_index
        answered = self._sums(catalogue.PREDICTION).tally
        distinct, rank = np.unique(np.asarray(evidence.score_bin)[answered], return_inverse=True)
        bins = min(len(distinct), max(_MOST_DISTRIBUTION_CELLS // len(index.groups), 1))
        rank, weight = rank * bins // max(len(distinct), 1), evidence.weights[answered]
        squares = evidence.squared_weights[answered]
        if evidence.subject is not None:  # as if a subject's rows all lay on one side of any cut-off
            subject = np.unique(evidence.subject[answered], return_inverse=True)[1]
            squares = weight * np.bincount(subject, weight)[subject]

        def running(amount: Floats) -> Floats:
            cell, parts = evidence.cell[answered], (index.everyone, *index.partitions)
            return np.concatenate(
                [cross_sums(p.of_cell[cell], rank, amount, len(p.groups), bins) for p in parts]
            ).cumsum(1)

        weights, squared = running(weight), running(squares)
        total, all_squared = weights[:, -1:], squared[:, -1:]
        below = weights / total
        variance = (squared * (1 - below) ** 2 + (all_squared - squared) * below**2).max(axis=1) / total[:, 0] ** 2
        one, first, second = (np.bincount(rank, each) for each in (weight, *(s[answered] for s in self._scores)))
        is_tied = one * second <= first**2 * (1 + _ROUNDING)
        return Distribution(below, is_tied.astype(np.float64), variance, (total**2 / all_squared)[:, 0])

    @cached_property
    def bands(self) -> tuple[Integers, tuple[float, ...]]:
        """Each tally's band, or -1, and the cut points. Each lies between two bins, and so is nobody's prediction."""
        rank, shares, means = self._ranked
        ends = np.unique(np.searchsorted(shares, np.arange(1, BANDS) / BANDS - _ROUNDING))
        ends = ends[ends < len(shares) - 1]
        return np.where(rank < 0, -1, np.searchsorted(ends, rank)), tuple(
            ((means[ends] + means[ends + 1]) / 2).tolist()
        )

    def by_band(self, partition: Partition, amount: Amount) -> Moments:
        """For each of the partition's groups in turn, each band."""
        band = self.bands[0]
        group = np.where(band < 0, -1, partition.of_cell[self.evidence.cell] * BANDS + band)
        return self.of(amount, group, len(partition.groups) * BANDS)

    def above(self, quantile: float) -> Evidence:
        """The evidence, with a prediction of 1 for the rows above that quantile of all predictions."""
        rank, shares, _ = self._ranked
        flag = rank > np.searchsorted(shares, quantile - _ROUNDING)
        return replace(self.evidence, prediction=np.where(self.evidence.prediction == MISSING, MISSING, flag))

    def exact_share(self) -> float:
        """Of the labelled rows: those whose label is their prediction. A model with few answers is often just right."""
        evidence, tally = self.evidence, self._sums(catalogue.SQUARED_ERROR).tally
        spread = self.moments(catalogue.PREDICTION_SPREAD).value[0]
        is_exact = tally[self._sums(catalogue.SQUARED_ERROR).total <= _NO_ERROR**2 * spread * evidence.weights[tally]]
        if len(np.unique(np.asarray(evidence.score_bin)[is_exact])) < _MANY_ANSWERS:
            return 0
        return float(evidence.rows[is_exact].sum() / evidence.rows[tally].sum())

    def is_swamped(self) -> bool:
        """Whether one row in a thousand, of many, holds nearly all of the squared error."""
        shares, tails, usual, _, weight = self._tails(catalogue.SQUARED_ERROR)
        return len(shares[1]) > 100 and bool(
            np.interp(max(1e-3, shares[1][1]), shares[1], tails[1]) > 0.8 * usual * weight
        )

    def has(self, amount: Amount) -> Flags:
        """Whether each tally counts towards it."""
        return self._is_labelled if "labels" in amount.needs else self._is_answered

    @cached_property
    def _ranked(self) -> tuple[Integers, Floats, Floats]:
        """Each tally's place among the bins of predictions, or -1; and each bin's running share, and mean."""
        kept, rank = self._is_answered, np.full(len(self.evidence.rows), -1)
        rank[kept] = np.unique(np.asarray(self.evidence.score_bin)[kept], return_inverse=True)[1]
        weight, total = (np.bincount(rank[kept], each[kept]) for each in (self.evidence.weights, self._scores[0]))
        return rank, divide(weight.cumsum(), weight.sum()), divide(total, weight)

    @cached_property
    def _is_answered(self) -> Flags:
        return np.asarray((self.evidence.prediction != MISSING) & (self.evidence.weights > 0))

    @cached_property
    def _is_labelled(self) -> Flags:
        return np.asarray(self._is_answered & (self.evidence.label != MISSING))

    @property
    def _scores(self) -> tuple[Floats, Floats]:
        return np.asarray(self.evidence.score_sum), np.asarray(self.evidence.score_squared)

    @quietly
    def _sums(self, amount: Amount) -> _Sums:
        evidence, tally = self.evidence, np.flatnonzero(self.has(amount))
        sums = (*self._scores, evidence.residual_sum, evidence.residual_squared, evidence.residual_score)
        weight = evidence.weights[tally]
        p, pp, r, rr, rp = (np.asarray(each)[tally] / weight for each in sums)
        of_p, of_r, shared = np.maximum(pp - p * p, 0), np.maximum(rr - r * r, 0), rp - r * p
        y, of_y = p + r, np.maximum(of_p + of_r + 2 * shared, 0)

        def centred(mean: Floats) -> Floats:
            apart = mean - divide(weight @ mean, weight.sum())
            return np.asarray(apart * (np.abs(apart) > _ROUNDING * np.abs(mean)))

        def squared(mean: Floats, variance: Floats) -> tuple[Floats, Floats]:
            return mean**2 + variance, 4 * mean**2 * variance

        match amount:
            case catalogue.PREDICTION:
                mean, variance = p, of_p
            case catalogue.LABEL:
                mean, variance = y, of_y
            case catalogue.RESIDUAL:
                mean, variance = r, of_r
            case catalogue.ABSOLUTE_ERROR:  # a tally's residuals have one sign
                mean, variance = np.abs(r), of_r
            case catalogue.SQUARED_ERROR:
                mean, variance = squared(r, of_r)
            case catalogue.PREDICTION_SPREAD:
                mean, variance = squared(centred(p), of_p * (of_p > _ROUNDING * pp))
            case catalogue.RESIDUAL_SPREAD:
                mean, variance = squared(centred(r), of_r)
            case catalogue.LABEL_VARIANCE:
                mean, variance = squared(centred(y), of_y)
            case _:
                apart = centred(y)
                mean, variance = apart**2 + of_y - rr, 4 * ((apart - r) ** 2 * of_r + apart**2 * of_p)
        if amount.is_pooled and amount.is_root:  # as a sample's standard deviation is usually taken
            mean = mean * (1 + divide(1, evidence.rows[tally].sum() - 1))
        return _Sums(tally, mean * weight, variance)

    def _units(self, amount: Amount, group: Integers, factor: Floats | None) -> _Units:
        evidence, (tally, total, variance) = self.evidence, self._sums(amount)
        by = np.ones(len(tally)) if factor is None else factor[tally]
        if not (kept := (group[tally] >= 0) & (by > 0)).all():
            tally, total, variance, by = tally[kept], total[kept], variance[kept], by[kept]
        weight, group = evidence.weights[tally], group[tally]
        if evidence.subject is None:
            each = evidence.squared_weights[tally] / weight
            return _Units(group, weight / each, each * by, total / weight, variance)
        groups = group.max(initial=0) + 1
        visits, unit = np.unique(self._subject[tally] * groups + group, return_inverse=True)
        weights, totals = (np.bincount(unit, each * by).astype(np.float64) for each in (weight, total))
        return _Units(visits % groups, np.ones(len(visits)), weights, totals / weights, np.zeros(len(visits)))

    @cached_property
    def _subject(self) -> Integers:
        return np.unique(np.asarray(self.evidence.subject), return_inverse=True)[1]

    @quietly
    def _tails(self, amount: Amount) -> tuple[list[Floats], list[Floats], float, float, float]:
        """Downwards and upwards: shares of all rows, the most extreme first, and their running mean pull.

        Then the mean, the mean size of a pull, and the mean weight.
        """
        units = self._units(amount, np.zeros_like(self.evidence.cell), None)
        rows, weights = units.copies.sum(), units.copies * units.weight
        usual = float(divide(weights @ units.mean, weights.sum()))
        pull = units.weight * (units.mean - usual)
        order = np.argsort(pull)
        sides = ((-1, order), (1, order[::-1]))
        shares = [np.append(0, units.copies[each].cumsum() / rows) for _, each in sides]
        tails = [np.append(0, sign * (units.copies * pull)[each].cumsum() / rows) for sign, each in sides]
        return (
            shares,
            tails,
            usual,
            float(divide(units.copies @ np.abs(pull), rows)),
            float(divide(weights.sum(), rows)),
        )
