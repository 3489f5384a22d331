"""Every route to a protected alias or stage, from the Python client, REST and MLflow's pages."""

import shutil
from datetime import timedelta

import httpx
import mlflow
import pytest
from mlflow.exceptions import MlflowException
from mlflow.tracking._model_registry.registry import ModelRegistryStoreRegistry

import fairgate
from fairgate.errors import RefusedError
from fairgate.registry.governance import verify
from fairgate.registry.governance.eligibility import today
from fairgate.registry.ledger.keys import Key
from fairgate.registry.ledger.payloads import AliasChange, Seal, SignedApproval, SignedWaiver
from tests.registry.world import too_few

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:.*Model registry stages:FutureWarning")]


def refused(call, *arguments, because="fairgate refuses", **options):
    with pytest.raises(MlflowException, match=because) as error:
        call(*arguments, **options)
    assert error.value.get_http_status_code() == 403


def cannot_go_live(team, version, because):
    """Not by the command, and not by the client, even with an intent signed into the ledger."""
    before = team.champion
    with pytest.raises(RefusedError, match=because):
        team.registry.promote(version)
    team.sign(
        Key.open(), "intent", version, AliasChange(rollback=False, alias="champion", evaluation=1, replaces=before)
    )
    refused(team.client.set_registered_model_alias, team.name, "champion", version, because=because)
    refused(team.client.transition_model_version_stage, team.name, version, "Production", because=because)
    with pytest.raises(RefusedError, match=because):
        fairgate.load(f"models:/{team.name}/{version}", project=team.root)
    assert team.champion == before


def test_every_route_from_the_client_is_refused(any_team, models):
    team, client, name = any_team, any_team.client, any_team.name
    live, failed, passed = team.release(models.fair[0]), team.gate(models.biased), team.gate(models.fair[1])
    assert (failed.decision.verdict, passed.decision.verdict) == ("fail", "pass")
    unjudged = team.registry.runs.register(models.fair[2])
    client.transition_model_version_stage(name, live, "Production")

    for version in (failed.version, f"0{failed.version}", passed.version, unjudged):
        refused(client.set_registered_model_alias, name, "champion", version)
        refused(client.set_registered_model_alias, name, "Champion", version)
        refused(client.transition_model_version_stage, name, version, "production")
        refused(client.transition_model_version_stage, name, version, "Production", archive_existing_versions=True)
    refused(client.delete_registered_model_alias, name, "champion")
    for stage in ("Staging", "Archived", "None"):
        refused(client.transition_model_version_stage, name, live, stage)
    refused(client.delete_model_version, name, live)
    refused(client.delete_model_version, name, f"0{live}")
    refused(client.rename_registered_model, name, f"{name}-old")
    refused(client.delete_registered_model, name)

    assert team.champion == live
    assert verify.verify(team.project) == []


def test_what_changes_nothing_live_stays_free(any_team, models):
    team, client, name = any_team, any_team.client, any_team.name
    team.release(models.fair[0])
    draft = team.registry.runs.register(models.biased)
    assert str(client.get_model_version_by_alias(name, "latest").version) == draft
    client.set_registered_model_alias(name, "challenger", draft)
    client.transition_model_version_stage(name, draft, "Staging")
    client.delete_registered_model_alias(name, "challenger")
    client.delete_model_version(name, draft)
    client.create_registered_model(f"{name}-scratch")
    client.rename_registered_model(f"{name}-scratch", f"{name}-notes")
    client.delete_registered_model(f"{name}-notes")
    assert team.champion == "1"


@pytest.mark.parametrize("prefix", ["api", "ajax-api"])  # MLflow's pages use the second
def test_every_route_over_rest_is_refused(served_team, server, models, prefix):
    team = served_team
    live, failed = team.release(models.fair[0]), team.gate(models.biased).version
    stage = {"version": failed, "stage": "Production", "archive_existing_versions": True}
    for method, route, body in [
        ("POST", "registered-models/alias", {"alias": "champion", "version": failed}),
        ("DELETE", "registered-models/alias", {"alias": "champion"}),
        ("POST", "model-versions/transition-stage", stage),
        ("DELETE", "model-versions/delete", {"version": live}),
        ("POST", "registered-models/rename", {"new_name": "other"}),
        ("DELETE", "registered-models/delete", {}),
    ]:
        url = f"{server['MLFLOW_TRACKING_URI']}/{prefix}/2.0/mlflow/{route}"
        response = httpx.request(method, url, json={"name": team.name, **body}, timeout=60, trust_env=False)
        assert (response.status_code, "fairgate refuses" in response.text) == (403, True), route
    assert team.champion == live


def test_a_forged_tag_or_a_copied_decision_proves_nothing(served_team, models):
    team, client = served_team, served_team.client
    live, failed = team.release(models.fair[0]), team.gate(models.biased).version
    for key, value in client.get_model_version(team.name, live).tags.items():
        client.set_model_version_tag(team.name, failed, key, value)
    assert client.get_model_version(team.name, failed).tags["fairgate.verdict"] == "pass"
    cannot_go_live(team, failed, "verdict is fail")

    copy = str(client.copy_model_version(f"models:/{team.name}/{live}", team.name).version)
    cannot_go_live(team, copy, "no decision")
    client.copy_model_version(f"models:/{team.name}/{live}", f"{team.name}-copy")
    refused(client.set_registered_model_alias, f"{team.name}-copy", "champion", "1", because="no decision")

    # The passing decision itself, signed into the ledger again under the number of other files.
    other, passed = team.registry.runs.register(models.biased), team.standing(live)
    team.sign(Key.open(), "seal", other, passed.seal.read(Seal), passed.seal.subject)
    team.sign(Key.open(), "evaluation", other, passed.evaluation, passed.entry.subject)
    cannot_go_live(team, other, "about another version")


def test_an_expired_waiver_is_refused(served_team, models):
    team = served_team
    version = team.gate(models.fair[0], too_few()).version
    standing = team.standing(version)
    checks = tuple(check.id for check in standing.inconclusive)
    lapsed = SignedWaiver(binding=standing.binding, checks=checks, reason="A pilot.", expires=today() - timedelta(1))
    team.sign(Key.open(), "waiver", version, lapsed)
    cannot_go_live(team, version, "waiver expired")
    team.waive(version, days=0)
    assert team.registry.promote(version) == team.champion


def test_a_self_approval_and_a_strangers_are_refused(served_team, models):
    team = served_team
    team.set_policy(tables=team.approvers(1, "submitter", "reviewer"))
    version = team.gate(models.fair[0]).version
    approval = SignedApproval(binding=team.standing(version).binding)
    team.sign(Key.open(), "approval", version, approval)
    team.sign(team.key("stranger"), "approval", version, approval)
    cannot_go_live(team, version, "0 of the 1 approvals")
    team.sign(team.key("reviewer"), "approval", version, approval)
    assert team.registry.promote(version) == team.champion


def test_the_production_stage_follows_the_alias_and_never_exposes_an_older_version(team, models):
    unjudged = team.registry.runs.register(models.biased)
    plain = mlflow.MlflowClient(*[team.registry.registry_uri.removeprefix("fairgate:")] * 2)
    plain.transition_model_version_stage(team.name, unjudged, "Production")  # from before the plugin
    second = team.release(models.fair[0])
    assert team.registry.tracking.in_production(team.name) == second
    plain.transition_model_version_stage(team.name, unjudged, "Production")
    refused(team.client.transition_model_version_stage, team.name, second, "Archived")
    third = team.release(models.fair[1])
    assert team.registry.tracking.in_production(team.name) == third
    assert team.registry.rollback() == second == team.registry.tracking.in_production(team.name)


def test_a_projects_own_alias_is_protected_on_a_server_that_was_not_told_of_it(served_team, models):
    served_team.configure('[registry]\nalias = "approved"')
    failed = served_team.gate(models.biased).version
    refused(served_team.client.set_registered_model_alias, served_team.name, "approved", failed)


def test_a_judged_models_numbers_cannot_be_started_again(team, models):
    team.gate(models.fair[0])
    refused(team.client.delete_registered_model, team.name)
    refused(team.client.rename_registered_model, team.name, "aside")


def test_it_fails_closed(team, models):
    live, name = team.release(models.fair[0]), team.name
    client = mlflow.MlflowClient(team.registry.tracking_uri)  # the tracking URI alone is enough
    with pytest.raises(MlflowException, match="unsupported URI"):  # as where the plugin is not installed
        ModelRegistryStoreRegistry().get_store(team.registry.registry_uri)
    ledger = team.project.state / "ledger.db"
    for damage in (lambda: ledger.write_bytes(b"not a database" * 100), ledger.unlink):
        damage()
        refused(client.set_registered_model_alias, name, "champion", live)
        refused(client.delete_model_version, name, live)
        refused(client.delete_registered_model, name)


def test_the_server_refuses_writes_to_a_gated_versions_files(served_team, server, models, tmp_path):
    team, client = served_team, served_team.client
    live = team.release(models.fair[0])
    location = team.registry.tracking.location(team.name, live)
    model_id, path = location.split("/")[-2], location.removeprefix("mlflow-artifacts:/")
    with pytest.raises(OSError, match=r"403.*fairgate refuses"):
        client.log_model_artifacts(model_id, str(models.biased))
    for prefix in ("api", "ajax-api"):
        base = f"{server['MLFLOW_TRACKING_URI']}/{prefix}/2.0/mlflow-artifacts/artifacts"
        for method, target in [
            ("PUT", f"{path}/MLmodel"),
            ("PUT", f"{path}/code/new.py"),
            ("PUT", f"{path.replace('/', '//', 1)}/MLmodel"),
            ("PUT", f"{path.replace('/', '/%2E/', 1)}/MLmodel"),
            ("DELETE", f"{path}/MLmodel"),
            ("DELETE", path),
            ("DELETE", path.partition("/")[0]),
        ]:
            body = b"changed" if method == "PUT" else None
            response = httpx.request(method, f"{base}/{target}", content=body, timeout=60, trust_env=False)
            assert response.status_code == 403, (method, target)

    draft = team.registry.tracking.location(team.name, team.registry.runs.register(models.fair[1]))
    client.log_model_artifact(draft.split("/")[-2], str(shutil.copy(models.biased / "MLmodel", tmp_path)))
    assert verify.verify(team.project) == []


def test_mlflow_shows_no_standing_that_could_go_stale(any_team, models):
    team = any_team
    team.release(models.fair[0])
    version = team.client.get_model_version(team.name, "1")
    assert version.tags["fairgate.verdict"] == "pass"
    copy = team.client.copy_model_version(f"models:/{team.name}/1", f"{team.name}-copy")
    assert not [tag for tag in copy.tags if tag.startswith("fairgate.")]
    with pytest.raises(MlflowException, match="which is live"):
        team.client.delete_run(version.run_id)
