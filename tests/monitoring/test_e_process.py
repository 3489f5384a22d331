"""The statistic's guarantee, by exact enumeration and by seeded simulation."""

from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binom

from benchmarks import monitor_simulation as simulation
from fairgate.monitoring.detectors.context import BudgetShare
from fairgate.monitoring.detectors.e_process import NullHypothesis, Series, _payoff, allocate_alpha, find_episodes

rates = st.floats(0.001, 0.999)


@given(rates, st.tuples(rates, rates), st.tuples(st.integers(1, 12), st.integers(1, 12)), st.floats(0.2, 1))
def test_no_bet_gains_on_average_at_the_limit(reference, guesses, sizes, limit):
    hits = np.array(list(product(range(sizes[0] + 1), range(sizes[1] + 1))), dtype=float).T
    chances = binom.pmf(hits[0], sizes[0], limit * reference) * binom.pmf(hits[1], sizes[1], reference)
    rows, guess, weights = (np.ones_like(hits) * np.array(pair)[:, None] for pair in (sizes, guesses, (1, -limit)))
    payoff = _payoff(hits, rows, guess, weights, np.zeros(len(chances)), np.ones(len(chances), dtype=bool))
    assert (payoff @ chances <= 1 + 1e-9).all()


@pytest.mark.parametrize("rows", [1, 500])
def test_one_claim_at_its_limit_spends_some_of_its_budget_and_no_more(rows):
    rng, size, budget = np.random.default_rng(0), np.full(200, rows), np.full(200, 0.2 / 200)

    def hypothesis():
        group, reference = (Series(rng.binomial(size, rate), size) for rate in (0.24, 0.3))
        return allocate_alpha([NullHypothesis(None, ((1, group), (-0.8, reference)), 0)], budget)[0]

    assert 0.01 < len(find_episodes([hypothesis() for _ in range(1000)])) / 1000 <= 0.2


def test_the_shares_of_the_budget_add_up():
    assert sum(share.value for share in BudgetShare.__members__.values()) == pytest.approx(1)


def test_a_claim_that_opens_later_takes_nothing_from_earlier_windows():
    early, late = allocate_alpha(
        [NullHypothesis("early", (), 0), NullHypothesis("late", (), 0, opens=2)], np.full(4, 0.01)
    )
    assert early.stakes.tolist() == late.stakes.tolist() == [0.01, 0.01, 0.005, 0.005]


@pytest.mark.slow
def test_false_alarms_of_every_kind_stay_within_the_budget():
    shares = [
        (simulation.false_alarm_share(world, years), years)
        for world in simulation.QUIET_WORLDS
        if (years := int(20 * world.effort**2))
    ]
    assert np.average([share for share, _ in shares], weights=[years for _, years in shares]) <= 0.05


def test_a_fall_is_found_soon_dated_well_and_told_once():
    days, start_errors, alerts = simulation.delays(simulation.FALLS[0], 60)
    assert np.median(days) <= 20
    assert np.median(np.abs(start_errors)) <= 2
    assert alerts.mean() < 1.05
