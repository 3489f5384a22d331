import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import binomtest

from fairgate.gate import Evidence, decide
from fairgate.metrics.intervals import Rate, rate_interval
from fairgate.policy import Policy
from tests.gate.samples import group_of, judged, one

RNG = np.random.default_rng(0)
GROUP = np.repeat(["a", "b"], 400)
LABEL = RNG.random(800) < 0.4
PREDICTION = RNG.random(800) < np.where(LABEL, 0.8, 0.2)


def figures(copies=1, **extra):
    rows = (np.tile(column, copies) for column in (LABEL, PREDICTION))
    decision = decide(Evidence.from_rows({"g": np.tile(GROUP, copies).tolist()}, *rows, **extra), Policy())
    return np.array([(entry.value, entry.low, entry.high) for entry in decision.comparisons])


def widths(table):
    return table[:, 2] - table[:, 1]


@pytest.mark.parametrize(("hits", "size"), [(0, 1), (1, 1), (0, 30), (7, 17), (9990, 10_000)])
def test_a_rates_bounds_are_the_exact_binomial_ones(hits, size):
    _, low, high = rate_interval(Rate(np.array([hits / size]), np.array([float(size)])), 0.05)
    assert (*low, *high) == pytest.approx(tuple(binomtest(hits, size).proportion_ci(0.9)), abs=1e-9)


@settings(max_examples=60)
@given(st.lists(st.tuples(*[st.sampled_from([0, 0, 1, 2, 9, 400])] * 4).filter(any), min_size=1, max_size=4))
def test_every_interval_holds_its_value_and_undefined_never_passes(counts):
    decision = judged(dict(zip("abcd", counts, strict=False)))
    by_group = [estimate for group in decision.groups for estimate in group.metrics.values()]
    for estimate in (*decision.comparisons, *decision.checks, *decision.overall.values(), *by_group):
        if estimate.value is not None:
            assert estimate.low is None or estimate.low <= estimate.value + 1e-12
            assert estimate.high is None or estimate.high >= estimate.value - 1e-12
    assert all(check.status != "pass" for check in decision.checks if check.value is None)


def test_the_scale_of_the_weights_changes_nothing():
    assert figures(weight=np.full(800, 1234.5)) == pytest.approx(figures())


def test_uneven_weights_widen_the_intervals():
    assert np.median(widths(figures(weight=np.resize([1, 1, 10], 800))) / widths(figures())) > 1.25


def test_copies_of_a_subjects_row_add_nothing():
    assert figures(10, subject=np.tile(np.arange(800), 10)) == pytest.approx(figures())
    assert (widths(figures(10)) < widths(figures())).all()


def test_a_subjects_unrelated_rows_cost_little():
    assert np.median(widths(figures(subject=np.arange(800) // 4)) / widths(figures())) < 1.15


def test_a_subject_in_two_groups_counts_in_both():
    decision = decide(
        Evidence.from_rows({"g": GROUP.tolist()}, LABEL, PREDICTION, subject=np.arange(800) % 7), Policy()
    )
    assert [(group.rows, group.people) for group in decision.groups] == [(400, 7), (400, 7)]


def test_a_group_that_shows_no_heavy_row_is_not_taken_at_its_word():
    flagged = np.array([1] * 20 + [1, 1, 1, 1, 1, 0] * 100)
    groups = {"g": ["small"] * 20 + ["large"] * 600}
    lows = [
        group_of(decide(Evidence.from_rows(groups, None, flagged, weight=weight), Policy()), "small")
        .metrics["selection_rate"]
        .low
        for weight in (None, np.where(flagged, 1, 5))
    ]
    assert lows == pytest.approx([0.05 ** (1 / 20), 0.05 ** (5 / 20)], abs=0.05)


def test_a_ratio_over_zero_fails_as_its_inverse_does():
    for counts in ({"a": (50, 50, 50, 50), "b": (0, 100, 0, 100)}, {"b": (50, 50, 50, 50), "a": (0, 100, 0, 100)}):
        assert one(judged(counts).checks, "disparate_impact").status == "fail"


def test_the_standardized_difference_and_the_parity_loss_follow_their_formulas():
    decision = judged({"a": (30, 10, 12, 48), "b": (18, 2, 8, 72)})
    assert one(decision.comparisons, "standardized_mean_difference").value == pytest.approx(0.2 / np.sqrt(0.2))
    assert one(decision.comparisons, "cumulative_parity_loss").value == pytest.approx(0.15 + 0.1 + 30 / 42 - 18 / 26)


@settings(max_examples=80)
@given(
    st.lists(
        st.tuples(
            st.sampled_from(["a", "b", None]),
            st.integers(-1, 1),
            st.integers(0, 1),
            st.sampled_from([0, 1e-6, 1, 1, 1e6]),
            st.integers(0, 4),
            st.sampled_from([0, 0.3, 1]),
        ),
        min_size=1,
        max_size=12,
    )
)
def test_degenerate_rows_give_a_quiet_decision_that_is_never_a_pass(rows):
    group, *numbers = zip(*rows, strict=True)
    label, prediction, weight, subject, score = map(np.array, numbers)
    cells = [("a",), ("b",), (None,)]
    cell, weight = np.array([cells.index((name,)) for name in group]), weight.astype(float)
    scores = (10 * score).astype(int), weight * score, weight * score**2
    evidence = Evidence(
        ("g",),
        tuple(cells),
        ("0", "1"),
        cell,
        label,
        prediction,
        np.ones_like(cell),
        weight,
        weight**2,
        subject,
        *scores,
    )
    floors = [{"metric": name, "min": 0.1} for name in ("auroc", "calibration_error", "group_benefit")]
    decision = decide(evidence, Policy(rules=[*Policy().rules, *floors]))
    assert decision.verdict != "pass"
    assert json.dumps(decision.to_dict(), allow_nan=False)
