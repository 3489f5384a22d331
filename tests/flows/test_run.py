import json
import os
import re
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace
from zipfile import ZipFile

import numpy as np
import pandas as pd
import pytest

import fairgate
from benchmarks.commands import NHANES_NOT_FEATURES
from fairgate import example, registry, validation
from fairgate.errors import InputError
from fairgate.project import ProjectFiles
from fairgate.tasks.classification import Classification
from fairgate.telemetry import SWITCHES

pytestmark = pytest.mark.slow

PREDICT = """
import sys, mlflow, pandas
tracking, registry, model, rows = sys.argv[1:]
mlflow.set_tracking_uri(tracking)
mlflow.set_registry_uri(registry)
frame = pandas.read_csv(rows)
frame["prediction"] = mlflow.pyfunc.load_model(f"models:/{model}@champion").predict(frame)
frame.to_csv(rows, index=False)
"""


@pytest.fixture(scope="module")
def first_run(tmp_path_factory):
    """The example as a new user runs it: new processes, a path with spaces, and no setting against telemetry."""
    home = tmp_path_factory.mktemp("home")
    root, hosts = home / "my project", home / "hosts.txt"
    hints = {*SWITCHES, "CI", "PYTEST_CURRENT_TEST"}  # libraries also stay quiet when they see these two
    environment = {name: value for name, value in os.environ.items() if name not in hints} | {
        "HOME": str(home),
        "HOSTS_REACHED": str(hosts),
        "PYTHONPATH": str(Path(__file__).with_name("offline")),
    }
    for arguments in (["init", root, "--example"], ["run", "--project", root, "--json"]):
        process = [sys.executable, "-m", "fairgate", *arguments]
        done = subprocess.run(process, cwd=home, env=environment, capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stderr
    return SimpleNamespace(root=root, result=json.loads(done.stdout), err=done.stderr, hosts=hosts, home=home)


def prefect_rows(root, query):
    with closing(sqlite3.connect(root / ".fairgate/prefect/prefect.db")) as database:
        return database.execute(query).fetchall()


def test_the_plain_model_fails_and_the_debiased_one_is_promoted(first_run):
    result = first_run.result
    assert (result["verdict"], result["promoted"], str(result["version"])) == ("pass", True, "1")
    assert "synthetic" in Path(result["card"]).read_text().lower()
    assert Path(result["card"]).with_suffix(".md").exists()
    evaluation = registry.read_version(ProjectFiles.open(first_run.root), "live").evaluation
    assert evaluation.before_and_after.baseline.verdict == "fail"
    assert evaluation.data.training_rows + result["rows"] == example.ROWS


def test_the_model_refuses_a_row_with_no_feature(first_run):
    model, rows = fairgate.load(project=first_run.root), example.cohort(50, seed=9)
    assert len(model.predict(rows)) == 50
    with pytest.raises(InputError, match="1 of 50 rows"):
        model.predict(rows.apply(lambda column: column if column.name == "sex" else column.mask(column.index == 7)))


def test_columns_that_together_give_the_label_away_hold_the_model_back(tmp_path, command):
    random = np.random.default_rng(0)
    died, stay = random.random(4000) < 0.3, random.gamma(4, 8, 4000).round()
    followed = stay + np.where(died, 0, random.integers(5, 15, 4000))
    table = {"sex": random.choice(["F", "M"], 4000), "stay": stay, "followed": followed, "died": died * 1}
    pd.DataFrame(table).assign(pulse=random.normal(80, 9, 4000).round(2)).to_csv(tmp_path / "ward.csv", index=False)
    roles = ["--label", "died", "--group", "sex"]
    assert command("init", tmp_path / "p", "--data", tmp_path / "ward.csv", *roles).code == 0
    result = json.loads(command("run", "--project", tmp_path / "p", "--json").out)
    assert not result["promoted"]
    assert "near_perfect" in [check["id"] for check in result["checks"] if check["status"] != "pass"]


def test_nothing_beyond_loopback_is_reached(first_run):
    hosts = set(first_run.hosts.read_text().split())
    assert hosts and hosts <= {"127.0.0.1", "localhost", "::1"}


def test_only_progress_is_shown_and_nothing_is_left_outside_the_project(first_run):
    assert all(line.endswith("...") for line in first_run.err.splitlines()), first_run.err
    assert {path.name for path in first_run.home.glob("[!.]*")} == {"my project", "hosts.txt"}


def test_it_is_a_prefect_flow(first_run):
    assert prefect_rows(first_run.root, "select state_name from flow_run") == [("Completed",)]
    tasks = [name for (name,) in prefect_rows(first_run.root, "select name from task_run")]
    assert any(name.startswith("Validating") for name in tasks)
    names = dict(prefect_rows(first_run.root, "select id, name from task_run"))
    (inputs,) = prefect_rows(first_run.root, "select task_inputs from task_run where name like 'Gating%'")[0]
    upstream = {re.match("[A-Za-z]+", names[each["id"]])[0] for each in json.loads(inputs)["wait_for"]}
    assert upstream == {"Logging", "Comparing", "Explaining"}
    artifacts = dict(prefect_rows(first_run.root, "select key, data from artifact where type = 'markdown'"))
    assert "version 1: pass" in artifacts["fairgate-synthetic-memory-clinic-verdict"]
    assert "The worst case under each rule" in artifacts["fairgate-synthetic-memory-clinic-card"]


def test_the_saved_model_is_small_and_names_no_module_of_fairgate(first_run):
    (folder,) = (path.parent for path in first_run.root.rglob("interface.json"))
    contents = [path.read_bytes() for path in folder.rglob("*") if path.is_file()]
    contents.append(ZipFile(folder / "model/model/model.skops").read("schema.json"))
    assert not any(re.search(rb"\bfairgate\.[a-z]|(import|from) fairgate\b(?!\.\n)", content) for content in contents)
    code = b"".join(path.read_bytes() for path in folder.rglob("*.py"))
    assert len(code) < 120_000 and b"import duckdb" not in code


def test_mlflow_holds_the_run_its_candidates_and_its_plots(first_run):
    from mlflow import MlflowClient

    result = first_run.result
    client = MlflowClient(result["tracking_uri"], result["registry_uri"])
    run = client.get_run(client.get_model_version_by_alias(result["model"], "champion").run_id)
    children = client.search_runs([run.info.experiment_id], f"tags.mlflow.parentRunId = '{run.info.run_id}'")
    assert len(children) >= 6 and run.data.params
    assert any("female" in key for key in run.data.metrics)
    assert "plots/shap_beeswarm.png" in [file.path for file in client.list_artifacts(run.info.run_id, "plots")]


def test_no_identifier_leaves_the_data_folder(first_run):
    for path in first_run.root.rglob("*"):
        if path.is_file() and path.relative_to(first_run.root).parts[0] not in ("data", ".dvc"):
            assert b"SYN-0-" not in path.read_bytes(), path


def test_nhanes_is_promoted_and_plain_mlflow_serves_what_was_gated(tmp_path, real_data, command):
    options = ["--label", "diabetes_true", "--group", "race", "--reference", "race=NH White", "--domain", "clinical"]
    drops = [word for name in NHANES_NOT_FEATURES.split() for word in ("--drop", name)]
    assert command("init", tmp_path / "p", "--data", real_data / "nhanes_diabetes.csv.gz", *options, *drops).code == 0
    policy = tmp_path / "p/governance/policy.toml"  # only held-out rows are decided by the saved model itself
    policy.write_text(policy.read_text().replace('judged_on = "cross_fitted"', 'judged_on = "held_out"'))
    outcome = command("run", "--project", tmp_path / "p", "--json")
    result = json.loads(outcome.out)
    assert outcome.code == 0 and result["promoted"] and result["overall"]["balanced_accuracy"] >= 0.76

    project, rows = ProjectFiles.open(tmp_path / "p"), tmp_path / "held_out.csv"
    validation.split(project, validation.load(project)[0], 0)[1].to_csv(rows, index=False)
    arguments = [result["tracking_uri"], result["registry_uri"], result["model"], rows]
    subprocess.run([sys.executable, "-c", PREDICT, *arguments], cwd=tmp_path, check=True)
    served = pd.read_csv(rows).value_counts(["race", "diabetes_true", "prediction"])
    for group in result["groups"]:
        counts = [served[group["group"], label, prediction] for label in (1, 0) for prediction in (1, 0)]
        assert counts == [group[key] for key in ("tp", "fn", "fp", "tn")]


def test_a_small_study_is_not_promoted_and_hears_what_would_settle_it(tmp_path, real_data, command):
    options = ["--label", "Class", "--positive", "Impaired", "--group", "male", "--domain", "clinical"]
    assert command("init", tmp_path, "--data", real_data / "alzheimer_csf.csv.gz", *options).code == 0
    outcome = command("run", "--project", tmp_path)
    assert outcome.code == 4
    assert "Not promoted" in outcome.out and "more rows" in outcome.out
    assert Path(outcome.out.rpartition("Card: ")[2].strip()).is_file()
    assert not registry.read_version(ProjectFiles.open(tmp_path)).live


@pytest.fixture
def project(tmp_path, command):
    example.cohort(600).to_csv(tmp_path / "cohort.csv", index=False)
    options = ["--label", "diagnosis", "--positive", example.DISEASE, "--group", "sex", "--subject", "patient_id"]
    assert command("init", tmp_path / "p", "--data", tmp_path / "cohort.csv", *options).code == 0
    return tmp_path / "p"


@pytest.mark.parametrize(
    ("file", "old", "new", "cause"),
    [
        ("fairgate.toml", "cohort.csv", "absent.csv", "absent.csv does not exist"),
        ("fairgate.toml", '"diagnosis"', '"diagnosys"', "Did you mean 'diagnosis'"),
        ("governance/policy.toml", "confidence", "confidance", "unknown key 'confidance'"),
        ("data/cohort.csv", "other", "Other", "dvc add data"),
    ],
)
def test_bad_input_names_its_cause_and_registers_nothing(project, command, file, old, new, cause):
    (project / file).write_text((project / file).read_text().replace(old, new))
    outcome = command("run", "--project", project, "--json")
    assert (outcome.code, outcome.out) == (2, "")
    assert cause in outcome.err and "Traceback" not in outcome.err
    assert {path.name for path in project.glob(".fairgate/*")} <= {".gitignore", "prefect"}
    assert [path.name for path in project.glob("model_cards/*")] == ["README.md"]


def test_a_value_in_an_unexpected_error_does_not_reach_prefect(project, command, monkeypatch):
    secret = "SYN-0-" + "000123"

    def crash(*_, **__):
        raise ValueError(f"could not convert {secret}")

    monkeypatch.setattr(Classification, "train", crash)
    with pytest.raises(ValueError, match=secret):
        command("run", "--project", project)
    assert "ValueError in the step 'Training'" in str(prefect_rows(project, "select message from flow_run_state"))
    assert not any(secret.encode() in path.read_bytes() for path in project.glob(".fairgate/prefect/prefect.db*"))
