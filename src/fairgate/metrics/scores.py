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


class Placements(NamedTuple):
    """DeLong's, for each score: the share of negatives that it beats, and of positives that beat it."""

    auroc: Floats
    beats: Floats
    beaten_by: Floats


@quietly
def placements(positives: Floats, negatives: Floats) -> Placements:
    """From histograms whose last axis runs from the lowest score to the highest. One bin is a tie."""
    positives, negatives = (side / side.sum(axis=-1, keepdims=True) for side in (positives, negatives))
    beats, beaten_by = negatives.cumsum(axis=-1) - negatives / 2, 1 - positives.cumsum(axis=-1) + positives / 2
    return Placements(np.clip(np.vecdot(positives, beats), 0, 1), beats, beaten_by)


@quietly
def ranking(positives: Floats, negatives: Floats, positive_size: Floats, negative_size: Floats) -> tuple[Rate, Rate]:
    """AUROC and average precision, from a histogram for each group."""
    auroc, beats, beaten_by = placements(positives, negatives)
    found, mistaken = (side[:, ::-1].cumsum(axis=1)[:, ::-1] for side in (positives, negatives))
    positive_share, negative_share = positives / found[:, :1], negatives / mistaken[:, :1]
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
    return Rate(auroc, size), Rate(aucpr, rarer)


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
