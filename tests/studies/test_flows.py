"""Both modes and all three studies, through the real command, Prefect, MLflow and the ledger."""

import json
from pathlib import Path

import mlflow.sklearn
import pytest
import tomlkit
from sklearn.linear_model import LogisticRegression

import fairgate
from examples.projects import change_settings
from fairgate import registry
from fairgate.project import ProjectFiles
from fairgate.studies.composition import Composition
from tests.studies.conftest import PROXIES, cell_table, health_records

pytestmark = pytest.mark.slow
DROPPED = ("--drop", "test", "--drop", "medicine", "--drop", "gene")


@pytest.fixture
def new_project(tmp_path, command):
    def write(rows, *options, settings, policy):
        rows.to_csv(tmp_path / "rows.csv", index=False)
        created = command("init", tmp_path / "project", "--data", tmp_path / "rows.csv", *options)
        assert created.code == 0, created.err
        change_settings(tmp_path / "project", settings, policy)
        return tmp_path / "project"

    return write


def result_of(outcome, *codes):
    assert outcome.code in codes, outcome.err
    return json.loads(outcome.out)


def set_rule(folder, rule):
    path = folder / "governance/policy.toml"
    policy = tomlkit.parse(path.read_text(encoding="utf-8"))
    policy["rule"] = [rule]
    path.write_text(tomlkit.dumps(policy), encoding="utf-8")


def test_the_gate_judges_underdiagnosis_by_proxy_and_the_card_shows_the_studies(new_project, command, tmp_path):
    people = health_records(12_000)
    options = ("--label", "diagnosed", "--group", "group", "--domain", "clinical", *DROPPED)
    folder = new_project(
        people, *options, settings={"underdiagnosis": {}}, policy={"underdiagnosis": {"proxies": PROXIES}}
    )
    set_rule(folder, {"metric": "sensitivity", "min": 0.3})
    assert command("study", "underdiagnosis", "--project", folder).code == 0

    run = result_of(command("run", "--project", folder, "--json"), 0)
    assert run["promoted"]
    assert run["rows"] == pytest.approx(0.3 * (people["diagnosed"] == 0).sum(), abs=3)
    assert registry.read_version(ProjectFiles.open(folder)).evaluation.label_basis == "proxy-validated"
    served = fairgate.load(project=folder).predict(people[["memory", "mood", "sleep", "noise", "group"]])
    assert 0 < served.mean() < 0.5

    recoded = result_of(command("study", "recode", "--project", folder, "--json"), 0)
    assert recoded["findings"][0].startswith("Recoding group matters most")
    card = Path(run["card"]).read_text(encoding="utf-8")
    assert all(words in card for words in ("proxy", "Underdiagnosis by group", "Recoding group"))

    # A model from elsewhere that learnt the recorded labels meets the same labels, with or without the team's table.
    settings = folder / "fairgate.toml"
    settings.write_text(settings.read_text(encoding="utf-8").replace("[underdiagnosis]", ""), encoding="utf-8")
    foreign = LogisticRegression().fit(people[["memory", "mood", "sleep"]], people["diagnosed"])
    mlflow.sklearn.save_model(foreign, tmp_path / "foreign", pip_requirements=[])
    health_records(4000, seed=2).to_csv(fresh := tmp_path / "fresh.csv", index=False)
    assert command("gate", tmp_path / "foreign", "--data", fresh, "--project", folder).code == 3
    recoded = result_of(command("study", "recode", "--data", fresh, "--project", folder, "--json"), 0)
    assert recoded["findings"] == ["Recoding group changes no decision."]


def test_the_teams_own_proxies_promote_nothing_even_where_no_rule_needs_labels(new_project, command):
    own = {"underdiagnosis": {"proxies": PROXIES}}
    folder = new_project(
        health_records(3000), "--label", "diagnosed", "--group", "group", *DROPPED, settings=own, policy={}
    )
    set_rule(folder, {"metric": "disparate_impact", "min": 0.2, "max": 5})
    run = result_of(command("run", "--project", folder, "--json"), 4)
    assert not run["promoted"]
    assert {check["status"] for check in run["checks"] if check["metric"] == "disparate_impact"} == {"pass"}
    assert command("promote", "--project", folder).code == 3


def test_bags_are_split_judged_and_served_by_bag(torch, new_project, command):
    options = ("--label", "subtype", "--positive", "ill", "--group", "sex", "--subject", "patient")
    folder = new_project(cell_table(300), *options, settings={"bags": {"id": "patient", "networks": 1}}, policy={})
    set_rule(folder, {"metric": "sensitivity", "min": 0.6})
    policy = folder / "governance/policy.toml"
    policy.write_text(f"accept_near_perfect = true\n{policy.read_text()}")  # the planted cells are plain to see
    run = result_of(command("run", "--project", folder, "--json"), 0)
    assert run["rows"] == 90
    assert "attention" in Path(run["card"]).read_text(encoding="utf-8")
    cells = cell_table(40, seed=5)
    assert (fairgate.load(project=folder).predict(cells.drop(columns="subtype")) == cells["subtype"]).mean() > 0.9


def test_an_interrupted_composition_study_resumes(new_project, command, monkeypatch):
    settings = {"composition": {"shares": [0, 1], "repeats": 3, "placebos": 5}}
    folder = new_project(
        health_records(800), "--label", "diagnosed", "--group", "group", *DROPPED, settings=settings, policy={}
    )
    fit_once, finished = Composition.run, []

    def counted(study, fit):
        if broken and fit.placebo:
            raise MemoryError
        areas = fit_once(study, fit)
        finished.append(fit)
        return areas

    monkeypatch.setattr(Composition, "run", counted)
    broken = True
    with pytest.raises(MemoryError):
        command("study", "composition", "--project", folder)
    assert len(finished) == 6
    broken = False
    resumed = result_of(command("study", "composition", "--project", folder, "--json"), 0)
    assert len(finished) == len(set(finished)) == 16
    assert result_of(command("study", "composition", "--project", folder, "--json"), 0) == resumed
    assert len(finished) == 16
    assert "<svg" in Path(resumed["page"]).read_text(encoding="utf-8")

    refused = command("study", "underdiagnosis", "--project", folder)
    assert (refused.code, "[underdiagnosis]" in refused.err) == (2, True)
