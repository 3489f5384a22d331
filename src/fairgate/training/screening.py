"""Before training: which single features reveal a protected attribute, and which give the label away.

A feature is cut into levels, with missing as a level of its own. Each level is scored by its class shares in the other
folds, so every figure comes from a small table of counts and no model is fitted.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from fairgate import tables
from fairgate.errors import InputError
from fairgate.metrics.arrays import Floats, Integers
from fairgate.metrics.scores import placements
from fairgate.models.feature_values import Kind, as_keys, as_numbers, kinds_of
from fairgate.policy.model import Policy
from fairgate.project.config import Config
from fairgate.records.screening import Association, Screening
from fairgate.tables import people_in

PROXY_AUROC = 0.65
LEAK_AUROC = 0.98
# A column can define the label for some people only, as a lab value past its diagnostic limit does. Its AUROC then
# looks ordinary, but it marks much of a class with next to no mistakes, which an honest predictor does not.
LEAK_SETTLED_SHARE = 0.5
_SETTLED_PRECISION = 0.98
_SETTLED_FALSE_RATE = 0.001
_SETTLED_ROWS = 50
_SETTLED_OTHER_ROWS = 100

_MOST_ROWS = 200_000
_FEWEST_IN_CLASS = 10
_FOLDS = 5
_MOST_BINS = 256
_ROWS_PER_BIN = 30


@dataclass(frozen=True)
class _Separation:
    """How well one feature tells one class from the rest."""

    code: int
    rows: int
    other_rows: int
    auroc: float
    settled: float


@dataclass(frozen=True)
class _Feature:
    name: str
    levels: Integers
    ranks: Integers | None  # of a number without gaps, where plain order can beat coarse bins

    @classmethod
    def of(cls, name: str, column: pd.Series, kind: Kind) -> Self:
        """The column as a learner will read it."""
        ordered = kind != "category"
        if ordered:
            codes = pd.factorize(as_numbers(column, kind), sort=True)[0] + 1
        else:
            places, keys = as_keys(column)
            codes = np.where(places == keys.index(""), 0, places + 1)
        sizes = np.bincount(codes)
        if ordered:
            bins = np.clip(len(codes) // _ROWS_PER_BIN, 4, _MOST_BINS)
            middle = np.cumsum(sizes) - sizes / 2
            level = 1 + (middle * bins / len(codes)).astype(np.intp)
        else:
            common = sizes >= _FOLDS
            level = np.where(common, 1 + np.cumsum(common), 1)
        level[0] = 0
        few_rows = len(codes) < _MOST_BINS * _ROWS_PER_BIN
        return cls(name, level[codes], codes if ordered and few_rows and not sizes[0] else None)

    def separations(self, target: Integers, folds: Integers, fewest: int) -> list[_Separation]:
        """One for each class with at least `fewest` rows on both sides. A target of -1 is unknown."""
        known = target >= 0
        target = target[known]
        sizes = np.bincount(target)
        judged = np.flatnonzero((sizes >= fewest) & (len(target) - sizes >= fewest))
        if not len(judged):
            return []
        counts = _tally(self.levels[known] * _FOLDS + folds[known], target, multiple_of=_FOLDS)
        by_fold = counts.reshape(-1, _FOLDS, len(sizes))
        elsewhere = (by_fold.sum(axis=1, keepdims=True) - by_fold).reshape(counts.shape)
        shares = (elsewhere + sizes / len(target)) / (elsewhere.sum(axis=1, keepdims=True) + 1)
        in_order = None if self.ranks is None else _tally(self.ranks[known], target)
        found = []
        for code in judged.tolist():
            hits, misses = _roc(counts, code, shares[:, code])
            auroc = _area(hits, misses)
            if in_order is not None:
                area = _area(*_roc(in_order, code, np.arange(len(in_order), dtype=float)))
                auroc = max(auroc, area, 1 - area)
            found.append(_Separation(code, int(hits[-1]), int(misses[-1]), auroc, _settled(hits, misses)))
        return found


def _tally(cells: Integers, target: Integers, multiple_of: int = 1) -> Floats:
    height, width = (cells.max() // multiple_of + 1) * multiple_of, target.max() + 1
    return np.bincount(cells * width + target, minlength=height * width).reshape(height, width).astype(float)


def _roc(counts: Floats, code: int, scores: Floats) -> tuple[Floats, Floats]:
    """Rows of the class, and other rows, at or above each score."""
    step = np.unique(-scores, return_inverse=True)[1] + 1
    hits = np.bincount(step, counts[:, code]).cumsum(dtype=float)
    return hits, np.bincount(step, counts.sum(axis=1)).cumsum(dtype=float) - hits


def _area(hits: Floats, misses: Floats) -> float:
    return float(placements(np.diff(hits)[::-1], np.diff(misses)[::-1]).auroc)


def _settled(hits: Floats, misses: Floats) -> float:
    clean = (misses <= _SETTLED_FALSE_RATE * misses[-1]) & (hits >= _SETTLED_PRECISION * (hits + misses))
    marked = hits[clean].max()
    return float(marked / hits[-1]) if marked >= _SETTLED_ROWS and misses[-1] >= _SETTLED_OTHER_ROWS else 0.0


def screen(frame: pd.DataFrame, features: Sequence[str], config: Config, policy: Policy) -> Screening:
    """Name the proxies among `features`. Raise InputError on a leak that `accept_leaks` does not name."""
    names = list(frame.columns)
    accepted = {tables.find_column(names, name) for name in config.data.accept_leaks}
    if len(frame) > _MOST_ROWS:
        frame = frame.sample(_MOST_ROWS, random_state=0)
    folds = _folds(frame, config.data.subject)
    columns = [_Feature.of(name, frame[name], kind) for name, kind in kinds_of(frame[list(features)]).items()]

    label = tables.find_column(names, config.data.label)
    target, classes = tables.encode_labels(frame[label], config.data.positive)
    leaks = [leak for column in columns if (leak := _leak(column, label, target, classes, folds))]
    if refused := [leak for leak in leaks if leak.feature not in accepted]:
        raise InputError(_refusal(refused))

    groups = tables.group_frame(frame, policy.attributes)
    fewest = max(policy.card.min_group_size, _FEWEST_IN_CLASS)
    proxies = []
    for attribute, (_, membership) in zip(policy.attributes, groups.items(), strict=True):
        itself = tables.find_column(names, attribute.name)
        target, values = pd.factorize(membership, sort=True)
        for column in columns:
            found = [] if column.name == itself else column.separations(target, folds, fewest)
            if best := max(filter(_is_proxy, found), key=lambda one: one.auroc, default=None):
                proxies.append(
                    Association(
                        feature=column.name, target=attribute.name, strength=best.auroc, value=values[best.code]
                    )
                )
    return Screening(proxies=tuple(sorted(proxies, key=lambda one: -one.strength)), accepted_leaks=tuple(leaks))


def _folds(frame: pd.DataFrame, subject: str | None) -> Integers:
    """A subject's rows share a fold, or anything constant for a subject would seem to predict its label."""
    return np.random.default_rng(0).permutation(len(frame))[people_in(frame, subject)] % _FOLDS


def _is_proxy(found: _Separation) -> bool:
    # The largest variance that an AUROC can have, so that a small group does not name features by chance.
    error = np.sqrt(found.auroc * (1 - found.auroc) / min(found.rows, found.other_rows))
    return bool(found.auroc >= PROXY_AUROC and found.auroc - 3 * error > 0.5)


def _leak(
    column: _Feature, label: str, target: Integers, classes: Sequence[str], folds: Integers
) -> Association | None:
    found = column.separations(target, folds, _FEWEST_IN_CLASS)
    if not found:
        return None
    # Ruling the outcome out for most people is ordinary: think of men, and a label of pregnancy.
    outcomes = [one for one in found if one.rows < one.other_rows or (len(classes) == 2 and one.code == 1)] or found
    best = max(outcomes, key=lambda one: (one.settled, one.code))
    if best.settled < LEAK_SETTLED_SHARE and min(one.auroc for one in found) < LEAK_AUROC:
        return None
    return Association(
        feature=column.name, target=label, strength=best.auroc, value=classes[best.code], settled=best.settled
    )


def _refusal(leaks: Sequence[Association]) -> str:
    lines = [f"Training stopped, because a single column gives away the label {leaks[0].target!r}:"]
    for leak in leaks:
        marks = f", and marks {leak.settled:.0%} of class {leak.value!r} almost without error" if leak.settled else ""
        lines.append(f"  {leak.feature!r} alone has an AUROC of {leak.strength:.3f}{marks}.")
    lines.append(
        "A column that defines the label, or is filled in after it, makes a model look better and fairer than it will "
        "be in use. Under [data] in fairgate.toml, add it to `drop` (or take it out of `features`). If it really is "
        "known when the decision is made, add it to `accept_leaks`, and the model card will say so."
    )
    return "\n".join(lines)
