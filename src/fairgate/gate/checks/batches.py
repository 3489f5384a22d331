"""Whether rows that were added are like the earlier ones. A slip in one batch would not show in the pool."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.special import chdtrc

from fairgate.gate.decision import UNLIKE_ROWS, Check
from fairgate.gate.group_metrics import GroupMetrics
from fairgate.metrics.arrays import Floats
from fairgate.metrics.catalogue import PREDICTION, PREDICTION_SPREAD, RESIDUAL, RESIDUAL_SPREAD
from fairgate.metrics.statistics import PREVALENCE, SELECTION_RATE

_BY_CHANCE = 1e-3
_SIZEABLE = 1.5  # an odds ratio
_FEWEST_EXPECTED, _FEWEST_FOR_A_MEAN = 3, 30
_LOGITS = 1.81  # in a standard deviation
_UNLIKE = (
    "In some group, the added rows have outcomes or predictions that are unlike the earlier rows'. Check their "
    "groups, their units and the cut-off. If people have really changed, gate on the new rows alone, without --add."
)


def unlike_rows_check(earlier: Sequence[GroupMetrics], later: Sequence[GroupMetrics]) -> Check | None:
    """Each has one for each class. The difference must be both sizeable and beyond chance."""
    for name in earlier[0].group_index.attributes:
        found = [each for pair in zip(earlier, later, strict=True) for each in _differences(name, *pair)]
        squares, odds = np.array(found).reshape(-1, 2).T
        if (
            len(found)
            and chdtrc(len(found), squares.sum()) < _BY_CHANCE
            and odds[squares >= squares.max() / 2].max() > _SIZEABLE
        ):
            return Check(id=UNLIKE_ROWS, metric=UNLIKE_ROWS, scope="overall", status="inconclusive", reason=_UNLIKE)
    return None


def _differences(attribute: str, one: GroupMetrics, other: GroupMetrics) -> Iterator[tuple[float, float]]:
    """For each group and rate: the squared standard errors between the two, and their odds ratio."""
    ours, theirs = (each.group_index.partition([attribute]) for each in (one, other))
    for place in ours.known:
        if (same := theirs.find(str(one.group_index.groups[place].name))) is None:
            continue
        yield from _shifts((one, place), (other, same)) if one.amounts else ()
        for proportion in () if one.amounts else (PREVALENCE, SELECTION_RATE):
            rates = one.measures.rate(proportion).value[place], other.measures.rate(proportion).value[same]
            sizes: Floats = np.array(
                [one.measures.rate(proportion).size[place], other.measures.rate(proportion).size[same]]
            )
            pooled = sizes @ rates / (sizes.sum() or 1)
            if sizes.min() * min(pooled, 1 - pooled) >= _FEWEST_EXPECTED:
                odds = (sizes * rates + 0.5) / (sizes * (1 - np.array(rates)) + 0.5)
                yield np.ptp(rates) ** 2 / (pooled * (1 - pooled) * (1 / sizes).sum()), odds.max() / odds.min()


def _shifts(*sides: tuple[GroupMetrics, int]) -> Iterator[tuple[float, float]]:
    """As `_differences`, for a regression's means."""
    for amount, spread in ((PREDICTION, PREDICTION_SPREAD), (RESIDUAL, RESIDUAL_SPREAD)):
        found = [(m.amounts.moments(amount), m.amounts.moments(spread), at) for m, at in sides if m.amounts]
        value, size, second, variance = np.array(
            [(a.value[g], a.size[g], a.second[g], s.value[g]) for a, s, g in found]
        ).T
        if size.min() >= _FEWEST_FOR_A_MEAN and variance.min() > 0:
            # A batch that happens to lack the long tail would otherwise seem surer of its mean than it is.
            noise = np.maximum(second, (second * size).max() / size).sum()
            yield np.ptp(value) ** 2 / noise, np.exp(min(_LOGITS * np.ptp(value) / np.sqrt(variance.min()), 50))
