"""Tests the probabilities of groups on the rows whose group is known too."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.special import ndtri

from fairgate.gate.checks.rules import check_id
from fairgate.gate.decision import BRACKET, CALIBRATION, Check
from fairgate.gate.estimators.probable_groups import Probable
from fairgate.gate.group_index import EVERYONE
from fairgate.gate.group_metrics import GroupMetrics
from fairgate.metrics.arrays import Floats, divide
from fairgate.metrics.catalogue import FALSE_POSITIVE_RATE, SENSITIVITY
from fairgate.metrics.intervals import quietly
from fairgate.metrics.outcomes import OUTCOMES
from fairgate.metrics.rates import indicators
from fairgate.metrics.statistics import Proportion
from fairgate.values import value_key

FEWEST_TO_TEST = 30  # rows in a group, and outside it
_ALPHA = 0.02  # of doubting sound probabilities, for each of the two tests
_OVERSTATED, _MISCOUNTED, _MISSED = 0.1, 0.2, 0.01  # what is sizeable: in a slope, in a group's size, in a rate
_REASONS = {
    CALIBRATION: "Among the rows whose group is known, the probabilities do not match the groups. Recalibrate them on "
    "those rows, or collect the group of more people.",
    BRACKET: "Among the rows whose group is known, the group and its probability go with the outcome in opposite ways, "
    "so the true gap can lie outside the bracket. Collect the group of more people.",
}
_DERIVED = (
    "The recorded groups follow the probabilities more closely than real ones would. If that column is each person's "
    "likeliest group, remove it: it understates gaps. If it is real, recalibrate the probabilities, or do without them."
)


def probability_checks(by_class: Sequence[GroupMetrics]) -> Iterator[Check]:
    """Wrong probabilities hold no model back while the policy would allow so many rows to have no group at all."""
    first = by_class[0]
    for place, probable in enumerate(first.estimated):
        if len(probable.partition.columns) > 1 or not (samples := list(_samples(first, probable))):
            continue
        others = [(measured, each) for measured in by_class for each in _samples(measured, measured.estimated[place])]
        rates = [(each, rate) for m, each in others for rate in (m.measures.outcome, SENSITIVITY, FALSE_POSITIVE_RATE)]
        doubts = {
            CALIBRATION: any(each.is_miscalibrated(_ALPHA / (3 * len(samples))) for each in samples),
            BRACKET: any(each.is_outside(rate, _ALPHA / len(rates)) for each, rate in rates),
        }
        estimated = probable.evidence.rows[probable.is_estimated].sum() / probable.evidence.rows.sum()
        if any(each.is_derived(_ALPHA / (3 * len(samples))) for each in samples):
            about = {
                "metric": CALIBRATION,
                "scope": "attribute",
                "attribute": probable.partition.name,
                "reason": _DERIVED,
            }
            yield Check(id=check_id(CALIBRATION, probable.partition.name), status="inconclusive", **about)
            continue
        for metric, is_doubted in doubts.items():
            yield Check(
                id=check_id(metric, probable.partition.name),
                metric=metric,
                scope="attribute",
                attribute=probable.partition.name,
                status="inconclusive" if is_doubted else "pass",
                blocking=bool(estimated > first.policy.max_unknown_share),
                reason=_REASONS[metric] if is_doubted else None,
            )


def is_tested(measured: GroupMetrics, probable: Probable) -> bool:
    return any(True for _ in _samples(measured, probable))


class _Sample:
    """Sums of 1, b and b * b, where b is one group's probability. The axes are: in the group or not, outcome, power."""

    def __init__(self, sums: Floats, squares: Floats) -> None:
        self.sums, self.squares = sums, squares  # with the rows' weights, and with their squares

    def is_miscalibrated(self, alpha: float) -> bool:
        """Probabilities that are too sure make the linear estimator understate a gap."""
        slope, error, miscount, count_error = self._fit()
        return bool(
            1 - slope > max(_OVERSTATED, -ndtri(alpha) * error)
            or miscount > max(_MISCOUNTED, -ndtri(alpha) * count_error)
        )

    def is_derived(self, alpha: float) -> bool:
        slope, error, *_ = self._fit()
        return bool(slope - 1 > max(_OVERSTATED, -ndtri(alpha) * error))

    @quietly
    def _fit(self) -> Floats:
        """The group's slope on b, and how far its size is from b's sum, as a share of that; each with its error."""
        (outside, inside), squares = self.sums.sum(axis=1), self.squares.sum(axis=(0, 1))
        rows, total, squared = outside + inside
        mean, variance = total / rows, squared / rows - (total / rows) ** 2
        slope = (inside[1] - inside[0] * mean) / (rows * variance)
        noise = np.sqrt(max(squares[1] - squares[2], 0) + squares[0] / rows)  # of G - b, where b is calibrated
        return np.array(
            [slope, noise * np.sqrt(variance + 0.1) / (rows * variance), abs(inside[0] / total - 1), noise / total]
        )

    @quietly
    def is_outside(self, proportion: Proportion, alpha: float) -> bool:
        """Whether Cov(outcome, group | b) and Cov(outcome, b | group) are shown to differ in sign."""
        hits, among = indicators(proportion)
        sums, squares = self.sums * among[:, None], self.squares * among[:, None]
        sides = sums.sum(axis=1)
        rows, total, squared = sides.sum(axis=0)
        share, mean = sides[1, 0] / rows, total / rows
        slope = divide(sides[1, 1] - share * total, squared - mean * total)

        def covariance(y: Floats, constant: Floats, factor: Floats) -> Floats:
            """Of y with constant + factor * b, and its standard error. The first two differ by side."""
            found = y * (constant * sums[..., 0] + factor * sums[..., 1])
            spread = (
                constant**2 * squares[..., 0] + 2 * constant * factor * squares[..., 1] + factor**2 * squares[..., 2]
            )
            return np.array([found.sum(), np.sqrt((y**2 * spread).sum())])

        outcomes = hits - (sums[..., 0] @ hits / sides[:, 0])[:, None]
        with_b = covariance(outcomes, -(sides[:, 1] / sides[:, 0])[:, None], np.ones(1))
        centred = hits - sums[..., 0].sum(axis=0) @ hits / rows
        with_group = covariance(centred, np.array([[0], [1]]) - share + slope * mean, -slope)
        is_shown = all(abs(found) > -ndtri(alpha) * error for found, error in (with_b, with_group))
        miss = min(abs(with_b[0]) / (squared - mean * total), abs(with_group[0]) / (rows * share * (1 - share)))
        return bool(is_shown and with_b[0] * with_group[0] < 0 and miss > _MISSED)


def _samples(measured: GroupMetrics, probable: Probable) -> Iterator[_Sample]:
    """For each gated group that has enough rows with both a group and probabilities."""
    evidence, partition = probable.evidence, probable.partition
    repeats = measured.measures.rows[EVERYONE] / measured.people[EVERYONE]  # as if a subject's rows said the same
    for place in partition.gated:
        key, is_in = value_key(measured.group_index.groups[place].name), probable.group == place - partition.start
        sides = probable.is_tested & ~is_in, probable.is_tested & is_in
        if key not in probable.keys or min(evidence.rows[side].sum() for side in sides) < FEWEST_TO_TEST * repeats:
            continue
        column, found = probable.keys.index(key), np.zeros((2, 2, OUTCOMES, 3))
        for is_squared, at in np.ndindex(2, 2):
            products = probable.products(sides[at], bool(is_squared))  # a row's probabilities add up to one
            powers = products.sum(axis=(1, 2)), products[:, column].sum(axis=1), products[:, column, column]
            found[is_squared, at] = np.column_stack(powers)
        yield _Sample(found[0], found[1] * repeats)
