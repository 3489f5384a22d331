"""What Prefect adds to a run: resuming, retrying, and nesting in a team's own flow. All data is synthetic."""

import subprocess
import sys

import pytest

import fairgate
from fairgate.errors import InputError
from fairgate.flows import engine
from fairgate.project import ProjectFiles
from fairgate.registry.tracking.client import Tracking
from tests.flows.test_run import prefect_rows
from tests.registry.world import cohort
from tests.servers import free_port

pytestmark = pytest.mark.slow

KILLED = """
import os, signal, fairgate
fairgate.Project.open().run(progress=lambda step: step == "Trying reweighing" and os.kill(os.getpid(), signal.SIGKILL))
"""


@pytest.fixture
def root(tmp_path, command):
    cohort(2000, seed=0).drop(columns="skewed").to_csv(tmp_path / "rows.csv", index=False)
    assert (
        command("init", tmp_path / "p", "--data", tmp_path / "rows.csv", "--label", "ill", "--group", "sex").code == 0
    )
    return tmp_path / "p"


def test_a_killed_run_does_not_train_again_what_it_had_finished(root):
    assert subprocess.run([sys.executable, "-c", KILLED], cwd=root, check=False).returncode == -9
    first, _ = root.glob(".fairgate/checkpoints/*/*")
    first.write_bytes(first.read_bytes()[:500])  # as if it had died while writing this one
    assert fairgate.Project.open(root).run().version == "1"
    last_run = "(select id from flow_run where state_name = 'Completed')"
    tuned = prefect_rows(
        root, f"select state_name from task_run where name like 'Tuning%' and flow_run_id = {last_run}"
    )
    assert sorted(tuned) == [("Cached",), ("Completed",)]
    assert not list(root.glob(".fairgate/checkpoints/*"))


def test_a_run_is_a_subflow_of_the_callers_own_flow(root):
    with engine.orchestration(ProjectFiles.open(root)):  # it stands in for the team's server
        from prefect import flow

        @flow(name="ours")
        def ours():
            return fairgate.Project.open(root).run().version

        assert ours() == "1"
    runs = prefect_rows(root, "select parent_task_run_id is not null, state_name from flow_run order by created")
    assert runs == [(0, "Completed"), (1, "Completed")]


def test_a_step_outlasts_an_outage_and_does_not_repeat_a_refusal(root, monkeypatch):
    monkeypatch.setattr(engine, "RETRY_SECONDS", (0.1, 0.1))
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
    closed, calls = f"http://127.0.0.1:{free_port()}", []

    def reach_mlflow():
        calls.append("outage")
        return Tracking(closed, closed).aliased("model", "champion") if len(calls) < 3 else "back"

    def refuse():
        calls.append("refusal")
        raise InputError("No.")

    with engine.orchestration(ProjectFiles.open(root)):
        assert engine.step("Reaching", reach_mlflow, retry=True).value == "back"
        with pytest.raises(InputError, match="No"):
            engine.step("Refusing", refuse, retry=True)
    assert calls == ["outage"] * 3 + ["refusal"]
