"""Synthetic people with a known bias."""

import numpy as np
import pandas as pd


def biased(rows, groups=2, seed=0):
    """(X, y, group). The first two columns measure the label, but the first reads higher in later groups."""
    random = np.random.default_rng(seed)
    group = random.integers(groups, size=rows)
    y = random.integers(2, size=rows)
    X = random.normal(size=(rows, 4))
    X[:, :2] += (y[:, None] - 0.5) * [1.5, 1.0]
    X[:, 0] += 1.5 * (group / (groups - 1) - 0.5)
    return X, y, group


def gap(decisions, group, among=True):
    """The widest difference between two groups' rates of positive decisions."""
    return np.ptp([decisions[(group == one) & among].mean() for one in np.unique(group)])


def clinic(rows=3000, seed=0):
    """A raw table with text, gaps and awkward names. `score` reads higher in men, and `noise` says nothing."""

    X, y, group = biased(rows, seed=seed)
    return pd.DataFrame(
        {
            "score": X[:, 0],
            "$x$": np.where(np.arange(rows) % 9, -X[:, 1], np.nan),
            "a<b": np.array(["ward-east", "ward-west", "ward-north"])[np.digitize(X[:, 2] + y / 2, [-0.3, 0.7])],
            "noise": X[:, 3],
            "sex": np.array(["F", "M"])[group],
            "outcome": np.array(["well", "ill"])[y],
        }
    )
