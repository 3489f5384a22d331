"""Plain models that may be fairer: without the features that drive a gap, or with simpler settings."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from copy import copy
from typing import Any

import numpy as np

from fairgate.errors import unknown_name
from fairgate.metrics.arrays import Flags, Integers
from fairgate.models.introspection import last_step
from fairgate.models.learners.adapter import Adapter
from fairgate.models.mitigation import PostProcessor
from fairgate.models.raw_columns import is_raw
from fairgate.policy import Policy
from fairgate.tables import find_column
from fairgate.training.alternatives.gap_split import split_gaps
from fairgate.training.cross_validation import CrossValidation

_COUNTS = (1, 2, 3, 5)  # of the features that are dropped together
_LEAST_GAP, _LEAST_WORTH = 0.002, 0.005
_SIMPLER: dict[str, Callable[[Any], Sequence[Any]]] = {
    "max_depth": lambda depth: [each for each in (2, 4) if not depth or not 0 < depth <= each],
    "n_estimators": lambda trees: [max((trees or 100) // 4, 1)],
    "C": lambda c: [c / 30, c / 1000],
    "alpha": lambda alpha: [alpha * 30] if alpha else [],
}


def simpler_settings(learner: Any) -> list[dict[str, Any]]:
    prefix, last = last_step(learner.estimator if isinstance(learner, Adapter) else learner)
    own = last.get_params(deep=False)
    return [{prefix + name: value} for name in _SIMPLER if name in own for value in _SIMPLER[name](own[name])]


def features_to_drop(
    plain: PostProcessor, validation: CrossValidation, policy: Policy, named: Mapping[str, Sequence[Any]], seed: int
) -> list[tuple[str, ...]]:
    """Growing sets of those that widen the gaps most for what they add to accuracy; or each of those `named`."""
    features = list(dict.fromkeys(validation.whole.encoder.sources))
    for setting in named.keys() - {"features"}:
        raise unknown_name("setting", setting, ["features"], "the mitigation 'drop_features'")
    if named:
        return [(find_column(features, str(name)),) for name in named["features"] if len(features) > 1]
    fold, rows, rule = validation.folds[-1], validation.scored, copy(plain)
    X: Any = fold.held_X
    rule.estimator_, sources = fold.fit(plain.estimator), fold.encoder.sources
    rule.n_features_in_ = len(sources)  # a fold may know fewer categories than all the rows do

    def mix(lenders: Integers) -> Flags:
        if not is_raw(X):
            mixed = np.take_along_axis(X, lenders[:, list(map(features.index, sources))], axis=0)
        else:
            mixed = np.empty(len(lenders), X.dtype)
            for name in sources:
                mixed[name] = X[name][lenders[:, features.index(name)]]
        return np.asarray(rule.predict(mixed) == 1)

    weight = None if rows.weight is None else rows.weight[fold.held]
    if not (found := split_gaps(mix, features, fold.held_groups, rows.y[fold.held], weight, policy, True, seed)):
        return []
    harm, worth = Counter[str](), {each.feature: each.share for each in found.accuracy}
    widest = max((abs(split.gap) for split in found.gaps), default=0) or 1
    for split in found.gaps:
        harm.update({each.feature: each.share * split.gap / widest for each in split.shares})
    ranked = [name for name in features if harm[name] > _LEAST_GAP]
    ranked.sort(key=lambda name: -harm[name] / (max(worth.get(name, 0), 0) + _LEAST_WORTH))
    sets = (tuple(ranked[: min(count, len(features) - 1)]) for count in _COUNTS)
    return list(filter(None, dict.fromkeys(sets)))
