"""Ranking and calibration, from each group's histogram of scores."""

from typing import NamedTuple

import numpy as np

from fairgate.metrics.arrays import Floats, Integers
from fairgate.metrics.intervals import Interval, Rate, quietly, rate_interval

CALIBRATION_BINS = 10


class Calibration(NamedTuple):
    """A row for each group and a column for each tenth of the scale."""

    rows: Floats
    share: Floats  # of the group's weight
    mean_score: Floats
    observed: Floats
    size: Floats

    def bounds(self, alpha: float) -> Interval:
        return rate_interval(Rate(self.observed, self.size), alpha)


def tenth_of(score: Floats | float) -> Integers:
    """A mean score's calibration bin. The nudge keeps exactly 0.3 in its own tenth, though its sum was rounded."""
    return np.asarray(np.minimum(score * CALIBRATION_BINS + 1e-9, CALIBRATION_BINS - 1), dtype=np.int64)


@quietly
def ranking(positives: Floats, negatives: Floats, positive_size: Floats, negative_size: Floats) -> dict[str, Rate]:
    """AUROC and average precision. Columns run from the lowest score to the highest, and one column is a tie."""
    positives, negatives = positives[:, ::-1], negatives[:, ::-1]
    found, mistaken = positives.cumsum(axis=1), negatives.cumsum(axis=1)
    positive_share, negative_share = positives / found[:, -1:], negatives / mistaken[:, -1:]
    beats = 1 - (mistaken - negatives / 2) / mistaken[:, -1:]
    beaten_by = (found - positives / 2) / found[:, -1:]
    auroc = np.clip(np.vecdot(positive_share, beats), 0, 1)
    variance = (
        np.vecdot(positive_share, (beats - auroc[:, None]) ** 2) / positive_size
        + np.vecdot(negative_share, (beaten_by - auroc[:, None]) ** 2) / negative_size
    )
    # DeLong's variance vanishes on small samples that happen to be ranked perfectly. It is drawn towards the
    # largest that an AUROC can have, that of a rate among the rarer label.
    rarer = np.minimum(positive_size, negative_size)
    size = (auroc * (1 - auroc) + 1 / rarer) / (variance + 1 / rarer**2)
    precision = found / np.maximum(found + mistaken, np.finfo(np.float64).tiny)
    aucpr = np.clip(np.vecdot(positive_share, precision), 0, 1)
    return {"auroc": Rate(auroc, size), "aucpr": Rate(aucpr, rarer)}


def calibration_gap(calibration: Calibration, observed: Interval) -> Interval:
    """The mean score less the prevalence."""
    expected = np.nansum(calibration.share * calibration.mean_score, axis=1)
    return Interval(expected - observed.value, expected - observed.high, expected - observed.low)


def calibration_error(calibration: Calibration, alpha: float) -> Interval:
    """The mean distance between a bin's mean score and its rate of positives."""

    def summed(level: float) -> Interval:
        gaps = Interval(*(bound - calibration.mean_score for bound in calibration.bounds(level))).distance()
        defined = np.isfinite(gaps.value).any(axis=1)
        return Interval(*(np.where(defined, np.nansum(calibration.share * gap, axis=1), np.nan) for gap in gaps))

    # Noise only ever adds to a distance, so the lower bound must hold in every bin at once.
    return summed(alpha)._replace(low=summed(alpha / (2 * CALIBRATION_BINS)).low)
