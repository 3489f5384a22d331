"""The commands, from gating a model to checking its evidence offline."""

import json
import shutil
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from xml.etree import ElementTree
from zipfile import ZipFile

import pytest

from fairgate.records.monitoring import Alert
from fairgate.registry import read_version, record_events
from fairgate.registry.governance.verify import verify
from fairgate.registry.ledger.keys import Key
from tests.registry.test_ledger import tamper
from tests.registry.world import Team, cohort, too_few

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def story(tmp_path_factory, empty_store, models):
    """Promote 1, promote 2, roll back; and the time before each."""
    team, times = Team.create(tmp_path_factory.mktemp("story") / "project", empty_store), []
    for move in (lambda: team.release(models.fair[0]), lambda: team.release(models.fair[1]), team.registry.rollback):
        times.append(datetime.now(UTC))
        move()
    return team, times


@pytest.fixture
def copied(story, tmp_path):
    return Team(shutil.copytree(story[0].root, tmp_path / "copy"), story[0].name)


def test_gate_then_promote(team, models, command, tmp_path, monkeypatch):
    monkeypatch.chdir(team.root)
    cohort(6000, seed=11).to_csv("people.csv", index=False)
    reports = ["--junit", tmp_path / "junit.xml", "--summary", tmp_path / "summary.md"]
    blocked = command("gate", models.biased, "--data", "people.csv", "--json", *reports)
    printed = json.loads(blocked.out)
    assert (blocked.code, printed["verdict"], printed["version"]) == (3, "fail", "1")
    assert (team.root / printed["card"]).is_file()
    suite = ElementTree.parse(tmp_path / "junit.xml").find("testsuite")
    failures = [check for check in printed["checks"] if check["status"] != "pass"]
    assert (int(suite.get("tests")), int(suite.get("failures"))) == (len(printed["checks"]), len(failures))
    assert "disparate impact" in (tmp_path / "summary.md").read_text()
    assert command("promote").code == 3

    passed = command("gate", models.fair[0], "--data", "people.csv")
    assert (passed.code, "attempt 2" in passed.out, team.champion) == (0, True, None)
    assert (command("promote").code, team.champion, command("verify").code) == (0, "2", 0)
    assert command("gate", "2", "--data", "absent.csv").code == 2


def test_waive_and_approve(team, models, command, monkeypatch):
    monkeypatch.chdir(team.root)
    assert command("key", "--key", "reviewer.pem").out.strip() == team.key("reviewer").public
    team.set_policy(tables=team.approvers(1, "reviewer"))
    too_few().to_csv("people.csv", index=False)
    assert command("gate", models.fair[0], "--data", "people.csv").code == 4
    waive = ["waive", "--reason", "A pilot.\nEntry", "--expires", datetime.now(UTC).date() + timedelta(9)]
    checks = [f"--check={line.strip()}" for line in command(*waive, "--key", "reviewer.pem").err.splitlines()[1:]]
    assert command(*waive, *checks).code == 3  # not an approver
    assert command(*waive, *checks, "--key", "reviewer.pem").code == 0
    assert command("promote").code == 3
    assert command("approve", "1", "--key", "reviewer.pem").code == 0
    assert command("promote").code == 0
    assert "by reviewer: A pilot. Entry" in command("history").out


def test_waive_lists_the_checks_and_takes_a_group_for_its_own(team, models, command, monkeypatch):
    monkeypatch.chdir(team.root)
    too_few().to_csv("people.csv", index=False)
    assert command("gate", models.fair[0], "--data", "people.csv").code == 4
    open_checks = team.standing("1").inconclusive
    listing = command("waive")
    assert listing.code == 0 and all(check.id in listing.out for check in open_checks)
    assert command("waive", "--group", "sex=F").code == 2  # no reason, no date

    waive = ["waive", "--reason", "A pilot.", "--expires", datetime.now(UTC).date() + timedelta(9)]
    assert "Did you mean 'sex=F'" in command(*waive, "--group", "sex=Fe").err
    assert command(*waive, "--group", "sex=M").code == 2  # the reference has no checks of its own
    assert command(*waive, "--group", "sex=F").code == 0
    (waiver,) = team.standing("1").waivers
    assert waiver.checks == tuple(check.id for check in open_checks if check.group == "F")


def test_history_says_what_was_live_at_any_time(story, command):
    team, times = story
    asked = [*times, datetime.now(UTC)]
    outcomes = [command("history", "--project", team.root, "--json", "--at", time.isoformat()) for time in asked]
    answers = [json.loads(outcome.out) for outcome in outcomes]
    assert [answer["version"] for answer in answers] == [None, "1", "2", "1"]
    assert answers[2]["evidence"]["model_digest"] == team.standing("2").evaluation.model_digest
    kinds = [entry["kind"] for entry in answers[3]["entries"]]
    assert kinds == ["policy", "evaluation", "promotion", "evaluation", "promotion", "rollback"]
    assert command("history", "--project", team.root, "--at", "last week").code == 2


def test_a_project_can_be_moved(team, models):
    first, _ = map(team.release, models.fair[:2])
    moved = Team(team.root.rename(team.root.with_name("moved")), team.name)
    assert moved.registry.rollback() == first
    assert moved.release(models.fair[2]) == moved.champion == "3"
    assert (verify(moved.project), team.root.exists()) == ([], False)


def test_an_alert_is_entered_once(copied):
    alert = Alert(id="a1", window="2031-01-01", kind="breach", message="A breach.")
    assert [record_events(copied.project, "live", alert) for _ in range(2)] == [[alert], []]
    assert read_version(copied.project, "live").alerts == (alert,)


@pytest.mark.parametrize(
    ("change", "found"),
    [
        ("UPDATE fairgate_ledger SET content = replace(content, 'pass', 'fail') WHERE number = 5", "5 was edited"),
        ("DELETE FROM fairgate_ledger WHERE number = 5", "was removed"),
        ("UPDATE fairgate_ledger SET number = 99 WHERE number = 5", "edited or moved"),
        ("DELETE FROM fairgate_ledger WHERE number > 13", "cut off"),
    ],
)
def test_verify_finds_tampering(copied, command, change, found):
    assert command("verify", "--project", copied.root).code == 0
    tamper(copied.project.state / "ledger.db", change)
    outcome = command("verify", "--project", copied.root)
    assert (outcome.code, found in outcome.out) == (3, True)


def test_a_cut_tail_is_found_from_a_card_or_a_given_head(copied, command):
    head = copied.ledger.head()
    assert command("card", "--project", copied.root).code == 0
    tamper(copied.project.state / "ledger.db", f"DELETE FROM fairgate_ledger WHERE number = {head.entries}")
    copied.ledger.witness.unlink()
    assert "model_cards" in command("verify", "--project", copied.root).out
    shutil.rmtree(copied.project.cards)
    assert "cut off" in command("verify", "--project", copied.root, "--head", head).out


def test_a_bundle_is_checked_offline(story, command, tmp_path):
    team, bundle = story[0], tmp_path / "bundle.zip"
    assert command("export", "live", "--project", team.root, "--out", bundle).code == 0
    outcome = command("verify", bundle, "--json", "--head", team.ledger.head(), "--signer", Key.open().public)
    assert (outcome.code, json.loads(outcome.out)["live"]) == (0, True)
    assert command("verify", bundle, "--head", f"3:{'0' * 64}").code == 3
    assert command("verify", bundle, "--signer", Key.open(tmp_path / "other.pem").public).code == 3
    with ZipFile(bundle) as archive:
        files = {name: archive.read(name) for name in archive.namelist()}
    for name, content in files.items():
        with ZipFile(tmp_path / "edited.zip", "w") as archive:
            for other, kept in (files | {name: content.replace(b"1", b"2", 1)}).items():
                archive.writestr(other, kept)
        assert command("verify", tmp_path / "edited.zip").code == 3, name


def test_history_and_verify_import_nothing_heavy(story):
    script = (
        "import sys, contextlib; from fairgate.cli import main\n"
        "for name in ('history', 'verify'):\n"
        "    with contextlib.suppress(SystemExit): main([name])\n"
        "print([name for name in ('mlflow', 'pandas', 'sklearn', 'prefect') if name in sys.modules])"
    )
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=story[0].root, text=True)
    assert "is intact" in printed
    assert printed.endswith("[]\n")
