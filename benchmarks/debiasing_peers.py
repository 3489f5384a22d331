"""Fairlearn, OxonFair and AIF360 on the same rows, features and tuned XGBoost as fairgate, at several settings each."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from fairlearn.postprocessing import ThresholdOptimizer
from fairlearn.reductions import DemographicParity, ExponentiatedGradient
from oxonfair import DataDict, FairPredictor
from oxonfair import group_metrics as metrics
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.model_selection import StratifiedKFold, cross_val_predict

from fairgate.models.mitigations.reweighing import independence_weights

Decisions = Iterator[tuple[str, np.ndarray]]


@dataclass
class Split:
    learner: Any  # fitted on all the training rows
    X: np.ndarray
    y: np.ndarray
    group: np.ndarray  # codes
    held_X: np.ndarray
    held_group: np.ndarray
    seed: int

    def scores(self, learner: Any, target: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Out of fold on the training rows, and on the held-out rows."""
        folds = StratifiedKFold(5, shuffle=True, random_state=self.seed)
        out_of_fold = cross_val_predict(clone(learner), self.X, target, cv=folds, method="predict_proba")
        return out_of_fold.astype(float), learner.predict_proba(self.held_X).astype(float)

    def reweighed(self) -> np.ndarray:
        weights = independence_weights(self.y, self.group, None)
        return clone(self.learner).fit(self.X, self.y, sample_weight=weights).predict_proba(self.held_X)[:, 1]


class Scores(ClassifierMixin, BaseEstimator):
    """A classifier whose input is its scores."""

    def fit(self, X: np.ndarray, y: np.ndarray) -> "Scores":
        self.classes_ = np.arange(2)
        return self

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        return np.asarray(X)[:, :2].copy()


def with_the_attribute(split: Split) -> Decisions:
    """For balanced accuracy."""
    scores, held = split.scores(split.learner, split.y)
    for constraint in ("equalized_odds", "true_positive_rate_parity", "demographic_parity"):
        optimizer = ThresholdOptimizer(
            estimator=Scores(),
            constraints=constraint,
            objective="balanced_accuracy_score",
            predict_method="predict_proba",
        ).fit(scores, split.y, sensitive_features=split.group)
        decisions = optimizer.predict(held, sensitive_features=split.held_group, random_state=split.seed)
        yield f"Fairlearn, {constraint}", decisions
    request = DataDict(np.zeros(len(held)), held, split.held_group)  # it asks for labels that it does not read
    for name in ("demographic_parity", "equal_opportunity", "equalized_odds"):
        predictor = FairPredictor(Scores(), DataDict(split.y, scores, split.group))
        for limit in (0.01, 0.02, 0.04):
            predictor.fit(metrics.balanced_accuracy, getattr(metrics, name), limit, recompute=limit == 0.01)
            yield f"OxonFair, {name} within {limit}", predictor.predict(request)
    yield "AIF360, reweighing", split.reweighed() >= split.y.mean()


def without_the_attribute(split: Split) -> Decisions:
    """For accuracy."""
    inferrer = clone(split.learner).fit(split.X, split.group)
    both = zip(split.scores(split.learner, split.y), split.scores(inferrer, split.group), strict=True)
    scores, held = map(np.hstack, both)
    predictor = FairPredictor(
        Scores(), DataDict(split.y, scores, split.group), inferred_groups=lambda rows: rows[:, 2:], use_fast="hybrid"
    )
    for limit in (0.8, 0.9, 0.95):
        predictor.fit(metrics.accuracy, metrics.disparate_impact, limit, recompute=limit == 0.8)
        yield f"OxonFair, inferred groups, DI at least {limit}", predictor.predict(DataDict(np.zeros(len(held)), held))
    reduction = ExponentiatedGradient(clone(split.learner), DemographicParity(difference_bound=0.005), max_iter=15)
    reduction.fit(split.X, split.y, sensitive_features=split.group)
    yield "Fairlearn, exponentiated gradient (randomised)", reduction.predict(split.held_X, random_state=split.seed)
    yield "AIF360, reweighing", split.reweighed() >= 0.5
