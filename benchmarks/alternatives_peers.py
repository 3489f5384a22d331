"""Each method's held-out scores at several settings, from the same XGBoost. None reads the group of a held-out row.

All are cut at one selection rate afterwards. The peers cannot aim at a rate, so they get the costs that go with it.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import pandas as pd
from fairlearn.reductions import DemographicParity, ErrorRate, ExponentiatedGradient, GridSearch
from oxonfair import DataDict, FairPredictor
from oxonfair import group_metrics as metrics
from sklearn.base import clone
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedKFold, cross_val_predict

from benchmarks.debiasing_peers import Scores
from fairgate.models.learners.catalogue import build
from fairgate.models.mitigations.fair_boosting import FairBoosting, blended
from fairgate.policy import Policy

OURS = "fairgate"
POLICY = Policy.parse(
    {"attribute": [{"name": "group"}], "rule": [{"metric": "disparate_impact", "min": 0.8, "max": 1.25}]}, ""
)


@dataclass
class Problem:
    X: np.ndarray
    y: np.ndarray
    group: np.ndarray
    held_X: np.ndarray
    sources: np.ndarray  # the feature of each column
    rate: float
    seed: int

    @property
    def learner(self):
        return build("xgboost", self.seed, {"n_estimators": 150, "max_depth": 4})

    @cached_property
    def plain(self):
        return self.learner.fit(self.X, self.y)

    @cached_property
    def cutoff(self) -> float:
        return float(np.quantile(self.plain.predict_proba(self.X)[:, 1], 1 - self.rate))

    def errors(self) -> ErrorRate:
        return ErrorRate(costs={"fp": self.cutoff, "fn": 1 - self.cutoff})


def fair_boosting(problem: Problem) -> Iterator[np.ndarray]:
    boosting = FairBoosting(problem.learner, selection_rate=problem.rate, policy=POLICY.model_dump_json())
    boosting.fit(problem.X, problem.y, sensitive_features=pd.DataFrame({"group": problem.group}))
    plain, fair = (each.predict_proba(problem.held_X)[:, 1] for each in (problem.plain, boosting))
    return (blended(plain, fair, share) for share in np.arange(1, 11) / 10)


def exponentiated_gradient(problem: Problem) -> Iterator[np.ndarray]:
    """Its members' mean score stands in for drawing one of them."""
    flagged = problem.plain.predict_proba(problem.X)[:, 1] > problem.cutoff
    gap = problem.rate - flagged[problem.group == 1].mean()
    for share in (0.6, 0.3, 0.05):
        reduction = ExponentiatedGradient(
            problem.learner, DemographicParity(difference_bound=share * gap), objective=problem.errors(), max_iter=10
        )
        reduction.fit(problem.X, problem.y, sensitive_features=problem.group)
        members = ((reduction.predictors_[at], weight) for at, weight in reduction.weights_.items() if weight)
        yield sum(weight * member.predict_proba(problem.held_X)[:, -1] for member, weight in members)


def grid_search(problem: Problem) -> Iterator[np.ndarray]:
    class WithCosts(DemographicParity):
        def default_objective(self):
            return problem.errors()

    share = problem.group.mean()  # its default limit is too coarse, but for a group that is small and hard to tell
    search = GridSearch(problem.learner, WithCosts(), grid_size=15, grid_limit=2 if share < 0.1 else 2 * share)
    search.fit(problem.X, problem.y, sensitive_features=problem.group)
    return (each.predict_proba(problem.held_X)[:, -1] for each in search.predictors_)


def oxonfair(problem: Problem, folds: bool) -> Iterator[np.ndarray]:
    """Its cut-offs follow inferred groups, and are fitted out of fold, or else on a quarter of the rows."""
    X, splitter = problem.X, StratifiedKFold(5 if folds else 4, shuffle=True, random_state=problem.seed)
    fitting, tuning = (slice(None), slice(None)) if folds else next(splitter.split(X, problem.y))
    scores, held = [], []
    for target in (problem.y, problem.group):
        is_plain = folds and target is problem.y
        model = problem.plain if is_plain else problem.learner.fit(X[fitting], target[fitting])
        held.append(model.predict_proba(problem.held_X))
        scores.append(
            cross_val_predict(clone(model), X, target, cv=splitter, method="predict_proba")
            if folds
            else model.predict_proba(X[tuning])
        )
    scores, held = np.hstack(scores).astype(float), np.hstack(held).astype(float)
    data = DataDict(problem.y[tuning], scores, problem.group[tuning])
    way = (
        "hybrid" if (scores[:, 3] > 0.5).any() else False
    )  # its quicker way needs each group to be likeliest somewhere
    predictor = FairPredictor(Scores(), data, inferred_groups=lambda rows: rows[:, 2:], use_fast=way)
    cost = metrics.Utility([0, problem.cutoff, 1 - problem.cutoff, 0], "Cost")
    for place, limit in enumerate((0.5, 0.65, 0.8, 0.85, 0.9, 0.93, 0.96)):
        predictor.fit(cost, metrics.disparate_impact, limit, recompute=not place)
        yield predictor.predict_proba(DataDict(np.zeros(len(held)), held.copy()))[:, :2] @ [-1, 1]


def feature_dropping(problem: Problem) -> Iterator[np.ndarray]:
    """Those that best tell the group go first."""
    strength = [abs(roc_auc_score(problem.group, column) - 0.5) for column in problem.X.T]
    ranked = pd.Series(strength).groupby(problem.sources).max().sort_values(ascending=False).index
    for count in (1, 2, 3, 5, 7, len(ranked) - 2):
        kept = ~np.isin(problem.sources, ranked[:count])
        yield problem.learner.fit(problem.X[:, kept], problem.y).predict_proba(problem.held_X[:, kept])[:, 1]


METHODS = {
    OURS: fair_boosting,
    "Fairlearn's exponentiated gradient": exponentiated_gradient,
    "Fairlearn's grid search": grid_search,
    "OxonFair, out of fold": partial(oxonfair, folds=True),
    "OxonFair, one validation set": partial(oxonfair, folds=False),
    "dropping features": feature_dropping,
}
