"""How far a model is behind the champion, from the figures in the champion's decision."""

import numpy as np
from scipy.special import ndtri

from fairgate.gate.decision import Decision, Estimate
from fairgate.gate.findings import Findings
from fairgate.gate.policy import name_key
from fairgate.metrics.arrays import Floats, Integers
from fairgate.metrics.catalogue import METRICS, Metric
from fairgate.metrics.evaluation import evaluate
from fairgate.metrics.intervals import Interval, difference, quietly
from fairgate.metrics.measures import Figures

_Key = frozenset[tuple[str, str | None]]


class ChampionFigures:
    """The champion's figures for this decision's groups. One that it lacks is undefined."""

    def __init__(self, champion: Decision, findings: Findings, comparable: bool) -> None:
        self.odds_correlation = findings.measures.odds_correlation
        self._alpha = 1 - champion.confidence
        overall: dict[str, Estimate] = dict(champion.overall) if findings.class_ is None else {}
        overall |= {c.metric: c for c in champion.comparisons if c.scope == "overall" and c.class_ == findings.class_}
        known = {_key(g.columns, g.values): g.metrics for g in champion.groups if g.class_ == findings.class_}
        partitions = findings.layout.partitions
        found = [overall, *(known.get(_key(p.columns, group.values), {}) for p in partitions for group in p.groups)]
        self._figures = found if comparable else [{} for _ in found]

    @quietly
    def interval(self, name: str, alpha: float) -> Interval:
        estimates = [figures.get(name, Estimate()) for figures in self._figures]
        value, low, high = np.array([(e.value, e.low, e.high) for e in estimates], dtype=np.float64).T
        # A stored interval is widened to a stricter level as a normal one would be, and never narrowed.
        stretch = max(ndtri(alpha) / ndtri(self._alpha), 1.0)
        least, most = METRICS[name].range
        low, high = np.fmax(value - stretch * (value - low), least), np.fmin(value + stretch * (high - value), most)
        return Interval(value, low, high)


def lag(metric: Metric, figures: Figures, champion: Figures, members: Integers, alpha: float) -> Interval:
    """How much further from the ideal the model is than the champion."""
    ours, theirs = (_from_ideal(metric, evaluate(metric, source, members, alpha)) for source in (figures, champion))
    return difference(ours, theirs)


@quietly
def _from_ideal(metric: Metric, interval: Interval) -> Interval:
    if metric.kind != "ratio":
        return interval.distance(metric.ideal or 0)

    def signed(ratio: Floats) -> Floats:
        """0.8 and 1.25 are equally far from parity."""
        return np.where(ratio > 1, 1 - 1 / ratio, ratio - 1)

    return Interval(*map(signed, interval)).distance()


def _key(columns: tuple[str, ...], values: tuple[str | None, ...]) -> _Key:
    return frozenset(
        (name_key(column), value and name_key(value)) for column, value in zip(columns, values, strict=True)
    )
