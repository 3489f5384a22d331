"""Values against AIF360, Fairlearn and scikit-learn, on random inputs where every figure is defined."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import metrics as sk

from fairgate.gate import Evidence, decide
from fairgate.policy import Policy
from tests.conftest import require_module
from tests.gate.samples import group_of, one


@st.composite
def samples(draw, most_groups=2, classes=2, weights=True):
    """Every group has every pair of label and prediction."""
    cells = np.indices((draw(st.integers(2, most_groups)), classes, classes)).reshape(3, -1).T
    repeats = draw(st.lists(st.integers(1, 25), min_size=len(cells), max_size=len(cells)))
    frame = pd.DataFrame(np.repeat(cells, repeats, axis=0), columns=["g", "y", "p"])
    rng = np.random.default_rng(draw(st.integers(0, 1000)))
    return frame.assign(
        w=rng.uniform(0.1, 5, len(frame)) if weights and draw(st.booleans()) else 1.0, s=rng.random(len(frame)).round(2)
    )


def evidence_of(frame, classes=("0", "1")):
    return Evidence.from_rows({"g": frame.g.astype(str).tolist()}, frame.y, frame.p, weight=frame.w, classes=classes)


def aif360_metric(frame, favourable):
    require_module("aif360")
    from aif360.datasets import BinaryLabelDataset
    from aif360.metrics import ClassificationMetric

    truth, predicted = (
        BinaryLabelDataset(
            favorable_label=favourable,
            unfavorable_label=1 - favourable,
            df=frame.assign(y=frame[column])[["g", "y", "w"]],
            label_names=["y"],
            protected_attribute_names=["g"],
            instance_weights_name="w",
        )
        for column in "yp"
    )
    return ClassificationMetric(truth, predicted, [{"g": 0}], [{"g": 1}])


@settings(max_examples=30)
@given(samples())
def test_comparisons_agree_with_aif360(frame):
    theirs, decision = aif360_metric(frame, 1), decide(evidence_of(frame), Policy())
    expected = {
        "disparate_impact": theirs.disparate_impact(),
        "statistical_parity_difference": theirs.statistical_parity_difference(),
        "equal_opportunity_difference": theirs.equal_opportunity_difference(),
        "false_positive_rate_difference": theirs.false_positive_rate_difference(),
        "average_odds_difference": theirs.average_odds_difference(),
        "equalized_odds_difference": theirs.equalized_odds_difference(),
        "predictive_parity_difference": theirs.difference(theirs.positive_predictive_value),
        "group_benefit_ratio": theirs.ratio(
            lambda privileged: theirs.selection_rate(privileged) / theirs.base_rate(privileged)
        ),
        "mean_difference": theirs.difference(theirs.base_rate),
        "label_disparate_impact": theirs.ratio(theirs.base_rate),
    }
    assert {name: one(decision.comparisons, name).value for name in expected} == pytest.approx(expected, abs=1e-9)
    figures = group_of(decision, "0").metrics
    assert figures["negative_predictive_value"].value == pytest.approx(theirs.negative_predictive_value(False))
    assert figures["specificity"].value == pytest.approx(theirs.specificity(False))


@settings(max_examples=15)
@given(samples(weights=False))  # AIF360 leaves weights out of the Theil index
def test_the_theil_index_and_an_unwanted_positive_agree_with_aif360(frame):
    decision = decide(evidence_of(frame), Policy(favourable="0"))
    assert decision.overall["theil_index"].value == pytest.approx(aif360_metric(frame, 1).theil_index())
    theirs = aif360_metric(frame, 0)
    assert one(decision.checks, "disparate_impact").value == pytest.approx(theirs.disparate_impact())
    parity = one(decision.comparisons, "statistical_parity_difference")
    assert parity.value == pytest.approx(theirs.statistical_parity_difference(), abs=1e-9)


@settings(max_examples=12)
@given(samples(most_groups=5))
def test_the_worst_pair_agrees_with_fairlearn(frame):
    require_module("fairlearn")
    from fairlearn import metrics as theirs

    decision = decide(evidence_of(frame), Policy())

    def values(name):
        return np.array([comparison.value for comparison in decision.comparisons if comparison.metric == name])

    def fairlearn(metric):
        return pytest.approx(metric(frame.y, frame.p, sensitive_features=frame.g, sample_weight=frame.w), abs=1e-9)

    impact = values("disparate_impact")
    assert np.minimum(impact, 1 / impact).min() == fairlearn(theirs.demographic_parity_ratio)
    assert abs(values("statistical_parity_difference")).max() == fairlearn(theirs.demographic_parity_difference)
    assert abs(values("equal_opportunity_difference")).max() == fairlearn(theirs.equal_opportunity_difference)
    assert values("equalized_odds_difference").max() == fairlearn(theirs.equalized_odds_difference)


@settings(max_examples=15)
@given(samples(classes=3))
def test_each_class_against_the_rest_agrees_with_scikit_learn(frame):
    decision = decide(evidence_of(frame, ("0", "1", "2")), Policy())
    expected = sk.balanced_accuracy_score(frame.y, frame.p, sample_weight=frame.w)
    assert decision.overall["balanced_accuracy"].value == pytest.approx(expected)
    rows = frame[frame.g == 0]
    precision, recall, *_ = sk.precision_recall_fscore_support(rows.y, rows.p, sample_weight=rows.w)
    ours = [group.metrics for group in decision.groups if group.group == "0"]
    assert [figures["sensitivity"].value for figures in ours] == pytest.approx(recall)
    assert [figures["positive_predictive_value"].value for figures in ours] == pytest.approx(precision)


def scored(frame):
    g, y, p, w, s = (frame[column].to_numpy() for column in "gypws")
    plain = Evidence(("g",), (("0",), ("1",)), ("0", "1"), g, y, p, np.ones_like(g), w, w**2)
    return replace(plain, score_bin=(100 * s).round().astype(int), score_sum=w * s, score_squared=w * s**2)


@settings(max_examples=25)
@given(samples())
def test_score_metrics_agree_with_scikit_learn(frame):
    figures, rows = group_of(decide(scored(frame), Policy()), "0").metrics, frame[frame.g == 0]
    peers = {"auroc": sk.roc_auc_score, "aucpr": sk.average_precision_score, "brier_score": sk.brier_score_loss}
    expected = {name: peer(rows.y, rows.s, sample_weight=rows.w) for name, peer in peers.items()}
    gaps = ((rows.s - rows.y) * rows.w).groupby(np.minimum((100 * rows.s).round() // 10, 9)).sum() / rows.w.sum()
    expected |= {"calibration_gap": gaps.sum(), "calibration_error": gaps.abs().sum()}
    median = np.quantile(frame.s, 0.5, weights=frame.w, method="inverted_cdf")
    expected["scoring_rate"] = np.average(rows.s > median, weights=rows.w)
    assert {name: figures[name].value for name in expected} == pytest.approx(expected, abs=1e-9)
    assert all(figures[name].low <= figures[name].value <= figures[name].high for name in expected)


def test_scores_that_are_not_probabilities_are_ranked_but_not_calibrated():
    frame = pd.DataFrame({"g": [0, 0, 1, 1], "y": [0, 1, 0, 1], "p": [0, 1, 0, 1], "w": 1.0, "s": [-3, 7, 2, 1.0]})
    rules = Policy(rules=[{"metric": "brier_score", "max": 0.2}])
    decision = decide(replace(scored(frame), probabilities=False), rules)
    assert [group.metrics["auroc"].value for group in decision.groups] == [1, 0]
    assert "brier_score" not in decision.overall
    assert "not probabilities" in one(decision.checks, "brier_score", group="0").reason
