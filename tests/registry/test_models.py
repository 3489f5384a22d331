"""Judging models from anywhere, and loading only what was gated."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import mlflow
import numpy as np
import pandas as pd
import pytest
from mlflow.models import infer_signature
from mlflow.pyfunc import scoring_server
from mlflow.utils.validation import _validate_metric_name
from sklearn.linear_model import LogisticRegression
from xgboost import XGBClassifier

import fairgate
from fairgate import validation
from fairgate.errors import InputError, RefusedError
from fairgate.records.data import DataVersion
from fairgate.registry.governance.verify import verify
from fairgate.registry.tracking.artifacts import plain
from fairgate.registry.tracking.run_metrics import metric_key
from fairgate.tasks import task_of
from fairgate.training.task import TrainingContext
from tests.registry.world import Team, cohort, too_few

pytestmark = pytest.mark.slow


def save_rule(folder, answer, **options):
    """A pyfunc whose answers are the expression `answer`, of `rows`."""
    code = folder.parent / f"rule_{abs(hash(str(folder)))}.py"
    body = f"class Rule:\n    def predict(self, rows):\n        return {answer}\n"
    code.write_text(f"import numpy as np\n{body}def _load_pyfunc(path):\n    return Rule()\n")
    mlflow.pyfunc.save_model(folder, loader_module=code.stem, code_paths=[str(code)], pip_requirements=[], **options)
    return folder


def files_of(team, version):
    return Path(plain(team.registry.tracking.location(team.name, version)))


@pytest.fixture(scope="module")
def trained(tmp_path_factory, empty_store):
    """A project whose own model is live, and its source and held-out rows."""
    team = Team.create(tmp_path_factory.mktemp("trained") / "project", empty_store)
    team.configure('features = ["signal", "age"]\n[search]\nlearners = ["logistic_regression"]\n')
    project, registry, source = team.project, team.registry, cohort(12000, seed=8)
    training, held_out = validation.split(project, source, seed=0)
    result = task_of(project.config, project.policy).train(
        training, TrainingContext(seed=0, held_out_rows=len(held_out))
    )
    data = DataVersion(name="cohort.csv", sha256="0" * 64, rows=len(source), seed=0, synthetic=True)
    version = registry.register(result.model, training)
    registry.promote(registry.evaluate(version, held_out, source=source, data=data, training=result.report).version)
    return team, source, held_out, result


def test_a_promoted_model_is_an_ordinary_one_that_gives_the_gated_answers(trained, tmp_path):
    team, _, held_out, result = trained
    held_out.to_parquet(tmp_path / "rows.parquet")
    script = (
        "import mlflow, pandas;"
        f"model = mlflow.pyfunc.load_model('models:/{team.name}@champion');"
        "print(model.predict(pandas.read_parquet('rows.parquet')).tolist())"
    )
    environment = os.environ | {"MLFLOW_TRACKING_URI": team.registry.tracking_uri}
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, env=environment)
    assert json.loads(printed) == result.model.predict(held_out).tolist()
    assert [path.name for path in tmp_path.iterdir()] == ["rows.parquet"]
    assert verify(team.project) == []  # loading in place changed no digest


def test_it_takes_gaps_integers_and_extra_columns(trained):
    model = fairgate.load(project=trained[0].root)
    request = pd.DataFrame({"signal": [4, -2], "age": [None, 50], "comment": ["a", "b"]})
    assert model.predict(request).tolist() == [1, 0]


def test_it_carries_its_code_and_asks_no_index_for_fairgate(trained):
    folder = files_of(trained[0], "1") / "model"
    assert not any("fairgate" in (folder / name).read_text() for name in ("requirements.txt", "conda.yaml"))
    script = (
        "import sys; sys.modules['fairgate'] = sys.modules['duckdb'] = None; import mlflow.pyfunc;"
        f"print(mlflow.pyfunc.load_model({str(folder.parent)!r}).predict({{'signal': [4.0], 'age': [50]}}))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[1]"


def test_it_is_never_judged_on_its_training_rows(trained):
    team, source, held_out, _ = trained
    decision = team.gate("1", source).decision
    assert decision.rows == len(held_out)
    assert "8,400 of the 12,000 rows were left out" in decision.notes[0]
    trained_on = source[~source.signal.isin(held_out.signal)]
    mostly_new = pd.concat([trained_on.head(300), cohort(6000, seed=81)], ignore_index=True)
    assert team.gate("1", mostly_new).decision.rows == 6000
    with pytest.raises(InputError, match="trained on many"):
        team.gate("1", trained_on)


def test_a_clone_that_does_not_remember_the_split_draws_it_again(trained, tmp_path):
    team, source, held_out, _ = trained
    clone = Team(shutil.copytree(team.root, tmp_path / "clone", ignore=shutil.ignore_patterns("splits")), team.name)
    assert clone.gate("1", source).decision.rows == len(held_out)


def test_the_run_holds_the_figures_and_the_candidates(trained):
    team, _, _, result = trained
    run = team.client.get_run(team.client.get_model_version(team.name, "1").run_id)
    assert {"balanced_accuracy", "sensitivity/sex/F", "check/disparate_impact/sex/F/vs/M.low"} <= set(run.data.metrics)
    assert run.data.params["chosen"] == result.report.chosen
    children = team.client.search_runs([run.info.experiment_id], f"tags.mlflow.parentRunId = '{run.info.run_id}'")
    assert {child.info.run_name for child in children} == {each.name for each in result.report.candidates}


def test_a_small_groups_figures_and_name_do_not_reach_mlflow(team, models):
    rows = cohort(6000, seed=9)
    rows.loc[:2, "sex"] = "Rarity"
    team.gate(models.fair[0], rows)
    assert b"Rarity" in (team.project.state / "ledger.db").read_bytes()
    for file in [team.project.state / "mlflow.db", *(team.project.state / "artifacts").rglob("*.json")]:
        assert b"Rarity" not in file.read_bytes()


def test_groups_get_distinct_valid_metric_keys():
    groups = ["65+", "<65", "65", "[70-80)", "a/b", "a_b", "..", "é", "è", "", "unknown", None, "x" * 300, "x" * 301]
    keys = {metric_key("check", "m" * 40, "age", group, "vs", group, "class") for group in groups}
    assert len(keys) == len(groups)
    for key in keys:
        _validate_metric_name(f"{key}.high")


def test_load_refuses_changed_files_before_it_deserialises_them(team, tmp_path):
    team.release(save_rule(tmp_path / "rule", "(rows.signal > 1.25).astype(int)"))
    code = next((files_of(team, "1") / "code").glob("*.py"))
    cache = code.parent / "__pycache__"
    cache.mkdir(exist_ok=True)
    (cache / f"{code.stem}.{sys.implementation.cache_tag}.pyc").write_bytes(b"outside the digest")
    copy = team.registry.tracking.verified_copy(team.standing("1").evaluation)
    assert list(copy.folder.rglob("*.pyc")) == []

    sys.modules.pop(code.stem)
    code.write_text(f"open({str(tmp_path / 'ran')!r}, 'w')\n{code.read_text()}")
    for attempt in (lambda: fairgate.load(project=team.root), team.registry.promote):
        with pytest.raises(RefusedError, match="not those that were gated"):
            attempt()
    assert not (tmp_path / "ran").exists()
    assert "not those that were gated" in verify(team.project)[0]
    with pytest.raises(InputError, match="other files as version 1"):
        team.gate("1")


@pytest.mark.parametrize(
    ("answer", "flaw"),
    [
        ("(rows.signal > 1.25 + 0.02 * (rows.sex == 'F')).astype(int)", "protected_attributes_at_decision:sex"),
        ("(rows.signal + np.random.default_rng().normal(0, 0.1, len(rows)) > 1.25) * 1", "repeatable_decisions"),
        ("(rows.signal + np.random.default_rng(0).normal(0, 0.1, len(rows)) > 1.25) * 1", "repeatable_decisions"),
    ],
)
def test_a_model_that_reads_a_forbidden_attribute_or_rolls_dice_fails(team, tmp_path, answer, flaw):
    model = save_rule(tmp_path / "rule", answer)
    decision = team.gate(model).decision
    assert (decision.verdict, [check.id for check in decision.open_checks]) == ("fail", [flaw])
    team.set_policy('protected_attributes_at_decision = "allow"')
    assert (team.gate(model).decision.verdict == "pass") == ("protected" in flaw)


def test_a_model_that_reads_the_attribute_only_when_sent_it_fails(team, tmp_path):
    team.configure('features = ["signal"]')
    model = save_rule(tmp_path / "rule", "(rows.signal > 1.25 + (rows.get('sex') == 'F')).astype(int)")
    assert team.gate(model).decision.open_checks[0].id == "protected_attributes_at_decision:sex"


def test_a_model_that_reads_a_recoding_of_a_forbidden_attribute_fails(team, tmp_path):
    rows = cohort(6000, seed=13).assign(sex_F=lambda rows: (rows.sex == "F").astype(int))
    reader = save_rule(tmp_path / "reader", "(rows.signal > 1.25 + 0.02 * rows.sex_F).astype(int)")
    (check,) = team.gate(reader, rows).decision.open_checks
    assert (check.id, "a recoding of sex" in check.reason) == ("protected_attributes_at_decision:sex_F", True)
    assert team.gate(save_rule(tmp_path / "blind", "(rows.signal > 1.25) * 1"), rows).decision.verdict == "pass"


def test_copied_rows_are_no_evidence(team, models):
    with pytest.raises(InputError, match="are copies"):
        team.gate(models.fair[0], pd.concat([too_few()] * 100, ignore_index=True).assign(age=lambda r: r.index % 80))


def test_what_is_loaded_decides_at_the_promoted_cut_off_on_the_judged_output(team, tmp_path):
    model = save_rule(tmp_path / "scorer", "rows[['age', 'signal']]")
    request = pd.DataFrame({"age": 50, "signal": [1.0, 1.25, 1.3, 2.0]})
    team.registry.promote(team.gate(model, threshold=1.25, output="signal").version)
    assert fairgate.load(project=team.root).predict(request).tolist() == [0, 1, 1, 1]
    answer = scoring_server.invocations(
        json.dumps({"dataframe_records": request.to_dict("records")}),
        "application/json",
        fairgate.load(project=team.root),
        None,
    )
    assert json.loads(answer.response) == {"predictions": [0, 1, 1, 1]}

    assert team.gate("1", threshold=1.4, output="signal").decision.verdict == "pass"
    assert fairgate.load(project=team.root).predict(request).tolist() == [0, 1, 1, 1]
    team.registry.promote("1")
    assert fairgate.load(project=team.root).predict(request).tolist() == [0, 0, 0, 1]
    with pytest.raises(InputError, match="or none, for 4 of 4 rows"):
        fairgate.load(project=team.root).predict(request.assign(signal=np.nan))
    assert verify(team.project) == []


def test_a_threshold_that_would_be_ignored_is_refused(team, models):
    with pytest.raises(InputError, match="answers with classes"):
        team.gate(models.fair[0], threshold=0.3)


def test_text_that_looks_like_a_number_reaches_the_model_as_it_is_written(team, tmp_path):
    rows = cohort(4000, seed=77)
    rows["postcode"] = np.where((rows.sex == "F") & (rows.age < 70), "02134", "90210")
    rows.to_csv(tmp_path / "rows.csv", index=False)
    answer = "((rows.signal > 1.25) & (rows.postcode != '02134')).astype(int)"
    model = save_rule(tmp_path / "m", answer, signature=infer_signature(rows[["signal", "postcode"]]))
    assert team.registry.evaluate_on(model, tmp_path / "rows.csv").decision.verdict == "fail"


def test_a_signature_decides_the_inputs_and_their_types(team, tmp_path):
    rows = cohort(1000, seed=0)
    inputs = rows[["signal", "age"]].astype(float)
    model = LogisticRegression().fit(inputs, rows.ill)
    mlflow.sklearn.save_model(model, tmp_path / "m", signature=infer_signature(inputs), pip_requirements=[])
    decision = team.gate(tmp_path / "m").decision
    assert decision.verdict == "pass"
    assert decision.groups[0].calibration  # its scores were found


def test_a_logged_model_is_found_by_every_kind_of_uri(any_team, monkeypatch):
    monkeypatch.chdir(any_team.root)
    team, rows = any_team, cohort(1000, seed=0)
    model = XGBClassifier(n_estimators=5, max_depth=2, n_jobs=1).fit(rows[["signal"]], rows.ill)
    with monkeypatch.context() as patch:
        patch.setenv("MLFLOW_TRACKING_URI", team.registry.tracking_uri)
        with mlflow.start_run(experiment_id="0") as run:
            logged = mlflow.xgboost.log_model(model, name="m", registered_model_name=team.name, pip_requirements=[])
    uris = [f"models:/{team.name}/1", f"models:/{team.name}@latest", logged.model_uri, f"runs:/{run.info.run_id}/m"]
    assert {team.gate(uri).version for uri in uris} == {"1"}
    assert team.registry.promote() == team.champion
    assert (verify(team.project), Path("mlflow.db").exists()) == ([], False)


def test_scores_need_a_threshold_and_bad_input_leaves_nothing(team, tmp_path, models):
    scorer = save_rule(tmp_path / "scorer", "rows.signal")
    outside = shutil.copytree(models.fair[0], tmp_path / "outside")
    (outside / "MLmodel").write_text((outside / "MLmodel").read_text().replace("model.skops", "../model.skops"))
    for model, why in (
        (scorer, "--threshold"),
        (save_rule(tmp_path / "cheat", "rows['ill']"), r"could not predict .* \(KeyError\)"),
        (save_rule(tmp_path / "wide", "rows[['age', 'signal']]"), "--output"),
        (outside, "outside its folder"),
        (team.root, "not an MLflow model"),
        ("models:/absent/1", "absent"),
    ):
        with pytest.raises(InputError, match=why):
            team.gate(model)
    assert (team.client.search_registered_models(), team.ledger.head().entries) == ([], 0)
    assert team.gate(scorer, threshold=1.25).decision.verdict == "pass"


def test_mlflows_evaluate_reports_the_gates_figures(team, models, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", team.registry.tracking_uri)
    rows = cohort(3000, seed=2)
    settings = {"groups": ["sex"], "reference": {"sex": "M"}, "features": ["skewed"]}
    result = mlflow.models.evaluate(
        str(models.biased),
        rows,
        targets="ill",
        model_type="classifier",
        evaluators="fairgate",
        evaluator_config=settings,
    )
    selected = rows.assign(yes=mlflow.pyfunc.load_model(models.biased).predict(rows[["skewed"]])).groupby("sex").yes
    assert result.metrics["fairgate/passed"] == 0
    ratio = selected.mean()["F"] / selected.mean()["M"]
    assert result.metrics["fairgate/check/disparate_impact/sex/F/vs/M"] == pytest.approx(ratio)
