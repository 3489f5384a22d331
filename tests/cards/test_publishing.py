"""`fairgate card` on a real ledger."""

import json
import re
import shutil
import subprocess
import sys

import pytest

from fairgate import cards
from fairgate.cards.formats.forms import TITLES
from fairgate.quiet import quiet_libraries
from tests.registry.world import Team, cohort, save_model

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    """Version 1 was live when its card was written. Version 2 has replaced it, and version 3 failed."""
    folder = tmp_path_factory.mktemp("released")
    team = Team.create(folder / "project")
    with quiet_libraries():
        team.release(save_model(folder / "first", ["signal"]))
        cards.publish(team.project)
        team.release(save_model(folder / "second", ["signal"], strength=2))
        team.gate(save_model(folder / "third", ["skewed"]), cohort(600, seed=3))
    return team


@pytest.fixture
def team(released, tmp_path):
    return Team(shutil.copytree(released.root, tmp_path / "project"), released.name)


def record(team, version):
    return json.loads((team.project.cards / team.name / f"v{version}" / "card.json").read_text())


def test_every_form_is_written_and_the_cards_of_other_versions_are_kept_true(team, command):
    assert record(team, 1)["standing"] == "live"
    outcome = command("card", "--project", team.root, "--json")
    folder = team.project.cards / team.name / "v3"
    assert (outcome.code, json.loads(outcome.out)) == (0, {"card": str(folder / "card.html")})
    assert {file.name for file in folder.iterdir()} == set(TITLES) - {"alternatives.html"}  # it had no search
    assert [record(team, version)["standing"] for version in (1, 2, 3)] == ["retired", "live", "blocked"]
    links = re.findall('<a href="(.*?)"', (team.project.cards / "index.html").read_text())
    assert links[0] == f"./{team.name}/v2/card.html"
    assert all((team.project.cards / link).is_file() for link in links)


def test_a_past_card_is_rebuilt_from_the_ledger_with_no_heavy_library(team):
    shutil.rmtree(team.project.cards)
    for item in team.project.state.iterdir():
        if not item.name.startswith("ledger"):
            shutil.rmtree(item) if item.is_dir() else item.unlink()
    script = (
        "import sys; from fairgate import cards; from fairgate.project import ProjectFiles;"
        "cards.publish(ProjectFiles.open(), 1);"
        "print(*{'mlflow', 'sklearn', 'prefect', 'pandas', 'matplotlib'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], cwd=team.root, text=True).strip() == ""
    assert record(team, 1)["evaluation"]["decision"]["rows"] == 6000


def test_a_stricter_minimum_applies_to_past_versions_too(team):
    team.set_policy(tables="[card]\nmin_group_size = 500")
    cards.publish(team.project, 3)
    assert record(team, 3)["evaluation"]["decision"]["groups"] == []


def test_a_card_from_another_ledger_is_left_alone(team):
    foreign = shutil.copytree(team.project.cards / team.name / "v1", team.project.cards / team.name / "v9")
    before = (foreign / "card.html").read_bytes()
    cards.publish(team.project)
    assert (foreign / "card.html").read_bytes() == before


def test_an_unknown_version_or_an_unwritable_folder_is_bad_input(team, command):
    unknown = command("card", "7", "--project", team.root)
    assert (unknown.code, "Version 7" in unknown.err) == (2, True)
    shutil.rmtree(team.project.cards)
    team.project.cards.touch()
    blocked = command("card", "--project", team.root)
    assert (blocked.code, "Cannot write" in blocked.err) == (2, True)
