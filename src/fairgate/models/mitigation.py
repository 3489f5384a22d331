"""What a mitigation is. To add one, put a subclass of one of these in a new file under `mitigations/`."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.linear_model import LogisticRegression
from sklearn.utils.validation import check_is_fitted, validate_data

from fairgate.errors import InputError
from fairgate.metrics.arrays import Floats, Integers, log_scores
from fairgate.models.folds import assign_folds
from fairgate.models.raw_columns import is_raw
from fairgate.models.sensitive_features import Groups, only_known

if TYPE_CHECKING:
    from fairgate.models.thresholds.objective import SearchObjective
    from fairgate.policy.model import Policy


class Mitigation(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """A classifier of numeric rows, or raw ones, that is told each row's protected groups in training.

    Subclasses write `_fit` and `_scores`, in which labels are codes from 0. One that wraps a learner takes it as
    `estimator` and keeps it, fitted, as `estimator_`; one that is random takes `random_state`. Fitted state is plain
    numbers, text, arrays and estimators, and never rows.
    """

    binary_only: ClassVar[bool] = True
    variants: ClassVar[Sequence[Mapping[str, Any]]] = ({},)  # the settings that the search tries, out of fold
    library: ClassVar[str | None] = None  # one that fairgate does not install; no preset then tries it

    @classmethod
    def variants_under(cls, policy: "Policy") -> Sequence[Mapping[str, Any]]:
        return cls.variants

    def bar(self) -> str | None:
        """Why it cannot be applied to its estimator, if it cannot."""
        return None

    @property
    def reads_groups(self) -> bool:
        """Whether a prediction needs `sensitive_features`, which a policy may forbid."""
        return False

    def fit(self, X: Any, y: Any, *, sensitive_features: Any, sample_weight: Any = None) -> Self:
        X, codes, groups = self._begin(X, y, sensitive_features)
        self._fit(X, codes, groups, None if sample_weight is None else np.asarray(sample_weight, dtype=float))
        return self

    def predict_proba(self, X: Any, *, sensitive_features: Any = None) -> Floats:
        return self._scores(*self._request(X, sensitive_features))

    def predict(self, X: Any, *, sensitive_features: Any = None) -> Any:
        X, groups = self._request(X, sensitive_features)
        return self.classes_[self._decide(self._scores(X, groups), X, groups)]

    def margins(self, X: Any, *, sensitive_features: Any = None) -> Floats:
        """The log score of each class, shifted by any cut-offs."""
        X, groups = self._request(X, sensitive_features)
        return self._margins(self._scores(X, groups), X, groups)

    def _fit(self, X: Floats, y: Integers, groups: Groups, weight: Floats | None) -> None:
        raise NotImplementedError

    def _transform(self, X: Floats, groups: Groups | None) -> Floats:
        return X

    def _scores(self, X: Floats, groups: Groups | None) -> Floats:
        """A probability for each class. `groups` is None unless `reads_groups`."""
        return scores_of(self.estimator_, self._transform(X, groups), None if groups is None else groups.frame())

    def _margins(self, scores: Floats, X: Floats, groups: Groups | None) -> Floats:
        return log_scores(scores)

    def _decide(self, scores: Floats, X: Floats, groups: Groups | None) -> Integers:
        codes: Integers = self._margins(scores, X, groups).argmax(axis=1)
        return codes

    def _begin(self, X: Any, y: Any, sensitive_features: Any) -> tuple[Floats, Integers, Groups]:
        if not is_raw(X):
            X, y = validate_data(self, X, y, dtype=(np.float64, np.float32))
        self.classes_, codes = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise InputError("The label has one class only, so there is nothing to learn.")
        if self.binary_only and len(self.classes_) > 2:
            raise InputError(f"{type(self).__name__} is for binary labels only; this one has {len(self.classes_)}.")
        groups = Groups.learn(sensitive_features)
        _check_length(groups, X)
        self.levels_, self.cells_ = groups.levels, groups.cells
        return X, codes, groups

    def _request(self, X: Any, sensitive_features: Any) -> tuple[Floats, Groups | None]:
        check_is_fitted(self)
        X = X if is_raw(X) else validate_data(self, X, dtype=np.float64, reset=False)
        if not self.reads_groups:
            return X, None
        groups = Groups.apply(sensitive_features, self.levels_, self.cells_)
        _check_length(groups, X)
        return X, groups


class PostProcessor(Mitigation):
    """A mitigation that leaves the learner alone and changes how its scores become decisions.

    Subclasses write `_tune` and `_decide`. The search reuses the learner's out-of-fold scores and its one fit.
    """

    estimator: Any

    def tune(
        self, scores: Floats, X: Floats, y: Integers, sensitive_features: Any, search_objective: "SearchObjective"
    ) -> Integers:
        """Learn from out-of-fold scores, and return the decisions on those rows. `estimator_` is set afterwards."""
        X, codes, groups = self._begin(X, y, sensitive_features)
        return self._tuned_decisions(scores, X, codes, groups, search_objective)

    @property
    def tuned_values(self) -> int:
        """How many numbers were fitted to the out-of-fold scores: each makes them a little optimistic."""
        return 1

    def cutoffs(self) -> dict[str, float]:
        """The fitted rule in figures that a reviewer can read."""
        return {}

    def _tune(
        self, scores: Floats, X: Floats, y: Integers, groups: Groups, search_objective: "SearchObjective"
    ) -> None:
        """`goal.merit(decisions)` says how good any decisions on these rows are; higher is better."""
        raise NotImplementedError

    def _tuned_decisions(
        self, scores: Floats, X: Floats, y: Integers, groups: Groups, search_objective: "SearchObjective"
    ) -> Integers:
        self._tune(scores, X, y, groups, search_objective)
        return self._decide(scores, X, groups if self.reads_groups else None)

    def _fit(self, X: Floats, y: Integers, groups: Groups, weight: Floats | None) -> None:
        from fairgate.models.thresholds.objective import SearchObjective

        frame, fold = groups.frame(), assign_folds(y, groups.cell, None, 5, seed=0)
        scores = np.empty((len(y), len(self.classes_)))
        for held in (fold == number for number in np.unique(fold)):
            fitted = fit_learner(
                self.estimator, X[~held], y[~held], None if weight is None else weight[~held], frame[~held]
            )
            scores[held] = scores_of(fitted, X[held], frame[held])
        self._tune(scores, X, y, groups, SearchObjective.by_default(y, groups, scores, weight))
        self.estimator_ = fit_learner(self.estimator, X, y, weight, frame)


def fit_learner(estimator: Any, X: Floats, y: Integers, weight: Floats | None = None, groups: Any = None) -> Any:
    """A fitted copy of `estimator`, or of logistic regression if it is None."""
    fresh = LogisticRegression(max_iter=1000) if estimator is None else clone(estimator)
    extras = {} if weight is None else {"sample_weight": weight}
    if isinstance(fresh, Mitigation):
        extras["sensitive_features"] = groups
    return fresh.fit(X, y, **extras)


def scores_of(estimator: Any, X: Floats, groups: Any = None) -> Floats:
    """Class probabilities from a learner or a mitigation. A group that it never saw counts as missing."""
    if isinstance(estimator, Mitigation) and estimator.reads_groups:
        return estimator.predict_proba(X, sensitive_features=only_known(groups, estimator.levels_))
    return np.asarray(estimator.predict_proba(X), dtype=float)


def _check_length(groups: Groups, X: Floats) -> None:
    if len(groups.codes) != len(X):
        raise InputError(f"sensitive_features has {len(groups.codes)} rows, and X has {len(X)}.")
