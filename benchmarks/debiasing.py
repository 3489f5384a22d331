"""How often the chosen model passes the held-out gate, and at what cost, beside the peers.

The splits reported have seeds from 0. The search's constants were tuned on seeds from 1000.
"""

import json
import warnings
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from benchmarks import debiasing_peers as peers
from benchmarks.debiasing_data import ADULT, NHANES, Task, adult, nhanes
from benchmarks.harness import FAIRGATE, real_data, report, run_process
from fairgate.gate import Evidence, decide
from fairgate.models.learners.catalogue import build
from fairgate.tasks import task_of
from fairgate.training.task import TrainingContext

OURS, PLAIN = "fairgate", "no mitigation"
Results = dict[str, np.ndarray]  # by method: whether it passed, and its objective, for each split


def one_split(task: Task, rivals: Callable[[peers.Split], peers.Decisions], seed: int) -> dict[str, tuple[bool, float]]:
    training, held_out = task.split(seed)
    trained = task_of(task.config, task.policy).train(training, TrainingContext(seed=seed, held_out_rows=len(held_out)))
    model, name = trained.model, task.attribute.name
    decisions = {OURS: model.predict_codes(held_out), PLAIN: trained.baseline.predict_codes(held_out)}

    settings = next(one.parameters for one in trained.report.candidates if one.name == "xgboost")
    X, y = model.encode(training), task.labels(training)
    group, held_group = (pd.factorize(rows[name], sort=True)[0] for rows in (training, held_out))
    with warnings.catch_warnings(action="ignore"), threadpool_limits(1):
        learner = build("xgboost", seed, settings).fit(X, y)
        decisions |= rivals(peers.Split(learner, X, y, group, model.encode(held_out), held_group, seed))

    def judge(decided: np.ndarray) -> tuple[bool, float]:
        evidence = Evidence.from_rows({name: held_out[name].tolist()}, task.labels(held_out), decided)
        decision = decide(evidence, task.policy)
        return decision.verdict == "pass", decision.overall[task.config.search.objective].value

    return {method: judge(decided) for method, decided in decisions.items()}


def over_splits(task: Task, rivals: Callable[[peers.Split], peers.Decisions], splits: int) -> Results:
    results = defaultdict(list)
    with ProcessPoolExecutor(2, get_context("spawn")) as pool:
        for outcome in pool.map(partial(one_split, task, rivals), range(splits)):
            for method, figures in outcome.items():
                results[method].append(figures)
    return {method: np.array(figures).T for method, figures in results.items()}


def show(title: str, results: Results, objective: str, passes: int | None, least: float | None) -> None:
    print(title)
    for method, (passed, value) in results.items():
        ours = method == OURS
        report(f"  {method}: passes of {len(passed)}", passed.sum(), at_least=passes if ours else None)
        report(f"  {method}: {objective}", value.mean(), at_least=least if ours else None)


def repeated_patients(path: Path) -> None:
    with TemporaryDirectory() as folder:
        project = Path(folder) / "readmission"
        roles = ["--label", "readmitted", "--positive", "<30", "--subject", "patient_nbr", "--drop", "encounter_id"]
        run_process([FAIRGATE, "init", project, "--data", path, *roles, "--group", "race", "--group", "gender"])
        cost = run_process([FAIRGATE, "run", "--project", project, "--json"])
        result = json.loads(cost.output)
        print(f"Diabetes 130, split by patient: {result['verdict']}")
        report("  cards written", Path(result["card"]).is_file(), at_least=1)
        report("  balanced accuracy", result["overall"]["balanced_accuracy"])
        report("  the whole run", cost.seconds, "s")


def main(quick: bool = False) -> None:
    if not (path := real_data(NHANES)):
        return
    results = over_splits(nhanes(path), peers.with_the_attribute, 2 if quick else 30)
    show("NHANES by race, default rules", results, "balanced accuracy", None if quick else 28, None)
    loss = (results[PLAIN][1] - results[OURS][1]).mean()
    report("  fairgate: balanced accuracy lost to mitigation", loss, at_most=None if quick else 0.003)

    results = over_splits(adult(path.with_name(ADULT)), peers.without_the_attribute, 2 if quick else 10)
    show("Adult by sex, DI alone, attribute forbidden", results, "accuracy", *((None, None) if quick else (9, 0.85)))
    if not quick:
        repeated_patients(path.with_name("diabetes130.csv.gz"))


if __name__ == "__main__":
    main()
