from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import logit

from fairgate.explain import explain_rows, shapley
from fairgate.explain.inputs import inputs_of
from fairgate.explain.permutation import shapley_values
from fairgate.models.mitigations.adversarial_debiasing import AdversarialDebiasing
from fairgate.models.mitigations.cutoffs import Cutoffs
from fairgate.models.mitigations.disparate_impact_remover import DisparateImpactRemover
from fairgate.models.mitigations.prejudice_remover import PrejudiceRemover
from fairgate.models.mitigations.reject_option import RejectOption
from fairgate.models.mitigations.reweighing import Reweighing
from fairgate.policy.model import Policy
from fairgate.project.config import Config
from tests.explain.conftest import fitted, learner, plain
from tests.explain.people import clinic

NEW = clinic(300, seed=1)
FEATURES = ["score", "$x$", "a<b", "noise"]
LEARNERS = ["logistic_regression", "xgboost", "random_forest", "svc", "sklearn.naive_bayes.GaussianNB"]


def table(explanations):
    return pd.DataFrame([{part.feature: part.shap for part in one.contributions} for one in explanations])


def by_definition(function, row, background):
    """Shapley values as the mean over every order of the columns."""
    orders, values = list(permutations(range(len(row)))), np.zeros(len(row))
    for order in orders:
        mixed = background.copy()
        for column in order:
            before = function(mixed).mean()
            mixed[:, column] = row[column]
            values[column] += function(mixed).mean() - before
    return values / len(orders)


@settings(max_examples=30)
@given(seed=st.integers(0, 1000), width=st.integers(1, 4), values=st.integers(1, 4))
def test_sampling_is_exact_for_pairwise_interactions(seed, width, values):
    random = np.random.default_rng(seed)
    X, pairs = random.integers(values, size=(8, width)), random.normal(size=(width, width))

    def function(rows):
        return ((rows @ pairs) * rows).sum(axis=1, keepdims=True)

    found = shapley_values(lambda donors: function(X[donors, range(width)]), X, np.arange(3), np.arange(3, 8), random)
    np.testing.assert_allclose(found[..., 0], [by_definition(function, row, X[3:]) for row in X[:3]], atol=1e-9)


@pytest.mark.parametrize("name", LEARNERS)
def test_every_learner_is_explained_in_the_users_columns_and_for_the_positive_class(name):
    model = plain(name)
    found = explain_rows(model, NEW[:30], NEW[:40])
    values = table(found)
    assert sorted(values) == sorted(FEATURES)
    assert {one.explained_class for one in found} == {"ill"}
    assert found[0].exact == (name in LEARNERS[:2])
    total = values.sum(axis=1) + found[0].base
    np.testing.assert_array_equal(total > 0, model.predict(NEW[:30]) == "ill")
    assert np.ptp(total - logit(model.predict_proba(NEW[:30])[:, 1])) < 0.01
    assert values.score.corr(NEW.score) > 0.7 > -0.7 > values["$x$"].corr(NEW["$x$"])
    assert values.abs().mean().idxmin() == "noise"


@pytest.mark.parametrize(
    ("mitigation", "reads_group", "exact"),
    [
        (Cutoffs(learner("xgboost"), by="group"), True, True),
        (Cutoffs(learner("logistic_regression"), by="features"), False, False),
        (RejectOption(), True, True),
        (Reweighing(), False, True),
        (DisparateImpactRemover(), True, False),
        (AdversarialDebiasing(), False, False),
        (PrejudiceRemover(per_group=True), True, False),
    ],
    ids=lambda value: type(value).__name__,
)
def test_the_decision_is_explained_and_a_group_that_it_reads_shows(mitigation, reads_group, exact):
    model = fitted(mitigation)
    found = explain_rows(model, NEW[:30], NEW[:40])
    values = table(found)
    np.testing.assert_array_equal(values.sum(axis=1) + found[0].base > 0, model.predict(NEW[:30]) == "ill")
    assert ("sex" in values, found[0].exact) == (reads_group, exact)
    if reads_group:
        assert values.sex[NEW.sex == "F"].mean() > 0 > values.sex[NEW.sex == "M"].mean()


def test_the_exact_and_the_sampled_values_agree_with_two_protected_attributes():
    policy = Policy(
        attribute=[{"name": "SEX"}, {"name": "noise", "bins": [0]}], protected_attributes_at_decision="allow"
    )
    model = fitted(RejectOption(threshold=0.5, margin=0.2), policy=policy)
    inputs, rows, reference = inputs_of(NEW, model), np.arange(20), np.arange(20, 80)
    exact, sampled = (
        shapley.exact_shap(model, inputs, rows, reference),
        shapley.sampled_shap(model, inputs, rows, reference, 10**6, 0),
    )
    assert list(inputs) == ["score", "$x$", "a<b", "sex", "noise"]
    np.testing.assert_allclose(exact.values, sampled.values, atol=1e-5)


def test_values_that_do_not_add_up_are_never_shown(monkeypatch):
    honest = shapley._learner_shap
    monkeypatch.setattr(shapley, "_learner_shap", lambda *given: (honest(*given)[0] * 1.1, honest(*given)[1]))
    with pytest.raises(AssertionError, match="add up"):
        explain_rows(plain("xgboost"), NEW[:5], NEW)


@pytest.mark.parametrize("name", LEARNERS[:3])
def test_with_three_classes_the_decided_one_is_explained(name):
    frame = clinic(1200)
    frame["outcome"] = np.array(["low", "middle", "high"])[np.digitize(frame.score + frame.noise / 2, [-0.6, 0.6])]
    model = fitted(name, frame, Config(name="m", data={"label": "outcome"}))
    rows = frame.loc[[frame.score.idxmin(), frame.score.idxmax()]].assign(score=[-1.5, 1.5], noise=0.0)
    found = explain_rows(model, rows, frame[:60])
    assert [one.explained_class for one in found] == ["low", "high"]
    assert all(one.contributions[0].feature == "score" and one.contributions[0].shap > 0 for one in found)
