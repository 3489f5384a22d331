"""Whether a cross-fitted pass holds for the model that is served, and what it gains over a hold-out.

The truth is taken from rows that the run never saw: fresh synthetic draws, or the rest of NHANES.
"""

import os
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple
from unittest.mock import patch

import numpy as np
import pandas as pd
from scipy.special import expit

from benchmarks.commands import NHANES_NOT_FEATURES
from benchmarks.harness import FAIRGATE, real_data, report, run_process
from fairgate import gate
from fairgate.gate.checks.all_limits import all_limits_check
from fairgate.gate.scale import is_estimated
from fairgate.policy import Policy
from fairgate.project import Config
from fairgate.tasks import task_of
from fairgate.training.baseline_comparison import Answers, decision_on, evidence_of
from fairgate.training.cross_fitting import cross_fit
from fairgate.training.task import Task, TrainingContext

LEARNERS = {
    "logistic regression": ("logistic_regression", {"C": [1.0]}),
    "boosting": ("xgboost", {"n_estimators": [60]}),
    "SVC": ("svc", {"C": [1.0]}),
    "forest": ("random_forest", {"n_estimators": [25]}),
    "deep forest": (
        "random_forest",
        {"n_estimators": [25], "min_samples_leaf": [1], "max_samples": [1.0], "max_leaf_nodes": [10**6]},
    ),
}
# The studies of each. Cut-offs can sit on several limits at once, and some of the others are slow.
MITIGATIONS = {
    "cutoffs": 300,
    "fair_boosting": 60,
    "reweighing": 50,
    "reject_option": 40,
    "disparate_impact_remover": 20,
    "prejudice_remover": 20,
    "adversarial_debiasing": 20,
    "drop_features": 20,
    "other_settings": 20,
}
SHAPES = ((2, 500), (2, 1500), (3, 2000), (4, 4000), (6, 6000))  # groups and rows
LARGEST_SHAPES = ((2, 20_000), (6, 20_000))  # for one study in fifteen
TRUTH_ROWS = 30_000  # a group


class Outcome(NamedTuple):
    passed: bool
    outside: bool  # a limit, in truth
    balanced_accuracy: float  # in truth


def people(rows: int, groups: int, gap: float, random: np.random.Generator) -> pd.DataFrame:
    """Synthetic. Every other group has a lower base rate, so the most accurate model is the least even."""
    group = random.integers(groups, size=rows)
    x = random.normal(size=(rows, 5))
    x[:, 0] -= gap * (group % 2)
    risk = 0.3 + 1.6 * x[:, 0] + x[:, 1] - 0.8 * x[:, 2] + 0.6 * x[:, 1] * x[:, 3]
    columns = {f"x{place}": column for place, column in enumerate(x.T)}
    return pd.DataFrame(
        columns | {"group": np.char.add("g", group.astype(str)), "y": (random.random(rows) < expit(risk)) * 1}
    )


def task_for(label: str, attribute: str, search: dict | None = None, rules: dict | None = None) -> Task:
    terms = {"protected_attributes_at_decision": "allow", "attribute": [{"name": attribute}]} | (rules or {})
    config = Config.parse({"name": "study", "data": {"label": label}, "search": search or {}}, "The study")
    return task_of(config, Policy.parse(terms, "The study"))


def study(rows: pd.DataFrame, unseen: pd.DataFrame, task: Task, seed: int, cross_fitted: bool = True) -> Outcome:
    if cross_fitted:
        crossed = cross_fit(rows, task, TrainingContext(seed, len(rows)))
        model = crossed.trained.model
        decision = gate.decide(evidence_of(model.classes, crossed.chosen, task.evaluation_set(rows), task), task.policy)
        together = all_limits_check(decision, crossed.record(model.predict).shifts)
        decision = decision.with_checks([*decision.checks, together])
    else:
        held = rows.tail(round(task.config.data.held_out * len(rows))).reset_index(drop=True)
        model = task.train(rows.head(len(rows) - len(held)), TrainingContext(seed, len(held))).model
        decision = decision_on(model, task.evaluation_set(held), task)
    served = Answers(model.predict_codes(unseen), None)
    truth = gate.decide(evidence_of(model.classes, served, task.evaluation_set(unseen), task), task.policy)
    outside = any(check.margin < 0 for check in truth.checks if is_estimated(check))
    return Outcome(decision.verdict == "pass", outside, truth.overall["balanced_accuracy"].value)


def at_the_limit(mitigation: str, seed: int) -> tuple[tuple[str, ...], Outcome]:
    random = np.random.default_rng([seed, *mitigation.encode()])
    takes_a_learner = mitigation not in ("prejudice_remover", "adversarial_debiasing")
    title = "boosting" if mitigation == "fair_boosting" else list(LEARNERS)[seed % len(LEARNERS) * takes_a_learner]
    shapes = LARGEST_SHAPES if random.random() < 1 / 15 else SHAPES
    groups, rows = shapes[random.integers(len(shapes))]
    # The plain model's disparate impact is near 0.8 at a gap of 0.4. Only two methods reach it from further.
    gap = random.uniform(0.3, 0.9 if mitigation in ("cutoffs", "fair_boosting") else 0.5)
    learner, grid = LEARNERS[title]
    search = {"learners": [learner], "mitigations": [mitigation], "grid": {learner: grid}, "folds": 3}
    only_selection = {"rule": [{"metric": "disparate_impact", "min": 0.8, "max": 1.25}]}
    task = task_for("y", "group", search, only_selection if random.random() < 2 / 3 else None)
    outcome = study(people(rows, groups, gap, random), people(TRUTH_ROWS * groups, groups, gap, random), task, seed)
    return ("all", title, mitigation, f"{groups} groups", f"{rows:,} rows"), outcome


def nhanes_by_sex() -> pd.DataFrame:
    others = [name for name in NHANES_NOT_FEATURES.split() if name != "sex"]
    return pd.read_csv(real_data("nhanes_diabetes.csv.gz")).drop(columns=[*others, "race"])


def cohort(terms: tuple[int, bool, int]) -> Outcome:
    rows, cross_fitted, seed = terms
    shuffled = nhanes_by_sex().sample(frac=1, random_state=seed, ignore_index=True)
    unseen = shuffled[rows:].reset_index(drop=True)
    return study(shuffled[:rows], unseen, task_for("diabetes_true", "sex"), seed, cross_fitted)


def false_passes(pool: ProcessPoolExecutor, share: float) -> None:
    studies = [(name, seed) for name, count in MITIGATIONS.items() for seed in range(int(share * count))]
    by_kind = defaultdict(list)
    for kinds, outcome in pool.map(at_the_limit, *zip(*studies, strict=True)):
        for place, kind in enumerate(kinds):
            by_kind[place, kind].append(outcome)
    print("The served model passes while truly outside a limit")
    for (_, kind), outcomes in sorted(by_kind.items()):
        passed, outside, _ = np.array(outcomes).T
        title = f"  {kind}: {len(outcomes)} studies, {passed.mean():.0%} pass, {outside.mean():.0%} outside"
        report(title, 100 * (passed * outside).mean(), "%", at_most=5)


def power(pool: ProcessPoolExecutor, cohorts: int) -> None:
    def mean(rows: int, cross_fitted: bool) -> tuple[float, float, float]:
        passed, outside, accuracy = np.array(
            list(pool.map(cohort, [(rows, cross_fitted, s) for s in range(cohorts)]))
        ).T
        return 100 * passed.mean(), 100 * (passed * outside).mean(), accuracy.mean()

    print(f"NHANES by sex, {cohorts} cohorts of each size")
    passes, wrongly, accuracy = mean(3000, True)
    report("  3,000 rows, cross-fitted: passes", passes, "%", at_least=80)
    report("    while truly outside a limit", wrongly, "%", at_most=5)
    report("    true balanced accuracy", accuracy, at_least=0.75)
    for rows in (3000, 9000):
        their_passes, _, their_accuracy = mean(rows, False)
        report(f"  {rows:,} rows, held out: passes", their_passes, "%", at_most=passes)
        report("    true balanced accuracy", their_accuracy, at_most=round(accuracy, 4))


def cost() -> None:
    seconds = {}
    with TemporaryDirectory() as scratch, patch.dict("os.environ", XDG_CONFIG_HOME=scratch):
        nhanes_by_sex().sample(10_000, random_state=0).to_csv(data := Path(scratch, "people.csv"), index=False)
        for judged_on in ("held_out", "cross_fitted"):
            options = ["--data", data, "--label", "diabetes_true", "--group", "sex", "--domain", "clinical"]
            run_process([FAIRGATE, "init", root := Path(scratch, judged_on), *options])
            policy = root / "governance/policy.toml"
            policy.write_text(policy.read_text().replace('judged_on = "cross_fitted"', f'judged_on = "{judged_on}"'))
            seconds[judged_on] = run_process([FAIRGATE, "run", "--json"], root).seconds
    report("`run` on 10,000 rows, held out", seconds["held_out"], "s")
    report("  cross-fitted, over that", seconds["cross_fitted"] / seconds["held_out"], "x", at_most=3)


def main(quick: bool = False) -> None:
    has_data = real_data("nhanes_diabetes.csv.gz")
    if has_data:
        cost()
    with (
        patch.dict("os.environ", OMP_NUM_THREADS="1"),
        ProcessPoolExecutor(os.cpu_count(), get_context("spawn")) as pool,
    ):
        if has_data:
            power(pool, 4 if quick else 40)
        false_passes(pool, 0.05 if quick else 1)
