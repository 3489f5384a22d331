"""The chance that a model of known quality passes a rule, before any of its predictions exist."""

import numpy as np
from scipy.special import ndtr, ndtri

from fairgate.gate.trials import Trial
from fairgate.metrics.arrays import Floats, Integers
from fairgate.metrics.evaluation import evaluate
from fairgate.metrics.intervals import quietly
from fairgate.metrics.measures import Measures

TYPICAL_SENSITIVITY = TYPICAL_SPECIFICITY = 0.85


def expected_confusion(rows: Floats, prevalence: Floats, sensitivity: float, specificity: float) -> Floats:
    """A (tp, fn, fp, tn) for each group, under a model whose error rates are the same in all of them."""
    positives, negatives = rows * prevalence, rows * (1 - prevalence)
    found, cleared = positives * sensitivity, negatives * specificity
    return np.column_stack([found, positives - found, negatives - cleared, cleared])


def can_be_foreseen(trial: Trial) -> bool:
    return "scores" not in trial.metric.needs


@quietly
def chance_of_passing(trial: Trial, measures: Measures, members: Integers, alpha: float) -> Floats:
    """For each row of `members`, by the normal approximation, with the spread that its interval implies."""
    value, low, high = evaluate(trial.metric, measures, members, alpha)
    least, most = trial.limits.ends
    misses = np.zeros(len(value))
    for room, reach in ((value - least, value - low), (most - value, high - value)):
        spare = room - (reach if trial.rule.evidence == "interval" else 0)
        miss = np.where(reach > 0, ndtr(ndtri(alpha) * spare / reach), spare < 0)
        misses += np.where(np.isposinf(room), 0, miss)
    # The largest of several gaps can be too large in either direction of any of them.
    ways = 2 * len(trial.metric.parts) if trial.metric.kind == "largest" else 1
    return np.where(np.isnan(value), 0.0, np.clip(np.nan_to_num(1 - misses), 0, 1) ** ways)
