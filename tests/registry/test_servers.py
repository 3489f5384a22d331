"""`fairgate server`, `fairgate serve`, and someone else's MLflow."""

import json
import shutil

import httpx
import pytest

import fairgate
from fairgate.errors import InputError, RefusedError
from fairgate.registry import live_mismatch
from fairgate.registry.governance.verify import verify
from fairgate.registry.tracking.artifacts import plain
from tests.registry.world import Team, cohort
from tests.servers import fairgate_server, free_port, listening, plain_server

pytestmark = pytest.mark.slow
PASSWORD = "a password for tests only"


def test_the_server_will_not_listen_elsewhere_without_authentication(team, command):
    outcome = command("server", "--host", "0.0.0.0", "--port", "0", "--project", team.root)
    assert (outcome.code, "without authentication" in outcome.err) == (2, True)


def test_a_project_moves_behind_a_server_with_passwords_and_back(team, models, monkeypatch):
    team.release(models.fair[0])
    with (
        fairgate_server(team.root, "--auth", environment={"MLFLOW_AUTH_ADMIN_PASSWORD": PASSWORD}) as url,
        monkeypatch.context() as patch,
    ):
        patch.setenv("MLFLOW_TRACKING_URI", url)
        with pytest.raises(InputError, match="401"):
            team.registry.prepare()
        patch.setenv("MLFLOW_TRACKING_USERNAME", "admin")
        patch.setenv("MLFLOW_TRACKING_PASSWORD", PASSWORD)
        assert fairgate.load(project=team.root) is not None
        path = team.registry.tracking.location(team.name, "1").removeprefix("mlflow-artifacts:/")
        admin = {"auth": ("admin", PASSWORD), "timeout": 60, "trust_env": False}
        written = httpx.put(f"{url}/api/2.0/mlflow-artifacts/artifacts/{path}/MLmodel", content=b"changed", **admin)
        assert (written.status_code, "fairgate refuses" in written.text) == (403, True)
        assert team.release(models.fair[1]) == "2"
        user = {"username": "analyst", "password": PASSWORD}
        httpx.post(f"{url}/api/2.0/mlflow/users/create", json=user, **admin).raise_for_status()
        patch.setenv("MLFLOW_TRACKING_USERNAME", "analyst")
        assert Team.create(team.root.with_name("analyst")).gate(models.fair[0]).version == "1"
        assistant = f"{url}/ajax-api/3.0/mlflow/assistant/config"
        assert httpx.get(assistant, **admin).status_code == 404
    assert verify(team.project) == []
    assert team.registry.rollback() == "1"
    assert team.registry.promote("2") == "2"


def test_on_a_plain_server_a_moved_alias_and_changed_files_are_detected(
    team, models, empty_store, tmp_path, monkeypatch, command
):
    shutil.copy(empty_store, tmp_path / "mlflow.db")
    cohort(6000, seed=12).to_parquet(tmp_path / "people.parquet")
    team.release(models.fair[2])  # embedded, so the ledger has a version 1 that this server has not
    with plain_server(tmp_path) as url:
        monkeypatch.setenv("MLFLOW_TRACKING_URI", url)
        gated = command("gate", models.fair[0], "--data", tmp_path / "people.parquet", "--project", team.root, "--json")
        assert json.loads(gated.out).items() >= {"registry_uri": url, "version": "2"}.items()
        live, passed, failed = team.registry.promote(), team.gate(models.fair[1]), team.gate(models.biased)
        assert live_mismatch(team.project) is None
        for other in (passed.version, failed.version):
            team.client.set_registered_model_alias(team.name, "champion", other)
            assert f"points to version {other}" in live_mismatch(team.project)
            with pytest.raises(RefusedError):
                fairgate.load(project=team.root)
        assert command("verify", "--project", team.root).code == 3
        assert team.registry.promote(live) == team.champion

        team.client.log_model_artifacts(
            team.registry.tracking.location(team.name, live).split("/")[-2], str(models.biased)
        )
        assert "not those that were gated" in live_mismatch(team.project)


def test_a_server_that_is_down_is_named(team, monkeypatch, command):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{free_port()}")
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
    outcome = command("verify", "--project", team.root)
    assert (outcome.code, "MLflow at http://127.0.0.1" in outcome.err) == (2, True)


def test_serve_answers_for_gated_files_and_refuses_others(team, models, command):
    team.release(models.fair[0])
    with listening(["-m", "fairgate", "serve"], team.root) as url:
        request = {"dataframe_records": [{"signal": 4}, {"signal": -2}]}
        answer = httpx.post(f"{url}/invocations", json=request, timeout=60, trust_env=False)
    assert answer.json() == {"predictions": [1, 0]}
    shutil.copy(models.biased / "model.skops", plain(team.registry.tracking.location(team.name, "1")))
    assert command("serve", "--project", team.root, "--port", "0").code == 3
