"""A quick version of benchmarks/error_rates.py."""

import numpy as np
import pytest

from benchmarks.error_rates import COUNTED_METRICS, at_the_limits, coverage_grid, policy_grid, whole_policy, worst
from benchmarks.simulation import DESIGNS, Population, as_evidence, ranking_passes, verdicts
from fairgate.gate import decide
from fairgate.gate.status import STATUSES
from fairgate.policy import Policy


def test_on_a_limit_passes_and_failures_are_both_rare_and_a_point_gates_passes_are_not():
    chances = at_the_limits((10, 30, 1000), (0.01, 0.1, 0.5, 0.9, 0.99))
    assert 0.04 < chances["pass"].max() <= 0.055
    assert chances["pass"].mean() <= 0.05
    assert chances["fail"].max() <= 0.055
    assert chances["point"].mean() > 0.4


@pytest.mark.slow
@pytest.mark.parametrize("design", DESIGNS)
def test_weights_and_subjects_buy_no_false_passes(design):
    points = list(coverage_grid(DESIGNS[design], (10, 100), (0.1, 0.5, 0.99)))
    assert worst(points, 400, COUNTED_METRICS, redrawn=1)[0] <= 0.055


def test_a_floor_on_ranking_is_seldom_passed_wrongly():
    rng = np.random.default_rng(0)
    points = [((10, 100), 0.7), ((30, 30), 0.9), ((100, 100), 0.7)]
    assert max(max(ranking_passes(sizes, auroc, rng, 3000).values()) for sizes, auroc in points) <= 0.055


@pytest.mark.slow
@pytest.mark.parametrize(("gap", "error", "most"), [(0.1001, "pass", 0.055), (0.0, "fail", 0.05)])
def test_the_whole_policy_on_few_and_many_groups(gap, error, most):
    assert worst(list(policy_grid((2, 10), (10, 10_000), (0.1, 0.9), gap)), 500, [error], redrawn=1)[0] <= most


def test_a_fair_model_passes_on_two_groups_of_2400():
    fair = Population.of(DESIGNS["plain"], 0.25, 0.85, 0.15)
    assert whole_policy([fair, fair], 2400, np.random.default_rng(0), 4000)["pass"] >= 0.95


def test_the_simulation_gives_the_verdicts_that_decide_gives():
    rng, seen = np.random.default_rng(0), set()
    for design in DESIGNS.values():
        for sensitivity, subjects in ((0.9, 1200), (0.65, 300)):
            populations = [Population.of(design, 0.4, rate, 0.15) for rate in (sensitivity, 0.9, 0.9)]
            drawn = [population.draw(rng, subjects, 2) for population in populations]
            for draw, status in enumerate(verdicts(populations, drawn)[0]):
                decision = decide(as_evidence(populations, [counts[draw] for counts in drawn]), Policy())
                assert decision.verdict == STATUSES[status]
                seen.add(decision.verdict)
    assert seen == set(STATUSES)
