"""The four mitigations that are written from their papers, beside AIF360's."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import approx_fprime
from scipy.stats import ks_2samp
from sklearn.linear_model import LogisticRegression

from fairgate.errors import InputError
from fairgate.models.mitigations.adversarial_debiasing import AdversarialDebiasing, _Adversary, _Network
from fairgate.models.mitigations.disparate_impact_remover import DisparateImpactRemover
from fairgate.models.mitigations.prejudice_remover import PrejudiceRemover
from fairgate.models.mitigations.reject_option import RejectOption
from fairgate.models.sensitive_features import Groups
from tests.conftest import require_module
from tests.explain.people import biased, gap

# AIF360 needs TensorFlow for this one, so its results are recorded: the medians of three seeds that
# `python -m benchmarks.adversarial_reference` prints. By adversary weight: accuracy, and the wider error-rate gap.
AIF360_ADVERSARIAL = {0: (0.780, 0.278), 1: (0.701, 0.034)}


def dataset(X, y, group):
    from aif360.datasets import BinaryLabelDataset

    frame = pd.DataFrame(X).add_prefix("x").assign(group=group, y=y)
    return BinaryLabelDataset(df=frame, label_names=["y"], protected_attribute_names=["group"])


def error_gap(decisions, y, group):
    return max(gap(decisions, group, y == label) for label in (0, 1))


@pytest.mark.parametrize("level", [0.0, 0.5, 1.0])
@pytest.mark.parametrize("groups", [2, 3])
def test_repairs_are_those_of_aif360(level, groups):
    require_module("BlackBoxAuditing")
    from aif360.algorithms.preprocessing import DisparateImpactRemover as Reference

    X, y, group = biased(1500, groups)
    X[:, 3] = X[:, 0] > 0
    theirs = Reference(repair_level=level).fit_transform(dataset(X, y, group)).features[:, :-1]
    fitted = DisparateImpactRemover(repair_level=level).fit(X, y, sensitive_features=group)
    ours = fitted._transform(*fitted._request(X, group))
    # Part of the way is measured in ranks there, and in values here. The paper offers both.
    assert np.abs(ours - theirs).mean(axis=0).max() < (0.1 if level == 0.5 else 0.06)
    assert np.abs(X - theirs)[:, 0].mean() >= 0.4 * level
    np.testing.assert_array_equal(ours[:, 3], X[:, 3])


def test_a_repair_carries_over_to_new_rows_and_keeps_their_order():
    X, y, group = biased(16_000, groups=4)
    fitted = DisparateImpactRemover().fit(X[:8000], y[:8000], sensitive_features=group[:8000])
    new, group = X[8000:], group[8000:]
    repaired = fitted._transform(*fitted._request(new, group))[:, 0]
    assert ks_2samp(new[group == 0, 0], new[group == 3, 0]).statistic > 0.4
    assert ks_2samp(repaired[group == 0], repaired[group == 3]).statistic < 0.06
    assert (np.diff(repaired[group == 0][new[group == 0, 0].argsort()]) > -1e-9).all()


def test_a_repair_keeps_no_extreme_value_and_leaves_tiny_or_missing_groups_alone():
    X, y, group = biased(300)
    X[50, 0] = 1e6
    names = np.array([*["tiny"] * 3, None, *group[4:]], dtype=object)
    fitted = DisparateImpactRemover().fit(X, y, sensitive_features=names)
    assert max(np.abs(part).max() for part in [*fitted.knots_, *fitted.shifts_]) < 10
    np.testing.assert_array_equal(fitted._transform(*fitted._request(X[:4], names[:4])), X[:4])


@pytest.mark.parametrize("eta", [0.0, 1.0, 25.0])
def test_the_prejudice_remover_reaches_aif360s_solution_or_a_better_one(eta, monkeypatch):
    import aif360

    # AIF360 runs this solver in a `python` of its own, through files.
    monkeypatch.syspath_prepend(Path(aif360.__path__[0], "algorithms/inprocessing/kamfadm-2012ecmlpkdd"))
    from fadm.lr.pr import LRwPRType4

    X, y, group = biased(400)
    theirs = LRwPRType4(eta=eta, C=1.0)
    theirs.fit(np.column_stack([X, group]), y, itype=0)
    ours = PrejudiceRemover(eta=eta, per_group=True).fit(X, y, sensitive_features=group)
    assert theirs.loss(ours.weights_[:2].ravel(), np.column_stack([X, np.ones(400)]), y, group) < theirs.f_loss_ + 1e-3
    if eta <= 1:  # beyond that, AIF360 stops short of the minimum
        expected = theirs.predict_proba(np.column_stack([X, group]))
        np.testing.assert_allclose(ours.predict_proba(X, sensitive_features=group), expected, atol=0.01)


def test_the_prejudice_remover_serves_several_attributes_without_reading_them():
    X, y, group = biased(4000, groups=3)
    attributes = pd.DataFrame({"first": group, "second": np.where(X[:, 1] + X[:, 2] > 0, "a", "b")})
    plain, fair = (PrejudiceRemover(eta).fit(X, y, sensitive_features=attributes).predict(X) for eta in (0, 50))
    for name in attributes:
        assert gap(fair, attributes[name].to_numpy()) < gap(plain, attributes[name].to_numpy()) / 2
    assert (fair == y).mean() > 0.6


@pytest.mark.parametrize(("threshold", "margin"), [(0.5, 0.1), (0.4, 0.25), (0.7, 0.0)])
def test_reject_option_decides_as_aif360_does(threshold, margin):
    from aif360.sklearn.postprocessing import RejectOptionClassifier

    X, y, group = biased(1000)
    ours = RejectOption(LogisticRegression(), threshold, margin).fit(X, y, sensitive_features=group)
    scores = pd.DataFrame(ours.estimator_.predict_proba(X), index=pd.Index(group, name="group"))
    theirs = RejectOptionClassifier("group", threshold, margin).fit(scores, y, priv_group=1)
    np.testing.assert_array_equal(ours.predict(X, sensitive_features=group), theirs.predict(scores))


@pytest.mark.parametrize("groups", [2, 3])
def test_reject_option_finds_a_band_that_narrows_the_gaps(groups):
    X, y, group = biased(12_000, groups)
    fitted = RejectOption().fit(X[:6000], y[:6000], sensitive_features=group[:6000])
    X, y, group = X[6000:], y[6000:], group[6000:]
    decisions = fitted.predict(X, sensitive_features=group)
    assert error_gap(fitted.estimator_.predict(X), y, group) > 0.25
    assert error_gap(decisions, y, group) < 0.1
    assert (decisions == y).mean() > 0.78
    assert fitted.cutoffs()["0 = 0"] < fitted.cutoffs()["pooled"] < fitted.cutoffs()[f"0 = {groups - 1}"]


@pytest.mark.parametrize("weight", AIF360_ADVERSARIAL)
def test_adversarial_debiasing_trades_accuracy_for_fairness_as_aif360_does(weight):
    X, y, group = biased(24_000)
    results = []
    for restart in range(3):
        model = AdversarialDebiasing(adversary_weight=weight, restart=restart)
        decisions = model.fit(X[:4000], y[:4000], sensitive_features=group[:4000]).predict(X[4000:])
        results.append([(decisions == y[4000:]).mean(), error_gap(decisions, y[4000:], group[4000:])])
    accuracy, widest = np.median(results, axis=0)
    assert len({result[0] for result in results}) == 3
    assert accuracy == pytest.approx(AIF360_ADVERSARIAL[weight][0], abs=0.02)
    assert widest == pytest.approx(AIF360_ADVERSARIAL[weight][1], abs=0.04)


@pytest.mark.parametrize("constraint", ["equalized_odds", "demographic_parity"])
def test_adversarial_debiasing_narrows_the_gaps_of_many_groups(constraint):
    X, y, group = biased(6000, groups=4)
    plain = LogisticRegression().fit(X, y).predict(X)
    fair = AdversarialDebiasing(constraint, adversary_weight=3).fit(X, y, sensitive_features=group).predict(X)
    assert error_gap(fair, y, group) < error_gap(plain, y, group) / 2
    assert (fair == y).mean() > 0.68


def test_the_adversarial_gradients_are_those_of_the_loss():
    X, y, group = biased(40, groups=3)
    random, rows = np.random.default_rng(0), np.arange(40)
    groups = Groups.learn(pd.DataFrame({"first": group, "second": random.choice(["a", "b", None], 40)}))
    network, adversary, kept = _Network(4, 5, random), _Adversary(groups, True), random.random((40, 5)) < 0.8
    network.parameters += random.normal(size=network.parameters.shape) / 10
    adversary.parameters[:] = random.normal(size=26)

    def loss(parameters):
        network.parameters[:], adversary.parameters[:] = np.split(parameters, [31])
        s = 1 / (1 + np.exp(-(1 + abs(parameters[-1])) * network.forward(X, kept)))
        logits = np.column_stack([s, s * y, s * (1 - y), y, np.ones(40)]) @ parameters[31:-1].reshape(5, 5)
        parts = zip(np.split(logits, [3], axis=1), groups.codes.T, strict=True)
        return sum((np.log(np.exp(part).sum(axis=1)) - part[rows, code])[code >= 0].sum() for part, code in parts)

    own, slope = adversary.gradients(network.forward(X, kept), y, rows, np.ones(40))
    found = np.concatenate([network.backward(slope), own])
    np.testing.assert_allclose(
        found, approx_fprime(np.append(network.parameters, adversary.parameters), loss), atol=1e-4
    )


@pytest.mark.parametrize(
    "mitigation",
    [
        DisparateImpactRemover(repair_level=2),
        PrejudiceRemover(eta=-1),
        RejectOption(margin=0.7),
        AdversarialDebiasing(constraint="eod"),
        AdversarialDebiasing(epochs=0),
    ],
    ids=repr,
)
def test_a_setting_out_of_range_is_refused(mitigation):
    X, y, group = biased(200)
    with pytest.raises(InputError):
        mitigation.fit(X, y, sensitive_features=group)
