"""Boosting with a term in its loss for the policy's gaps. It has one score and one cut-off, and reads no group."""

from typing import Any

import numpy as np
from scipy.special import expit, logit
from sklearn.base import clone

from fairgate.errors import InputError
from fairgate.metrics.arrays import Floats, Integers
from fairgate.models.introspection import last_step, library_of, resamples
from fairgate.models.learners.adapter import Adapter
from fairgate.models.mitigation import Mitigation, fit_learner, scores_of
from fairgate.models.sensitive_features import Groups

# For each library: its name for the plain loss, the option that asks for log odds, and its default learning rate.
_BOOSTERS = {"xgboost": ("binary:logistic", "output_margin", 0.3), "lightgbm": ("binary", "raw_score", 0.1)}


class FairBoosting(Mitigation):
    """`estimator` is XGBoost or LightGBM, or a pipeline that ends in one. Its settings and constraints are kept.

    The fit aims `aim` of the way from each limit to parity, with `selection_rate` of the rows positive. `share` is
    that fit's part in the score, and the rest is the plain fit's. `policy` is JSON; None is the default rules.
    """

    def __init__(
        self,
        estimator: Any = None,
        aim: float = 0.9,
        share: float = 1.0,
        selection_rate: float | None = None,
        policy: str | None = None,
        positive_is_favourable: bool = True,
    ) -> None:
        self.estimator = estimator
        self.aim = aim
        self.share = share
        self.selection_rate = selection_rate
        self.policy = policy
        self.positive_is_favourable = positive_is_favourable

    def bar(self) -> str | None:
        inner = self.estimator.estimator if isinstance(self.estimator, Adapter) else self.estimator
        if inner is not None and library_of(last_step(inner)[1]) not in _BOOSTERS:
            return "It needs XGBoost or LightGBM."
        if resamples(inner):
            return "The pipeline resamples the rows, so their groups are lost."
        return None

    def _fit(self, X: Floats, y: Integers, groups: Groups, weight: Floats | None) -> None:
        from xgboost import XGBClassifier

        from fairgate.models.thresholds.gap_loss import GapLoss, limits_on

        if fault := self.bar() or (not (0 <= self.aim <= 1 and 0 < self.share <= 1) and "aim and share go up to 1."):
            raise InputError(f"Fair boosting cannot be fitted. {fault}")
        plain = self.estimator or XGBClassifier(n_estimators=100, max_depth=3, learning_rate=0.1, n_jobs=1)
        fair = clone(plain)
        if isinstance(fair, Adapter):
            fair = fair.set_params(imbalance="cutoff") if hasattr(fair, "boosted_margins") else fair.estimator
        booster = _booster(fair, "estimator")
        plain_loss, self.option_, default_rate = _BOOSTERS[library_of(booster)]
        prevalence = float(np.average(y, weights=weight))
        self.offset_ = float(logit(prevalence))
        limits = limits_on(groups, y, weight, self.policy, self.positive_is_favourable, self.aim)
        loss = GapLoss(
            limits, X, self.offset_, self.selection_rate or prevalence, booster.learning_rate or default_rate
        )
        booster.set_params(objective=loss, **({"base_score": 0.5} if library_of(booster) == "xgboost" else {}))
        self.fair_ = fit_learner(fair, X, y, weight)
        for place in ("estimator", "estimator_"):  # the loss knows each training row's groups
            _booster(self.fair_, place).set_params(objective=plain_loss)
        self.plain_ = fit_learner(plain, X, y, weight) if self.share < 1 else None

    def _scores(self, X: Floats, groups: Groups | None) -> Floats:
        ask = getattr(self.fair_, "boosted_margins", self.fair_.predict)
        chance = expit(np.asarray(ask(X, **{self.option_: True}), dtype=float) + self.offset_)
        scores = np.column_stack([1 - chance, chance])
        return scores if self.plain_ is None else blended(scores_of(self.plain_, X), scores, self.share)


def blended(plain: Floats, fair: Floats, share: float) -> Floats:
    """Each rises with a feature if both do, so monotone constraints hold in the blend."""
    return (1 - share) * plain + share * fair


def _booster(learner: Any, place: str) -> Any:
    return last_step(getattr(learner, place) if isinstance(learner, Adapter) else learner)[1]
