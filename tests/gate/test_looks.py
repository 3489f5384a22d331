"""Looks at growing evidence, and the bound on all limits together."""

from functools import partial

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.added_evidence import JUST_OUTSIDE, rows_to_a_pass
from fairgate.gate import looks
from fairgate.gate.checks.all_limits import all_limits_check
from tests.gate.samples import FAIR, judged, one, times

NEAR = (462, 138, 270, 1530)  # a gap of 0.08 in sensitivity


@settings(max_examples=25)
@given(st.lists(st.floats(0.02, 5), min_size=1, max_size=12))
def test_whatever_is_added_the_looks_that_can_pass_spend_at_most_the_whole(additions):
    look, spent = looks.FIRST, 0
    for size in np.cumsum(additions):
        counts = {"a": times(FAIR, size), "b": times(NEAR, size)}
        look, decision = looks.next_look(look, partial(lambda counts, share: judged(counts, share=share), counts))
        spent += (1 - decision.confidence) * (look.progress >= 1)
        assert decision.verdict != "pass" or look.progress >= 1
        if look.has_passed:
            break
    assert spent <= 0.05


def test_a_model_just_outside_a_limit_seldom_passes_however_often_it_is_looked_at():
    terms = {"first": 1500, "growth": 1.45, "starts_plain": False, "most": 15_000}
    assert np.isfinite([rows_to_a_pass(seed, JUST_OUTSIDE, **terms) for seed in range(120)]).mean() <= 0.05
    assert np.isfinite([rows_to_a_pass(seed, 0, **terms) for seed in range(20)]).all()


def test_limits_that_each_just_hold_do_not_hold_together():
    decision = judged({"a": FAIR, **dict.fromkeys("bcd", (474, 126, 270, 1530))})
    assert (decision.verdict, all_limits_check(decision, {}).status) == ("pass", "inconclusive")


def test_a_served_model_that_strays_from_the_judged_ones_is_held_back():
    decision = judged({"a": FAIR, "b": FAIR})
    gap = one(decision.checks, "equal_opportunity_difference").id
    assert all_limits_check(decision, {gap: 0.01}).status == "pass"
    assert "decides otherwise" in all_limits_check(decision, {gap: 0.08}).reason
