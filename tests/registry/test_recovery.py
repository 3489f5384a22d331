"""Promotions that race, are killed, or lose their database."""

import signal
from contextlib import suppress

import pytest

import fairgate
from fairgate.errors import InputError, RefusedError
from fairgate.registry import live_mismatch
from fairgate.registry.governance.verify import verify
from fairgate.registry.ledger.moves import moves
from fairgate.registry.ledger.payloads import AliasChange
from tests.registry import processes
from tests.registry.world import cohort

pytestmark = pytest.mark.slow


def test_twenty_concurrent_promotions_leave_one_champion_and_an_unbroken_ledger(any_team, models):
    team, rows = any_team, cohort(3000, seed=21)
    versions = [team.gate(models.fair[2], rows).version]
    for _ in range(19):
        versions.append(
            team.gate(team.client.copy_model_version(f"models:/{team.name}/1", team.name).version, rows).version
        )
    barrier = processes.barrier(20)
    racers = [processes.start(team, "promote", version, barrier=barrier) for version in versions]
    for racer in racers:
        racer.join()
    assert [racer.exitcode for racer in racers] == [0] * 20

    history = moves(team.ledger, team.name)
    assert sorted(move.version for move in history) == sorted(versions)
    assert [move.read(AliasChange).replaces for move in history] == [None, *(move.version for move in history[:-1])]
    assert team.champion == history[-1].version
    assert verify(team.project) == []


def test_a_move_killed_at_any_step_is_finished_by_running_it_again(any_team, models):
    team = any_team
    old, new = team.release(models.fair[0]), team.gate(models.fair[1]).version
    for step in processes.STEPS:
        for command, arguments, target in (("promote", [new], new), ("rollback", [], old)):
            before = list(team.ledger.scan())
            victim = processes.start(team, command, *arguments, killed_at=step)
            victim.join()
            assert victim.exitcode == -signal.SIGKILL, step
            assert team.champion in (old, new)
            assert fairgate.load(project=team.root) is not None
            assert ("cut short" in (live_mismatch(team.project) or "")) == (step == "alias moved")

            # By the last step a rollback is complete, and only naming what it leaves keeps it from going further.
            is_complete = command == "rollback" and step == "move stored, head not yet"
            assert getattr(team.registry, command)(*arguments, **({"leaving": new} if is_complete else {})) == target
            after = list(team.ledger.scan())
            assert after[: len(before)] == before
            assert [entry.version for entry in after[len(before) :] if entry.kind != "intent"] == [target], step
            assert team.champion == target
    assert verify(team.project) == []


def test_a_database_that_goes_away_at_any_step_loses_nothing(served_team, database, models):
    team = served_team
    versions = [team.release(models.fair[0]), team.gate(models.fair[1]).version]
    for step in processes.STEPS:
        versions.reverse()
        acknowledged = list(team.ledger.scan())
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
            processes.interrupt(step, database.crash, patch.setattr)
            try:
                with suppress(InputError, RefusedError):
                    team.registry.promote(versions[0])
                    assert step == "move stored, head not yet"
            finally:
                database.start()
        assert list(team.ledger.scan())[: len(acknowledged)] == acknowledged
        assert team.champion in versions
        assert team.registry.promote(versions[0]) == team.champion == versions[0]
    assert len(moves(team.ledger, team.name)) == 1 + len(processes.STEPS)
    assert verify(team.project) == []
