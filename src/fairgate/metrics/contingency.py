"""The figures that examiners expect of a 2 by 2 table in each stratum. They are shown, and decide nothing."""

import numpy as np
from scipy.special import chdtrc

from fairgate.metrics.arrays import Floats
from fairgate.metrics.intervals import quietly


@quietly
def customary_figures(tables: Floats) -> dict[str, float]:
    """The axes are: stratum; the group and its reference; favourable and not. Undefined figures are left out."""
    tables = tables[tables.sum(axis=(1, 2)) > 0]
    (a, b), (c, d) = tables.transpose(1, 2, 0)
    rows = a + b + c + d
    odds_ratio = (a * d / rows).sum() / (b * c / rows).sum()
    # Breslow and Day set each table against the one with its margins and the common odds ratio.
    group, favoured = a + b, a + c
    linear, constant = rows - group - favoured + odds_ratio * (group + favoured), odds_ratio * group * favoured
    expected = 2 * constant / (linear + np.sqrt(linear**2 + 4 * (1 - odds_ratio) * constant))
    precision = sum(1 / (count + sign * (expected - a)) for count, sign in ((a, 1), (b, -1), (c, -1), (d, 1)))
    terms = ((a - expected) ** 2 * precision)[group * (c + d) * favoured * (b + d) > 0]
    figures = {
        "odds_ratio": odds_ratio,
        "breslow_day_p": chdtrc(len(terms) - 1, terms.sum()) if len(terms) > 1 else np.nan,
        "demographic_disparity": b.sum() / (b + d).sum() - a.sum() / favoured.sum(),
        "conditional_demographic_disparity": rows @ np.nan_to_num(b / (b + d) - a / favoured) / rows.sum(),
    }
    return {name: float(value) for name, value in figures.items() if np.isfinite(value)}
