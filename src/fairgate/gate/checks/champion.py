"""How far a model is behind the champion: in pairs where both answered the same rows, and else as if apart."""

from dataclasses import replace

import numpy as np
from scipy.special import ndtri

from fairgate.gate.decision import Decision, Estimate
from fairgate.gate.group_counts import PAIRED_OUTCOMES, PairedCounts
from fairgate.gate.group_metrics import GroupMetrics
from fairgate.metrics.arrays import Floats, Integers
from fairgate.metrics.catalogue import GAIN, LABEL_VARIANCE, METRICS
from fairgate.metrics.evaluation import evaluate
from fairgate.metrics.intervals import Interval, difference, quietly
from fairgate.metrics.measures import Bounds, Measures
from fairgate.metrics.metric import Metric
from fairgate.metrics.outcomes import OUTCOMES
from fairgate.metrics.rates import Counts
from fairgate.metrics.statistics import Mean, Statistic
from fairgate.values import name_key, value_key

_Key = frozenset[tuple[str, str | None]]

_LABEL, _OURS, _THEIRS = np.unravel_index(np.arange(PAIRED_OUTCOMES), (3, 2, 2))
_NUDGE = 1e-7


class ChampionFigures:
    """The champion's figures for this decision's groups. One that it lacks is undefined."""

    def __init__(self, champion: Decision, measured: GroupMetrics, classes: tuple[str, ...]) -> None:
        task = list(map(value_key, classes)), measured.measures.positive_is_favourable
        comparable = (list(map(value_key, champion.classes)), champion.positive_is_favourable) == task
        self._ours = measured.measures
        self._alpha = 1 - champion.confidence
        overall: dict[str, Estimate] = dict(champion.overall) if measured.class_ is None else {}
        overall |= {c.metric: c for c in champion.comparisons if c.scope == "overall" and c.class_ == measured.class_}
        known = {_key(g.columns, g.values): g.metrics for g in champion.groups if g.class_ == measured.class_}
        partitions = measured.group_index.partitions
        found = [overall, *(known.get(_key(p.columns, group.values), {}) for p in partitions for group in p.groups)]
        self._figures = found if comparable else [{} for _ in found]

    @quietly
    def interval(self, statistic: Statistic, alpha: float) -> Interval:
        if statistic in (GAIN, LABEL_VARIANCE):  # only their quotient is stored
            stored = self._stored(METRICS["r_squared"], alpha)
            return stored if statistic is GAIN else Interval(*np.ones_like(stored))
        metric = next((each for each in METRICS.values() if each.parts == (statistic,) and not each.contrast), None)
        if metric is None and isinstance(statistic, Mean):
            return self._ours.mean(statistic, self, alpha)
        return self._stored(metric, alpha)

    def _stored(self, metric: Metric | None, alpha: float) -> Interval:
        found = [self._figures[0]] * len(self._figures) if metric and metric.scope == "overall" else self._figures
        estimates = [figures.get(metric.name if metric else "", Estimate()) for figures in found]
        value, low, high = np.array([(e.value, e.low, e.high) for e in estimates], dtype=np.float64).T
        # A stored interval is widened to a stricter level as a normal one would be, and never narrowed.
        stretch = max(ndtri(alpha) / ndtri(self._alpha), 1.0)
        least, most = metric.range if metric else (0, 1)
        low, high = np.fmax(value - stretch * (value - low), least), np.fmin(value + stretch * (high - value), most)
        return Interval(value, low, high)


def lag(metric: Metric, measured: GroupMetrics, champion: Bounds, members: Integers, alpha: float) -> Interval:
    """How much further from the ideal the model is than the champion."""
    is_estimated = any(members[0, 0] in each.partition.places for each in measured.estimated)
    if measured.paired is not None and not metric.pool and "scores" not in metric.needs and not is_estimated:
        return _paired_lag(metric, measured.paired, measured.measures, members, alpha)
    ours, theirs = (_from_ideal(metric, figures, members, alpha) for figures in (measured.measures, champion))
    return difference(ours.distance(), theirs.distance())


@quietly
def _from_ideal(metric: Metric, figures: Bounds, members: Integers, alpha: float) -> Interval:
    """With its sign. Ratios of 0.8 and 1.25 are equally far from parity."""
    interval = evaluate(metric, figures, members, alpha)
    if metric.is_ratio:
        return Interval(*(np.where(ratio > 1, 1 - 1 / ratio, ratio - 1) for ratio in interval))
    return Interval(*(part - (metric.ideal or 0) for part in interval))


@quietly
def _paired_lag(metric: Metric, paired: PairedCounts, like: Measures, members: Integers, alpha: float) -> Interval:
    """By the delta method, in which rows that both models decide alike add next to no doubt."""
    (ours, our_slopes), (theirs, their_slopes) = (
        _with_slopes(metric, paired, 3 * _LABEL + decided, like, members, alpha) for decided in (_OURS, _THEIRS)
    )
    influence, products = our_slopes - their_slopes, paired.products[members]
    variance = np.einsum("cmi,cmij,cmj->c", influence, products, influence).clip(min=0)
    # Disagreements too rare to have been seen may still exist, so a few more are allowed for, as in Wilson's bound.
    person = products.sum(axis=(2, 3)) / paired.weight[members].sum(axis=2)
    unseen = (np.abs(influence[:, :, _OURS != _THEIRS]).max(axis=2) * person).max(axis=1)
    reach = -ndtri(alpha) * np.sqrt(variance) + max(ndtri(alpha) ** 2, -np.log(alpha)) * unseen
    value = np.abs(ours.value) - np.abs(theirs.value)
    # Where the models may lie on either side of the ideal, the lag is still no more than the gap between them.
    same_side = (np.minimum(ours.low, theirs.low) >= 0) | (np.maximum(ours.high, theirs.high) <= 0)
    gap, apart = np.abs(ours.value - theirs.value) + reach, difference(ours.distance(), theirs.distance())
    low, high = np.maximum(-gap, apart.low), np.minimum(gap, apart.high)
    return Interval(value, np.where(same_side, value - reach, low), np.where(same_side, value + reach, high))


def _with_slopes(
    metric: Metric, paired: PairedCounts, outcome: Integers, like: Measures, members: Integers, alpha: float
) -> tuple[Interval, Floats]:
    """One model's figure, and its slope in the weight of each member's paired outcomes."""

    def figure(measures: Measures, places: Integers) -> Interval:
        return _from_ideal(metric, replace(measures, positive_is_favourable=like.positive_is_favourable), places, alpha)

    fold = np.eye(OUTCOMES)[outcome]
    weight, products = paired.weight @ fold, fold.T @ paired.products @ fold
    interval = figure(Measures.of(Counts(weight, weight, products.diagonal(axis1=1, axis2=2), products)), members)
    step = _NUDGE * weight.sum(axis=1)
    nudged = np.concatenate([weight, *(weight + step[:, None] * unit for unit in np.eye(OUTCOMES))])
    measures, slopes = Measures.of(Counts.plain(nudged)), np.zeros((*members.shape, OUTCOMES))
    for member, moved in np.ndindex(slopes.shape[1:]):
        places = members + len(weight) * (moved + 1) * (np.arange(members.shape[1]) == member)
        slopes[:, member, moved] = (figure(measures, places).value - interval.value) / step[members[:, member]]
    return interval, slopes[:, :, outcome]


def _key(columns: tuple[str, ...], values: tuple[str | None, ...]) -> _Key:
    return frozenset(
        (name_key(column), value and value_key(value)) for column, value in zip(columns, values, strict=True)
    )
