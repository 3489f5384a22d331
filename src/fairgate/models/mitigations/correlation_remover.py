"""Fairlearn's correlation remover. Only its coefficients are kept, so serving needs no Fairlearn."""

from typing import Any

import numpy as np

from fairgate.metrics.arrays import Floats, Integers
from fairgate.models.mitigation import Mitigation, fit_learner
from fairgate.models.raw_columns import numbers_in, with_numbers, without_gaps
from fairgate.models.sensitive_features import Groups


class CorrelationRemover(Mitigation):
    """Take from each number `alpha` of what the row's groups predict of it."""

    library = "fairlearn"
    binary_only = False

    def __init__(self, estimator: Any = None, alpha: float = 1.0) -> None:
        self.estimator = estimator
        self.alpha = alpha

    @property
    def reads_groups(self) -> bool:
        return True

    def _fit(self, X: Floats, y: Integers, groups: Groups, weight: Floats | None) -> None:
        from fairlearn import preprocessing

        indicators, numbers = groups.indicators(), without_gaps(numbers_in(X))
        self.centre_ = indicators.mean(axis=0)
        remover = preprocessing.CorrelationRemover(sensitive_feature_ids=list(range(indicators.shape[1])))
        self.slopes_ = remover.fit(np.hstack([indicators - self.centre_, numbers])).beta_
        self.estimator_ = fit_learner(self.estimator, self._transform(X, groups), y, weight, groups.frame())

    def _transform(self, X: Floats, groups: Groups | None) -> Floats:
        assert groups is not None
        return with_numbers(X, numbers_in(X) - self.alpha * (groups.indicators() - self.centre_) @ self.slopes_)
