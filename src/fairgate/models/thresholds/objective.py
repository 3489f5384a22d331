"""What the search maximises: the objective, less a price for the risk of not passing the gate."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.special import logit

from fairgate.gate import Evidence
from fairgate.metrics.arrays import Floats, Integers, log_scores
from fairgate.models.sensitive_features import Groups, distinct_rows
from fairgate.models.thresholds.membership import Membership, infer_membership
from fairgate.models.thresholds.pass_probability import PassProbabilityModel
from fairgate.models.thresholds.shifts import cut_at
from fairgate.policy import Attribute, Policy
from fairgate.records.operating_point import OperatingPoint

PRICE = 0.036  # of the objective, for each unit of log probability: going from 90% to 99% is worth 0.0034
_HOPELESS = np.log(0.01)  # below this chance, a smaller one is no worse
_PRICE_OF_EXCESS = 0.25  # for each unit by which the rules' worst values lie outside their limits, on average
_PRICE_OF_FAILURE = 0.5  # more than any useful model gains over another, since a failure cannot be waived
_USEFUL = 0.5  # of the plain model's gain over guessing: fairness is not bought with more than the rest
_OPTIMISM = 0.5  # for each tuned value, over the rows of the rarest class
_HELD_OUT_FOR_TRAINING = 3 / 7
_TIE = 1e-9
_FREE = OperatingPoint()


@dataclass(frozen=True)
class Assessment:
    utility: float
    is_useful: bool
    objective: float
    log_chance: float  # of passing the checks that are within any model's reach
    pass_probability: float
    failure_probability: float
    balanced_accuracy: float
    accuracy: float
    worst: dict[str, float | None]


class SearchObjective:
    """Judges decisions on the training rows. `scores` are plain learners' out-of-fold scores, which set the scale."""

    def __init__(
        self,
        y: Integers,
        groups: Groups,
        policy: Policy,
        scores: Sequence[Floats],
        *,
        classes: Sequence[str],
        held_out_rows: float,
        objective: str = "balanced_accuracy",
        attempt: int = 1,
        cross_fitted: bool = False,
        weight: Floats | None = None,
        subjects: Integers | None = None,
        point: OperatingPoint = _FREE,
    ) -> None:
        self.classes, self.has_rules, self.point = tuple(classes), True, point
        self._y, self._groups, self._subjects = y, groups, subjects
        self._policy, self._scores, self._weighted = policy, scores, weight is not None
        self._terms: dict[str, Any] = {
            "classes": classes,
            "held_out_rows": held_out_rows,
            "objective": objective,
            "attempt": attempt,
            "cross_fitted": cross_fitted,
            "point": point,
        }
        self._weight = np.ones(len(y)) if weight is None else weight
        self._totals = np.bincount(y, self._weight, len(classes))
        self._worth = 1 / (len(classes) * self._totals)  # of one right decision, by label
        if objective == "accuracy":
            self._worth = np.full(len(classes), 1 / self._totals.sum())
        if point.costs:  # the objective is then the share of the greatest possible cost that is avoided
            costs = np.array([point.costs.false_positive, point.costs.false_negative])
            self._worth = costs / (costs @ self._totals)
        self._membership: Membership | None = None

        cells, cell = distinct_rows(groups.codes)
        self._key = cell * len(classes) + y
        self._by_key = csr_array((self._weight, (self._key, np.arange(len(y)))), (len(cells) * len(classes), len(y)))
        plain = max(map(self._neutral_decisions, scores), key=lambda decisions: self._right(decisions).sum())
        by_class = self._worth * self._totals
        guessing = by_class @ [1 - self.rate(plain), self.rate(plain)] if point.is_fixed else by_class.max()
        self._least_useful = guessing + _USEFUL * (self._right(plain).sum() - guessing)

        evidence = Evidence(
            tuple(groups.levels),
            groups.named(cells),
            self.classes,
            cell.astype(np.int64),
            y.astype(np.int64),
            plain.astype(np.int64),
            np.ones(len(y), dtype=np.int64),
            weight=None if weight is None else weight.astype(float),
            weight_squared=None if weight is None else weight.astype(float) ** 2,
            subject=None if subjects is None else subjects.astype(np.int64),
        )
        self._forecaster = PassProbabilityModel(evidence, policy, attempt, max(held_out_rows, 1) / len(y), cross_fitted)
        self._members = self._forecaster.members

    @classmethod
    def by_default(cls, y: Integers, groups: Groups, scores: Floats, weight: Floats | None = None) -> "SearchObjective":
        """Outside a project: the default rules on every pair of groups, after a 70/30 split."""
        policy = Policy(attributes=tuple(Attribute(name=name) for name in groups.levels))
        classes = [str(code) for code in range(scores.shape[1])]
        held_out = len(y) * _HELD_OUT_FOR_TRAINING
        return cls(y, groups, policy, [scores], classes=classes, held_out_rows=held_out, weight=weight)

    @property
    def notes(self) -> list[str]:
        return self._forecaster.notes

    @property
    def is_favourable(self) -> bool:
        """Whether the positive class is the one that people want."""
        return self._forecaster.positive_is_favourable

    def without_rules(self) -> "SearchObjective":
        plain = copy(self)
        plain.has_rules = False
        return plain

    def utility(self, decisions: Integers) -> float:
        return self.assess(decisions).utility

    def assess(self, decisions: Integers, tuned_values: int = 0) -> Assessment:
        confusion = self._confusion(decisions)
        right = confusion[0].diagonal()
        objective = float(right @ self._worth)
        forecast = self._forecaster.forecast(confusion)
        utility = objective - _OPTIMISM * tuned_values / np.bincount(self._y).min()
        if self.has_rules:
            chance = max(forecast.log_chance, _HOPELESS) if objective >= self._least_useful else _HOPELESS
            utility += PRICE * chance - _PRICE_OF_EXCESS * forecast.excess - (objective < self._least_useful)
            utility -= _PRICE_OF_FAILURE * forecast.failure
        return Assessment(
            utility=float(utility),
            is_useful=bool(objective >= self._least_useful),
            objective=objective,
            log_chance=forecast.log_chance,
            pass_probability=forecast.pass_probability,
            failure_probability=forecast.failure * self.has_rules,
            balanced_accuracy=float((right / self._totals).mean()),
            accuracy=float(right.sum() / self._totals.sum()),
            worst=forecast.worst,
        )

    def blurred_utility(self, shares: Floats, care: float, caution: float = 0) -> tuple[float, Floats]:
        """The merit of decisions split between classes, shaped (classes, rows), and its gradient in them."""
        confusion = self._sum_cells(self._by_key @ shares.T)
        value, slope = float(confusion[0].diagonal() @ self._worth), np.zeros_like(confusion)
        slope[0] = np.diag(self._worth)
        if care:
            log_chance, gradient = self._forecaster.log_chance_and_gradient(confusion, caution)
            value += care * PRICE * log_chance
            slope += care * PRICE * gradient
        by_key = np.tensordot(self._members.T, slope, 1).reshape(-1, len(shares))
        return value, by_key.T.take(self._key, axis=1) * self._weight

    def rate(self, decisions: Integers) -> float:
        return float(np.average(decisions, weights=self._weight))

    def cut(self, values: Floats, rate: float) -> float:
        return cut_at(values, rate, self._weight if self._weighted else None)

    def fixed_cut(self, log_odds: Floats) -> float:
        """Where a fixed operating point cuts these. A score that equals the threshold is positive."""
        if self.point.selection_rate is not None:
            return self.cut(log_odds, self.point.selection_rate)
        return float(logit(self.point.threshold)) - _TIE

    def decided(self, scores: Floats, rate: float) -> Integers:
        """With one cut-off: at a fixed operating point, or else at this selection rate."""
        log_odds = log_scores(scores) @ [-1, 1]
        return np.asarray(
            log_odds > (self.fixed_cut(log_odds) if self.point.is_fixed else self.cut(log_odds, rate)), int
        )

    def neutral_shifts(self) -> Floats:
        """The shifts of log scores that are best for the objective when the scores are calibrated."""
        return np.asarray(np.log(self._worth / self._worth[0]))

    def on(self, rows: Integers) -> "SearchObjective":
        """The same goal, judged by some of the rows only."""
        return SearchObjective(
            self._y[rows],
            replace(self._groups, codes=self._groups.codes[rows], cell=self._groups.cell[rows]),
            self._policy,
            [scores[rows] for scores in self._scores],
            weight=self._weight[rows] if self._weighted else None,
            subjects=None if self._subjects is None else self._subjects[rows],
            **self._terms,
        )

    def doubt(self, decisions: Integers, others: Integers) -> float:
        """How much of a difference in merit may be chance: two errors of the objective, and a unit of log chance."""
        gain = self._right(decisions) - self._right(others)
        return float(2 * gain.std() * np.sqrt(len(gain)) + PRICE)

    def membership(self, X: Floats) -> Membership:
        """Inferred once, for every learner's cut-offs."""
        if self._membership is None:
            self._membership = infer_membership(X, self._y, self._groups, self._subjects)
        return self._membership

    def _neutral_decisions(self, scores: Floats) -> Integers:
        """Decisions for the objective alone, after moving the mean scores to the class shares."""
        if self.point.is_fixed:
            return self.decided(scores, 0)
        predicted = (self._weight @ scores).clip(min=1e-9)
        return np.asarray((scores * self._worth * self._totals / predicted).argmax(axis=1))

    def _right(self, decisions: Integers) -> Floats:
        """Each row's part in the objective."""
        return np.asarray((decisions == self._y) * self._weight * self._worth[self._y])

    def _confusion(self, decisions: Integers) -> NDArray[np.float64]:
        classes = len(self.classes)
        return self._sum_cells(
            np.bincount(self._key * classes + decisions, self._weight, self._by_key.shape[0] * classes)
        )

    def _sum_cells(self, by_key: NDArray[Any]) -> NDArray[np.float64]:
        """Weighted counts by compared group (everyone first), label and decision."""
        return np.tensordot(self._members, by_key.reshape(-1, len(self.classes), len(self.classes)), 1)
