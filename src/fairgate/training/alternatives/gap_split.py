"""Each gap between groups, and the gain in accuracy, split among the features by Shapley values of the decisions.

A walk starts at a donor, who is drawn from everyone, and takes on one person's features one at a time. All groups
walk from the same donors, so they start level, and the steps of two groups differ by the gap between them.
"""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
import pandas as pd

from fairgate.metrics.arrays import Flags, Floats, Integers
from fairgate.metrics.catalogue import FALSE_POSITIVE_RATE, METRICS, SENSITIVITY
from fairgate.policy import Policy
from fairgate.records.explanations import FeatureShare, GapSplit, GapSplits
from fairgate.values import value_key

Mixer = Callable[[Integers], Flags]  # from the row that lends each column of each made-up row, to its being positive

_PREDICTIONS, _PREDICTIONS_A_ROW = 150_000, 20
_FEWEST_WALKS, _MOST_WALKS = 40, 4000
_FEWEST_ROWS = 30
_MOST_GROUPS = 5  # of one attribute, the largest
_CELLS_AT_ONCE = 2_000_000
_PARITY = "statistical_parity_difference"
_ERROR_GAPS = {"equal_opportunity_difference": 1, "false_positive_rate_difference": 0}  # and the label of their rows
_ON_LABEL: dict[int, set[object]] = {
    1: {SENSITIVITY, *METRICS["false_negative_rate_ratio"].parts},
    0: {FALSE_POSITIVE_RATE},
}


def split_gaps(
    mix: Mixer,
    features: Sequence[str],
    groups: pd.DataFrame,
    y: Integers,
    weight: Floats | None,
    policy: Policy,
    positive_is_favourable: bool,
    seed: int,
    subjects: Integers | None = None,
) -> GapSplits | None:
    """`y` is -1 where there is no label. None if no two groups are large enough."""
    random, width = np.random.default_rng(seed), len(features)
    weight = np.ones(len(y)) if weight is None else weight
    pairs = list(_pairs(groups if subjects is None else groups[~pd.Series(subjects).duplicated().to_numpy()], policy))
    if not pairs:
        return None
    everyone = np.ones(len(y), dtype=bool)
    members = {(a, name): groups[a].isin([name]).to_numpy() for a, *names in pairs for name in names} | {None: everyone}
    strata = {
        (who, label): np.flatnonzero(inside & (y == label) & (weight > 0))
        for who, inside in members.items()
        for label in (-1, 0, 1)
    }
    strata = {key: rows for key, rows in strata.items() if len(rows)}
    budget = min(_PREDICTIONS, _PREDICTIONS_A_ROW * len(y) * width) // (width * len(strata))
    donors = _drawn(np.arange(len(y)), weight, int(np.clip(budget, _FEWEST_WALKS, _MOST_WALKS)), random)
    turns = random.permuted(np.tile(np.arange(width), (len(donors), 1)), axis=1)
    decided, start = (mix(np.repeat(rows[:, None], width, axis=1)) for rows in (np.arange(len(y)), donors))
    steps = {
        key: _steps(mix, _drawn(rows, weight, len(donors), random), donors, turns, start)
        for key, rows in strata.items()
    }

    def rate(who: object, labels: Sequence[int]) -> Floats | None:
        """The features' parts in it, and last the rate itself."""
        keys = [key for key in strata if key[0] == who and key[1] in labels]
        if sum(len(strata[key]) for key in keys) < _FEWEST_ROWS:
            return None
        own = [np.append(steps[key], np.average(decided[strata[key]], weights=weight[strata[key]])) for key in keys]
        return np.asarray(np.average(own, axis=0, weights=[weight[strata[key]].sum() for key in keys]))

    ruled = {part for rule in policy.rules for part in METRICS[rule.metric].parts}
    among = {_PARITY: (-1, 0, 1)} | {name: (label,) for name, label in _ERROR_GAPS.items() if ruled & _ON_LABEL[label]}
    gaps = []
    for attribute, group, reference in pairs:
        for metric, labels in among.items():
            one, other = rate((attribute, group), labels), rate((attribute, reference), labels)
            if one is not None and other is not None:
                gap = (one - other) * (1 if positive_is_favourable or metric != _PARITY else -1)
                pair = {"attribute": attribute, "group": group, "reference": reference, "metric": metric}
                gaps.append(GapSplit(**pair, gap=round(gap[-1], 4), shares=_shares(features, gap)))
    found, flagged = rate(None, (1,)), rate(None, (0,))
    accuracy = () if found is None or flagged is None else _shares(features, (found - flagged) / 2)
    return GapSplits(gaps=tuple(gaps), accuracy=accuracy)


def _pairs(people: pd.DataFrame, policy: Policy) -> Iterator[tuple[str, str, str]]:
    """Each group beside the reference, or beside the largest."""
    for attribute, column in people.items():
        settings, sizes = policy.settings_for(str(attribute)), column.value_counts()
        names = list(sizes.index[sizes >= max(_FEWEST_ROWS, policy.card.min_group_size)])
        names.sort(key=lambda name: value_key(name) != value_key(settings.merged(settings.reference or "")))
        yield from ((str(attribute), name, names[0]) for name in names[1:_MOST_GROUPS])


def _drawn(rows: Integers, weight: Floats, count: int, random: np.random.Generator) -> Integers:
    """Each about as often as its weight says."""
    rows = random.permutation(rows)
    marks = (np.arange(count) + 0.5) * weight[rows].sum() / count
    return random.permutation(rows[np.searchsorted(weight[rows].cumsum(), marks)])


def _steps(mix: Mixer, people: Integers, donors: Integers, turns: Integers, start: Flags) -> Floats:
    """The mean change in the decision as each feature is taken on. `turns` says when each is, in each walk."""
    width, totals = turns.shape[1], np.zeros(turns.shape[1])
    for part in np.array_split(np.arange(len(people)), min(len(people), 1 + len(people) * width**2 // _CELLS_AT_ONCE)):
        taken = turns[part, None, :] <= np.arange(width)[:, None]
        lenders = np.where(taken, people[part, None, None], donors[part, None, None])
        path = np.column_stack([start[part], mix(lenders.reshape(-1, width)).reshape(len(part), width)]).astype(float)
        totals += np.take_along_axis(np.diff(path, axis=1), turns[part], axis=1).sum(axis=0)
    return totals / len(people)


def _shares(features: Sequence[str], figures: Floats) -> tuple[FeatureShare, ...]:
    """Largest first. The walks are a sample, so what they miss of the true total is spread over the features."""
    parts, total = figures[:-1], figures[-1]
    parts = parts + (total - parts.sum()) * np.abs(parts) / (np.abs(parts).sum() or 1)
    order = np.argsort(-np.abs(parts), kind="stable")
    return tuple(FeatureShare(feature=features[at], share=round(parts[at], 4)) for at in order)
