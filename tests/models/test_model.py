"""The saved model, as a caller meets it."""

import json
import zipfile

import numpy as np
import pandas as pd
import pytest

from fairgate.errors import InputError
from fairgate.models import Model, storage
from fairgate.policy import Attribute
from tests.models.conftest import people, rules, settings, train

REQUEST = people(400, seed=5)


def test_a_loaded_model_gives_the_same_answers(allowed, inferring, tmp_path):
    for model in (allowed.model, inferring.model):
        loaded = Model.load(model.save(tmp_path))
        assert np.array_equal(loaded.predict(REQUEST), model.predict(REQUEST))
        assert np.array_equal(loaded.predict_proba(REQUEST), model.predict_proba(REQUEST))
        assert np.array_equal(loaded.margins(REQUEST).argmax(axis=1), model.predict_codes(REQUEST))


def test_under_infer_the_attribute_changes_nothing(inferring):
    model = inferring.model
    assert model.estimator.by == "features" and model.protected_inputs == ()
    for changed in (REQUEST.drop(columns="sex"), REQUEST.assign(sex="F"), REQUEST.assign(sex="never seen")):
        assert np.array_equal(model.predict(changed), model.predict(REQUEST))
        assert np.array_equal(model.margins(changed), model.margins(REQUEST))


def test_under_forbid_a_model_has_one_score_and_one_cut_off():
    trained = train(people(9000), policy=rules("forbid"))
    (cutoff,) = trained.report.cutoffs.values()
    flagged = trained.model.predict_proba(REQUEST)[:, 1] > cutoff
    assert np.array_equal(trained.model.predict_codes(REQUEST), flagged) and not trained.model.infers_groups


def test_the_reported_cutoffs_are_the_ones_that_decide(allowed):
    request = REQUEST.assign(sex=np.where(REQUEST.index % 5 == 0, None, REQUEST["sex"]))
    cutoffs = [allowed.report.cutoffs.get(f"sex = {sex}", allowed.report.cutoffs["pooled"]) for sex in request["sex"]]
    positive = allowed.model.predict_proba(request)[:, 1] > cutoffs
    assert np.array_equal(allowed.model.predict(request) == "ill", positive)
    assert allowed.report.cutoffs["sex = F"] < allowed.report.cutoffs["pooled"] < allowed.report.cutoffs["sex = M"]


@pytest.mark.parametrize(
    "rewrite",
    [
        lambda frame: frame.astype(str),
        lambda frame: frame.astype({"height": int, "visits": float, "site": "category", "sex": "category"}),
        lambda frame: frame.convert_dtypes(),
        lambda frame: frame[frame.columns[::-1]].assign(extra=[[1]] * len(frame)).drop(columns="state"),
        lambda frame: frame.rename(columns=lambda name: f" {name.upper()}").set_axis([3] * len(frame)),
        lambda frame: frame.assign(sex=frame["sex"].str.lower(), site=frame["site"].str.upper() + " "),
        lambda frame: frame.assign(site=frame["site"].astype(object).replace("7", 7.0), seen=frame["seen"].dt.date),
        lambda frame: frame.assign(test=frame["test"].astype(object).fillna("?")),
        lambda frame: json.loads(frame.to_json(orient="records", date_format="iso", double_precision=15)),
    ],
)
def test_a_request_may_be_written_in_many_ways(allowed, rewrite):
    assert allowed.model.margins(rewrite(REQUEST)) == pytest.approx(allowed.model.margins(REQUEST), abs=1e-6)


def test_one_row_gets_the_answer_it_gets_in_a_batch(allowed, inferring):
    for model in (allowed.model, inferring.model):
        alone = [model.predict(row)[0] for row in REQUEST[:30].to_dict("records")]
        assert alone == list(model.predict(REQUEST)[:30])


def test_empty_and_strange_values_get_an_answer(allowed):
    request = REQUEST[:3].assign(test=[None, np.inf, 1e300], site="west", seen=None, height=None, sex=None)
    assert np.isfinite(allowed.model.predict_proba(request)).all()
    assert allowed.model.predict(REQUEST[:0]).shape == (0,)


@pytest.mark.parametrize(
    ("request_", "message"),
    [
        (REQUEST.drop(columns="height"), "'height'"),
        (REQUEST.drop(columns="sex"), "'sex'"),
        (REQUEST.assign(height="private"), "'height' must be a number, and is not in 400 row"),
        (REQUEST.assign(seen="private"), "'seen' must be a date"),
        (REQUEST.assign(sex="X"), "not trained on the group 'X'"),
        (REQUEST.to_numpy(), "named columns"),
    ],
)
def test_a_bad_request_is_refused_without_quoting_features(allowed, request_, message):
    with pytest.raises(InputError, match=message) as refusal:
        allowed.model.predict(request_)
    assert "private" not in str(refusal.value)


@pytest.mark.parametrize(
    "options",
    [
        {"config": settings(unseen_group="pooled")},
        {"all_groups": pd.DataFrame({"sex": ["X"]})},
        {"policy": rules(attributes=[Attribute(name="sex", expected=["X"])])},
    ],
)
def test_a_declared_group_with_no_training_rows_takes_the_pooled_cutoff(options):
    model = train(people(4000), **options).model
    assert model.protected_inputs == ("sex",)
    assert np.array_equal(model.margins(REQUEST.assign(sex="X")), model.margins(REQUEST.assign(sex=None)))


@pytest.mark.parametrize(("no", "yes"), [(0, 1), (False, True), ("Well", "ILL"), (4, 2)])
def test_answers_are_in_the_users_own_values(no, yes):
    frame = people(300)
    frame["state"] = np.where(frame["state"] == "ill", yes, no)
    answers = train(frame, settings({"positive": yes}, mitigations=[])).model.predict(frame)
    assert set(answers.tolist()) == {no, yes} and type(answers.tolist()[0]) is type(yes)
    assert (answers == frame["state"]).mean() > 0.7


def test_no_identifier_or_rare_value_is_saved(tmp_path):
    frame = people(1500)
    frame["patient"] = frame.index // 15
    frame["name"] = "secret" + frame["patient"].astype(str)  # 15 rows each, but of one person
    frame["note"] = "secret text " + frame.index.astype(str)
    frame["record_id"] = np.random.default_rng(0).permutation(1500) + 10**6
    frame.loc[:3, "site"] = "secret island"
    trained = train(frame, settings({"subject": "patient"}, learners=["xgboost"], folds=2))
    assert set(trained.model.encoder.sources) == {"test", "height", "visits", "site", "seen"}
    assert any("name, note" in note for note in trained.report.notes)
    with zipfile.ZipFile(trained.model.save(tmp_path) / "model.skops") as saved:
        assert not any(b"secret" in saved.read(name) for name in saved.namelist())


def test_only_known_types_and_formats_load(allowed, tmp_path):
    with pytest.raises(InputError, match="does not hold"):
        Model.load(tmp_path)
    with pytest.raises(InputError, match=r"does not load: .*json\.loads"):
        Model.load(storage.save({"call": json.loads}, tmp_path))
    with pytest.raises(InputError, match=r"does not load: component\.save"):
        Model.load(storage.save({"call": storage.save}, tmp_path))
    (tmp_path / "model.skops").write_bytes(b"cut short")
    with pytest.raises(InputError, match="damaged"):
        Model.load(tmp_path)
    (allowed.model.save(tmp_path) / "model.json").write_text('{"format": 3}')
    with pytest.raises(InputError, match="has format 3"):
        Model.load(tmp_path)
