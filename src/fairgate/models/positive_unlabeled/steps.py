"""The steps of positive-unlabelled learning that turn recorded labels into targets, and scores into cut-offs."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit, logit
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression

from fairgate.errors import InputError
from fairgate.metrics.arrays import Flags, Floats, Integers

UNDECIDED = -1
NOBODY = 1.000001  # a cut-off that no probability reaches
_MOST_ROWS_A_TREE = 20_000


def linear_log_odds(X: Floats, recorded: Flags, weight: Floats) -> Floats:
    """From a GLM of recorded cases against all other rows. They rise with the gap, 2p - 1, and do not saturate."""
    return np.asarray(LogisticRegression(max_iter=1000).fit(X, recorded, weight).decision_function(X), dtype=float)


def reliable_negatives(log_odds: Floats, recorded: Flags, quantile: float) -> Flags:
    """Step 1: the unlabelled rows below that quantile of the recorded cases."""
    reliable: Flags = ~recorded & (log_odds < np.quantile(log_odds[recorded], quantile))
    if not reliable.any():
        raise InputError("No row looks less like a case than the recorded cases do. Raise negative_quantile.")
    return reliable


def forest_gaps(X: Floats, recorded: Flags, reliable: Flags, weight: Floats, seed: int) -> Floats:
    """2p - 1 from a forest of recorded cases against reliable negatives; for those rows themselves, out of bag."""
    known = recorded | reliable
    forest = RandomForestClassifier(
        min_samples_leaf=5, max_samples=min(known.sum(), _MOST_ROWS_A_TREE), oob_score=True, random_state=seed
    ).fit(X[known], recorded[known], weight[known])
    chance = forest.predict_proba(X)[:, 1]
    chance[known] = forest.oob_decision_function_[:, 1]
    return np.asarray(2 * chance - 1)


def pseudo_labels(
    gaps: Floats, log_odds: Floats, recorded: Flags, reliable: Flags, weight: Floats, share: float
) -> Integers:
    """Step 2, for one group in which `share` of the unlabelled rows are cases: 1, 0 or UNDECIDED for each row."""
    labels = np.select([recorded, reliable], [1, 0], UNDECIDED)
    lowest_positive = gaps[recorded].min() if recorded.any() else 0
    eligible = np.flatnonzero((labels == UNDECIDED) & (gaps > lowest_positive))
    ranked = eligible[np.lexsort((-log_odds[eligible], -gaps[eligible]))]
    labels[ranked[weight[ranked].cumsum() - weight[ranked] / 2 <= share * weight[~recorded].sum()]] = 1
    labels[(labels == UNDECIDED) & (gaps < gaps[reliable].max(initial=-1))] = 0
    return labels


def hidden_chances(log_odds: Floats, weight: Floats, share: float) -> Floats:
    """Each unlabelled row's chance of being a case: the GLM's odds, scaled so that the chances average `share`."""
    if share in (0, 1):
        return np.full(len(log_odds), float(share))
    reach = np.abs(log_odds).max() + 50
    shift = brentq(lambda by: np.average(expit(log_odds + by), weights=weight) - share, -reach, reach)
    return np.asarray(expit(log_odds + shift))


@dataclass(frozen=True)
class FinalModel:
    """Step 3. `offset` is added to the log odds of every prediction."""

    X: Floats
    target: Floats
    weight: Floats
    offset: float
    seed: int

    def fit(self, chosen: Flags) -> Any:
        from fairgate.models.learners.catalogue import build

        # XGBoost takes whole classes, so a row with a target between 0 and 1 enters once as each.
        as_class = np.stack([1 - self.target, self.target]) * self.weight * chosen
        classes, rows = np.nonzero(as_class > 0)
        start = logit(as_class[1].sum() / as_class.sum())
        settings = {
            "n_estimators": 200,
            "max_depth": 3,
            "learning_rate": 0.06,
            "min_child_weight": float(np.clip(len(self.X) / 2000, 1, 10)),
            "base_score": float(expit(start + self.offset)),
        }
        model = build("xgboost", self.seed, settings)
        margin = np.full(len(rows), start)  # in training, this takes the place of base_score
        return model.fit(self.X[rows], classes, sample_weight=as_class[classes, rows], base_margin=margin)


def benefit_cutoff(scores: Floats, weight: Floats, share: float) -> float:
    """Step 4: the cut-off that flags as near to `share` of these unlabelled rows as tied scores allow."""
    levels, place = np.unique(-scores, return_inverse=True)
    flagged = np.append(0, np.bincount(place, weight).cumsum()) / weight.sum()
    cutoffs = np.concatenate([[NOBODY], -(levels[:-1] + levels[1:]) / 2, [-levels[-1] / 2]])
    return float(cutoffs[np.abs(flagged - share).argmin()])
