"""`fairgate.Project` with frames and estimators, in threads, and as a guest in someone's process. All synthetic."""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import date, timedelta

import lightgbm
import polars
import pytest
import xgboost
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import fairgate
from fairgate.gate import decide
from tests.registry.world import cohort, too_few

pytestmark = pytest.mark.slow

TRAIN, HELD_OUT = cohort(2000, seed=0), cohort(6000, seed=1)
X, Y = TRAIN[["signal", "age"]], TRAIN.ill
ESTIMATORS = {
    "plain": lambda: (LogisticRegression().fit(X, Y), None),
    "at a cut-off": lambda: (make_pipeline(FunctionTransformer(lambda x: x / 2), LogisticRegression()).fit(X, Y), 0.3),
    "XGBoost": lambda: (xgboost.XGBClassifier(n_estimators=9, max_depth=2).fit(X, Y), None),
    "a booster": lambda: (lightgbm.train({"objective": "binary", "verbose": -1}, lightgbm.Dataset(X, Y), 9), 0.5),
}
HOST = """
import logging, sys, warnings
import fairgate
logging.basicConfig(filename="host.log", filemode="w", level=logging.WARNING, format="%(message)s")
logging.getLogger().setLevel(25)
before = logging.getLogger().handlers[:]
def progress(step):
    logging.getLogger("host").log(25, step)
    warnings.warn(f"from the host: {step}")
assert fairgate.Project.open(".").run(progress=progress).version == "1"
logging.getLogger("host").log(25, "done")
assert (logging.getLogger().handlers, logging.getLogger().level, logging.root.manager.disable) == (before, 25, 0)
"""


@pytest.mark.parametrize("kind", ESTIMATORS)
def test_a_fitted_estimator_is_judged_on_a_frame_and_served_alike(team, kind):
    estimator, threshold = ESTIMATORS[kind]()
    result = team.api.gate(estimator, polars.from_pandas(HELD_OUT) if threshold else HELD_OUT, threshold)
    assert (result.verdict, team.api.promote(result.version).version) == ("pass", "1")
    rows = HELD_OUT[["signal", "age"]]
    scores = estimator.predict_proba(rows)[:, 1] if hasattr(estimator, "predict_proba") else estimator.predict(rows)
    assert (fairgate.load(project=team.api).predict(HELD_OUT) == (scores >= (threshold or 0.5))).all()
    assert sum(group.selected for group in result.decision.groups) == (scores >= (threshold or 0.5)).sum()


@pytest.mark.parametrize(
    ("model", "cause"), [(LogisticRegression(), "not fitted"), (LogisticRegression, "no model"), (None, "no model")]
)
def test_what_is_no_fitted_model_is_named(team, model, cause):
    with pytest.raises(fairgate.InputError, match=cause):
        team.api.gate(model, HELD_OUT)


def test_results_are_the_commands_json_and_show_in_a_notebook(team, models, command):
    HELD_OUT.to_csv(file := team.root / "rows.csv", index=False)
    printed = json.loads(command("gate", models.fair[0], "--data", file, "--project", team.root, "--json").out)
    result = team.api.result()
    assert result.to_dict() == printed and "<iframe" in result._repr_html_()
    assert decide(result.evidence, result.record.evaluation.policy).checks == result.record.evaluation.decision.checks
    for name in ("promote", "history", "verify"):
        assert getattr(team.api, name)().to_dict() == json.loads(command(name, "--project", team.root, "--json").out)
    assert "promotion" in team.api.history()._repr_html_()


def test_a_failure_follows_an_estimator_and_an_open_project_reads_the_policy_afresh(team):
    project, unfair = team.api, LogisticRegression().fit(TRAIN[["skewed"]], Y)
    assert project.gate(unfair, HELD_OUT).verdict == "fail"
    assert project.gate(unfair, HELD_OUT.assign(skewed=HELD_OUT.signal)).verdict == "fail"
    with pytest.raises(fairgate.RefusedError):
        project.promote()
    team.set_policy("confidence = 0.99")
    assert project.gate(LogisticRegression().fit(X, Y), cohort(6000, seed=8)).decision.confidence == 0.99


def test_threads_share_a_project(team):
    project = team.api

    def work(number):
        result = project.gate(LogisticRegression(C=number + 1).fit(X, Y), cohort(6000, seed=20 + number))
        return result.version, len(project.load(result.version).predict(HELD_OUT))

    with ThreadPoolExecutor(4) as pool:
        assert sorted(pool.map(work, range(4))) == [(str(number), 6000) for number in (1, 2, 3, 4)]
    assert project.verify()


def test_a_run_leaves_the_hosts_logging_and_warnings_alone(tmp_path, command):
    TRAIN.drop(columns="skewed").to_csv(tmp_path / "rows.csv", index=False)
    assert (
        command("init", tmp_path / "p", "--data", tmp_path / "rows.csv", "--label", "ill", "--group", "sex").code == 0
    )
    done = subprocess.run([sys.executable, "-c", HOST], cwd=tmp_path / "p", capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    logged = (tmp_path / "p/host.log").read_text().splitlines()
    assert {"Validating the data", "Tuning xgboost", "Writing the card", "done"} <= set(logged)
    assert done.stdout == "" and done.stderr.count("from the host") == len(done.stderr.splitlines()) == len(logged) - 1


def test_a_statement_is_signed_elsewhere_and_counts_once_it_is_entered(team, models, tmp_path):
    team.set_policy(tables=team.approvers(1, "reviewer", "submitter"))
    project, reviewer = team.api, team.root / "reviewer.pem"
    version = team.gate(models.fair[0], too_few()).version
    checks = [check.id for check in project.result().decision.open_checks]
    waiver = project.draft_waiver(checks=checks, reason="A pilot.", expires=date.today() + timedelta(9))
    sent = [each.sign(reviewer).model_dump_json() for each in (project.draft_approval(), waiver)]
    team.gate(models.fair[1])  # the chain moves on meanwhile
    approval, waiver = map(fairgate.Statement.model_validate_json, sent)
    forged = waiver.model_copy(update={"content": waiver.content.replace("A pilot", "For good")})
    for refused in (forged, project.draft_approval(version), project.draft_approval(version).sign()):
        with pytest.raises(fairgate.RefusedError):
            project.enter(refused)
    assert project.enter(approval).obstacles and not project.enter(waiver).obstacles
    head = project.head
    assert not project.enter(approval).obstacles and project.head == head
    project.promote(version)
    assert project.verify() and fairgate.verify_bundle(project.export(version, tmp_path / "b.zip"))


def test_a_statement_cannot_be_entered_under_a_later_policy(team, models):
    tables = team.approvers(1, "reviewer")
    team.set_policy(tables=tables)
    team.gate(models.fair[0])
    statement = team.api.draft_approval().sign(team.root / "reviewer.pem")
    for settings in ("confidence = 0.99", ""):
        team.set_policy(settings, tables)
        team.api.approve_policy(key=team.root / "reviewer.pem")
    with pytest.raises(fairgate.RefusedError, match="has changed"):
        team.api.enter(statement)
    with team.ledger.writing(team.key("anyone")) as writer:
        writer.enter(statement)
    assert team.api.result().record.approvals == ()
