"""Verifying a large ledger, and whether a promotion or a load slows as it grows."""

import os
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import fairgate
from benchmarks.harness import FAIRGATE, report, run_process
from fairgate.quiet import quiet_libraries
from fairgate.records.monitoring import Alert
from fairgate.registry.ledger.keys import Key
from fairgate.registry.ledger.payloads import AliasChange, Seal
from tests.registry.world import Team, save_model

_ENTRIES_A_RELEASE = 200  # an evaluation and a promotion, then alerts


def fill(team: Team, entries: int, models: int = 10) -> None:
    """A synthetic history of some models, the project's among them, with a real decision's content."""
    real = team.standing("1")
    names = [team.name, *(f"other-{number}" for number in range(1, models))]
    with team.ledger.writing(Key.open()) as writer:
        for name in names[1:]:
            writer.append("policy", name, "", real.evaluation.policy)
        for release in range(entries // _ENTRIES_A_RELEASE):
            name, version = names[release % models], str(1000 + release)
            evaluation = real.evaluation.model_copy(update={"model": name, "version": version})
            writer.append("seal", name, version, Seal(trial=version), subject=f"mlflow-artifacts:/{version}")
            judged = writer.append("evaluation", name, version, evaluation, subject=version)
            step = AliasChange(rollback=False, alias="champion", evaluation=judged.number, replaces=None)
            writer.append("intent", name, version, step)
            writer.append("promotion", name, version, step)
            for number in range(_ENTRIES_A_RELEASE - 4):
                alert = Alert(id=f"{version}-{number}", window="2031-01-01", kind="drift", message="A drift. " * 20)
                writer.append("alert", name, version, alert, subject=alert.id)
            writer.commit()


def main(quick: bool = False) -> None:
    entries = 10_000 if quick else 100_000
    with TemporaryDirectory() as scratch, quiet_libraries():
        folder = Path(scratch)
        os.environ["FAIRGATE_KEY"] = str(folder / "key.pem")
        models = [save_model(folder / f"model-{strength}", ["signal"], strength) for strength in (1, 2)]
        small, large = Team.create(folder / "small"), Team.create(folder / "large")
        for team in (small, large):
            for model in models:
                team.gate(model)
        fill(large, entries)

        times: dict[tuple[str, str], list[float]] = {}
        for version in "12" * 8:  # in turn, so that a busy machine slows both alike
            for team in (small, large):
                start = time.perf_counter()
                team.registry.promote(version)
                promoted = time.perf_counter()
                fairgate.load(project=team.root)
                times.setdefault(("promotion", team.name), []).append(promoted - start)
                times.setdefault(("load", team.name), []).append(time.perf_counter() - promoted)
        for work in ("promotion", "load"):
            short, long = min(times[work, small.name]), min(times[work, large.name])
            report(f"{work}, new ledger", short * 1000, "ms")
            report(f"{work}, {entries:,} entries / new ledger", long / short, "x", at_most=1.5)

        for command in ("history", "verify"):
            report(f"fairgate {command}, new ledger", _seconds(command, small), "s", at_most=3)
        report(f"fairgate history, {entries:,} entries", _seconds("history", large), "s", at_most=3)
        report(f"fairgate verify, {entries:,} entries", _seconds("verify", large), "s", at_most=30)
        del os.environ["FAIRGATE_KEY"]


def _seconds(command: str, team: Team) -> float:
    return run_process([FAIRGATE, command], cwd=team.root, codes=[0]).seconds


if __name__ == "__main__":
    main()
