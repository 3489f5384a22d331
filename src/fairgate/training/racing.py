"""Grid search as a race: a setting stops once the folds so far show that it cannot usefully beat the leader."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fairgate.errors import InputError
from fairgate.metrics.arrays import Floats, Integers
from fairgate.metrics.scores import placements
from fairgate.models.folds import parallel_fit
from fairgate.models.learners.adapter import Adapter
from fairgate.models.mitigation import scores_of
from fairgate.training.cross_validation import Fold

Settings = Mapping[str, Any]
_WORTHWHILE = 0.003  # a smaller gain in AUROC is not worth more folds
_ROUNDS = "n_estimators"


@dataclass(frozen=True)
class Tuned:
    """A learner's best settings, and their out-of-fold scores."""

    name: str
    settings: Settings
    estimator: Any  # unfitted
    scores: Floats


@dataclass(frozen=True)
class _Fit:
    """One fit on one fold. Boosting's shorter settings are the first rounds of its longest."""

    name: str
    fold: Fold
    estimator: Any
    rounds: tuple[int | None, ...]


def race(
    name: str, grid: Sequence[Settings], build: Callable[[Settings], Any], folds: Sequence[Fold], y: Integers
) -> Tuned:
    scores = {at: np.zeros((len(y), y.max() + 1)) for at in range(len(grid))}
    done = 0
    while done < len(folds):
        families = _families(name, grid, list(scores))
        batch = folds[done:] if len(families) == 1 and (done or len(scores) == 1) else folds[done : done + 1]
        jobs = [(fold, family) for fold in batch for family in families]
        fits = [_Fit(name, fold, build(grid[family[-1]]), _rounds(grid, family)) for fold, family in jobs]
        for (fold, family), answers in zip(jobs, parallel_fit(_score, fits), strict=True):
            for at, answer in zip(family, answers, strict=True):
                scores[at][fold.held] = answer
        done += len(batch)
        if len(scores) > 1:
            seen = np.concatenate([fold.held for fold in folds[:done]])
            scores = {at: scores[at] for at in _contenders({at: of[seen] for at, of in scores.items()}, y[seen])}
    leader = next(iter(scores))
    return Tuned(name, grid[leader], build(grid[leader]), scores[leader])


def _families(name: str, grid: Sequence[Settings], running: Sequence[int]) -> list[list[int]]:
    """Settings that one fit can serve, the longest last."""
    if name != "xgboost" or not all(isinstance(one.get(_ROUNDS), int) and one[_ROUNDS] > 0 for one in grid):
        return [[at] for at in running]
    families: dict[str, list[int]] = {}
    for at in sorted(running, key=lambda at: grid[at][_ROUNDS]):
        families.setdefault(repr({**grid[at], _ROUNDS: None}), []).append(at)
    return list(families.values())


def _rounds(grid: Sequence[Settings], family: Sequence[int]) -> tuple[int | None, ...]:
    return (*(grid[at][_ROUNDS] for at in family[:-1]), None)


def _score(fit: _Fit) -> list[Floats]:
    try:
        fitted = fit.fold.fit(fit.estimator)
    except (ValueError, TypeError) as error:
        raise InputError(f"The learner {fit.name!r} cannot be fitted: {str(error).splitlines()[0]}") from None
    X = fit.fold.held_X
    return [scores_of(fitted, X) if end is None else _first_rounds(fitted, X, end) for end in fit.rounds]


def _first_rounds(fitted: Any, X: Floats, end: int) -> Floats:
    if isinstance(fitted, Adapter):
        return fitted.at_true_shares(_first_rounds(fitted.estimator_, X, end))
    return np.asarray(fitted.predict_proba(X, iteration_range=(0, end)), dtype=float)


def _contenders(scores: Mapping[int, Floats], y: Integers) -> list[int]:
    """The leader by AUROC, then those that may still beat it: DeLong's paired test, at two standard errors."""
    shares = {at: _auroc_shares(of, y) for at, of in scores.items()}
    leader, *others = sorted(shares, key=lambda at: -shares[at].sum())

    def may_win(at: int) -> bool:
        gain = shares[at] - shares[leader]
        error = np.sqrt(sum(gain[y == label].var() * (y == label).sum() for label in np.unique(y)))
        return bool((gain.sum() / 2 + 2 * error > _WORTHWHILE) or len(np.unique(y)) < 2)

    return [leader, *filter(may_win, others)]


def _auroc_shares(scores: Floats, y: Integers) -> Floats:
    """Each row's part in the mean one-against-rest AUROC. They add up to twice it: once for each side of a pair."""
    shares = np.zeros(len(y))
    labels = [1] if scores.shape[1] == 2 else range(scores.shape[1])
    for label in labels:
        score, inside = scores[:, label], y == label
        if inside.any() and not inside.all():
            distinct, rank = np.unique(score, return_inverse=True)
            found = placements(*(np.bincount(rank, side, len(distinct)) * 1.0 for side in (inside, ~inside)))
            shares += np.where(inside, found.beats[rank] / inside.sum(), found.beaten_by[rank] / (~inside).sum())
    return shares / len(labels)
