"""A boosting loss: the log loss, plus a price on each of the policy's gaps that rises while the gap is open."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import expit
from xgboost import XGBClassifier

from fairgate.gate import Evidence
from fairgate.gate.bound_rules import bind_rules
from fairgate.gate.group_index import GroupIndex
from fairgate.metrics.arrays import Floats, Integers
from fairgate.metrics.outcomes import FN, FP, TN, TP
from fairgate.models.preprocessing import Encoder
from fairgate.models.raw_columns import as_table, is_raw
from fairgate.models.sensitive_features import Groups, distinct_rows
from fairgate.policy import Attribute, Policy

_OUTCOMES = (TN, FP, FN, TP)  # by label, then by decision
_FEWEST_ROWS, _MOST_ROWS, _MOST_CELLS = 30, 60_000, 12
_TREES = {"n_estimators": 30, "max_depth": 4, "learning_rate": 0.35, "min_child_weight": 10, "n_jobs": 1}
_WIDTH = 0.4  # in log odds. A wider one moves rows that are far from the cut-off, and spoils the ranking
_GAIN, _DAMPING = 3.0, 4.0  # a price is the shortfall so far, and the present one, in these parts
_MOST_PUSH = 4.0  # limits that no model can meet must not drown the log loss
_STIFFNESS = 0.25


@dataclass(frozen=True)
class LinearLimits:
    """Limit k holds while `constant[k]`, plus `slopes[k]` times the positive decisions by key, is at least zero."""

    key: Integers  # of each row: its cell and its label
    weight: Floats
    slopes: Floats  # (limits, keys)
    constant: Floats


def limits_on(
    groups: Groups, y: Integers, weight: Floats | None, terms: str | None, positive_is_favourable: bool, aim: float
) -> LinearLimits:
    """The rules on pairs of groups whose rates are linear in the decisions, moved `aim` of the way to parity."""
    default = Policy(attributes=tuple(Attribute(name=name) for name in groups.levels))
    policy = Policy.model_validate_json(terms) if terms else default
    cells, cell = distinct_rows(groups.codes)
    key, weight = 2 * cell + y, np.ones(len(y)) if weight is None else weight
    rows, totals = (np.bincount(key, each, 2 * len(cells)).reshape(-1, 2) for each in (None, weight))
    places = np.arange(len(cells))
    evidence = Evidence(
        tuple(groups.levels), groups.named(cells), ("0", "1"), places, 0 * places, 0 * places, rows.sum(axis=1)
    )
    found = []
    for bound in bind_rules(policy, GroupIndex(evidence, policy)):
        if bound.scope != "pair" or not bound.metric.follows_decisions or bound.rule.within:
            continue
        inside = bound.partition.of_cell + bound.partition.start == bound.members[:, :, None]
        for metric, *ends in bound.metric.terms(*bound.limits):
            least, most = (None if end is None else end + aim * (metric.parity - end) for end in ends)
            for form, _ in metric.constraints(least, most, positive_is_favourable):
                found += [_in_decisions(form, pair, rows, totals) for pair in inside]
    kept = np.array([each for each in found if each is not None]).reshape(-1, totals.size + 1)
    return LinearLimits(key, weight, kept[:, :-1], kept[:, -1])


def _in_decisions(form: Any, pair: Any, rows: Any, totals: Any) -> Floats | None:
    """Its slopes, and last its constant. None if a rate is among too few rows, or among rows that decisions pick."""
    slopes, constant = np.zeros(totals.shape), form.constant
    for (member, proportion), factor in form.terms.items():
        hits, among = (np.isin(_OUTCOMES, part).reshape(2, 2) * 1.0 for part in (proportion.hits, proportion.among))
        if (among[:, 0] != among[:, 1]).any() or rows[pair[member]].sum(axis=0) @ among[:, 0] < _FEWEST_ROWS:
            return None
        by_label = totals[pair[member]].sum(axis=0)
        slopes[pair[member]] += factor * (hits[:, 1] - hits[:, 0]) / (by_label @ among[:, 0])
        constant += factor * (by_label @ hits[:, 0]) / (by_label @ among[:, 0])
    return np.append(slopes.ravel(), constant)


def _likely_cells(X: Any, limits: LinearLimits) -> tuple[Integers, Floats]:
    """The largest cells, and how likely the features and the label make each for a row that is in one of them.

    A push by those chances has the mean of a push by the true cell. But it leaves the trees no noise to learn.
    """
    cell, label = np.divmod(limits.key, 2)
    sizes = np.bincount(cell)
    cells = np.sort(np.argsort(-sizes, kind="stable")[: min(_MOST_CELLS, (sizes >= _FEWEST_ROWS).sum())])
    if len(cells) < 2 or not len(limits.constant):
        return cells[:0], np.empty((len(cell), 0))
    inputs = np.column_stack([Encoder().fit_transform(as_table(X)) if is_raw(X) else X, label])
    rows = np.flatnonzero(np.isin(cell, cells))
    step = len(rows) // _MOST_ROWS + 1
    rows = np.union1d(rows[::step], np.unique(cell, return_index=True)[1][cells])
    model = XGBClassifier(**_TREES).fit(inputs[rows], cells.searchsorted(cell[rows]), sample_weight=limits.weight[rows])
    return cells, model.predict_proba(inputs)


class GapLoss:
    """Called once a round, by XGBoost or LightGBM. Rows near the cut-off are pushed, and the others hardly at all."""

    def __init__(
        self, limits: LinearLimits, X: Any, offset: float, selection_rate: float, learning_rate: float
    ) -> None:
        self._cells, self._chances = _likely_cells(X, limits)
        self._limits, self._offset, self._rate, self._pace = limits, offset, selection_rate, learning_rate
        self._is_common = np.isin(limits.key // 2, self._cells)
        self._pushes = limits.slopes / np.abs(limits.slopes).max(axis=1, keepdims=True, initial=1e-12)
        self._prices = np.zeros(len(limits.constant))
        self._weights: dict[str, Any] = (
            {"weights": limits.weight, "method": "inverted_cdf"} if np.ptp(limits.weight) else {}
        )

    def __call__(self, y: Floats, margins: Floats, sample_weight: Floats | None = None) -> tuple[Floats, Floats]:
        log_odds = margins + np.float32(self._offset)
        chance = expit(log_odds)
        gradient, curvature = chance - y, chance * (1 - chance)
        if (spread := log_odds.std()) > 1e-6:
            push = self._push(log_odds - np.quantile(log_odds, 1 - self._rate, **self._weights), spread)
            gradient, curvature = gradient - push, curvature + _STIFFNESS * np.abs(push)
        weight = 1 if sample_weight is None else sample_weight
        return gradient * weight, curvature * weight

    def _push(self, lead: Floats, spread: float) -> Floats:
        limits = self._limits
        positive = np.bincount(limits.key, limits.weight * expit(lead * (20 / spread)), limits.slopes.shape[1])
        shortfall = -(limits.slopes @ positive + limits.constant)
        self._prices = (self._prices + _GAIN * self._pace * shortfall).clip(0, _MOST_PUSH)
        by_key = (self._prices + _DAMPING * shortfall).clip(0, _MOST_PUSH) @ self._pushes
        side = expit(lead / _WIDTH)
        near, by_key = 4 * side * (1 - side), by_key.clip(-_MOST_PUSH, _MOST_PUSH)
        expected = self._chances @ by_key.reshape(-1, 2)[self._cells].astype(np.float32)
        push = np.where(self._is_common, np.where(limits.key % 2, expected[:, 1], expected[:, 0]), by_key[limits.key])
        return np.asarray(near * (push - np.average(push, weights=near * limits.weight)))
