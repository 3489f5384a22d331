"""What the search needs of every learner: probabilities, sample weights, and a way to treat rare classes."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.linear_model import LogisticRegression
from sklearn.utils.validation import has_fit_parameter

from fairgate.metrics.arrays import Floats, Integers

_NEIGHBOURS = 5
_UNFELT = 1e-9  # scales the weights, so that SMOTE interpolates them without their changing who is a neighbour


class Adapter(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Any scikit-learn classifier, trained with SMOTE or class weights if asked. No sampler is kept.

    Probabilities are moved back to the true class shares afterwards, so a balanced fit does not overstate risk.
    """

    def __init__(self, estimator: Any, imbalance: str = "cutoff", random_state: int = 0) -> None:
        self.estimator = estimator
        self.imbalance = imbalance
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Floats | None = None) -> Self:
        codes: Integers
        self.classes_, codes = np.unique(y, return_inverse=True)
        weight = np.ones(len(codes)) if sample_weight is None else np.asarray(sample_weight, dtype=float)
        shares = np.bincount(codes, weight) / weight.sum()
        if self.imbalance == "smote":
            X, codes, weight = self._oversample(X, codes, weight)
        elif self.imbalance == "class_weight":
            weight = weight / (len(shares) * shares[codes])
        self.prior_ratio_ = shares / (np.bincount(codes, weight) / weight.sum())
        self.estimator_ = self._fit_weighted(X, codes, weight)
        if not hasattr(self.estimator_, "predict_proba"):
            self.platt_ = LogisticRegression(max_iter=1000).fit(self._margins(X), codes, sample_weight=weight)
        return self

    def predict_proba(self, X: Any) -> Floats:
        raw = (
            self.platt_.predict_proba(self._margins(X)) if hasattr(self, "platt_") else self.estimator_.predict_proba(X)
        )
        return self.at_true_shares(raw)

    def at_true_shares(self, raw: Floats) -> Floats:
        scores: Floats = raw * self.prior_ratio_
        return np.asarray(scores / scores.sum(axis=1, keepdims=True))

    def predict(self, X: Floats) -> Any:
        return self.classes_[self.predict_proba(X).argmax(axis=1)]

    def _margins(self, X: Floats) -> Floats:
        return np.asarray(self.estimator_.decision_function(X), dtype=float).reshape(len(X), -1)

    def _fit_weighted(self, X: Floats, y: Integers, weight: Floats) -> Any:
        estimator = clone(self.estimator)
        if np.ptp(weight) == 0:
            return estimator.fit(X, y)
        if has_fit_parameter(estimator, "sample_weight"):
            return estimator.fit(X, y, sample_weight=weight)
        rows = self._resampled(weight)
        return estimator.fit(X[rows], y[rows])

    def _resampled(self, weight: Floats) -> Integers:
        """Systematic resampling: each row appears as often as its weight says, to within one."""
        marks = (np.arange(len(weight)) + np.random.default_rng(self.random_state).random()) * weight.mean()
        return np.asarray(np.searchsorted(weight.cumsum(), marks).clip(max=len(weight) - 1))

    def _oversample(self, X: Floats, y: Integers, weight: Floats) -> tuple[Floats, Integers, Floats]:
        from imblearn.over_sampling import SMOTE

        neighbours = min(_NEIGHBOURS, int(np.bincount(y).min()) - 1)
        if neighbours < 1:
            return X, y, weight
        sampler = SMOTE(k_neighbors=neighbours, random_state=self.random_state)
        rows, y = sampler.fit_resample(np.column_stack([X, weight * _UNFELT]), y)
        return rows[:, :-1].astype(X.dtype), y, (rows[:, -1] / _UNFELT).round(12)
