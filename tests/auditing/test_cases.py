"""Inputs that trip other tools, and published figures, through `fairgate.audit`."""

import json

import pandas as pd
import pytest

import fairgate
from fairgate.errors import InputError
from tests.auditing.rows import FAIR, rows_from


def audit(frame, **options):
    result = fairgate.audit(frame, **{"label": "y", "prediction": "p", "groups": ["g"]} | options)
    return json.loads(json.dumps(result.to_dict(), allow_nan=False))


def figure(result, metric, part="checks"):
    [found] = [each for each in result[part] if each["metric"] == metric]
    return found


def test_a_row_with_no_group_is_reported_and_counted():
    frame = pd.DataFrame({"g": [*"aaabbb", None], "y": [1, 0, 1, 0, 1, 0, 1], "p": [1, 0, 0, 0, 1, 1, 1]})
    result = audit(frame)
    assert {group["group"]: group["rows"] for group in result["groups"]} == {"a": 3, "b": 3, None: 1}
    assert result["rows"] == sum(group[count] for group in result["groups"] for count in ("tp", "fn", "fp", "tn")) == 7


def test_a_group_of_one_is_inconclusive_with_a_wide_interval():
    result = audit(rows_from({"a": (40, 10, 10, 40), "b": (1, 0, 0, 0)}), reference={"g": "a"})
    impact = figure(result, "disparate_impact")
    assert result["verdict"] == impact["status"] == "inconclusive"
    assert impact["low"] < 0.8
    assert impact["high"] > 2


def test_the_order_of_the_rows_changes_nothing():
    frame = rows_from({"b": (30, 10, 10, 50), "a": (20, 20, 5, 55), "c": (9, 9, 9, 9)})
    assert audit(frame) == audit(frame[::-1]) == audit(frame.sample(frac=1, random_state=0))


def test_opposite_gaps_do_not_cancel():
    result = audit(rows_from({"a": (100, 0, 0, 100), "b": (50, 50, 50, 50)}), reference={"g": "a"})
    assert figure(result, "equalized_odds_difference", "comparisons")["value"] == pytest.approx(0.5)
    assert figure(result, "average_odds_difference", "comparisons")["value"] == pytest.approx(0)
    assert result["verdict"] == "fail"


@pytest.mark.parametrize(
    ("favourable", "impact", "used"), [(0, 0.8 / 0.9, "0"), (False, 0.8 / 0.9, "0"), (None, 2, None)]
)
def test_disparate_impact_is_on_the_favourable_outcome_and_says_so(favourable, impact, used):
    frame = rows_from({"a": (5, 5, 5, 85), "b": (10, 5, 10, 75)})
    result = audit(frame, reference={"g": "a"}, favourable=favourable)
    assert (figure(result, "disparate_impact")["value"], result["favourable"]) == (pytest.approx(impact), used)


def test_a_model_that_never_says_yes_does_not_pass():
    result = audit(rows_from(FAIR).assign(p=0))
    assert figure(result, "disparate_impact")["value"] is None
    assert result["verdict"] != "pass"


def test_a_group_with_no_positives_has_no_sensitivity_gap():
    gap = figure(audit(rows_from(FAIR | {"b": (0, 0, 180, 1620)})), "equal_opportunity_difference")
    assert (gap["value"], gap["status"]) == (None, "inconclusive")


def test_yes_and_no_need_a_positive_value():
    frame = rows_from(FAIR).replace({1: "yes", 0: "no"})
    with pytest.raises(InputError, match=r"'no', 'yes'.*--positive"):
        audit(frame)
    assert audit(frame, positive="Yes")["verdict"] == "pass"


def test_one_group_is_inconclusive():
    assert audit(rows_from({"a": FAIR["a"]}))["verdict"] == "inconclusive"


def test_spellings_are_one_group_and_the_merge_is_reported():
    result = audit(rows_from({"Male": (3, 3, 3, 3), "MALE": (1, 1, 1, 1), " Male ": (1, 1, 1, 1), "F": (5, 5, 5, 5)}))
    assert {group["group"]: group["rows"] for group in result["groups"]} == {"F": 20, "Male": 20}
    assert any("' Male ', 'MALE', 'Male' were merged" in note for note in result["notes"])


def test_propublica_on_compas(real_data):
    result = fairgate.audit(
        real_data / "compas.csv.gz", label="two_year_recid", score="decile_score", threshold=5, groups=["race"]
    )
    counts = {group.group: (group.tn, group.fp, group.fn, group.tp) for group in result.decision.groups}
    assert counts["African-American"] == (990, 805, 532, 1369)
    assert counts["Caucasian"] == (1139, 349, 461, 505)
    assert result.verdict == "fail"


def test_unlabelled_rows_are_counted_and_reported():
    frame = rows_from(FAIR)
    result = audit(frame.assign(y=frame.y.mask(frame.index % 100 == 0)))
    assert result["rows"] == 4800
    assert any("48 rows have no label" in note for note in result["notes"])
