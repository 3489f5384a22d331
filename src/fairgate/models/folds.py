"""Folds that keep a subject's rows together, and fits that run side by side."""

import os
from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeVar

import numpy as np
import pandas as pd
from joblib import cpu_count
from threadpoolctl import threadpool_limits

from fairgate.errors import InputError
from fairgate.metrics.arrays import Floats, Integers
from fairgate.workers import has_workers, parallel_map

Item = TypeVar("Item")
Result = TypeVar("Result")
_MOST_THREADS = 8


def assign_folds(y: Integers, cell: Integers, subjects: Integers | None, count: int, seed: int) -> Integers:
    """Each row's fold. Subjects are dealt out in turn, by class and then by group, so every fold has its share."""
    subject = np.arange(len(y)) if subjects is None else np.unique(subjects, return_inverse=True)[1]
    rarity = np.argsort(np.argsort(-np.bincount(y), kind="stable"), kind="stable")
    rarest, subject_cell = np.zeros((2, subject.max() + 1), dtype=int)
    np.maximum.at(rarest, subject, rarity[y])
    np.maximum.at(subject_cell, subject, cell + 1)
    order = np.lexsort((np.random.default_rng(seed).random(len(rarest)), subject_cell, rarest))
    return (np.argsort(order) % count)[subject]


def folds_in_time(time: Floats, subjects: Integers | None, count: int) -> Integers:
    """The later half of the rows, in `count` runs; -1 for the earlier half. A subject goes by their last row."""
    last = last_times(time, subjects)
    starts = np.quantile(last, np.linspace(0.5, 1, count, endpoint=False), method="lower")
    fold: Integers = np.searchsorted(np.unique(starts), last, side="left") - 1
    if (fold < 0).all():
        fold = (last == last.max()) - 1
    if (fold >= 0).all():
        raise InputError("The training rows all have one time, so they cannot be put in order. Check data.time.")
    return fold


def last_times(time: Floats, subjects: Integers | None) -> Floats:
    return time if subjects is None else pd.Series(time).groupby(subjects).transform("max").to_numpy()


def parallel_fit(work: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """Fits run at once, each on one thread, so that sums are added in the same order on every machine."""
    if has_workers():
        return parallel_map(partial(_on_one_thread, work), items)
    asked = os.environ.get("OMP_NUM_THREADS", "")
    threads = int(asked) if asked.isdecimal() and int(asked) else min(cpu_count(), _MOST_THREADS)
    return parallel_map(work, items, threads=threads)


def _on_one_thread(work: Callable[[Item], Result], item: Item) -> Result:
    with threadpool_limits(1):
        return work(item)
