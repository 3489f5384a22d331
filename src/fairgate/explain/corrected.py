"""What changed for the people whom debiasing put right: the study's tests, and whether the groups converge."""

from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtr

from fairgate.explain.aggregates import rounded, shown_groups
from fairgate.explain.inputs import inputs_of
from fairgate.explain.local import lime_weights, neighbours_needed
from fairgate.metrics.arrays import Floats, Integers
from fairgate.records.explanations import ERRORS, Convergence, CorrectedCases, Error, FeatureShift
from fairgate.training.task import Trained

_SIGNIFICANT = 0.05
_ENOUGH_CASES = 20
_MOST_CASES_PER_GROUP = 40
_VALUES_TO_DRAW = 3_000_000
_MOST_DONORS = 5000
_MOST_INPUTS = 300
_MOST_FEATURES = 20


def corrected_cases(
    trained: Trained,
    frame: pd.DataFrame,
    truth: Integers,
    groups: pd.DataFrame,
    fewest: int,
    seed: int,
    apart: bool = False,
) -> CorrectedCases:
    """`frame` holds one row a person, in random order. `truth` is each row's class, or -1.

    With `apart`, corrected misses and corrected false alarms are not mixed.
    """
    models = (trained.baseline, trained.model)
    inputs = inputs_of(frame, *models)
    before, after = (model.predict_codes(inputs) for model in models)
    cases = np.flatnonzero((before != truth) & (after == truth))
    fewest = max(fewest, 2)
    errors: dict[Error, Any] = {"miss": truth[cases] == 1, "false_alarm": truth[cases] == 0}
    found = {
        (str(name), error): shown_groups(membership.iloc[cases].where(among), fewest)
        for name, membership in groups.items()
        for error, among in (errors if apart and len(trained.model.classes) == 2 else {None: cases >= 0}).items()
    }
    everyone = [members for shown in found.values() for members in shown.values()]
    if not everyone:
        caveat = f"No group has {fewest} corrected cases{' of one kind' * apart}, too few to support a conclusion."
        return CorrectedCases(cases=len(cases), caveat=caveat if len(cases) else "Debiasing corrected no case.")

    if inputs.shape[1] > _MOST_INPUTS:
        return CorrectedCases(cases=len(cases), caveat=f"LIME is left out of models with over {_MOST_INPUTS} inputs.")

    affordable = _VALUES_TO_DRAW // (len(everyone) * inputs.shape[1] * neighbours_needed(inputs.shape[1]))
    each = max(fewest, min(max(affordable, _ENOUGH_CASES), _MOST_CASES_PER_GROUP))
    taken = np.unique(np.concatenate([members[:each] for members in everyone]))
    pool = np.union1d(cases[taken], np.arange(min(len(inputs), _MOST_DONORS)))
    weights = lime_weights(models, inputs.iloc[pool], np.searchsorted(pool, cases[taken]), truth[cases[taken]], seed)

    shifts, convergence, caveats = [], [], []
    for (attribute, error), shown in found.items():
        by_group = {group: weights[:, np.searchsorted(taken, members[:each])] for group, members in shown.items()}
        shifts += _shifts(attribute, error, by_group, list(inputs.columns))
        if len(by_group) > 1:
            convergence.append(_convergence(attribute, error, list(by_group.values())))
        elif by_group or not apart:
            kind = f"corrected {ERRORS[error]}"
            caveats.append(f"Fewer than two groups of {attribute} have {fewest} {kind}, so none are compared.")
    if (smallest := min(each, *map(len, everyone))) < _ENOUGH_CASES:
        caveats.append(f"The smallest group's tests rest on {smallest} cases, too few to support a conclusion.")
    return CorrectedCases(
        cases=len(cases),
        explained=len(taken),
        shifts=tuple(shifts),
        convergence=tuple(convergence),
        group_distance_before=_mean([one.distance_before for one in convergence]),
        group_distance_after=_mean([one.distance_after for one in convergence]),
        caveat=" ".join(caveats) or None,
    )


def adjusted_p_values(weights: Floats) -> Floats:
    """A one-sample t-test of each column, with Bonferroni's correction. NaN where a column does not vary."""
    cases, columns = weights.shape
    error = weights.std(axis=0, ddof=1) / np.sqrt(cases)
    t = weights.mean(axis=0) / np.where(error > 1e-12, error, np.nan)
    return np.asarray(np.minimum(2 * stdtr(cases - 1, -np.abs(t)) * columns, 1))


def _shifts(attribute: str, error: Error, by_group: dict[str, Floats], names: list[str]) -> list[FeatureShift]:
    sizes = sum((np.abs(weights.mean(axis=1)).sum(axis=0) for weights in by_group.values()), np.zeros(len(names)))
    shifts = []
    for group, (before, after) in by_group.items():
        tests = [adjusted_p_values(weights) for weights in (before, after, after - before)]
        for column in np.argsort(-sizes, kind="stable")[:_MOST_FEATURES]:
            before_p, after_p, change_p = (None if np.isnan(p[column]) else rounded(p[column]) for p in tests)
            shifts.append(
                FeatureShift(
                    attribute=attribute,
                    group=group,
                    feature=names[column],
                    before=rounded(before[:, column].mean()),
                    after=rounded(after[:, column].mean()),
                    adjusted_p=change_p,
                    before_p=before_p,
                    after_p=after_p,
                    cases=len(before),
                    error=error,
                )
            )
    return shifts


def _convergence(attribute: str, error: Error, groups: Sequence[Floats]) -> Convergence:
    before, after = (likeness([weights[when] for weights in groups]) for when in (0, 1))
    return Convergence(
        attribute=attribute,
        distance_before=before[0],
        distance_after=after[0],
        overlap_before=before[1],
        overlap_after=after[1],
        error=error,
    )


def likeness(groups: Sequence[Floats]) -> tuple[float | None, float | None]:
    """Over the pairs of groups: the cosine distance of their mean weights, and the overlap of significant features."""
    means = [weights.mean(axis=0) for weights in groups]
    directions = [mean / length for mean in means if (length := np.linalg.norm(mean)) > 1e-12]
    significant = [adjusted_p_values(weights) < _SIGNIFICANT for weights in groups]
    return (
        _mean([1 - one @ other for one, other in combinations(directions, 2)]),
        _mean([(a & b).sum() / (a | b).sum() for a, b in combinations(significant, 2) if (a | b).any()]),
    )


def _mean(values: Sequence[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return round(float(np.mean(known)), 3) if known else None
