"""Fairer models with one score and one cut-off, beside the peers; and a team's own pipeline taken to a report.

The splits reported have seeds from 0. Fair boosting's constants were tuned on seeds from 1000.
"""

import json
import time
import warnings
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

import fairgate
from benchmarks.alternatives_peers import METHODS, OURS, Problem
from benchmarks.debiasing_data import ADULT, adult
from benchmarks.harness import FAIRGATE, real_data, report, run_process
from fairgate import tables
from fairgate.models.preprocessing import Encoder
from fairgate.project import ProjectFiles
from fairgate.tasks import task_of
from fairgate.training import train
from fairgate.training.baseline_comparison import decision_on
from fairgate.training.own_estimator import load_estimator
from fairgate.training.task import TrainingContext

HMDA = "hmda_high_priced.csv.gz"
PIPELINE = Path(__file__).parents[1] / "examples/monotone_lightgbm.py"
AS_CLOSE = 0.001  # in accuracy


def adult_split(seed: int) -> tuple[bool, float, float]:
    given = adult(real_data(ADULT))
    config = given.config.model_copy(update={"search": given.config.search.model_copy(update={"selection_rate": 0.2})})
    task = task_of(config, given.policy.model_copy(update={"protected_attributes_at_decision": "forbid"}))
    training, held_out = given.split(seed)
    model = task.train(training, TrainingContext(seed, len(held_out), reports=False)).model
    decision = decision_on(model, task.evaluation_set(held_out), task)
    return decision.verdict == "pass", *(decision.overall[name].value for name in ("accuracy", "selection_rate"))


def cohort(name: str) -> tuple[pd.DataFrame, pd.Series, pd.Series, float]:
    """Features, the favourable label, the group that gets it less, and the share who are to be given it."""
    if name == "Adult by sex":
        rows = tables.read(real_data(ADULT))
        return rows.drop(columns=["income", "sex"]), rows["income"].str.contains(">"), rows["sex"] == "Female", 0.2
    if name == "HMDA, Black and White":
        rows = tables.read(real_data(HMDA)).query("race in ('Black', 'White')")
        return (
            rows.loc[:, "term_360":"debt_to_income_ratio_std"],
            rows["high_priced"] == 0,
            rows["race"] == "Black",
            0.8,
        )
    rows = tables.read(real_data("taiwan_credit.csv.gz"))
    return rows.drop(columns=["default", "age", "sex"]), rows["default"] == 0, rows["age"] <= 25, 0.75


def frontiers(name: str, seed: int) -> dict[str, tuple[np.ndarray, float]]:
    """By method: the held-out impact ratio and accuracy at each of its settings, and the processor's time."""
    features, label, group, rate = cohort(name)
    held, y, group = np.random.default_rng(seed).random(len(label)) < 0.3, label.to_numpy(int), group.to_numpy(int)
    X = (encoder := Encoder().fit(features[~held])).transform(features)
    problem = Problem(X[~held], y[~held], group[~held], X[held], np.array(encoder.sources), rate, seed)

    def point(score: np.ndarray) -> tuple[float, float]:
        order = np.lexsort((np.random.default_rng(seed).random(len(score)), score))
        chosen = np.argsort(order) >= (1 - rate) * len(score)
        return chosen[group[held] == 1].mean() / chosen[group[held] == 0].mean(), (chosen == y[held]).mean()

    found = {}
    with warnings.catch_warnings(action="ignore"), threadpool_limits(1):
        start = time.process_time()
        plain = problem.plain.predict_proba(problem.held_X)[:, 1]
        shared = time.process_time() - start
        for method, scores_of in METHODS.items():
            start = time.process_time()
            scores = [plain, *scores_of(problem)]
            found[method] = np.array([*map(point, scores)]), shared + time.process_time() - start
    return found


def accuracy_at(points: np.ndarray, ratios: np.ndarray) -> np.ndarray:
    """Along the best of a method's settings. NaN beyond its reach."""
    ratio, accuracy = points[points[:, 0].argsort()].T
    return np.interp(ratios, ratio, np.maximum.accumulate(accuracy[::-1])[::-1], right=np.nan)


def compare(pool: ProcessPoolExecutor, name: str, splits: int) -> None:
    runs = defaultdict(list)
    for found in pool.map(frontiers, [name] * splits, range(splits)):
        for method, figures in found.items():
            runs[method].append(figures)
    points = {method: np.mean([each for each, _ in found], axis=0) for method, found in runs.items()}
    seconds = {method: np.mean([each for _, each in found]) for method, found in runs.items()}
    ratios = np.linspace(points[OURS][0, 0], 0.95, 5)[1:]
    curves = {method: accuracy_at(each, ratios) for method, each in points.items()}
    print(f"{name}: accuracy at impact ratios of {ratios.round(2)}; plain, {points[OURS][0].round(4)}")
    for method, curve in curves.items():
        print(f"  {method:<42} {curve.round(4)}, reaching {points[method][:, 0].max():.2f}, in {seconds[method]:.1f} s")
    leads = {method: np.nan_to_num(curves[OURS]) - np.nan_to_num(curve) for method, curve in curves.items()}
    for method in list(METHODS)[1:]:
        if len(both := leads[method][~np.isnan(curves[method] + curves[OURS])]):
            report(f"  least lead over {method}", both.min(), at_least=0)
        if beyond := int((np.isnan(curves[OURS]) & ~np.isnan(curves[method])).sum()):
            report("    ratios that only the peer reaches", beyond, at_most=0)
    if close := [seconds[method] for method in list(METHODS)[1:] if leads[method].max() <= AS_CLOSE]:
        report("  time, over the fastest peer that comes as close", seconds[OURS] / min(close), "x", at_most=0.5)


def own_pipeline() -> None:
    with TemporaryDirectory() as scratch, patch.dict("os.environ", XDG_CONFIG_HOME=scratch):
        rows, root = tables.read(real_data(HMDA)).query("race in ('Asian', 'Black', 'White')"), Path(scratch, "loans")
        rows.to_csv(data := Path(scratch, "loans.csv"), index=False)
        roles = "--label high_priced --favourable 0 --group race --reference race=White --domain credit"
        run_process(
            [
                FAIRGATE,
                "init",
                root,
                "--data",
                data,
                *roles.split(),
                *["--drop", "sex", "--drop", "ethnicity", "--drop", "age"],
            ]
        )
        (root / "ours.py").write_text(PIPELINE.read_text())
        own, judged = load_estimator(root, "ours.py:make"), rows.sample(frac=0.3, random_state=0)
        fitted = own.build(0, {}, "cutoff").estimator.fit(
            (rest := rows.drop(judged.index)).iloc[:, 1:11], rest["high_priced"]
        )
        report(
            "HMDA: the team's own LightGBM pipeline fails",
            fairgate.Project.open(root).gate(fitted, judged, 0.18).verdict == "fail",
            at_least=1,
        )
        settings = root / "fairgate.toml"
        settings.write_text(
            settings.read_text().replace("# estimator", "estimator").replace("# selection_rate", "selection_rate")
        )
        report("  `run`", (ran := run_process([FAIRGATE, "run", "--json"], root)).seconds, "s")
        issued = run_process([FAIRGATE, "alternatives"], root)
        report("  `alternatives`", issued.seconds, "s")
        print(issued.output.rpartition("Report:")[0], "Verdict:", json.loads(ran.output)["verdict"])
        files = ProjectFiles.open(root)
        report(
            "  alternatives that break a constraint",
            breaches(files, own, rows.sample(30_000, random_state=1)),
            at_most=0,
        )


def breaches(files: ProjectFiles, own: object, rows: pd.DataFrame) -> int:
    """A run saves only the chosen model, so here every candidate of a search is fitted."""
    with (
        patch.object(train, "_fit", wraps=train._fit) as fit,
        patch.object(train, "_baseline", wraps=train._baseline) as baseline,
    ):
        task_of(files.config, files.policy).train(
            rows.reset_index(drop=True), TrainingContext(0, 40_000, estimator=own)
        )
    tried = [each for each in baseline.call_args.args[1] if not each.dropped]
    columns, booster = own.estimator[0].transformers[0][2], own.estimator[-1]
    few, broken = rows.head(400), 0
    for model in train._fit(tried, *fit.call_args.args[1:]):
        steps = [
            sign
            * np.diff(
                [model.margins(few.assign(**{name: value})) @ [-1, 1] for value in np.linspace(-2, 3, 12)], axis=0
            )
            for name, sign in zip(columns, booster.monotone_constraints, strict=True)
        ]
        broken += np.min(steps) < -1e-9
    print(f"  {len(tried)} models were checked")
    return broken


def main(quick: bool = False) -> None:
    if not real_data(ADULT):
        return
    own_pipeline()
    with patch.dict("os.environ", OMP_NUM_THREADS="1"), ProcessPoolExecutor(2, get_context("spawn")) as pool:
        passed, accuracy, rate = np.array(list(pool.map(adult_split, range(2 if quick else 10)))).T
        report(
            f"Adult by sex, 20% selected, one cut-off: passes of {len(passed)}",
            passed.sum(),
            at_least=0.9 * len(passed),
        )
        report("  accuracy", accuracy.mean(), at_least=0.852)
        report("  selection rate", rate.mean())
        for name in ("Adult by sex", "HMDA, Black and White", "Taiwan credit, up to 25 and older"):
            compare(pool, name, 1 if quick else 2)
