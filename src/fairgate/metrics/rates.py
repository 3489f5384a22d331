"""Rates from counts of the nine outcomes that a row can have, and how much weights and repeated subjects cost them."""

from functools import cache
from typing import NamedTuple

import numpy as np

from fairgate.metrics.arrays import Floats, Integers, cross_sums, divide
from fairgate.metrics.intervals import Rate, quietly
from fairgate.metrics.outcomes import JUDGED, OUTCOMES
from fairgate.metrics.statistics import Proportion

# How many subjects' worth of evidence it takes to half believe that a subject's rows do not simply repeat each other.
_SCEPTICISM = 3.0


class Counts(NamedTuple):
    """A row for each group and a column for each outcome."""

    rows: Floats
    weight: Floats
    weight_squared: Floats
    products: Floats | None = None  # for each pair of outcomes, the sum over subjects of their weights' product
    everyone: Integers | None = None  # for each group, the one that holds all rows of its data

    @property
    def is_plain(self) -> bool:
        """Whether the rows are independent and unweighted."""
        weight, squares = self.weight, self.weight_squared
        return self.products is None and (weight is squares or np.array_equal(weight, squares))

    @classmethod
    def plain(cls, rows: Floats) -> "Counts":
        return cls(rows, rows, rows)

    @classmethod
    def from_confusion(cls, confusion: Floats | Integers) -> "Counts":
        """From independent, unweighted rows: a (tp, fn, fp, tn) for each group."""
        rows = np.zeros((len(confusion), OUTCOMES))
        rows[:, JUDGED] = confusion
        return cls.plain(rows)


def outcomes(label: Integers, prediction: Integers, positive: int) -> Integers:
    """One class against the rest. A negative code is a missing value."""
    label, prediction = (np.where(codes < 0, 2, codes == positive) for codes in (label, prediction))
    return 3 * label + prediction


def totals(group: Integers, outcome: Integers, amount: Floats | Integers, groups: int) -> Floats:
    return cross_sums(group, outcome, amount, groups, OUTCOMES)


def subject_products(group: Integers, by_subject: Floats, groups: int) -> Floats:
    """`Counts.products`, from each subject's group and its weight in each outcome."""
    products = np.zeros((groups, by_subject.shape[1], by_subject.shape[1]))
    seen = np.flatnonzero(by_subject.any(axis=0))
    for place, first in enumerate(seen):
        for second in seen[place:]:
            sums = np.bincount(group, by_subject[:, first] * by_subject[:, second], groups)
            products[:, first, second] = products[:, second, first] = sums
    return products


@quietly
def rate_of(counts: Counts, proportion: Proportion) -> Rate:
    hits, among = indicators(proportion)
    total = counts.weight @ among
    value = np.minimum(counts.weight @ hits / total, 1)
    size = total**2 / (counts.weight_squared @ among)  # Kish's effective size
    if counts.is_plain:
        return Rate(value, size)
    size = np.fmin(size, _size_from_spread(counts, hits, among, value))
    typical = np.array([_typical_weight(counts, side) for side in (hits, among - hits)])
    return Rate(value, size, np.fmax(typical * size / total, 1))


@cache
def indicators(proportion: Proportion) -> Floats:
    return np.array([np.isin(range(OUTCOMES), chosen) for chosen in (proportion.hits, proportion.among)], dtype=float)


def independent_size(counts: Counts, among: tuple[int, ...]) -> Floats:
    """The effective size if all of a subject's rows say the same."""
    squares = _products(counts)[:, among][:, :, among].sum(axis=(1, 2))
    return divide(counts.weight[:, among].sum(axis=1) ** 2, squares)


@quietly
def correlation(counts: Counts, first: Proportion, second: Proportion) -> Floats:
    """Between the errors of two rates in one group. It is zero where no subject counts towards both."""
    if counts.products is None and set(first.among).isdisjoint(second.among):
        return np.zeros(len(counts.rows))
    hits, among = np.stack([indicators(first), indicators(second)], axis=-1)
    residuals = hits - (counts.weight @ hits / (counts.weight @ among))[:, None, :] * among
    covariance = residuals.transpose(0, 2, 1) @ _products(counts) @ residuals
    shared = covariance[:, 0, 1] / np.sqrt(covariance[:, 0, 0] * covariance[:, 1, 1])
    return np.asarray(np.clip(np.where(np.isfinite(shared), shared, 0), -1, 1))


def _products(counts: Counts) -> Floats:
    return counts.weight_squared[:, :, None] * np.eye(OUTCOMES) if counts.products is None else counts.products


def _typical_weight(counts: Counts, chosen: Floats) -> Floats:
    """What a subject brings to the chosen outcomes.

    Heavy rows are rare ones, so a small group may show none. Each outcome is therefore given at least the weight
    that it has among all rows, on the group's own scale; if no row has it, the weight of the group's heaviest.
    """
    products = _products(counts)
    squares = products.diagonal(axis1=1, axis2=2)
    own = squares / counts.weight
    pooled = own if counts.everyone is None else own[counts.everyone]
    scale = squares.sum(axis=1) / np.nansum(counts.weight * pooled, axis=1)
    heaviest = np.fmax.reduce(own, axis=1)[:, None]
    could_show = np.isin(range(OUTCOMES), JUDGED) & counts.weight[:, JUDGED].any(axis=1, keepdims=True)
    presumed = np.where(np.isnan(pooled), heaviest * could_show, pooled * scale[:, None])
    seen = (chosen * (products @ chosen)).sum(axis=1) / (counts.weight @ chosen)
    typical = np.fmax(seen, (presumed * chosen).max(axis=1))
    return np.asarray(np.where(typical > 0, typical, heaviest[:, 0]))


def _size_from_spread(counts: Counts, hits: Floats, among: Floats, value: Floats) -> Floats:
    """The size that gives the variance seen between subjects (Korn and Graubard's), distrusted while hits are few."""
    products, total = _products(counts), counts.weight @ among
    residuals = hits - value[:, None] * among
    spread = np.maximum(np.einsum("gi,gij,gj->g", residuals, products, residuals), 0)
    squares = products @ among @ among
    binomial, subjects = value * (1 - value) * total**2, total**2 / squares
    cautious = (binomial + _SCEPTICISM * squares) / (spread + _SCEPTICISM * squares / subjects)
    return np.asarray(np.fmin(np.where(binomial > 0, binomial / spread, np.nan), cautious))
