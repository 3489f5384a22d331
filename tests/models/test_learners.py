"""Learners, folds and the grid search."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.datasets import make_circles
from sklearn.metrics import roc_auc_score

from fairgate.errors import InputError
from fairgate.models import Model
from fairgate.models.folds import assign_folds
from fairgate.models.learners.catalogue import build, make_learner
from fairgate.models.learners.memorization import holds_rows
from fairgate.models.mitigations.reweighing import independence_weights
from fairgate.tables import people_in
from fairgate.tasks import task_of
from fairgate.training.cross_validation import Fold
from fairgate.training.dataset import TrainingRows
from fairgate.training.racing import _auroc_shares, race
from fairgate.training.search import Search
from fairgate.training.task import TrainingContext
from tests.models.conftest import people, rules, settings, train

FRAME, REQUEST = people(600), people(600, seed=1)
ILL = REQUEST["state"] == "ill"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("learner", "imbalance"),
    [
        ("logistic_regression", "class_weight"),
        ("svc", "smote"),
        ("random_forest", "cutoff"),
        ("xgboost", "smote"),
        ("sklearn.naive_bayes.GaussianNB", "cutoff"),
        ("sklearn.linear_model.RidgeClassifier", "cutoff"),
        ("sklearn.discriminant_analysis.LinearDiscriminantAnalysis", "class_weight"),
        ("sklearn.ensemble.HistGradientBoostingClassifier", "cutoff"),
        ("sklearn.ensemble.GradientBoostingClassifier", "cutoff"),
    ],
)
def test_each_learner_trains_saves_and_keeps_true_class_shares(learner, imbalance, tmp_path):
    config = settings(learners=[learner], imbalance=imbalance, mitigations=["reweighing"], folds=2)
    model = Model.load(train(FRAME, config).model.save(tmp_path))
    scores = model.predict_proba(REQUEST)[:, 1]
    assert roc_auc_score(ILL, scores) > 0.8
    assert scores.mean() == pytest.approx(ILL.mean(), abs=0.06)
    assert not holds_rows(model, model.encode(FRAME))


@pytest.mark.parametrize("learner", ["sklearn.neighbors.KNeighborsClassifier", "sklearn.svm.SVC"])
@pytest.mark.parametrize("imbalance", ["cutoff", "smote"])
def test_a_learner_that_keeps_rows_needs_the_policys_leave(learner, imbalance):
    config = settings(learners=[learner], imbalance=imbalance, folds=2)
    with pytest.raises(InputError, match="keeps training rows"):
        train(FRAME, config)
    assert (train(FRAME, config, rules(support_vectors="allow")).model.predict_codes(REQUEST) == ILL).mean() > 0.65


def test_svc_has_its_kernel_with_or_without_support_vectors():
    X, y = make_circles(600, noise=0.1, factor=0.4, random_state=0)
    for keep_rows in (False, True):
        fitted = build("svc", 0, {"gamma": 1.0}, keep_rows=keep_rows).fit(X[:400], y[:400])
        assert fitted.score(X[400:], y[400:]) > 0.95
        assert holds_rows(fitted, X[:400]) == keep_rows


def test_a_large_table_never_gets_the_exact_kernel():
    X, y = make_circles(6000, noise=0.1, factor=0.4, random_state=0)
    assert not holds_rows(build("svc", 0, keep_rows=True).fit(X, y), X)


@pytest.mark.parametrize(
    ("search", "message"),
    [
        ({"learners": ["xgbost"]}, "Did you mean 'xgboost'"),
        ({"learners": ["collections.Counter"]}, "There is no learner"),
        ({"learners": ["sklearn.linear_model.Ridge"]}, "not a scikit-learn classifier"),
        ({"learners": ["sklearn.ensemble.VotingClassifier"]}, "built from other estimators"),
        ({"learners": ["sklearn.naive_bayes.MultinomialNB"]}, "cannot be fitted"),
        ({"mitigations": ["reweighting"]}, "Did you mean 'reweighing'"),
        ({"grid": {"xgboost": {"max_depth": [2]}}}, "search.grid"),
        ({"grid": {"logistic_regression": {"c": [1]}}}, "Did you mean 'C'"),
        ({"grid": {"logistic_regression": {"C": [-1]}}}, "cannot be fitted"),
    ],
)
def test_a_bad_search_is_named(search, message):
    with pytest.raises(InputError, match=message):
        train(FRAME, settings(**search))


def test_a_learner_can_be_had_as_a_pipeline_of_raw_rows():
    learner = make_learner("xgboost", 0).fit(FRAME.drop(columns="state"), FRAME["state"] == "ill")
    assert learner.score(REQUEST, ILL) > 0.75


@given(st.lists(st.tuples(st.integers(0, 1), st.integers(-1, 2), st.integers(0, 30)), min_size=1), st.integers(0, 9))
def test_folds_keep_subjects_whole_and_are_stratified(rows, seed):
    y, cell, subjects = np.array(rows).T
    fold = assign_folds(y, cell, subjects, 5, seed)
    assert all(len(set(fold[subjects == subject])) == 1 for subject in subjects)
    fold = assign_folds(y, cell, None, 5, seed)
    assert all(np.ptp(np.bincount(fold[y == label], minlength=5)) <= 1 for label in (0, 1))


def test_a_subject_is_one_person_in_any_spelling_and_unknown_ones_are_apart():
    assert people_in(pd.DataFrame({"id": ["p1", None, "P1", "p2", None]}), "id").tolist() == [0, 2, 0, 1, 3]


@pytest.fixture(scope="module")
def search():
    rows = TrainingRows.of(people(4000), task_of(settings(), rules()))
    return Search(rows, settings().search, rules(), TrainingContext(0, 1000))


def test_preprocessing_sees_only_its_own_folds_rows(search):
    for fold in search.validation.folds:
        fitted_on = search.rows.features["test"].drop(fold.held)
        assert fold.encoder.scales_["test"][:2] == pytest.approx((fitted_on.median(), fitted_on.mean()), abs=1e-12)


def test_the_race_finds_the_best_setting_with_few_fits_and_true_scores(search, monkeypatch):
    grid = [{"learning_rate": rate, "n_estimators": rounds} for rate in (0.1, 1.9) for rounds in (1, 40, 400)]
    fits, fit = [], Fold.fit
    monkeypatch.setattr(Fold, "fit", lambda fold, estimator: fits.append(1) or fit(fold, estimator))
    tuned = race("xgboost", grid, partial(build, "xgboost", 0), search.validation.folds, search.rows.y)
    assert tuned.settings == {"learning_rate": 0.1, "n_estimators": 40}
    assert len(fits) <= 7  # of the 30 that a plain grid search makes
    for fold in search.validation.folds:
        assert np.array_equal(tuned.scores[fold.held], fold.scores(tuned.estimator))


def test_the_races_auroc_is_scikit_learns():
    random = np.random.default_rng(0)
    y, score = random.integers(0, 2, 200), random.random(200).round(1)
    assert _auroc_shares(np.column_stack([1 - score, score]), y).sum() / 2 == pytest.approx(roc_auc_score(y, score))


def test_reweighing_gives_each_group_the_same_base_rate(caplog):
    random = np.random.default_rng(0)
    cell = random.integers(-1, 3, 1000)
    y, own = (random.random(1000) < 0.3 + 0.15 * cell).astype(int), random.uniform(1, 3, 1000)
    weight = independence_weights(y, cell, own)
    rates = [np.average(y[cell == one], weights=weight[cell == one]) for one in range(-1, 3)]
    assert rates == pytest.approx([np.average(y, weights=own)] * 4)
    assert not caplog.records
