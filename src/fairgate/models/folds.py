"""Cross-validation folds that keep a subject's rows together, each with preprocessing fitted inside it."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
import pandas as pd
from joblib import cpu_count
from threadpoolctl import threadpool_limits

from fairgate.errors import InputError
from fairgate.metrics.arrays import Floats, Integers
from fairgate.models.encoding import Encoder
from fairgate.models.mitigation import fit_learner, scores_of
from fairgate.models.values import Kind
from fairgate.workers import has_workers, spread

if TYPE_CHECKING:
    from fairgate.models.rows import TrainingRows

Item = TypeVar("Item")
Result = TypeVar("Result")
_MOST_THREADS = 8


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
    def of(cls, rows: "TrainingRows", held: Integers, kinds: dict[str, Kind]) -> "Fold":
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


def assign_folds(y: Integers, cell: Integers, subjects: Integers | None, count: int, seed: int) -> Integers:
    """Each row's fold. Subjects are dealt out in turn, by class and then by group, so every fold has its share."""
    subject = np.arange(len(y)) if subjects is None else np.unique(subjects, return_inverse=True)[1]
    rarity = np.argsort(np.argsort(-np.bincount(y), kind="stable"), kind="stable")
    rarest, subject_cell = np.zeros((2, subject.max() + 1), dtype=int)
    np.maximum.at(rarest, subject, rarity[y])
    np.maximum.at(subject_cell, subject, cell + 1)
    order = np.lexsort((np.random.default_rng(seed).random(len(rarest)), subject_cell, rarest))
    return (np.argsort(order) % count)[subject]


def side_by_side(work: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """Fits run at once, each on one thread, so that sums are added in the same order on every machine."""
    if has_workers():
        return spread(partial(_on_one_thread, work), items)
    asked = os.environ.get("OMP_NUM_THREADS", "")
    threads = int(asked) if asked.isdecimal() and int(asked) else min(cpu_count(), _MOST_THREADS)
    return spread(work, items, threads=threads)


def _on_one_thread(work: Callable[[Item], Result], item: Item) -> Result:
    with threadpool_limits(1):
        return work(item)
