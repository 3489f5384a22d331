import json

import pytest

from fairgate import explain, registry, validation
from fairgate.files import digest
from fairgate.project import ProjectFiles
from fairgate.tasks import task_of
from fairgate.training.task import TrainingContext
from fairgate.validation.versions import track
from tests.conftest import require_module
from tests.explain.conftest import plain
from tests.explain.people import clinic
from tests.studies.conftest import BAG_POLICY, BAG_SETTINGS, cell_table, project_in

pytestmark = pytest.mark.slow
PEOPLE = clinic(6000, seed=1).assign(person=[f"{number:04}" for number in range(6000)])


@pytest.fixture(scope="module")
def project(tmp_path_factory, trained):
    """Version 1 is live; version 2 is the plain model, which is blocked."""
    from dvc.repo import Repo

    root = tmp_path_factory.mktemp("project")
    for folder in ("data", "governance"):
        (root / folder).mkdir()
    PEOPLE.to_csv(root / "data/people.csv", index=False)
    (root / "fairgate.toml").write_text(
        'name = "clinic"\n[data]\npath = "data/people.csv"\nlabel = "outcome"\npositive = "ill"\nsubject = "person"\n'
    )
    (root / "governance/policy.toml").write_text(
        'protected_attributes_at_decision = "allow"\n[[attribute]]\nname = "sex"\n'
    )
    Repo.init(str(root), no_scm=True).close()
    track(root)
    opened = ProjectFiles.open(root)
    store, (frame, data) = registry.Registry(opened), validation.load(opened)
    store.prepare()
    for model in (trained.model, plain("random_forest")):
        store.evaluate(store.register(model, frame), frame, data=data)
    store.promote(1)
    return root


def test_the_live_models_decisions_are_explained_and_nothing_is_stored(project, command, trained):
    before = digest(project / ".fairgate/artifacts")
    outcome = command("explain", "--project", project, "--row", 1, "--row", 20, "--json")
    rows = json.loads(outcome.out)["rows"]
    assert (outcome.code, outcome.err) == (0, "")
    assert [row["decision"] for row in rows] == list(trained.model.predict(PEOPLE.iloc[[0, 19]]))
    for row in rows:
        assert row["base"] + sum(part["shap"] for part in row["contributions"]) == pytest.approx(
            row["margin"], abs=1e-4
        )
    values = {part["feature"]: part["value"] for part in rows[0]["contributions"]}
    assert (values["$x$"], values["a<b"], values["sex"]) == (None, PEOPLE["a<b"][0], PEOPLE.sex[0])
    assert digest(project / ".fairgate/artifacts") == before


def test_a_file_of_one_row_gets_the_explanation_that_the_row_gets_in_the_data(project, command, tmp_path):
    PEOPLE[7:8].drop(columns=["outcome", "person"]).rename(columns=str.upper).to_csv(tmp_path / "one.csv", index=False)
    alone, among = (
        json.loads(command("explain", *choice, "--project", project, "--json").out)["rows"][0]
        for choice in ([tmp_path / "one.csv"], ["--where", "person=0007"])
    )
    assert (alone["row"], among["row"]) == (1, 8)
    assert [part["shap"] for part in alone["contributions"]] == [part["shap"] for part in among["contributions"]]


def test_a_blocked_version_is_explained_in_words(project, command):
    outcome = command("explain", "--project", project, "--row", 1, "--version", 2, "--top", 3)
    assert outcome.code == 0
    for text in ("Row 1:", "score = ", "the other 1", "towards ill", "estimated by sampling"):
        assert text in outcome.out


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "Choose 1 to 100 rows"),
        (["--row", 0], "no row 0"),
        (["--where", "persn=1"], "Did you mean 'person'"),
        (["--where", "person=nobody"], "No row meets"),
        (["--row", 1, "--version", 9], "Version 9"),
        (["absent.csv"], "absent.csv"),
    ],
)
def test_bad_input_names_its_cause(project, command, arguments, cause):
    outcome = command("explain", "--project", project, *arguments)
    assert (outcome.code, outcome.out) == (2, "")
    assert cause in outcome.err


def test_a_missing_feature_is_named(project, command, tmp_path):
    PEOPLE[:2].drop(columns="score").to_csv(tmp_path / "two.csv", index=False)
    outcome = command("explain", tmp_path / "two.csv", "--project", project)
    assert outcome.code == 2
    assert "'score'" in outcome.err


def test_a_model_of_bags_is_explained_by_its_attention(project, command, tmp_path, monkeypatch):
    require_module("torch")
    bags, cells = project_in(None, BAG_SETTINGS, BAG_POLICY), cell_table(60)
    trained = task_of(bags.config, bags.policy).train(cells, TrainingContext(seed=0, held_out_rows=len(cells)))
    files = explain.plots(task_of(bags.config, bags.policy).explain(trained, cells, 0))
    assert list(files) == ["attention_bar.png", "attention_bar_by_sex.png"]

    cells.to_csv(tmp_path / "cells.csv", index=False)
    monkeypatch.setattr("fairgate.flows.explain._model", lambda *given: trained.model)
    monkeypatch.setattr("fairgate.flows.explain.task_of", lambda *given: task_of(bags.config, bags.policy))
    arguments = ("explain", tmp_path / "cells.csv", "--project", project, "--where", "patient=0003")
    rows = json.loads(command(*arguments, "--json").out)["rows"]
    assert (len(rows), sum(row["attention"]["ill"] for row in rows)) == (20, pytest.approx(1, abs=1e-5))
    assert f"Row {rows[0]['row']}: healthy" in command(*arguments).out
