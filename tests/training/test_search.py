"""What the search chooses, and what it reports."""

import pickle

import numpy as np
import pytest

from fairgate import models
from fairgate.errors import InputError
from fairgate.models import mitigations
from fairgate.policy import Attribute, Rule
from fairgate.tasks import task_of
from fairgate.training.baseline_comparison import compare
from fairgate.training.features import feature_columns
from fairgate.training.task import TrainingContext
from fairgate.workers import using_workers
from tests.models.conftest import chosen, people, rules, settings, train, verdict

OURS = [name for name in mitigations.names() if not mitigations.find(name).library]
HELD_OUT = people(12_000, seed=1)


def accuracy(decision):
    return decision.overall["balanced_accuracy"].value


def test_the_plain_model_fails_and_the_chosen_one_passes(allowed, inferring):
    for trained in (allowed, inferring):
        before, after = (verdict(model, HELD_OUT) for model in (trained.baseline, trained.model))
        assert (before.verdict, after.verdict) == ("fail", "pass")
        assert accuracy(after) > accuracy(before) - 0.04
        assert chosen(trained).on_frontier and chosen(trained).pass_probability > 0.8


def test_a_fair_plain_model_is_left_alone():
    frame = people(20_000).assign(sex=np.resize(["F", "M"], 20_000))
    assert train(frame).report.chosen == "logistic_regression"


def test_the_margin_grows_as_held_out_evidence_shrinks():
    frame = people(20_000)
    frame = frame[(frame["sex"] == "M") | (frame["state"] == "well") | (frame.index % 2 == 0)]
    policy = rules(attributes=[Attribute(name="sex", reference="M")], rules=[Rule(metric="disparate_impact", min=0.8)])

    def aim(**options):
        return chosen(train(frame, policy=policy, **options)).worst["disparate_impact"]

    assert 0.81 < aim(held_out_rows=50_000) < aim(held_out_rows=3000) < aim(held_out_rows=3000, attempt=5) < 1.1


def test_several_attributes_and_their_intersection_pass_together():
    def with_age(frame):
        age = np.random.default_rng(len(frame)).integers(40, 90, len(frame))
        return frame.assign(age=age, test=frame["test"] + 0.8 * (age >= 65))

    crossed = Rule(metric="disparate_impact", min=0.8, max=1.25, attributes=[["sex", "age"]])
    policy = rules(attributes=["sex", Attribute(name="age", bins=[65])], rules=[*rules().rules, crossed])
    trained = train(with_age(people(20_000)), policy=policy)
    assert trained.model.protected_inputs == ("sex", "age") and "age" not in trained.model.features
    assert verdict(trained.model, with_age(HELD_OUT), policy=policy).verdict == "pass"


def test_three_classes_pass_and_binary_methods_say_why_they_were_skipped():
    def staged(frame):
        late = (frame["state"] == "ill") & (frame.index % 2 == 0)
        return frame.assign(state=frame["state"].mask(late, "late"), test=frame["test"] + 2.5 * late)

    config = settings({"positive": None}, mitigations=["cutoffs", "reweighing", "reject_option"])
    trained, held_out = train(staged(people(20_000)), config), staged(people(20_000, seed=1))
    assert set(trained.model.predict(held_out)) == {"ill", "late", "well"}
    assert verdict(trained.model, held_out, config).verdict == "pass"
    assert compare(trained, held_out, task_of(config, rules())).baseline.verdict == "fail"
    assert [one.dropped for one in trained.report.candidates if one.dropped] == ["It is for binary labels only."]


@pytest.mark.parametrize(
    ("rows", "policy"),
    [
        (150, rules()),
        (150, rules("forbid")),
        (5000, rules(rules=[Rule(metric="disparate_impact", min=0.999, max=1.001)])),
        (5000, rules(rules=[Rule(metric="sensitivity", min=0.99), Rule(metric="specificity", min=0.99)])),
    ],
)
def test_when_nothing_can_pass_the_model_is_still_useful(rows, policy):
    trained = train(people(rows), policy=policy)
    assert "No useful candidate was likely to pass" in trained.report.notes[0]
    assert accuracy(verdict(trained.model, HELD_OUT)) > 0.75


@pytest.mark.parametrize("sex", ["F", None, np.resize(["F", "M", "F", "M", None], 6000)])
def test_no_pass_is_foreseen_with_one_group_or_too_many_unknown(sex):
    assert chosen(train(people(6000).assign(sex=sex))).pass_probability == 0


def test_a_group_too_small_to_pass_does_not_stop_the_others_being_mended():
    frame = people(9000)
    frame.loc[:2, "sex"], frame.loc[3:50, "sex"], frame.loc[51:150, "sex"] = "X", "Y", None
    trained = train(frame)
    assert chosen(trained).pass_probability < 0.01
    assert verdict(trained.model, HELD_OUT).verdict == "pass"
    assert trained.report.cutoffs["sex = X"] == trained.report.cutoffs["pooled"]


def test_a_score_with_few_values_is_handled():
    frame = people(9000).assign(test=lambda frame: frame["test"].round())
    trained = train(frame, settings({"features": ["test"]}))
    assert chosen(trained).balanced_accuracy > 0.75 and chosen(trained).mitigation == "cutoffs"


def test_weights_count_and_unlabelled_rows_are_left_out():
    frame = people(3000)
    frame["w"] = np.where(frame["state"] == "ill", 4.0, 1.0)
    frame.loc[:9, "state"], frame.loc[10:14, "w"] = None, 0
    trained = train(frame, settings({"weight": "w"}))
    assert "15 training rows have no label or no weight, and were left out." in trained.report.notes
    assert trained.model.predict_proba(HELD_OUT)[:, 1].mean() > 0.5 and "w" not in trained.model.features


@pytest.mark.slow
def test_results_are_the_same_on_any_threads_and_workers(monkeypatch):
    def result():
        config = settings(learners=["logistic_regression", "xgboost"], mitigations=["cutoffs", "reweighing"], folds=3)
        trained = train(people(1500), config, rules("forbid"))
        return trained.report, trained.model.margins(HELD_OUT).tobytes()

    def elsewhere(work, items):
        return [pickle.loads(pickle.dumps(pickle.loads(pickle.dumps(work))(item))) for item in items[::-1]][::-1]

    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    alone = result()
    monkeypatch.setenv("OMP_NUM_THREADS", "4")
    assert result() == alone
    with using_workers(elsewhere):
        assert result() == alone


@pytest.mark.slow
@pytest.mark.parametrize("at_decision", ["allow", "forbid"])
def test_dropping_hopeless_candidates_does_not_change_the_choice(at_decision):
    frame, policy = people(6000), rules(at_decision)
    names = [name for name in OURS if name != "fair_boosting"]
    quick, thorough = (train(frame, settings(mitigations=names, drop_hopeless=drop), policy) for drop in (True, False))
    assert quick.report.chosen == thorough.report.chosen
    assert any("Given up after 2 folds" in (one.dropped or "") for one in quick.report.candidates)
    skipped = {one.mitigation for one in thorough.report.candidates if one.dropped}
    assert skipped >= {"reject_option", "disparate_impact_remover"} if at_decision == "forbid" else not skipped


@pytest.mark.slow
@pytest.mark.parametrize("name", OURS)
def test_a_model_chosen_from_any_mitigation_can_be_served(name, tmp_path):
    policy = rules(rules=[Rule(metric="disparate_impact", min=0.8, max=1.25)])
    frame = people(4000).drop(columns="height" if name == "disparate_impact_remover" else [])
    learners = {"learners": ["xgboost"]} if name == "fair_boosting" else {}
    trained = train(frame, settings(mitigations=[name], folds=2, **learners), policy)
    loaded = models.Model.load(trained.model.save(tmp_path))
    request = HELD_OUT.assign(sex=HELD_OUT["sex"].mask(HELD_OUT.index < 50))
    assert np.array_equal(loaded.predict(request), trained.model.predict(request))
    assert name == "reweighing" or chosen(trained).mitigation == name  # equal base rates leave nothing to reweigh


def test_under_forbid_a_recoding_of_the_attribute_is_no_feature():
    frame = people(300).assign(female=lambda frame: (frame["sex"] == "F").astype(int))
    assert "female" in feature_columns(frame, task_of(settings(), rules()))
    assert "female" not in feature_columns(frame, task_of(settings(), rules("forbid")))
    with pytest.raises(InputError, match="'female', which is a protected attribute or a recoding"):
        feature_columns(frame, task_of(settings({"features": ["test", "female"]}), rules("forbid")))


def test_before_and_after_counts_the_changed_cases(allowed):
    result = compare(allowed, HELD_OUT, task_of(settings(), rules()))
    before, after = (model.predict(HELD_OUT) == HELD_OUT["state"] for model in (allowed.baseline, allowed.model))
    assert (result.corrected, result.spoiled) == ((after & ~before).sum(), (before & ~after).sum())
    women, men = result.groups
    assert women.corrected == (after & ~before & (HELD_OUT["sex"] == "F")).sum()
    assert women.worse_off[0] == "specificity" and men.worse_off[0] == "sensitivity"
    assert result.baseline.verdict == "fail"


@pytest.mark.parametrize(
    ("data", "at_decision", "expected"),
    [
        ({}, "allow", ["test", "height", "visits", "site", "seen"]),
        ({"drop": ["SITE"], "subject": "visits", "weight": "height"}, "forbid", ["test", "seen"]),
        ({"features": ["Sex", "test"]}, "allow", ["sex", "test"]),
        ({"features": ["Sex", "test"]}, "forbid", "policy forbids"),
        ({"features": ["state"]}, "allow", "is the label"),
        ({"features": ["tset"]}, "allow", "Did you mean 'test'"),
        ({"features": ["test"], "drop": ["test"]}, "allow", "No column is left"),
    ],
)
def test_which_columns_are_features(data, at_decision, expected):
    if isinstance(expected, list):
        assert feature_columns(HELD_OUT, task_of(settings(data), rules(at_decision))) == expected
    else:
        with pytest.raises(InputError, match=expected):
            feature_columns(HELD_OUT, task_of(settings(data), rules(at_decision)))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"state": "ill"}, "one class only|has 0 people|holds"),
        ({"state": ["ill"] + ["well"] * 199}, "at least 2"),
        ({"copy": lambda frame: frame["state"]}, "'copy'"),
    ],
)
def test_labels_that_cannot_be_learned_are_named(change, message):
    with pytest.raises(InputError, match=message):
        train(people(200).assign(**change))


@pytest.mark.slow
def test_nhanes_keeps_its_accuracy_and_is_likely_to_pass(real_data):
    from benchmarks.debiasing_data import NHANES, nhanes

    task = nhanes(real_data / NHANES)
    training, held_out = task.split(0)
    trained = task_of(task.config, task.policy).train(training, TrainingContext(seed=0, held_out_rows=len(held_out)))
    assert chosen(trained).pass_probability > 0.7
    assert accuracy(verdict(trained.model, held_out, task.config, task.policy)) >= 0.76
