"""The folds of the training rows, with preprocessing fitted inside each."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from fairgate.errors import InputError
from fairgate.metrics.arrays import Floats, Integers
from fairgate.models.feature_values import Kind
from fairgate.models.folds import assign_folds, folds_in_time, parallel_fit
from fairgate.models.mitigation import fit_learner, scores_of
from fairgate.models.preprocessing import Encoder
from fairgate.models.raw_columns import RawEncoder
from fairgate.models.sensitive_features import Groups
from fairgate.training.dataset import TrainingRows


@dataclass(frozen=True)
class Fold:
    """Rows to fit on and rows to score, encoded by an encoder that saw only the former."""

    encoder: Encoder
    X: Floats
    y: Integers
    weight: Floats | None
    groups: pd.DataFrame
    held: Integers  # positions among the rows that are scored out of fold
    held_X: Floats
    held_groups: pd.DataFrame

    def fit(self, estimator: Any) -> Any:
        return fit_learner(estimator, self.X, self.y, self.weight, self.groups)

    def scores(self, estimator: Any) -> Floats:
        return scores_of(self.fit(estimator), self.held_X, self.held_groups)


@dataclass(frozen=True)
class CrossValidation:
    """With times, a fold is fitted on the rows before it, and the earliest rows are never scored."""

    rows: TrainingRows
    number: Integers  # of each row's fold; -1 for none
    is_raw: bool = False
    without: Sequence[str] = ()  # features that are dropped

    @classmethod
    def of(cls, rows: TrainingRows, folds: int, seed: int, is_raw: bool) -> "CrossValidation":
        if rows.time is not None:
            return cls(rows, folds_in_time(rows.time, rows.subjects, folds), is_raw)
        return cls(rows, assign_folds(rows.y, Groups.learn(rows.groups).cell, rows.subjects, folds, seed), is_raw)

    @cached_property
    def positions(self) -> Integers:
        return np.flatnonzero(self.number >= 0)

    @cached_property
    def scored(self) -> TrainingRows:
        scored = self.rows.take(self.positions) if (self.number < 0).any() else self.rows
        if len(np.unique(scored.y)) < len(scored.classes):
            raise InputError(
                "A class is absent from the later half of the training rows, which the search is judged on."
            )
        return scored

    @cached_property
    def whole(self) -> Fold:
        """Fitted on every row, and scoring those that the folds do."""
        return self._fold(self.number >= -1, self.number >= 0, self.rows.kinds)

    @cached_property
    def folds(self) -> list[Fold]:
        encoder = self.whole.encoder
        used = self.rows.kinds if self.is_raw else {name: encoder.kinds_[name] for name in encoder.sources}
        fitting = np.not_equal if self.rows.time is None else np.less
        numbers = np.unique(self.number[self.positions])
        return [self._fold(fitting(self.number, each), self.number == each, used) for each in numbers]

    def fill(self, scores: Floats, estimator: Any, part: slice = slice(None)) -> Integers:
        """With the out-of-fold scores of these folds. Returns their rows."""
        folds = self.folds[part]
        for fold, answer in zip(folds, parallel_fit(partial(Fold.scores, estimator=estimator), folds), strict=True):
            scores[fold.held] = answer
        return np.concatenate([np.arange(0), *(fold.held for fold in folds)])

    def _fold(self, fitting: Any, held: Any, kinds: dict[str, Kind]) -> Fold:
        rows = self.rows
        if len(np.unique(rows.y[fitting])) < len(rows.classes):
            raise InputError("A class has too few people to be in every fold. Add rows, or merge it into another.")
        subjects, weight = (None if each is None else each[fitting] for each in (rows.subjects, rows.weight))
        kinds = {name: kind for name, kind in kinds.items() if self.is_raw or name not in self.without}
        encoder = RawEncoder(list(self.without)) if self.is_raw else Encoder()
        X = encoder.fit(rows.features[fitting], kinds=kinds, subjects=subjects).transform(rows.features)
        groups, places = rows.groups.astype("category"), np.flatnonzero(held[self.positions])
        return Fold(encoder, X[fitting], rows.y[fitting], weight, groups[fitting], places, X[held], groups[held])
