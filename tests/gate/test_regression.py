import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fairgate
from benchmarks.regression import DESIGNS, NAMES, misses, truth
from fairgate.errors import InputError
from fairgate.metrics.catalogue import METRICS
from fairgate.policy import Policy
from fairgate.privacy.disclosure import conceal


def prices(rows=12_000, seed=0, bias=0.0, noise=1.0):
    """Synthetic. Group b's label is `bias` above its prediction, and its errors are `noise` times as large."""
    random = np.random.default_rng(seed)
    is_b, p = random.random(rows) < 0.4, 100 + 20 * random.normal(size=rows)
    y = p + 10 * (random.normal(size=rows) * np.where(is_b, noise, 1) + bias * is_b)
    return pd.DataFrame({"group": np.where(is_b, "b", "a"), "p": p, "y": y})


def audit(rows, *rules, reference="a", **options):
    content = {"task": "regression", "favourable": "lower", "attribute": [{"name": "group", "reference": reference}]}
    policy = Policy.parse(content | ({"rule": rules} if rules else {}), "policy")
    return fairgate.audit(rows, **{"label": "y", "prediction": "p", "policy": policy} | options)


def figures(result, group="b"):
    return {c.metric: c.value for c in result.decision.comparisons if c.group == group}


def test_holistic_ais_example():
    a = [(0.9, 0.8), (0.7, 0.9), (0.3, 0.2), (0.2, 0.1)]
    b = [(0.8, 0.7), (1, 0.9), (0.8, 0.9), (0.2, 0.3), (0.1, 0.2), (0.2, 0.1)]
    result = audit(pd.DataFrame(a + b, columns=["p", "y"]).assign(group=[*"aaaabbbbbb"]), reference="b")
    names = "root_mean_squared_error_ratio", "mean_absolute_error_ratio", "mean_prediction_ratio"
    assert [figures(result, "a")[name] for name in names] == pytest.approx([1.3228757, 1.25, 1.0161290], abs=1e-7)
    assert result.verdict == "inconclusive"


def test_law_school_grades(real_data):
    rows = pd.read_csv(real_data / "law_school.csv.gz").rename(columns={"race": "group", "ZFYA": "y"})
    inputs = rows[["LSAT", "UGPA"]].assign(one=1)
    result = audit(rows.assign(p=inputs @ np.linalg.lstsq(inputs, rows["y"])[0]), reference="White")
    expected = {
        "mean_prediction_difference": -0.454211,
        "standardized_prediction_difference": -1.578439,
        "largest_parity_gap": 0.605021,
        "root_mean_squared_error_ratio": 1.234627,
        "mean_absolute_error_ratio": 1.265154,
    }
    assert {name: figures(result, "Black")[name] for name in expected} == pytest.approx(expected, abs=1e-6)
    residuals = {group.group: group.metrics["mean_residual"].value for group in result.decision.groups}
    assert (residuals["Black"], residuals["White"]) == pytest.approx((-0.513256, 0.074591), abs=1e-6)
    assert result.verdict == "fail"


@pytest.mark.parametrize(
    ("change", "verdict", "metric"),
    [
        (lambda rows: rows, "pass", None),
        (lambda _: prices(bias=0.3), "fail", "standardized_residual_difference"),
        (lambda _: prices(noise=1.5), "fail", "mean_absolute_error_ratio"),
        (lambda rows: rows.assign(p=rows["y"].mean()), "inconclusive", "r_squared"),
        (lambda rows: rows.assign(p=np.log(rows["p"].abs())), "fail", "r_squared"),
        (lambda rows: rows.head(200), "inconclusive", "standardized_residual_difference"),
        (
            lambda rows: rows.assign(y=rows["y"].where((rows["group"] == "a") | (rows["p"] < 115))),
            "inconclusive",
            "label_coverage",
        ),
    ],
)
def test_the_default_rules(change, verdict, metric):
    result = audit(change(prices()))
    assert result.verdict == verdict and metric in [check.metric for check in result.decision.open_checks] + [None]


@pytest.mark.parametrize("metric", [name for name, each in METRICS.items() if each.tasks == ("regression",)])
def test_a_rule_can_name_any_metric_and_more_rows_narrow_it(metric):
    limit = {"min": 0.5} if METRICS[metric].is_ratio or metric == "r_squared" else {"max": 0.5}
    few, many = (audit(prices(rows), {"metric": metric} | limit).decision.checks[0] for rows in (300, 6000))
    assert few.low <= few.value <= few.high and many.high - many.low < (few.high - few.low) / 2


@pytest.mark.parametrize("rows", [3000, 80_000])
def test_the_figures_are_those_worked_out_apart_whether_or_not_predictions_are_binned(rows):
    table = prices(rows, bias=0.2, noise=1.3)
    table["p"] += 5 * (table["group"] == "b")
    result, true = audit(table), truth(table.assign(group=(table["group"] == "b") * 1))
    found = figures(result) | {"r_squared": result.decision.overall["r_squared"].value}
    for name in NAMES:
        is_binned = rows > 50_000 and name in ("quantile_disparate_impact", "largest_parity_gap")
        assert found[name] == pytest.approx(true[name], abs=0.01 if is_binned else 1e-9)


@settings(max_examples=12)
@given(st.floats(1e-6, 1e6), st.floats(-50, 50))
def test_the_verdict_does_not_depend_on_the_units(scale, shift):
    rows = prices(1500, bias=0.1)
    moved = rows.assign(p=(rows["p"] + shift) * scale, y=(rows["y"] + shift) * scale)
    before, after = ([[c.value, c.low, c.high] for c in audit(each).decision.checks] for each in (rows, moved))
    assert np.allclose(before, after, atol=1e-6)


def test_weights_count_as_copies_and_copies_of_a_subject_add_no_certainty():
    rows = prices(900, bias=0.3).assign(w=lambda frame: 1 + 2 * (frame["p"] > 100), who=range(900))
    copied = rows.loc[rows.index.repeat(rows["w"])]
    weighted, by_subject = audit(rows, weight="w").decision.checks[0], audit(copied, subject="who").decision.checks[0]
    assert weighted.value == pytest.approx(by_subject.value, abs=1e-3)
    assert (
        weighted.low == pytest.approx(by_subject.low, abs=1e-3) and audit(copied).decision.checks[0].low > weighted.low
    )


def test_prices_are_compared_within_products():
    rows = prices().assign(product=lambda frame: np.where((frame["group"] == "b") ^ (frame.index % 4 == 0), "x", "y"))
    rows[["p", "y"]] += 30 * (rows[["product"]].to_numpy() == "x")
    rule = {"metric": "standardized_prediction_difference", "min": -0.3, "max": 0.3}
    assert audit(rows, rule).verdict == "fail" and audit(rows, rule | {"within": "product"}).verdict == "pass"
    rows["p"] += 15 * (rows["group"] == "b") * np.where(rows["product"] == "x", 1, -1)
    failed = audit(rows, rule | {"within": "product"}).decision.open_checks
    assert {check.stratum for check in failed} == {"x", "y"}


@pytest.mark.parametrize(
    ("column", "value", "message"),
    [
        ("p", np.inf, "prediction 'p' is infinite or no number in row 6"),
        ("y", "n.a. yet", "label 'y' is infinite or no number in row 6"),
        ("p", None, "prediction 'p' is missing"),
    ],
)
def test_an_unusable_amount_is_named(column, value, message):
    rows = prices(100).astype({column: object})
    rows.loc[5, column] = value
    with pytest.raises(InputError, match=message):
        audit(rows)


def test_amounts_under_a_policy_for_classes_are_told_of_regression():
    with pytest.raises(InputError, match="--task regression"):
        fairgate.audit(prices(), label="y", prediction="p", groups=["group"])
    with pytest.raises(InputError, match='metric for task = "classification"'):
        audit(prices(), {"metric": "disparate_impact", "min": 0.8})


def test_a_few_peoples_amounts_are_never_shown():
    rows = prices()
    rows.loc[:4, ["group", "y"]] = "rare", 987_654.0
    rows.loc[5:300, "group"], rows.loc[8:300, "y"] = "unlabelled", np.nan
    shared = conceal(audit(rows).decision, 11)
    assert [group.small for group in shared.concealed].count(True) == 2 and "98765" not in shared.model_dump_json()
    assert all(band.labelled >= 11 for group in shared.groups for band in group.bands)


def test_the_planned_rows_give_about_the_planned_power():
    plan = fairgate.plan({"a": 0.6, "b": 0.4}, task="regression", power=0.8, r_squared=0.8)
    assert 0.65 < np.mean([audit(prices(plan.rows, seed)).verdict == "pass" for seed in range(40)]) <= 0.95
    assert fairgate.plan(task="regression", skewness=20).rows > 1.5 * fairgate.plan(task="regression").rows


@pytest.mark.parametrize("design", DESIGNS)
@pytest.mark.parametrize("name", ["long tails", "RAND by sex"])
def test_bounds_hold_on_long_tails(name, design, request):
    if name.startswith("RAND"):
        request.getfixturevalue("real_data")
    found = misses(name, design, 600, 150)
    assert 0 < found.mean() <= 0.03 and found.max() <= 0.08  # the benchmark's 2,000 studies hold each to 5.5%


def test_labels_that_were_filled_in_from_the_model_pass_nothing():
    rows = prices(bias=0.2)
    rows["y"] = rows["y"].where(rows.index % 12 == 0, rows["p"].round(2))
    assert [check.id for check in audit(rows).decision.open_checks][-1] == "near_perfect"


def test_one_extreme_person_fails_nothing_and_a_code_is_pointed_out():
    rows = prices()
    rows.loc[0, ["group", "y"]] = "alone", 400
    assert audit(rows).verdict == "inconclusive" and not any("extreme" in note for note in audit(rows).decision.notes)
    rows.loc[0, ["group", "y"]] = "a", -9999
    assert any("stand for unknown" in note for note in audit(rows).decision.notes)
