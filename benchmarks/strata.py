"""Rules within strata: how often a model just outside a limit passes, and what the audit costs. All synthetic."""

from itertools import product

import duckdb
import numpy as np
import pandas as pd

import fairgate
from benchmarks.harness import best_time, report
from fairgate.gate import Evidence
from fairgate.gate.bound_rules import bind_rules
from fairgate.gate.checks.rules import RuleEvaluator
from fairgate.gate.group_metrics import measure
from fairgate.policy import Policy

RULES = {
    "ratio": {"metric": "disparate_impact", "min": 0.8},
    "difference": {"metric": "statistical_parity_difference", "min": -0.1},
}
DESIGNS = ("plain", "weights", "subjects")


def policy_of(kind: str) -> Policy:
    return Policy.parse(
        {"attribute": [{"name": "group", "reference": "a"}], "rule": [RULES[kind] | {"within": "site"}]}, ""
    )


def draw(random: np.random.Generator, kind: str, design: str, people: int, strata: int, limit: float) -> Evidence:
    """In every stratum the truth is `limit`. The groups are spread very unevenly, and the strata's rates differ."""
    stratum = random.integers(strata, size=people)
    is_b = random.random(people) < np.linspace(0.1, 0.7, strata)[stratum]
    rate = np.linspace(0.15, 0.9, strata)[stratum]
    chance = np.where(is_b, rate * limit if kind == "ratio" else rate + limit, rate)
    who = np.arange(people).repeat(random.integers(1, 6, people) if design == "subjects" else 1)
    luck = np.where(random.random(len(who)) < 0.8, random.random(people)[who], random.random(len(who)))
    weight = random.lognormal(size=people) if design == "weights" else None
    return Evidence(
        ("group",),
        (("a",), ("b",)),
        ("0", "1"),
        is_b[who] * 1,
        np.full(len(who), -1),
        (luck < chance[who]) * 1,
        np.ones(len(who), dtype=np.int64),
        weight=weight,
        weight_squared=None if weight is None else weight**2,
        subject=who if design == "subjects" else None,
        stratum=stratum[who],
        strata=("site",),
        stratum_cells=tuple((f"site {number}",) for number in range(strata)),
    )


def statuses(kind: str, design: str, people: int, strata: int, limit: float, draws: int) -> tuple[float, float]:
    """The shares of studies in which the rule passes, and fails."""
    random, policy, found = np.random.default_rng([people, strata]), policy_of(kind), []
    for _ in range(draws):
        (measured,) = measure(draw(random, kind, design, people, strata, limit), policy)
        rule = next(bind_rules(policy, measured.group_index))
        evaluator = RuleEvaluator(rule, measured, None, rule.tests)
        found.append({check.status for check in evaluator.checks()})
    return np.mean([each == {"pass"} for each in found]), np.mean(["fail" in each for each in found])


def speed(rows: int) -> None:
    random = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "group": pd.Categorical.from_codes(random.integers(4, size=rows), list("abcd")),
            "site": pd.Categorical.from_codes(random.integers(40, size=rows), [f"site {n}" for n in range(40)]),
            "label": random.integers(2, size=rows),
            "decision": random.integers(2, size=rows),
        }
    )
    sql = 'SELECT "group", site, label, decision, count(*) FROM frame GROUP BY ALL'
    with duckdb.connect() as connection:
        connection.register("frame", frame)
        bare = best_time(lambda: connection.sql(sql).fetchall())
    ours = best_time(lambda: fairgate.audit(frame, label="label", prediction="decision", policy=policy_of("ratio")))
    report(f"An audit of {rows:,} rows in 40 strata, over a bare count ({bare:.2f} s)", ours / bare, "x", at_most=2)


def main(quick: bool = False) -> None:
    speed(100_000 if quick else 10_000_000)
    outside, inside = {"ratio": 0.7999, "difference": -0.1001}, {"ratio": 0.8001, "difference": -0.0999}
    for design in DESIGNS:
        grid = list(product(RULES, (300, 3000), (2, 10, 150)))
        passes = [statuses(k, design, n, s, outside[k], 50 if quick else 1000)[0] for k, n, s in grid]
        fails = [statuses(k, design, n, s, inside[k], 20 if quick else 200)[1] for k, n, s in grid]
        report(f"Just outside a limit, {design}: passes, on average", 100 * np.mean(passes), "%", at_most=5)
        report("  at the worst point", 100 * max(passes), "%", at_most=5.5)
        report("  just inside: fails, on average", 100 * np.mean(fails), "%")
