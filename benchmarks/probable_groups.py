"""Groups known only as probabilities: how often a bound misses the truth, and what the audit costs. All synthetic.

A bound that misses is a model just outside a limit that passes. The populations' groups are known.
"""

from concurrent.futures import ProcessPoolExecutor
from functools import cache
from itertools import combinations_with_replacement, product
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb
import numpy as np
import pandas as pd

import fairgate
from benchmarks.harness import best_time, report
from fairgate.gate import Evidence
from fairgate.gate.checks.probabilities import probability_checks
from fairgate.gate.group_metrics import measure
from fairgate.metrics.catalogue import METRICS
from fairgate.metrics.evaluation import evaluate
from fairgate.policy import Policy

GROUPS = ("a", "b", "c")
POLICY = Policy.parse({"attribute": [{"name": "race", "probabilities": {name: f"p_{name}" for name in GROUPS}}]}, "")
NAMES = ("disparate_impact", "equal_opportunity_difference", "false_positive_rate_difference")
# How much group b, and its probability, lower the chance of selection; and how overconfident the probabilities are.
SOUND = {"by the group": (0.12, 0, 1), "by its probability": (0, 0.2, 1), "by both": (0.06, 0.1, 1)}
UNSOUND = {"opposite effects": (0.2, -0.2, 1), "overconfident": (0.12, 0, 2)}
DESIGNS = ("plain", "weights", "subjects")
PEOPLE = 400_000


@cache
def population(name: str) -> dict[str, np.ndarray]:
    """Each person has two rows. Group b has fewer cases."""
    by_group, by_probability, power = (SOUND | UNSOUND)[name]
    random = np.random.default_rng(0)
    b = random.dirichlet([0.6, 0.25, 0.12], PEOPLE).repeat(2, axis=0)
    group = (random.random(PEOPLE).repeat(2)[:, None] > b.cumsum(axis=1)[:, :2]).sum(axis=1)
    luck = np.where(
        random.random((2, len(b))) < 0.7, random.random((2, PEOPLE)).repeat(2, axis=1), random.random((2, len(b)))
    )
    harm = by_group * (group == 1) + by_probability * b[:, 1]
    label = luck[0] < 0.45 - harm / 2
    selected = luck[1] < np.where(label, 0.75, 0.3) - harm
    return {"b": b**power / (b**power).sum(axis=1, keepdims=True), "group": group, "label": label, "selected": selected}


def truth(name: str) -> list[float]:
    """Of b against a."""
    rows = population(name)
    among = (True, rows["label"], ~rows["label"])
    rates = [[rows["selected"][(rows["group"] == group) & each].mean() for group in (1, 0)] for each in among]
    return [rates[0][0] / rates[0][1], *(one - other for one, other in rates[1:])]


def draw(random: np.random.Generator, name: str, design: str, size: int, known: float) -> Evidence:
    """`known` is the share of people whose group is recorded."""
    rows, at, weight, subject = population(name), random.integers(2 * PEOPLE, size=size), np.ones(size), None
    if design == "subjects":
        at = (2 * (subject := random.integers(PEOPLE, size=size // 2).repeat(2))) + np.arange(size) % 2
    elif design == "weights":
        weight = random.lognormal(sigma=0.8, size=size)
    b = rows["b"][at]
    products = (b[:, :, None] * b[:, None]).reshape(size, -1)
    return Evidence(
        *(("race",), (*((name,) for name in GROUPS), (None,)), ("0", "1")),
        np.where(at // 2 % 100 < 100 * known, rows["group"][at], len(GROUPS)),
        *(rows["label"][at] * 1, rows["selected"][at] * 1, np.ones(size, dtype=np.int64)),
        **({"weight": weight, "weight_squared": weight**2} if design == "weights" else {}),
        subject=subject,
        probable=(("race", GROUPS),),
        membership=b * weight[:, None],
        membership_products=products * weight[:, None],
        membership_squares=products * weight[:, None] ** 2,
    )


def misses(name: str, design: str, size: int, known: float, draws: int) -> np.ndarray:
    """Shares of studies. For each metric, with each of its bounds wrong; and last, with a doubt raised."""
    random, true, found = (
        np.random.default_rng([size, len(name), len(design)]),
        truth(name),
        np.zeros(2 * len(NAMES) + 1),
    )
    for _ in range(draws):
        (measured,) = measure(draw(random, name, design, size, known), POLICY)
        found[-1] += (is_doubted := any(check.holds_back for check in probability_checks([measured])))
        for place, metric in enumerate(() if is_doubted else NAMES):
            _, (low,), (high,) = evaluate(METRICS[metric], measured.measures, np.array([[2, 1]]), 0.05)
            found[2 * place : 2 * place + 2] += low > true[place], high < true[place]
    return found / draws


def speed(rows: int) -> None:
    random, names = np.random.default_rng(0), [f"p_{number}" for number in range(6)]
    frame = pd.DataFrame(random.dirichlet([0.6, 0.25, 0.12, 0.1, 0.1, 0.1], rows), columns=names)
    sums = [*names, *map(" * ".join, combinations_with_replacement(names, 2))]
    with TemporaryDirectory() as folder, duckdb.connect() as connection:
        frame.assign(y=random.integers(2, size=rows), d=random.integers(2, size=rows)).to_parquet(
            file := Path(folder) / "rows.parquet"
        )
        sql = f"SELECT y, d, count(*), {', '.join(f'sum({each})' for each in sums)} FROM '{file}' GROUP BY ALL"
        bare, columns = best_time(lambda: connection.sql(sql).fetchall()), {"race": {name: name for name in names}}
        ours = best_time(lambda: fairgate.audit(file, label="y", prediction="d", probabilities=columns))
    report(
        f"An audit of {rows:,} rows by six probabilities, over a bare query ({bare:.2f} s)", ours / bare, "x", at_most=2
    )


def main(quick: bool = False) -> None:
    speed(100_000 if quick else 10_000_000)
    draws = 10 if quick else 2000
    grid = list(product(SOUND, DESIGNS, (600, 6000), (0, 0.3), [draws]))
    with ProcessPoolExecutor(2) as pool:
        found = 100 * np.array(list(pool.map(misses, *zip(*grid, strict=True))))
    report("Just outside a limit, where the assumption holds: passes, on average", found[:, :-1].mean(), "%", at_most=5)
    report("  at the worst point", found[:, :-1].max(), "%", at_most=5.5)
    report("  sound probabilities that are doubted, at the worst point", found[:, -1].max(), "%")
    for name, known in product(UNSOUND, (0, 0.1, 0.3)):
        *missed, doubted = 100 * misses(name, "plain", 20_000, known, draws // 10)
        report(f"With {name}, 20,000 rows, {known:.0%} known: passes (doubted in {doubted:.0f}%)", max(missed), "%")
