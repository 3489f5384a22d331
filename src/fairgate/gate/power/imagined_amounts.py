"""A population for a regression's plan: the same model in every group, with residuals as skewed as the label is."""

from collections.abc import Mapping

import numpy as np
from scipy.special import ndtr

from fairgate.gate.evidence import Evidence
from fairgate.metrics.arrays import Floats

TYPICAL_R_SQUARED = 0.3
_FURTHEST = 3.9  # standard deviations: as far out as a sample of ten thousand reaches
_LEVEL = 3  # of the mean prediction, in standard deviations of the label


def _grid(points: int, skewness: float) -> tuple[Floats, Floats]:
    """Values with a mean of 0 and a variance of 1, lognormal if they are skewed, and the share of each."""
    normal = np.linspace(-_FURTHEST, _FURTHEST, points)
    shares = np.diff(ndtr([-np.inf, *(normal[1:] + normal[:-1]) / 2, np.inf]))
    sigma = np.sqrt(np.log(2 * np.cosh(np.arccosh(1 + skewness**2 / 2) / 3) - 1)) if abs(skewness) > 0.01 else 0
    values = np.exp(sigma * normal) if sigma else normal
    values = values - shares @ values
    return values / np.sqrt(shares @ values**2), shares


def imagined_amounts(rows: Mapping[str, float], r_squared: float, skewness: float) -> Evidence:
    (predictions, across), (residuals, along) = _grid(21, 0), _grid(41, skewness)
    group, score, residual = (each.ravel() for each in np.indices((len(rows), len(across), len(along))))
    count = (np.array(list(rows.values()))[group] * across[score] * along[residual]).round().astype(np.int64)
    p, r = _LEVEL + predictions[score] * r_squared**0.5, residuals[residual] * (1 - r_squared) ** 0.5
    return Evidence(
        attributes=("group",),
        cells=tuple((name,) for name in rows),
        classes=(),
        cell=group,
        label=0 * group,
        prediction=0 * group,
        rows=count,
        score_bin=score,
        score_sum=count * p,
        score_squared=count * p * p,
        residual_bin=residual,
        residual_sum=count * r,
        residual_squared=count * r * r,
        residual_score=count * r * p,
    )
