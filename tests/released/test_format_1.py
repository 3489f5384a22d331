"""Projects that release 4a279c6 wrote open whole, and give the same decisions. `make_format_1.py` made them."""

import json
import shutil
import tarfile
from datetime import UTC, datetime
from pathlib import Path

import mlflow.pyfunc
import pandas as pd
import pytest
import time_machine
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

import fairgate
from fairgate import registry, validation
from fairgate.errors import RefusedError
from fairgate.project import ProjectFiles
from tests.conftest import require_module

pytestmark = pytest.mark.slow

ARCHIVE = Path(__file__).with_name("format-1.tar.xz")
with tarfile.open(ARCHIVE) as archive:
    EXPECTED = json.load(archive.extractfile("expected.json"))


@pytest.fixture(scope="module")
def unpacked(tmp_path_factory):
    folder = tmp_path_factory.mktemp("released")
    with tarfile.open(ARCHIVE) as archive:
        archive.extractall(folder, filter="data")
    return folder


@pytest.fixture(autouse=True)
def released(unpacked, tmp_path, monkeypatch):
    """A copy, as its submitter finds it on the day that it was made, so that its waivers hold."""
    monkeypatch.chdir(shutil.copytree(unpacked, tmp_path / "released"))
    form = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    for number, name in enumerate(("submitter.pem", "reviewer.pem"), 1):
        Path(name).write_bytes(Ed25519PrivateKey.from_private_bytes(bytes([number]) * 32).private_bytes(*form))
        Path(name).chmod(0o600)
    monkeypatch.setenv("FAIRGATE_KEY", str(Path("submitter.pem").resolve()))
    with time_machine.travel(datetime.fromisoformat(EXPECTED["day"]).replace(hour=23, tzinfo=UTC)):
        yield


def standings(name):
    project = ProjectFiles.open(name)
    read = {version: registry.read_version(project, version) for version in EXPECTED["projects"][name]}
    return {
        version: {
            "verdict": each.evaluation.decision.verdict,
            "live": each.live,
            "holds": not each.obstacles,
            "approvals": len(each.approvals),
            "waivers": len(each.waivers),
            "alerts": sorted(alert.id for alert in each.alerts),
        }
        for version, each in read.items()
    }


def as_released(name):
    return {
        version: {key: value for key, value in each.items() if key not in ("chosen", "inputs", "answers")}
        for version, each in EXPECTED["projects"][name].items()
    }


@pytest.mark.parametrize("name", EXPECTED["projects"])
def test_the_ledger_is_intact_and_says_the_same_of_each_version(name, command):
    assert standings(name) == as_released(name)
    for words in (["verify"], ["history"], *(["card", version] for version in as_released(name))):
        outcome = command(*words, "--project", name)
        assert outcome.code == 0, outcome


@pytest.mark.parametrize("name", EXPECTED["projects"])
def test_each_model_gives_the_same_answers(name):
    if name == "bags":
        require_module("torch")
    project = ProjectFiles.open(name)
    model_name, rows = project.config.name, pd.read_csv(project.root / project.config.data.path).head(400)
    for version, expected in EXPECTED["projects"][name].items():
        uri = f"models:/{model_name}/{version}"
        if expected["holds"]:
            model = fairgate.load(uri, project=name)
        else:
            with pytest.raises(RefusedError):
                fairgate.load(uri, project=name)
            model = mlflow.pyfunc.load_model(registry.Registry(project).tracking.location(model_name, version))
        assert model.predict(rows[expected["inputs"]]).tolist() == expected["answers"], version
        if expected["live"]:
            assert fairgate.load(project=name).predict(rows[expected["inputs"]]).tolist() == expected["answers"]


def test_rows_keep_their_side_of_the_split():
    project = ProjectFiles.open("learners")
    rows = validation.load(project)[0]
    held_out = validation.split(project, rows, seed=0)[1]
    judged = {group.group: group.rows for group in registry.read_version(project).evaluation.decision.groups}
    assert held_out.sex.value_counts().to_dict() == judged
    assert validation.untrained_rows(project, rows, 0).sum() == len(held_out)


def test_signatures_still_count_after_a_new_evaluation(command):
    assert command("gate", "models/biased", "--data", "first.csv", "--project", "team").code == 3
    assert standings("team") == as_released("team")
    assert command("promote", 4, "--project", "team").code == 0
    assert json.loads(command("rollback", "--project", "team", "--json").out)["version"] == "2"
    assert command("verify", "--project", "team").code == 0


def test_the_monitor_goes_on_from_its_state(command):
    outcome = command("monitor", "--project", "team", "--json")
    alerts = json.loads(outcome.out)["alerts"]
    assert sorted(alert["id"] for alert in alerts) == EXPECTED["projects"]["team"]["2"]["alerts"]
    assert outcome.code == 0 and all(alert["acknowledged"] for alert in alerts)


def test_the_bundle_is_intact(command):
    found = json.loads(command("verify", "bundle.zip", "--json").out)
    assert (found["intact"], found["version"], found["verdict"], found["live"]) == (True, "2", "pass", True)


def test_the_card_of_a_model_with_cut_offs_on_inferred_groups_says_so_first(command):
    assert command("card", "--project", "inferred").code == 0
    (card,) = Path("inferred/model_cards").rglob("v1*/card.md") or ()
    assert "It has no single cut-off" in card.read_text().split("## What may it be used for?")[0]
