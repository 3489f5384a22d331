"""Figures that others have published, from the counts behind them."""

import csv
import os
from pathlib import Path

import pytest

from fairgate.gate import decide
from fairgate.policy import Policy
from tests.conftest import require
from tests.gate.samples import group_of, judged, one, rule, selections

AGAINST_MEN = Policy(attributes=[{"name": "g", "reference": "men"}])


def study_figures(decision):
    names = {
        "di": "disparate_impact",
        "aod": "average_odds_difference",
        "spd": "statistical_parity_difference",
        "eod": "equal_opportunity_difference",
    }
    overall = {"ba": 100 * decision.overall["balanced_accuracy"].value, "theil": decision.overall["theil_index"].value}
    return overall | {key: one(decision.comparisons, name).value for key, name in names.items()}


def test_a_model_of_the_alzheimers_study_with_perfect_impact_does_not_pass():
    decision = judged({"women": (22, 9, 2, 84), "men": (28, 4, 1, 108)}, AGAINST_MEN)
    figures = study_figures(decision)
    assert figures.pop("ba") == pytest.approx(88.91, abs=0.005)
    assert figures == pytest.approx(
        {"di": 0.997, "aod": -0.076, "spd": -0.001, "theil": 0.056, "eod": -0.165}, abs=5e-4
    )
    assert decision.verdict == "inconclusive"


def test_the_whole_table_of_the_alzheimers_study(real_data):
    path = Path(os.environ.get("FAIRGATE_CASES", real_data.parent / "cases")) / "alzheimer_table3.csv"
    require(path.exists(), "set FAIRGATE_CASES to the folder that holds alzheimer_table3.csv")
    models = list(csv.DictReader(path.read_text().splitlines()))
    mismatches = set()
    for model in models:
        counts = {sex: [int(model[f"{cell}_{sex}"]) for cell in ("tp", "fn", "fp", "tn")] for sex in ("women", "men")}
        decision = judged(counts, AGAINST_MEN)
        assert decision.verdict != "pass"
        for key, value in study_figures(decision).items():
            if round(value, 2 if key == "ba" else 3) != float(model[f"printed_{key}"]):
                mismatches.add((model["model"], key))
    assert len(models) == 18
    assert mismatches == {(model["model"], model["misprinted"]) for model in models if model["misprinted"]}
    assert len(mismatches) == 5


def test_propublicas_counts_for_compas():
    decision = judged({"African-American": (1369, 532, 805, 990), "Caucasian": (505, 461, 349, 1139)})
    assert [round(100 * group.metrics["false_positive_rate"].value, 2) for group in decision.groups] == [44.85, 23.45]
    assert decision.verdict == "fail"


@pytest.mark.parametrize(
    ("reference", "group", "printed"),
    [
        ((667, 1390), (555, 1181), "0.979"),
        ((412, 797), (204, 408), "0.97"),
        ((412, 797), (170, 390), "0.84"),
        ((412, 797), (52, 119), "0.85"),
        ((412, 797), (302, 616), "0.95"),
        ((412, 797), (18, 41), "0.85"),
        ((412, 797), (96, 213), "0.87"),
        ((215, 412), (7, 17), "0.789"),
    ],
)
def test_the_impact_ratios_of_local_law_144(reference, group, printed):
    decision = decide(selections({"men": reference, "other": group}), AGAINST_MEN)
    assert f"{one(decision.checks, 'disparate_impact').value:.{len(printed) - 2}f}" == printed


def test_exactly_four_fifths_is_not_adverse():
    evidence = selections({"a": (60, 100), "b": (45, 100), "c": (48, 100), "d": (51, 100)})
    decision = decide(evidence, rule("disparate_impact", min=0.8, evidence="point"))
    checks = [one(decision.checks, "disparate_impact", group=group, reference="a") for group in "bcd"]
    assert [check.value for check in checks] == pytest.approx([0.75, 0.8, 0.85])
    assert [check.status for check in checks] == ["fail", "pass", "pass"]
    assert group_of(decision, "c").selected == 48
