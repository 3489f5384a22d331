"""Gate-aware cut-offs: as accurate as they can be while the held-out intervals are likely to lie inside the limits."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.special import expit

from fairgate.errors import InputError
from fairgate.metrics.arrays import Floats, Integers
from fairgate.models.introspection import is_monotone
from fairgate.models.mitigation import PostProcessor
from fairgate.models.preprocessing import Encoder
from fairgate.models.raw_columns import as_table, is_raw
from fairgate.models.sensitive_features import Groups
from fairgate.models.thresholds.membership import group_chances
from fairgate.models.thresholds.shifts import fit_shifts

if TYPE_CHECKING:
    from fairgate.models.thresholds.objective import SearchObjective
    from fairgate.policy import Policy

_BY = {"forbid": "nobody", "infer": "features", "allow": "group"}
_FEWEST_ROWS = 30  # a smaller group takes the pooled cut-off


class Cutoffs(PostProcessor):
    """Shift each class's log score by an amount that depends on:

    - `by="group"`: the row's groups, one term for each attribute. A missing group gets the mean term.
    - `by="features"`: how likely the features make each group. The groups are not read.
    - `by="nobody"`: nothing, which is one cut-off for all.
    """

    binary_only = False
    variants = ({"by": "group"}, {"by": "features"}, {"by": "nobody"})

    def __init__(self, estimator: Any = None, by: str = "group") -> None:
        self.estimator = estimator
        self.by = by

    @classmethod
    def variants_under(cls, policy: "Policy") -> Sequence[Mapping[str, Any]]:
        return ({"by": _BY[policy.protected_attributes_at_decision]},)

    def bar(self) -> str | None:
        if self.by == "features" and self.estimator is not None and is_monotone(self.estimator):
            return "A cut-off that follows the features would undo the estimator's monotone constraints."
        return None

    @property
    def reads_groups(self) -> bool:
        return self.by == "group" or bool(getattr(self.estimator, "reads_groups", False))

    @property
    def tuned_values(self) -> int:
        return int(self.shifts_[:, 1:].size)

    def cutoffs(self) -> dict[str, float]:
        """Binary: the score from which a row is positive. Otherwise: what each class's score is multiplied by."""
        shifts = {"all rows" if self.by == "nobody" else "pooled": self.shifts_[0]}
        if self.by == "group":
            titles = [f"{attribute} = {name}" for attribute, names in self.levels_.items() for name in names]
            shifts |= dict(zip(titles, self._shift(self._group_terms(np.eye(len(titles)))), strict=True))
        if len(self.classes_) == 2:
            return {title: float(expit(-shift[1])) for title, shift in shifts.items()}
        return {
            f"{title}, weight of {name}": float(np.exp(value))
            for title, shift in shifts.items()
            for name, value in zip(self.class_names_, shift, strict=True)
        }

    def _tune(
        self, scores: Floats, X: Floats, y: Integers, groups: Groups, search_objective: "SearchObjective"
    ) -> None:
        self._tuned_decisions(scores, X, y, groups, search_objective)

    def _tuned_decisions(
        self, scores: Floats, X: Floats, y: Integers, groups: Groups, search_objective: "SearchObjective"
    ) -> Integers:
        if self.by == "group":
            indicators = groups.indicators()
            sizes, owners = indicators.sum(axis=0), self._owners()
            self.centre_, self.adjusted_ = sizes / np.bincount(owners, sizes)[owners], sizes >= _FEWEST_ROWS
            terms = self._terms(X, groups)
        elif self.by == "features":
            self.encoder_ = Encoder().fit(as_table(X)) if is_raw(X) else None
            membership = search_objective.membership(self._as_numbers(X))
            self.membership_, self.centre_ = membership.models, membership.chances.mean(axis=0)
            terms = membership.chances - self.centre_
        elif self.by == "nobody":
            terms = self._terms(X, groups)
        else:
            raise InputError(f"by must be 'group', 'features' or 'nobody', not {self.by!r}.")
        self.class_names_ = list(search_objective.classes)
        logs = super()._margins(scores, X, groups)
        self.shifts_ = fit_shifts(logs, terms, search_objective)
        decisions: Integers = (logs + self._shift(terms)).argmax(axis=1)
        return decisions

    def _margins(self, scores: Floats, X: Floats, groups: Groups | None) -> Floats:
        return super()._margins(scores, X, groups) + self._shift(self._terms(X, groups))

    def _shift(self, terms: Floats) -> Floats:
        shift: Floats = self.shifts_[0] + terms @ self.shifts_[1:]
        return shift

    def _terms(self, X: Floats, groups: Groups | None) -> Floats:
        if self.by == "features":
            return np.asarray(group_chances(self.membership_, self._as_numbers(X)) - self.centre_)
        if self.by == "group" and groups is not None:
            return self._group_terms(groups.indicators())
        return np.empty((len(X), 0))

    def _as_numbers(self, X: Floats) -> Floats:
        return self.encoder_.transform(as_table(X)) if is_raw(X) and self.encoder_ else X

    def _group_terms(self, indicators: Floats) -> Floats:
        """Centred on the training shares, so that all zeros, for a missing or tiny group, is the pooled cut-off."""
        owners, own = self._owners(), indicators * self.adjusted_
        has_own = own @ (owners[:, None] == owners)
        return np.asarray((own - has_own * self.centre_)[:, self.adjusted_])

    def _owners(self) -> Integers:
        """The attribute of each group."""
        return np.repeat(np.arange(len(self.levels_)), [len(names) for names in self.levels_.values()])
