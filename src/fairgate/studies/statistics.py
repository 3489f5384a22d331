"""The measures and tests that the studies share. An undefined figure is NaN."""

import math
from collections.abc import Sequence
from itertools import combinations

import numpy as np
from scipy import stats

from fairgate.metrics.arrays import Flags, Floats


def aucpr(positive: Flags, scores: Floats) -> float:
    """The area under the precision-recall curve, by the trapezoid rule, from recall 0 at precision 1."""
    if positive.all() or not positive.any():
        return math.nan
    order = np.argsort(-scores)
    ends = np.flatnonzero(np.append(np.diff(scores[order]) != 0, True))  # tied scores are one threshold
    found = np.cumsum(positive[order])[ends]
    return float(np.trapezoid(np.append(1, found / (ends + 1)), np.append(0, found / found[-1])))


def kruskal_wallis(samples: Sequence[Floats]) -> tuple[float, float]:
    """H, corrected for ties, and its p-value."""
    if np.ptp(np.concatenate(samples)) == 0:
        return 0.0, 1.0
    result = stats.kruskal(*samples)
    return float(result.statistic), float(result.pvalue)


def dunn_bonferroni(samples: Sequence[Floats]) -> dict[tuple[int, int], tuple[float, float]]:
    """For each pair of samples, Dunn's z (second minus first) and its two-sided p-value times the number of pairs."""
    ranks = stats.rankdata(np.concatenate(samples))
    sizes = [len(sample) for sample in samples]
    means = [part.mean() for part in np.split(ranks, np.cumsum(sizes)[:-1])]
    variance = ranks.var(ddof=1)  # N(N + 1) / 12, less the correction for ties
    pairs = list(combinations(range(len(samples)), 2))
    results = {}
    for first, second in pairs:
        error = math.sqrt(variance * (1 / sizes[first] + 1 / sizes[second]))
        z = float((means[second] - means[first]) / error) if error else 0.0
        results[first, second] = z, min(1.0, math.erfc(abs(z) / math.sqrt(2)) * len(pairs))
    return results
