"""A reader passes over what a later release adds, unless it could change what is allowed."""

import json
from types import SimpleNamespace

import pytest

from fairgate.errors import RefusedError
from fairgate.registry.ledger import store
from fairgate.registry.ledger.keys import Key
from fairgate.schema import Record

pytestmark = pytest.mark.slow


def write_again(team, kinds, change):
    """The last entries of these kinds, with the last of them changed."""
    entries = [team.ledger.last(kind) for kind in kinds]
    contents = [json.loads(entry.content) for entry in entries]
    change(contents[-1])
    with team.ledger.writing(Key.open()) as writer:
        for entry, content in zip(entries, contents, strict=True):
            text = SimpleNamespace(model_dump_json=lambda content=content: json.dumps(content))
            writer.append(entry.kind, entry.model, entry.version, text, entry.subject)


def test_new_descriptions_and_settings_that_are_off_are_passed_over(team, models):
    team.gate(models.fair[0])

    def add_fields(evaluation):
        evaluation["carbon"] = {"grams": 3}
        evaluation["decision"]["checks"][0]["trend"] = "rising"
        evaluation["policy"]["rule"][0]["unless"] = None

    write_again(team, ["seal", "evaluation"], add_fields)
    write_again(team, ["policy"], lambda policy: policy.update(provisional=[]))
    assert team.api.promote().version == "1" and team.api.verify()


@pytest.mark.parametrize(
    ("kinds", "change"),
    [
        (["policy"], lambda policy: policy["rule"][0].update(unless="product")),
        (["seal", "evaluation"], lambda evaluation: evaluation["policy"].update(unless="product")),
        (["promotion"], lambda move: move.update(unless="product")),
    ],
)
def test_a_new_term_that_is_in_use_is_refused_by_name(team, models, kinds, change):
    team.release(models.fair[0])
    write_again(team, kinds, change)
    with pytest.raises(RefusedError, match=r"'unless'.*Upgrade"):
        team.api.promote()


def test_a_ledger_in_a_newer_format_loads_nothing(team, models, monkeypatch):
    team.release(models.fair[0])
    with team.ledger.writing(Key.open()) as writer, monkeypatch.context() as newer:
        newer.setattr(store, "FORMAT", 3)
        writer.append("revocation", team.name, "1", Record())
    with pytest.raises(RefusedError, match="newer fairgate"):
        team.api.load()
