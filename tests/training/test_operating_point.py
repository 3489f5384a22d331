import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fairgate.errors import InputError
from fairgate.models.folds import folds_in_time, last_times
from fairgate.models.thresholds.shifts import cut_at
from tests.training.test_own_estimator import NEW, ROWS, ratio, train

QUICK = {"learners": ["logistic_regression"], "folds": 3}
FEW_TREES = {"learners": ["xgboost"], "grid": {"xgboost": {"n_estimators": [60], "max_depth": [3]}}, "folds": 3}


@pytest.mark.parametrize("permitted", ["infer", "allow"])
def test_a_selection_rate_binds_cut_offs_by_group(permitted):
    search = QUICK | {"selection_rate": 0.15, "mitigations": ["cutoffs", "reject_option", "reweighing"]}
    trained = train(ROWS, search, protected_attributes_at_decision=permitted)
    assert all(abs(each.selection_rate.value - 0.15) < 0.001 for each in trained.report.alternatives.alternatives)
    assert trained.model.predict(NEW).mean() == pytest.approx(0.15, abs=0.015) and ratio(trained.model, NEW) > 0.8


def test_a_threshold_is_every_models_cut_off():
    trained = train(ROWS, FEW_TREES | {"threshold": 0.4, "mitigations": ["cutoffs", "fair_boosting"]})
    assert "operating point" in trained.report.candidates[1].dropped and "fair_boosting" in trained.report.chosen
    for model in (trained.baseline, trained.model):
        assert np.array_equal(model.predict(NEW), model.predict_proba(NEW)[:, 1] >= 0.4)


@pytest.mark.parametrize(("false_positive", "best"), [(4, 0.8), (0.25, 0.2)])
def test_costs_put_the_plain_cut_off_where_a_calibrated_score_breaks_even(false_positive, best):
    costs = {"false_positive": false_positive, "false_negative": 1}
    trained = train(NEW, QUICK | {"costs": costs, "mitigations": []})
    assert trained.report.cutoffs["all rows"] == pytest.approx(best, abs=0.04)
    wrong = trained.model.predict(NEW) != NEW["repaid"]
    cost = trained.report.alternatives.alternatives[0].cost
    assert cost.low < (wrong * np.where(NEW["repaid"], 1, false_positive)).mean() < cost.high


@pytest.mark.parametrize(
    ("search", "message"),
    [
        ({"selection_rate": 20}, "less than 1"),
        ({"selection_rate": 0.2, "threshold": 0.5}, "only one of"),
        ({"costs": {"false_positive": 5}}, "false_negative"),
        ({"grid": {"reject_option": {"margin": [0.1]}}}, "reject_option"),
        ({"grid": {"reweighing": {"strength": [1]}}}, "strength"),
    ],
)
def test_bad_settings_are_named(search, message):
    with pytest.raises(InputError, match=message):
        train(ROWS, search)


def test_settings_cannot_get_round_the_policy():
    search = QUICK | {"mitigations": ["cutoffs"], "grid": {"cutoffs": {"by": ["group", "features"]}}}
    assert all("the policy forbids" in each.dropped for each in train(ROWS, search).report.candidates[1:])


def test_fair_boosting_narrows_error_rates_on_two_attributes():
    def with_sex(rows):
        is_f = np.random.default_rng(5).random(len(rows)) < 0.5
        return rows.assign(sex=np.where(is_f, "F", "M"), income=rows["income"] - is_f, job=is_f * 2 + rows["debt"] / 9)

    def gaps(model):
        rows = with_sex(NEW).query("repaid == 1")
        return [
            np.ptp(pd.Series(model.predict(rows), rows.index).groupby(rows[name]).mean()) for name in ("group", "sex")
        ]

    rules = [{"metric": "equal_opportunity_difference", "min": -0.1, "max": 0.1}]
    search = FEW_TREES | {"selection_rate": 0.3, "mitigations": ["fair_boosting"]}
    trained = train(with_sex(ROWS), search, attribute=[{"name": "group"}, {"name": "sex"}], rule=rules)
    assert max(gaps(trained.baseline)) > 0.15 and max(gaps(trained.model)) < 0.1


def test_the_studys_preset_has_its_learners_mitigations_and_seeds():
    trained = train(ROWS.head(250), {"preset": "alzheimer_study", "restarts": 3, "folds": 2})
    tried = trained.report.candidates
    assert len({each.mitigation for each in tried} - {"none"}) == 5
    assert [each.parameters["restart"] for each in tried if each.mitigation == "adversarial_debiasing"] == [0, 1, 2]
    assert next(each for each in tried if each.name == "svc").parameters["kernel"] in ("poly", "rbf")


@given(st.lists(st.integers(0, 9), min_size=2, max_size=60), st.floats(0.01, 0.99))
def test_a_cut_leaves_the_nearest_share_that_ties_allow(values, rate):
    values = np.array(values, dtype=float)
    shares = [(values > value).mean() for value in np.unique(values)[:-1]] or [0, 1]
    assert abs((values > cut_at(values, rate)).mean() - rate) <= min(abs(np.array(shares) - rate)) + 1e-12


@given(st.lists(st.tuples(st.integers(0, 30), st.integers(0, 200)), min_size=5, max_size=80), st.integers(2, 6))
def test_no_fold_in_time_is_fitted_on_later_rows_or_on_its_own_people(rows, count):
    time, subjects = np.array(rows).T
    if not np.ptp(last := last_times(time, subjects)):
        return
    fold = folds_in_time(time, subjects, count)
    for number in np.unique(fold[fold >= 0]):
        assert time[fold < number].max() < last[fold == number].min()
        assert not set(subjects[fold < number]) & set(subjects[fold == number])
