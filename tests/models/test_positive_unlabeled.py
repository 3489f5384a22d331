import numpy as np
import pandas as pd
import pytest

from examples.underdiagnosis import FEATURES, hide_diagnoses
from fairgate.errors import InputError
from fairgate.models import PositiveUnlabeledClassifier, storage
from fairgate.models.learners.memorization import holds_rows
from fairgate.models.positive_unlabeled import steps as steps
from tests.studies.conftest import health_records

SIGNS = ["memory", "mood", "sleep", "noise"]


def fit(people, prevalence=None, proxy=None, weight=None, **settings):
    model = PositiveUnlabeledClassifier(prevalence, **settings)
    return model.fit(
        people[SIGNS], people["diagnosed"], sensitive_features=people["group"], proxy=proxy, sample_weight=weight
    )


def flagged_over_cases(model, people):
    people = people[people["diagnosed"] == 0]
    flags = pd.Series(model.predict(people[SIGNS], sensitive_features=people["group"]), people.index)
    return flags.groupby(people["group"]).sum() / (people["test"] >= 6.5).groupby(people["group"]).sum()


@pytest.fixture(scope="module")
def prevalence(records):
    return (records["test"] >= 6.5).groupby(records["group"]).mean().to_dict()


@pytest.fixture(scope="module")
def model(records, prevalence):
    return fit(records, prevalence)


@pytest.fixture(scope="module")
def others():
    return health_records(20_000, seed=1)


def test_each_group_is_flagged_about_as_often_as_it_has_unrecorded_cases(model, records, others):
    assert flagged_over_cases(model, others).between(0.8, 1.25).all()
    assert flagged_over_cases(model, records).between(0.8, 1.25).all()


def test_scores_are_chances_for_people_with_no_recorded_diagnosis(model, others):
    people = others[others["diagnosed"] == 0]
    assert model.predict_proba(people[SIGNS])[:, 1].mean() == pytest.approx((people["test"] >= 6.5).mean(), abs=0.03)


def test_proxies_set_the_cutoffs_and_prevalences_the_pseudo_labels(records, others, model):
    both = fit(records, {"A": 0.5, "B": 0.5}, proxy=records["test"] >= 6.5)
    assert flagged_over_cases(both, others).between(0.8, 1.25).all()
    assert both.label_counts_["pseudo-positives"] > 2 * model.label_counts_["pseudo-positives"]


def test_weights_count_towards_the_prevalence(records, prevalence, model):
    heavier = fit(records, prevalence, weight=1 + 0.3 * records["diagnosed"], pseudo_labels=False)
    assert (heavier.shares_ < model.shares_).all()


def test_unknown_groups_get_the_pooled_cutoff_and_unseen_ones_an_error(model, others):
    rows = others[SIGNS].head(500)
    pooled = model.predict_proba(rows)[:, 1] >= model.cutoffs()["pooled"]
    assert np.array_equal(model.predict(rows, sensitive_features=[None] * 500), pooled)
    with pytest.raises(InputError, match="'C'"):
        model.predict(rows, sensitive_features=["C"] * 500)


def test_arrays_with_gaps_and_numbered_groups_work(records):
    X = records[SIGNS].to_numpy().copy()
    X[::7, 1] = np.nan
    groups = (records["group"] == "B").to_numpy(float)
    model = PositiveUnlabeledClassifier({0: 0.25, 1: 0.3}, pseudo_labels=False)
    model.fit(X, records["diagnosed"].to_numpy(bool), sensitive_features=groups)
    flags = model.predict(X, sensitive_features=groups)
    assert flags.dtype == bool
    assert np.array_equal(flags[::-1], model.predict(X[::-1], sensitive_features=groups[::-1]))
    with pytest.raises(InputError, match="5 columns"):
        model.predict(np.column_stack([groups, X]), sensitive_features=groups)


def test_the_saved_model_holds_no_rows_and_decides_the_same(model, records):
    loaded = storage.from_bytes(storage.to_bytes(model))
    assert not holds_rows(loaded, model.encoder_.transform(records))
    assert max(np.size(value) for value in vars(loaded).values()) < 10
    answers = [one.predict(records[SIGNS], sensitive_features=records["group"]) for one in (model, loaded)]
    assert np.array_equal(*answers)


@pytest.mark.parametrize(
    ("prevalence", "cause"),
    [
        (None, "neither an expected prevalence"),
        ({"A": 0.3}, "'B' has neither"),
        ({"A": 13, "B": 21}, "between 0 and 1"),
        ({"A": 0.01, "B": 0.01}, "none to find"),
    ],
)
def test_unusable_prevalences_are_refused(records, prevalence, cause):
    with pytest.raises(InputError, match=cause):
        fit(records, prevalence)


def test_a_quantile_of_zero_is_the_literal_rule():
    odds, recorded = np.array([-3.0, -2, -1, 0, 1]), np.array([False, True, False, True, False])
    assert steps.reliable_negatives(odds, recorded, 0).tolist() == [True, False, False, False, False]
    assert steps.reliable_negatives(odds, recorded, 0.9).tolist() == [True, False, True, False, False]


def test_pseudo_labels_take_the_highest_gaps_up_to_the_prevalence():
    gaps = np.array([0.2, -0.5, 0.9, 0.8, 0.7, 0.0, -0.7])
    recorded, reliable = np.arange(7) == 0, np.arange(7) == 1
    assert steps.pseudo_labels(gaps, gaps, recorded, reliable, np.ones(7), 2 / 6).tolist() == [1, 0, 1, 1, -1, -1, 0]
    assert steps.pseudo_labels(gaps, gaps, recorded, reliable, np.ones(7), 1).tolist() == [1, 0, 1, 1, 1, -1, 0]


@pytest.mark.parametrize(("share", "flagged"), [(0, 0), (0.2, 1), (0.3, 1), (0.7, 4), (1, 5)])
def test_a_cutoff_flags_the_nearest_number_that_ties_allow(share, flagged):
    scores = np.array([1.0, 0.5, 0.5, 0.5, 0.1])
    assert (scores >= steps.benefit_cutoff(scores, np.ones(5), share)).sum() == flagged


@pytest.mark.slow
def test_it_finds_hidden_diabetes_evenly_in_nhanes(real_data):
    people = hide_diagnoses(pd.read_csv(real_data / "nhanes_diabetes.csv.gz"), seed=0)
    training, rest = people.iloc[::2], people.iloc[1::2].query("diagnosed == 0")
    model = PositiveUnlabeledClassifier(training.groupby("race")["diabetes_true"].mean().to_dict())
    model.fit(training[FEATURES], training["diagnosed"], sensitive_features=training["race"])
    rest = rest.assign(flagged=model.predict(rest[FEATURES], sensitive_features=rest["race"]))
    assert rest.query("diabetes_true == 1")["flagged"].mean() >= 0.40
    totals = rest.groupby("race")[["flagged", "diabetes_true"]].sum()
    assert (totals["flagged"] / totals["diabetes_true"]).between(0.8, 1.25).all()
