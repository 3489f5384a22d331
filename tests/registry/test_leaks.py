"""No small group's figures reach a terminal or a bundle, and nothing for loopback reaches a proxy. All synthetic."""

import json
import socket
from datetime import timedelta
from zipfile import ZipFile

import pytest

from fairgate.registry import read_version
from fairgate.registry.governance import bundles
from fairgate.registry.governance.eligibility import today
from fairgate.registry.ledger.keys import Key
from tests.registry.world import cohort, unfair

pytestmark = pytest.mark.slow


def with_one_person(rows, file):
    rows.assign(sex=rows.sex.mask(rows.index == 0, "Canary")).to_csv(file, index=False)
    return file


def test_one_persons_group_and_outcome_stay_out_of_what_is_printed_and_exported(team, models, command, monkeypatch):
    monkeypatch.chdir(team.root)
    team.gate(models.biased, unfair())
    gate = ["gate", models.fair[0], "--data", with_one_person(cohort(6000, seed=1), "rows.csv")]
    waive = ["waive", "--group", "sex=rare group 1", "--reason", "Canary: 1 row.", "--expires", today() + timedelta(9)]
    steps = [gate, [*gate, "--json"], ["waive"], waive, ["promote"], ["history"], ["history", "--json"], ["export"]]
    outcomes = [command(*words) for words in steps]
    assert [outcome.code for outcome in outcomes] == [4, 4, 0, 0, 0, 0, 0, 0]
    assert not any("Canary" in outcome.out + outcome.err for outcome in outcomes)
    assert [group["small"] for group in json.loads(outcomes[1].out)["concealed"]].count(True) == 1
    assert "Canary" in command(*gate, "--exact").out

    with ZipFile(bundle := f"{team.name}-v2-evidence.zip") as archive:
        content = b"".join(map(archive.read, archive.namelist()))
    assert b"Canary" not in content and b'\\"tp\\"' not in content
    found = json.loads(command("verify", bundle, "--json").out)
    assert (found["intact"], found["verdict"], found["live"]) == (True, "inconclusive", True)
    command("export", "--exact", "--out", "exact.zip")
    assert b"Canary" in ZipFile("exact.zip").read("ledger.jsonl") and command("verify", "exact.zip").code == 0


def test_a_bundle_cannot_conceal_a_failure(team, models, tmp_path, monkeypatch):
    team.gate(models.biased)
    honest = bundles.stand_ins

    def forged(entries):
        return {number: text.replace('"fail"', '"pass"') for number, text in honest(entries).items()}

    monkeypatch.setattr(bundles, "stand_ins", forged)
    (tmp_path / "forged.zip").write_bytes(bundles.export(team.ledger, read_version(team.project), {}, Key.open()))
    assert "not what the ledger signed" in bundles.inspect_bundle(tmp_path / "forged.zip").faults[0]


def test_loopback_traffic_never_goes_to_a_proxy(served_team, command, tmp_path, monkeypatch):
    cohort(1500, seed=1).to_csv(tmp_path / "rows.csv", index=False)
    options = ["--data", tmp_path / "rows.csv", "--label", "ill", "--group", "sex", "--name", served_team.name]
    assert command("init", tmp_path / "p", *options).code == 0
    with socket.create_server(("127.0.0.1", 0)) as proxy:
        for name in ("http_proxy", "https_proxy", "all_proxy", "no_proxy"):
            value = "example.org" if name == "no_proxy" else f"http://127.0.0.1:{proxy.getsockname()[1]}"
            monkeypatch.setenv(name, value)
            monkeypatch.setenv(name.upper(), value)
        assert command("run", "--project", tmp_path / "p").code in (0, 3, 4)
        proxy.setblocking(False)
        with pytest.raises(BlockingIOError):
            proxy.accept()
