"""Every command and public function at three sizes, with peak memory; then the example and NHANES as users run them.

The synthetic table here shares nothing with the example, and no default was tuned on it.
"""

import json
import os
import signal
import subprocess
import sys
import time
from datetime import date, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np
import pandas as pd

from benchmarks.harness import FAIRGATE, Cost, has_torch, real_data, report, run_process
from fairgate.registry.ledger.keys import Key

SIZES = (2_000, 20_000, 200_000)
NHANES_NOT_FEATURES = (
    "SEQN cycle sex race_asian diagnosed hba1c fasting_glucose fast_hours wt_mec wt_fasting psu stratum"
)
COLUMNS = ["--label", "repaid", "--prediction", "prediction", "--group", "region"]
# Each is timed on its first call in a new process, so its imports count.
FUNCTIONS = {
    "audit": "fairgate.audit(rows, label='repaid', prediction='prediction', groups=['region'])",
    "monitor": "fairgate.monitor(rows, time='time', label='repaid', prediction='prediction', groups=['region'])",
    "plan": "fairgate.plan(2)",
    "load, predict": "fairgate.load('models:/loans@champion').predict(rows)",
    "PositiveUnlabeledClassifier": "fairgate.models.PositiveUnlabeledClassifier(prevalence={'east': 0.5, 'west': 0.5})"
    ".fit(x, rows.repaid * (rows.index % 2), sensitive_features=rows.region)",
    "AttentionMILClassifier": "fairgate.models.AttentionMILClassifier().fit(list(x.reshape(-1, 100, 12)), "
    "(x[::100, 0] > 0).astype(int))",
}
CALL = """
import time, pandas, fairgate
rows = pandas.read_parquet("logs/log.parquet")
x = rows.filter(like="x").fillna(0).to_numpy()
start = time.perf_counter()
{call}
print(time.perf_counter() - start)
"""


def loans(rows: int, seed: int) -> pd.DataFrame:
    random = np.random.default_rng(seed)
    repaid = random.integers(0, 2, rows)
    values = random.normal(size=(rows, 12)) + np.outer(repaid - 0.5, np.linspace(1.8, 0.2, 12))
    frame = pd.DataFrame(values.round(3), columns=[f"x{number}" for number in range(12)])
    frame = frame.mask(random.random(frame.shape) < 0.03)
    purpose = random.choice([f"purpose {number}" for number in range(25)], rows)
    return frame.assign(purpose=purpose, region=random.choice(["east", "west"], rows), repaid=repaid)


def until_it_answers(arguments: list[object], folder: Path) -> Cost:
    """Start a server on a free port of loopback, and stop it once it says where it is."""
    start = time.perf_counter()
    command, environment = [FAIRGATE, *arguments, "--port", "0"], os.environ | {"PYTHONUNBUFFERED": "1"}
    with subprocess.Popen(command, cwd=folder, env=environment, stdout=subprocess.PIPE, text=True) as server:
        line = server.stdout.readline()
        seconds = time.perf_counter() - start
        peak = Path(f"/proc/{server.pid}/status").read_text().partition("VmHWM:")[2].split()[0]
        server.send_signal(signal.SIGKILL)
    if "http" not in line:
        raise RuntimeError(f"{arguments} did not start")
    return Cost(seconds, int(peak) / 1024, 0, line)


def costs_at(rows: int, folder: Path) -> dict[str, Cost]:
    project, costs = folder / "project", {}

    def command(name: str, *arguments: object, codes: tuple[int, ...] = (0,)) -> Cost:
        costs[name] = run_process([FAIRGATE, *arguments], cwd=project, codes=codes)
        return costs[name]

    (project / "logs").mkdir(parents=True)
    loans(rows, seed=0).to_csv(folder / "loans.csv", index=False)
    loans(rows, seed=1).to_csv(folder / "later.csv", index=False)
    loans(60, seed=2).to_csv(folder / "few.csv", index=False)
    log = loans(rows, seed=3)
    days = pd.Timestamp(date.today()) - pd.to_timedelta(1 + log.index % 20, "D")
    log.assign(time=days, model_version=2, prediction=(log.filter(like="x").sum(axis=1) > 0) * 1).to_parquet(
        project / "logs/log.parquet"
    )
    reviewer = Key.open(folder / "reviewer.pem").public

    command("init", "init", ".", "--data", "../loans.csv", "--label", "repaid", "--group", "region")
    with (project / "governance/policy.toml").open("a") as policy:
        policy.write(f'[approval]\napprovers = {{ reviewer = "{reviewer}" }}\n')
    settings = project / "fairgate.toml"
    settings.write_text(settings.read_text().replace("# version =", "version ="))
    signed = ["--key", folder / "reviewer.pem"]
    policy = project / "governance/policy.toml"  # these synthetic people really are that easy to tell apart
    policy.write_text(f"accept_near_perfect = true\n{policy.read_text()}")
    command("run, the first", "run")
    command("run, the second", "run")
    command("rollback", "rollback")
    command("gate", "gate", "2", "--data", "../later.csv")
    command("approve", "approve", "2", *signed)
    command("promote", "promote", "2")
    few = json.loads(run_process([FAIRGATE, "gate", "1", "--data", "../few.csv", "--json"], project, [4]).output)
    unsettled = next(check["id"] for check in few["checks"] if check["status"] == "inconclusive")
    until = date.today() + timedelta(days=1)
    command("waive", "waive", "1", "--check", unsettled, "--reason", "Timing.", "--expires", until, *signed)
    for name in ("history", "verify", "card", "export", "key", "plan"):
        command(name, name)
    command("explain", "explain", "--row", 1)
    command("audit", "audit", "logs", *COLUMNS, codes=(0, 3, 4))
    command("monitor, files", "monitor", "logs", "--time", "time", *COLUMNS, codes=(0, 3))
    command("monitor, project", "monitor", codes=(0, 3))
    command("monitor, nothing new", "monitor", codes=(0, 3))
    command("alerts", "alerts")
    command("study recode", "study", "recode", "2")
    command("study composition", "study", "composition")
    for name in ("serve", "server"):
        costs[f"{name}, until ready"] = until_it_answers([name], project)
    for name, call in FUNCTIONS.items():
        if name == "AttentionMILClassifier" and not has_torch():
            continue
        cost = run_process([sys.executable, "-c", CALL.format(call=call)], project, codes=[0])
        costs[f"Python: {name}"] = Cost(float(cost.output.split()[-1]), cost.megabytes, 0, "")
    settings.write_text(settings.read_text() + "[underdiagnosis]\nprevalence = { east = 0.6, west = 0.6 }\n")
    command("study underdiagnosis", "study", "underdiagnosis")
    return costs


def the_example(folder: Path) -> None:
    def seconds(*arguments: object, codes: tuple[int, ...] = (0,)) -> float:
        return run_process(arguments, folder, codes).seconds

    made, first = seconds(FAIRGATE, "init", ".", "--example"), seconds(FAIRGATE, "run")
    monitored = seconds(sys.executable, "-m", "fairgate.example_traffic") + seconds(FAIRGATE, "monitor", codes=(3,))
    report("the steps of make demo", made + first + monitored, "s", at_most=90)
    report("the example: first run", first, "s")
    report("the example: second run", seconds(FAIRGATE, "run"), "s", at_most=40)
    for name in ("history", "verify", "card"):
        report(f"the example: {name}", seconds(FAIRGATE, name), "s", at_most=3)


def nhanes(folder: Path) -> None:
    if data := real_data("nhanes_diabetes.csv.gz"):
        options = [
            "--label",
            "diabetes_true",
            "--group",
            "race",
            "--reference",
            "race=NH White",
            "--domain",
            "clinical",
        ]
        options += [word for name in NHANES_NOT_FEATURES.split() for word in ("--drop", name)]
        made = run_process([FAIRGATE, "init", ".", "--data", data, *options], folder, [0])
        ran = run_process([FAIRGATE, "run", "--json"], folder, [0])
        report("NHANES: init and run, to a promotion", made.seconds + ran.seconds, "s", at_most=120)
        overall = json.loads(ran.output)["overall"]
        report("NHANES: held-out balanced accuracy", overall["balanced_accuracy"], at_least=0.76)


def main(quick: bool = False) -> None:
    with TemporaryDirectory() as scratch, patch.dict("os.environ", XDG_CONFIG_HOME=scratch):
        for scenario in (the_example, nhanes):
            (folder := Path(scratch) / scenario.__name__).mkdir()
            scenario(folder)
        by_size = {rows: costs_at(rows, Path(scratch) / str(rows)) for rows in SIZES[: 1 if quick else None]}
    print("| |", " | ".join(f"{rows:,} rows" for rows in by_size), "|")
    for name in by_size[SIZES[0]]:
        cells = (f"{costs[name].seconds:.1f} s, {costs[name].megabytes:,.0f} MB" for costs in by_size.values())
        print(f"| {name} |", " | ".join(cells), "|")


if __name__ == "__main__":
    main()
