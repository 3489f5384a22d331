"""A fold of the training rows, with preprocessing fitted inside it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from fairgate.errors import InputError
from fairgate.metrics.arrays import Floats, Integers
from fairgate.models.feature_values import Kind
from fairgate.models.mitigation import fit_learner, scores_of
from fairgate.models.preprocessing import Encoder
from fairgate.training.dataset import TrainingRows


@dataclass(frozen=True)
class Fold:
    """Rows to fit on and rows to score, encoded by an encoder that saw only the former."""

    encoder: Encoder
    X: Floats
    y: Integers
    weight: Floats | None
    groups: pd.DataFrame
    held: Integers  # positions among all the training rows
    held_X: Floats
    held_groups: pd.DataFrame

    @classmethod
    def of(cls, rows: TrainingRows, held: Integers, kinds: dict[str, Kind]) -> "Fold":
        fitting = np.setdiff1d(np.arange(len(rows.y)), held, assume_unique=True)
        if len(np.unique(rows.y[fitting])) < len(rows.classes):
            raise InputError("A class has too few people to be in every fold. Add rows, or merge it into another.")
        subjects = None if rows.subjects is None else rows.subjects[fitting]
        encoder = Encoder().fit(rows.features.iloc[fitting], kinds=kinds, subjects=subjects)
        X, groups = encoder.transform(rows.features), rows.groups.astype("category")
        weight = None if rows.weight is None else rows.weight[fitting]
        return cls(encoder, X[fitting], rows.y[fitting], weight, groups.iloc[fitting], held, X[held], groups.iloc[held])

    def fit(self, estimator: Any) -> Any:
        return fit_learner(estimator, self.X, self.y, self.weight, self.groups)

    def scores(self, estimator: Any) -> Floats:
        return scores_of(self.fit(estimator), self.held_X, self.held_groups)
