import math

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from scipy import stats
from sklearn.metrics import auc, average_precision_score, precision_recall_curve

from fairgate.studies.statistics import aucpr, dunn_bonferroni, kruskal_wallis


@given(st.lists(st.tuples(st.booleans(), st.integers(0, 6)), min_size=2, max_size=30))
def test_aucpr_is_the_trapezoid_under_scikit_learns_curve(pairs):
    positive, scores = (np.array(column) for column in zip(*pairs, strict=True))
    assume(positive.any() and not positive.all())
    precision, recall, _ = precision_recall_curve(positive, scores)
    assert aucpr(positive, scores) == pytest.approx(auc(recall, precision))


def test_aucpr_is_not_average_precision_and_needs_both_classes():
    positive, scores = np.array([True, False, True, False]), np.array([4.0, 3, 2, 1])
    assert aucpr(positive, scores) == pytest.approx(0.5 + 0.5 * (1 / 2 + 2 / 3) / 2)
    assert aucpr(positive, scores) < average_precision_score(positive, scores)
    assert math.isnan(aucpr(np.zeros(4, dtype=bool), scores))


def test_rank_tests_on_a_case_worked_out_on_paper():
    samples = [np.array([1.0, 2, 3]), np.array([4.0, 5, 6]), np.array([7.0, 8, 9])]
    assert kruskal_wallis(samples) == pytest.approx((7.2, math.exp(-3.6)))
    z = 6 / math.sqrt(9 * 10 / 12 * (2 / 3))
    assert dunn_bonferroni(samples)[0, 2] == pytest.approx((z, 3 * 2 * stats.norm.sf(z)))


@given(*[st.lists(st.integers(0, 4), min_size=2, max_size=8)] * 2)
def test_with_two_samples_dunn_agrees_with_kruskal_wallis_ties_included(first, second):
    samples = [np.array(first, dtype=float), np.array(second, dtype=float)]
    (statistic, p), (z, dunn_p) = kruskal_wallis(samples), dunn_bonferroni(samples)[0, 1]
    assert (z**2, dunn_p) == pytest.approx((statistic, p), abs=1e-6)
