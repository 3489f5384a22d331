"""Evidence that is looked at as it grows, retries on the same rows, and monthly retraining. Seeded and synthetic,
but for the retraining, which is on NHANES."""

import os
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np

from benchmarks.cross_fitting import nhanes_by_sex, task_for
from benchmarks.harness import real_data, report
from benchmarks.simulation import exact_chances
from fairgate import gate
from fairgate.gate import Decision, Evidence, looks
from fairgate.gate.status import Limits
from fairgate.policy import Policy
from fairgate.registry.evaluation.data_fingerprint import DataFingerprint, next_attempt
from fairgate.registry.ledger.keys import Key
from fairgate.registry.ledger.payloads import Attempt
from fairgate.registry.ledger.store import Ledger
from fairgate.registry.locations import database_uri
from fairgate.training.baseline_comparison import Answers, evidence_of
from fairgate.training.task import TrainingContext

PREVALENCE, SENSITIVITY, FALSE_POSITIVE_RATE = 0.25, 0.85, 0.15
JUST_OUTSIDE = 0.1001  # a gap in sensitivity
MOST_ROWS = 100_000


def outcomes(gap: float) -> list[list[float]]:
    """For each of two groups, the chances of (tp, fn, fp, tn)."""
    negatives = [(1 - PREVALENCE) * rate for rate in (FALSE_POSITIVE_RATE, 1 - FALSE_POSITIVE_RATE)]
    return [[PREVALENCE * rate, PREVALENCE * (1 - rate), *negatives] for rate in (SENSITIVITY - gap, SENSITIVITY)]


def rows_to_a_pass(
    seed: int, gap: float, first: int, growth: float, starts_plain: bool, most: int = MOST_ROWS
) -> float:
    """Infinite if it fails, or has not passed by `most` rows. Each addition makes the rows `growth` times as many."""
    random, counts, look, rows = np.random.default_rng(seed), np.zeros((2, 4), int), looks.FIRST, first
    while rows <= most:
        counts += random.multinomial(rows // 2 - counts[0].sum(), outcomes(gap))
        evidence = Evidence.from_confusion("group", dict(zip("ab", counts.tolist(), strict=True)))
        if starts_plain and rows == first:
            look = looks.after_single_look(decision := _judge(evidence, 1))
        else:
            look, decision = looks.next_look(look, partial(_judge, evidence))
        if decision.verdict != "inconclusive":
            return rows if decision.verdict == "pass" else np.inf
        rows = int(rows * growth)
    return np.inf


def _judge(evidence: Evidence, share: float) -> Decision:
    return gate.decide(evidence, share=share)


def looking(pool: ProcessPoolExecutor, draws: int) -> None:
    def simulate(count: int, **terms: object) -> np.ndarray:
        return np.array(list(pool.map(partial(rows_to_a_pass, **terms), range(count), chunksize=20)))

    planned = gate.plan(2).rows
    print(f"Two groups. One planned look takes {planned:,} rows")
    for first, starts_plain in ((400, True), (1500, True), (1500, False), (5000, True)):
        start = f"first {first:,} rows {'by a plain gate' if starts_plain else 'with --add'}"
        wrong = simulate(draws, gap=JUST_OUTSIDE, first=first, growth=1.45, starts_plain=starts_plain)
        report(f"  just outside a limit, {start}: ever passes", 100 * np.isfinite(wrong).mean(), "%", at_most=5)
        if first < planned:
            fair = simulate(draws // 10, gap=0, first=first, growth=1.1, starts_plain=starts_plain)
            median = np.median(fair[fair > first]) / planned
            report("    a fair model that needed more: median rows, over the planned", median, "x", at_most=1.6)


def retries() -> None:
    """Thirty models that are each just outside a limit, and that err independently: the worst case."""
    limits, chances = Limits(-0.1, 0.1), []
    for attempt in range(1, 31):
        with patch("benchmarks.simulation.ALPHA", Policy().alpha(attempt)):
            rates = SENSITIVITY - JUST_OUTSIDE, SENSITIVITY
            chances.append(exact_chances("equal_opportunity_difference", limits, (3000, 3000), rates)["pass"])
    report(
        "Thirty retries on the same rows: one passes wrongly",
        100 * (1 - np.prod(1 - np.array(chances))),
        "%",
        at_most=10,
    )


def year_of_retraining(seed: int) -> tuple[int, int]:
    """After a mistyped cut-off: the months blocked as the gate counts attempts, and if each were a first."""
    people = nhanes_by_sex().sample(frac=1, random_state=seed, ignore_index=True)
    is_held = np.random.default_rng(seed).random(len(people)) < 0.3
    task = task_for("diabetes_true", "sex", {"learners": ["logistic_regression"], "mitigations": ["cutoffs"]})

    def is_blocked(rows: int, attempt: int) -> bool:
        training, held = (people[:rows][is_held[:rows] == side].reset_index(drop=True) for side in (False, True))
        model = task.train(training, TrainingContext(seed, len(held), attempt)).model
        evidence = evidence_of(model.classes, Answers.of(model, held), task.evaluation_set(held), task)
        return gate.decide(evidence, task.policy, attempt=attempt).verdict != "pass"

    counted, first = 0, 0
    with TemporaryDirectory() as scratch:
        ledger, key = Ledger(database_uri(Path(scratch, "ledger.db"))), Key.open(Path(scratch, "key.pem"))
        for month in range(13):
            source, blocked = DataFingerprint(people[: (rows := 10_000 + 500 * month)]), True
            attempt = next_attempt(ledger, "model", source)
            if month:
                first += (blocked := is_blocked(rows, 1))
                counted += (blocked := is_blocked(rows, attempt) if attempt > 1 else blocked)
            tried = Attempt(
                number=attempt, blocked=blocked, data=str(month), sketches=source.sketches(), rows=source.rows
            )
            with ledger.writing(key) as writer:
                writer.append("attempt", "model", str(month), tried)
    return counted, first


def main(quick: bool = False) -> None:
    retries()
    with (
        patch.dict("os.environ", OMP_NUM_THREADS="1"),
        ProcessPoolExecutor(os.cpu_count(), get_context("spawn")) as pool,
    ):
        looking(pool, 100 if quick else 2000)
        if real_data("nhanes_diabetes.csv.gz"):
            counted, first = np.array(list(pool.map(year_of_retraining, range(2 if quick else 16)))).T
            report("Twelve monthly retrainings on NHANES by sex: blocked, if each were a first try", first.mean())
            report("  blocked beyond those, on average", (counted - first).mean(), at_most=1)
            report("  in the worst year", (counted - first).max())
