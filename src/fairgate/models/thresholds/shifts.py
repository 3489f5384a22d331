"""Fitting the shifts of log scores that cut-offs are, for every group and class at once."""

from typing import TYPE_CHECKING

import numpy as np
from scipy.optimize import minimize

from fairgate.metrics.arrays import Floats, Integers

if TYPE_CHECKING:
    from fairgate.models.thresholds.objective import SearchObjective

_BLUR = 0.6  # times the scores' spread and rows ** -0.2, as for a kernel density
_SHARPER = 4.0
_SHRINKAGE = 2.0  # over the rows: it holds the terms of small groups near zero, and leaves large ones free
_CARE = (0.0, 0.02, 0.15, 1.0)  # how much passing counts, in steps: each starts from the last, and may be the answer
_CAUTION = (2.0, 10.0, 50.0)  # how much avoiding a failure counts, in further steps that are taken while one is likely
_LIKELY_FAILURE = 0.02
_NOISE = 0.002
_STEPS = 40


def fit_shifts(logs: Floats, terms: Floats, search_objective: "SearchObjective") -> Floats:
    """Shifts of shape (1 + terms, classes): a constant, then one row for each term. The first class's are zero.

    Decisions are blurred over nearby scores. That gives the goal a gradient, and keeps a cut-off from settling in a
    gap between two rows that held-out data will not repeat.
    """
    basis = np.vstack([np.ones(len(logs)), terms.T])
    spread = float((logs - logs.mean(axis=1, keepdims=True)).std(axis=0).mean()) * 2
    blur = max(_BLUR * spread * len(logs) ** -0.2, 1e-3)
    shifts: Floats = np.zeros((len(basis), logs.shape[1]))
    shifts[0] = search_objective.neutral_shifts()

    def decisions(shifts: Floats) -> Integers:
        return np.asarray((logs + basis.T @ shifts).argmax(axis=1))

    shifts = _pinned(shifts, logs, basis, search_objective)
    if search_objective.point.is_fixed and len(basis) == 1:
        return shifts
    best, best_utility = shifts, search_objective.utility(decisions(shifts))
    for care in _CARE if search_objective.has_rules else _CARE[:1]:
        shifts, blurred = _climb(shifts, logs, basis, search_objective, care, blur)
        if care == _CARE[-1] and search_objective.utility(decisions(shifts)) < blurred - 5 * _NOISE:
            shifts, _ = _climb(
                shifts, logs, basis, search_objective, care, blur / _SHARPER
            )  # tied scores defeat a wide blur
        # A later step wins a near tie, as the blurred figures that it was fitted to are the steadier ones.
        if (utility := search_objective.utility(decisions(shifts))) > best_utility - _NOISE:
            best, best_utility = shifts, max(utility, best_utility)
    for caution in _CAUTION if len(basis) > 1 else ():
        if search_objective.assess(decisions(best)).failure_probability < _LIKELY_FAILURE:
            break
        shifts, _ = _climb(shifts, logs, basis, search_objective, _CARE[-1], blur, caution)
        if (utility := search_objective.utility(decisions(shifts))) > best_utility:
            best, best_utility = shifts, utility
    return best


def cut_at(values: Floats, rate: float, weight: Floats | None = None) -> float:
    """The point between two values that leaves above it the share nearest to `rate`. Ties stay on one side."""
    distinct, place = np.unique(values, return_inverse=True)
    if len(distinct) == 1:
        return float(distinct[0] + (1 if rate < 0.5 else -1))
    below = np.bincount(place, weight).cumsum()
    last = np.abs(1 - below[:-1] / below[-1] - rate).argmin()
    return float(distinct[last : last + 2].mean())


def _pinned(shifts: Floats, logs: Floats, basis: Floats, search_objective: "SearchObjective") -> Floats:
    """With the constant that a fixed operating point leaves no choice of."""
    if search_objective.point.is_fixed:
        shifts[0, 1] = -search_objective.fixed_cut(logs[:, 1] - logs[:, 0] + shifts[1:, 1] @ basis[1:])
    return shifts


def _climb(
    start: Floats,
    logs: Floats,
    basis: Floats,
    search_objective: "SearchObjective",
    care: float,
    blur: float,
    caution: float = 0,
) -> tuple[Floats, float]:
    scale = 1 / np.sqrt((basis**2).mean(axis=1, keepdims=True) + 0.01)
    pull = np.full((len(basis), 1), _SHRINKAGE / len(logs))
    pull[0] = 0
    sharpened = np.ascontiguousarray(logs.T) / blur

    def unpack(point: Floats) -> Floats:
        shifts = np.column_stack([np.zeros(len(basis)), point.reshape(len(basis), -1) * scale])
        return _pinned(shifts, logs, basis, search_objective)

    def loss(point: Floats) -> tuple[float, Floats]:
        shifts = unpack(point)
        margins = sharpened + (shifts.T / blur) @ basis
        shares = np.exp(margins - margins.max(axis=0))
        shares /= shares.sum(axis=0)
        value, slope = search_objective.blurred_utility(shares, care, caution)
        by_margin = shares * (slope - (slope * shares).sum(axis=0))
        if search_objective.point.is_fixed:  # the constant takes back whatever would change the selection rate
            by_margin -= by_margin.sum(axis=1, keepdims=True) * (near := shares.prod(axis=0) + 1e-12) / near.sum()
        gradient = basis @ by_margin.T / blur - 2 * pull * shifts
        return float((pull * shifts**2).sum()) - value, -(gradient[:, 1:] * scale).ravel()

    options = {"maxiter": _STEPS, "maxfun": 2 * _STEPS, "ftol": 1e-7, "gtol": 2e-5}
    found = minimize(loss, (start[:, 1:] / scale).ravel(), jac=True, method="L-BFGS-B", options=options)
    return unpack(found.x), -float(found.fun)
