"""What is judged is what is served: by `fairgate.load` and by plain MLflow, for models of every kind. All synthetic."""

import os
import subprocess
import sys
from pathlib import Path

import lightgbm
import mlflow
import numpy as np
import pandas as pd
import pytest
import xgboost
from mlflow.models import infer_signature
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder

import fairgate
from fairgate.errors import InputError, RefusedError
from fairgate.registry.tracking.artifacts import plain
from tests.conftest import require
from tests.registry.world import cohort

pytestmark = pytest.mark.slow

BARE = {"pip_requirements": []}
PICKLED = BARE | {"serialization_format": "cloudpickle"}


def people(seed, places=("east", "north", "south", "west")):
    rows = cohort(5000, seed).drop(columns="skewed")
    random = np.random.default_rng(seed)
    place = np.where(random.random(5000) < 0.5, random.integers(0, 2, 5000) + 2 * rows.ill, random.integers(0, 4, 5000))
    opened = pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(0, 200, 5000) + 60 * rows.ill, "D")
    return rows.assign(signal=rows.signal.round(4), place=np.array(places, dtype=object)[place], opened=opened)


def encoded(*steps):
    encoder = make_pipeline(*steps, OneHotEncoder(handle_unknown="ignore"))
    return make_pipeline(make_column_transformer((encoder, ["place"]), remainder="passthrough"), LogisticRegression())


def as_category(rows):
    return rows[["signal", "place"]].astype({"place": pd.CategoricalDtype(["west", "east", "south", "north"])})


def text_model(places, *steps, signed=False):
    def make(folder):
        train, held = people(0, places), people(1, places)
        model = encoded(*steps).fit(train[["signal", "place"]], train.ill)
        signature = infer_signature(train[["signal", "place"]]) if signed else None
        mlflow.sklearn.save_model(model, folder, signature=signature, **PICKLED)
        return held, model.predict(held[["signal", "place"]]), {}

    return make


def lightgbm_booster(folder):
    train, held = (people(seed).rename(columns={"signal": "test result"}) for seed in (0, 1))

    def inputs(rows):
        return rows[["place", "age", "test result"]].astype({"place": "category"})

    booster = lightgbm.train({"objective": "binary", "verbose": -1}, lightgbm.Dataset(inputs(train), train.ill), 10)
    mlflow.lightgbm.save_model(booster, folder, **BARE)
    return held, (booster.predict(inputs(held)) >= 0.5) * 1, {"threshold": 0.5}


def lightgbm_with_a_signature(folder):
    train, held = people(0), people(1)
    model = lightgbm.LGBMClassifier(n_estimators=10, verbose=-1).fit(as_category(train), train.ill)
    mlflow.lightgbm.save_model(model, folder, signature=infer_signature(train[["place", "signal"]]), **PICKLED)
    return held, model.predict(as_category(held)), {}


def xgboost_booster(folder):
    train, held = (xgboost.DMatrix(as_category(people(s)), people(s).ill, enable_categorical=True) for s in (0, 1))
    booster = xgboost.train({"objective": "binary:logistic", "max_depth": 3}, train, 10)
    mlflow.xgboost.save_model(booster, folder, **BARE)
    return people(1), (booster.predict(held) >= 0.4) * 1, {"threshold": 0.4}


def dates(folder):
    train, held = people(0), people(1)
    month = FunctionTransformer(lambda rows: rows.assign(opened=rows.opened.dt.month))
    model = make_pipeline(month, HistGradientBoostingClassifier(max_iter=10)).fit(
        train[["signal", "opened"]], train.ill
    )
    mlflow.sklearn.save_model(model, folder, **PICKLED)
    return held, model.predict(held[["signal", "opened"]]), {}


def numbers_for_names(folder):
    train, held = (people(seed).rename(columns={"signal": 1, "age": 0}) for seed in (0, 1))
    model = LogisticRegression().fit(train[[0, 1]], train.ill)
    mlflow.sklearn.save_model(model, folder, signature=infer_signature(train[[0, 1]]), **BARE)
    return held.rename(columns=str), model.predict(held[[0, 1]]), {}


def probabilities(folder):
    train, held = people(0), people(1)
    model = LogisticRegression().fit(train[["signal"]], train.ill)
    mlflow.sklearn.save_model(model, folder, pyfunc_predict_fn="predict_proba", **BARE)
    return held, (model.predict_proba(held[["signal"]])[:, 1] >= 0.3) * 1, {"threshold": 0.3}


def python_model(folder):
    class Rule(mlflow.pyfunc.PythonModel):
        def predict(self, context, model_input, params=None):
            return ((model_input.signal + model_input.place.isin(["NA", "?"])) > 1.7).astype(int)

    held = people(1, ("east", "None", "?", "NA"))
    mlflow.pyfunc.save_model(folder, python_model=Rule(), **BARE)
    return held, Rule().predict(None, held).to_numpy(), {}


KINDS = {
    "markers as categories": text_model(("?", "n/a", " padded", "NA")),
    "markers under a signature": text_model(("?", "n/a", " padded", "NA"), signed=True),
    "codes behind an imputer": text_model(("02134", "10001", "2134", "94110"), SimpleImputer(strategy="most_frequent")),
    **{make.__name__: make for make in (lightgbm_booster, lightgbm_with_a_signature, xgboost_booster, dates)},
    **{make.__name__: make for make in (numbers_for_names, probabilities, python_model)},
}


def gate(team, folder, rows, form="csv", **reading):
    """The file has its columns in an order that no model was trained on."""
    file, turned = folder.with_suffix(f".{form}"), rows[rows.columns[::-1]]
    getattr(turned, f"to_{form}")(file, index=False)
    return team.registry.evaluate_on(folder, file, **reading)


def counts(rows, decisions, positive=1):
    cells = pd.crosstab(rows.sex, [rows.ill == positive, np.asarray(decisions) == positive])
    return {
        sex: [cells.loc[sex, key] for key in [(True, True), (True, False), (False, True), (False, False)]]
        for sex in "FM"
    }


def judged(evaluation):
    return {group.group: [group.tp, group.fn, group.fp, group.tn] for group in evaluation.decision.groups}


def served(team):
    """By fairgate, and by MLflow alone."""
    return fairgate.load(project=team.root), mlflow.pyfunc.load_model(
        team.registry.tracking.location(team.name, team.champion)
    )


@pytest.mark.parametrize("kind", KINDS)
def test_the_gate_counts_the_models_own_decisions_and_the_alias_gives_them(team, tmp_path, kind):
    rows, decisions, reading = KINDS[kind](tmp_path / "model")
    for form in ("csv", "parquet"):
        assert judged(gate(team, tmp_path / "model", rows, form, **reading)) == counts(rows, decisions)
    team.registry.promote()
    for model in served(team):
        assert model.predict(rows[rows.columns[::-1]]).tolist() == decisions.tolist()
        assert model.predict(rows.iloc[[7]]).tolist() == [decisions[7]]


def test_a_model_that_goes_by_position_is_refused_until_its_columns_are_listed(team, tmp_path):
    train, rows = people(0), people(1)[["age", "signal", "sex", "ill"]]
    model = LogisticRegression().fit(train[["age", "signal"]].to_numpy(), train.ill)
    mlflow.sklearn.save_model(model, tmp_path / "model", **BARE)
    with pytest.raises(InputError, match="by position"):
        gate(team, tmp_path / "model", rows)
    team.configure('features = ["age", "signal"]')
    decisions = model.predict(rows[["age", "signal"]].to_numpy())
    assert judged(gate(team, tmp_path / "model", rows)) == counts(rows, decisions)
    team.registry.promote()
    assert all(model.predict(rows[["signal", "age"]]).tolist() == decisions.tolist() for model in served(team))


def test_digits_that_could_be_text_or_numbers_are_refused_where_it_matters(team, tmp_path):
    class Rule(mlflow.pyfunc.PythonModel):
        def predict(self, context, model_input, params=None):
            return ((model_input.signal > 1.25) & (model_input.place != "02134")).astype(int)

    mlflow.pyfunc.save_model(tmp_path / "model", python_model=Rule(), **BARE)
    with pytest.raises(InputError, match="'place' could be numbers or text"):
        gate(team, tmp_path / "model", people(1, ("02134", "10001", "60601", "94110")))


@pytest.mark.parametrize(("positive", "negative", "classes"), [("yes", "no", ()), ("bad", "good", ("good", "bad"))])
def test_encoded_labels_are_decoded_where_that_is_known_and_else_asked_for(team, tmp_path, positive, negative, classes):
    train, rows = people(0), people(1)
    model = xgboost.XGBClassifier(n_estimators=5, max_depth=2).fit(train[["signal"]], train.ill)
    mlflow.xgboost.save_model(model, tmp_path / "model", **BARE)
    names = np.array([negative, positive])
    rows, decisions = rows.assign(ill=names[rows.ill]), names[model.predict(rows[["signal"]])]
    team.configure(f'positive = "{positive}"')
    if classes:
        with pytest.raises(InputError, match="order is bad,good"):
            gate(team, tmp_path / "model", rows)
    assert judged(gate(team, tmp_path / "model", rows, classes=classes)) == counts(rows, decisions, positive)
    team.registry.promote()
    assert all(model.predict(rows).tolist() == decisions.tolist() for model in served(team))


def test_a_registered_version_that_needs_a_cut_off_is_gated_as_a_new_one(team, tmp_path, command):
    rows, decisions, _ = probabilities(tmp_path / "model")
    assert team.registry.runs.register(tmp_path / "model") == "1"
    assert team.gate("1", rows, threshold=0.3).version == "2"
    assert "Version 2 is live" in command("promote", 1, "--project", team.root).out
    assert all(model.predict(rows).tolist() == decisions.tolist() for model in served(team))


def test_a_row_with_no_feature_is_refused_and_is_not_counted_as_decided(team, tmp_path):
    train, rows = people(0), people(1)
    model = HistGradientBoostingClassifier(max_iter=10).fit(train[["signal", "age"]].astype(float), train.ill)
    mlflow.sklearn.save_model(
        model, tmp_path / "model", input_example=train[["signal", "age"]].head(3) + 0.0, **PICKLED
    )
    blank = rows.assign(signal=rows.signal.mask(rows.index < 100), age=rows.age.mask(rows.index < 100))
    assert sum(map(sum, judged(gate(team, tmp_path / "model", blank)).values())) == 4900
    team.registry.promote()
    for loaded in served(team):
        with pytest.raises(ValueError, match="No feature has a value in 100 of 5,000 rows"):
            loaded.predict(blank)
    with pytest.raises(InputError) as refusal:
        served(team)[0].predict(rows.assign(age="Canary"))
    assert "'age' must be a number" in str(refusal.value) and "Canary" not in str(refusal.value)
    assert not list(Path(plain(team.registry.tracking.location(team.name, "1"))).rglob("*input_example*"))


def test_a_model_does_not_load_under_a_library_that_changes_its_answers(team, tmp_path):
    require(os.environ.get("FAIRGATE_OLDER_XGBOOST"), "set FAIRGATE_OLDER_XGBOOST to a folder that holds XGBoost 3.0")
    rows = cohort(12_000, seed=0).query("ill == 1 or age < 45")  # 3.0 misreads the base rate that 3.1 saves
    model = xgboost.train({"objective": "binary:logistic"}, xgboost.DMatrix(rows[["signal"]], rows.ill), 5)
    mlflow.xgboost.save_model(model, tmp_path / "model", **BARE)
    team.registry.promote(team.gate(tmp_path / "model", threshold=0.7).version)
    script = (
        "import fairgate, mlflow\n"
        f"ours = lambda: fairgate.load(project={str(team.root)!r})\n"
        f"for load in (ours, lambda: mlflow.pyfunc.load_model('models:/{team.name}@champion')):\n"
        "    try: load()\n"
        "    except Exception as error: print(type(error).__name__, 'xgboost' in str(error))"
    )
    environment = {
        "PYTHONPATH": os.environ["FAIRGATE_OLDER_XGBOOST"],
        "MLFLOW_TRACKING_URI": team.registry.tracking_uri,
    }
    printed = subprocess.check_output([sys.executable, "-c", script], env=os.environ | environment, text=True)
    assert printed.split() == [RefusedError.__name__, "True", "ChangedModelError", "True"]


def test_mlflows_evaluate_reads_probabilities_as_the_gate_does(team, tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", team.registry.tracking_uri)
    rows, decisions, reading = probabilities(tmp_path / "model")
    options = {"model_type": "classifier", "evaluators": "fairgate", "evaluator_config": {"groups": ["sex"], **reading}}
    result = mlflow.models.evaluate(str(tmp_path / "model"), rows, targets="ill", **options)
    assert result.metrics["fairgate/selection_rate"] == pytest.approx(decisions.mean())
