"""Fairlearn's grid search (Agarwal and others, 2018). Only its best predictor is kept and served."""

from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression

from fairgate.errors import InputError
from fairgate.metrics.arrays import Floats, Integers
from fairgate.models.mitigation import Mitigation, fit_learner
from fairgate.models.sensitive_features import Groups

_CONSTRAINTS = ("DemographicParity", "EqualizedOdds", "TruePositiveRateParity", "FalsePositiveRateParity")


class GridSearch(Mitigation):
    library = "fairlearn"
    variants = ({"constraints": "DemographicParity"}, {"constraints": "EqualizedOdds"})

    def __init__(
        self,
        estimator: Any = None,
        constraints: str = "DemographicParity",
        constraint_weight: float = 0.5,
        grid_size: int = 11,
        grid_limit: float = 1.0,
    ) -> None:
        self.estimator = estimator
        self.constraints = constraints
        self.constraint_weight = constraint_weight
        self.grid_size = grid_size
        self.grid_limit = grid_limit

    def _fit(self, X: Floats, y: Integers, groups: Groups, weight: Floats | None) -> None:
        from fairlearn import reductions

        if self.constraints not in _CONSTRAINTS:
            raise InputError(f"constraints must be one of {', '.join(_CONSTRAINTS)}, not {self.constraints!r}.")
        estimator = self.estimator or LogisticRegression(max_iter=1000)

        class ByPosition:
            """Fairlearn takes no raw columns, gaps or weights, so it is given the rows' numbers."""

            def fit(self, _: Any, labels: Integers, sample_weight: Floats) -> None:
                both = np.asarray(sample_weight) * (1 if weight is None else weight)
                self.fitted = fit_learner(estimator, X, np.asarray(labels), both / both.mean())

            def predict(self, _: Any) -> Any:
                return self.fitted.predict(X)

        sizes = {name: getattr(self, name) for name in ("constraint_weight", "grid_size", "grid_limit")}
        search = reductions.GridSearch(ByPosition(), getattr(reductions, self.constraints)(), **sizes)
        search.fit(np.arange(len(y))[:, None], y, sensitive_features=groups.cell)
        best = search.predictors_[search.best_idx_]
        # Where every row was given one label, Fairlearn fits a constant.
        self.estimator_ = best.fitted if isinstance(best, ByPosition) else fit_learner(estimator, X, y, weight)
