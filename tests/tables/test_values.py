"""Spellings, missing markers, numbers, groups and classes."""

import csv

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fairgate import tables
from fairgate.errors import InputError
from fairgate.policy import Attribute
from fairgate.values import value_key


def column(values, **options):
    return tables.read(pd.DataFrame({"x": pd.Series(values, dtype=object)}), **options)["x"]


@pytest.mark.parametrize(
    "spellings",
    [
        (1, 1.0, "1", " 1.00 ", "01", "1e0", "1,0", True, "TRUE"),
        ("Māori", "Ma\u0304ori", "MĀORI\u200b"),
        (0, -0.0, False),
        (">50K", ">50k."),
    ],
)
def test_spellings_of_one_value_share_a_key(spellings):
    assert len(set(map(value_key, spellings))) == 1


def test_different_values_keep_different_keys():
    values = ["1", "10", "100", "1,000", "0.1", "-1", "None", "-", "9007199254740992", "9007199254740993"]
    assert len(set(map(value_key, values))) == len(values)


def test_markers_are_missing_and_answers_are_not():
    values = column(["NA", "?", " n/a ", "", "#N/A", None, "None", "Unknown", "-"])
    assert values.isna().tolist() == [True] * 6 + [False] * 3


@pytest.mark.parametrize(
    ("texts", "numbers"),
    [
        (["44,4", "35", "0.5", "?"], [44.4, 35, 0.5, np.nan]),
        (["1,234", "0,5"], [1.234, 0.5]),
        (["1,234", "999.5", "1,234,567.5"], [1234, 999.5, 1234567.5]),
        (["1 234,5", "-2\u202f000", "3'000.25"], [1234.5, -2000, 3000.25]),
        (["1.234,5", "12,5"], [1234.5, 12.5]),
        (["1.234", "1e-3", "+2"], [1.234, 0.001, 2]),
    ],
)
def test_numbers_follow_what_their_column_shows(texts, numbers):
    np.testing.assert_array_equal(column(texts), numbers)


@pytest.mark.parametrize("texts", [["1,234", "56"], ["1.234", "12,5"]])
def test_a_mark_that_could_mean_thousands_is_refused(texts):
    with pytest.raises(InputError, match="decimals or for thousands"):
        column(texts)


@pytest.mark.parametrize("texts", [["1_2", "3_4"], ["250.83", "V57"], ["1.2.3", "4"], ["12345678901234567890123", "1"]])
def test_codes_stay_text(texts):
    assert column(texts).tolist() == texts


def test_text_columns_keep_leading_zeros():
    assert column(["007", 8.0], text=["X"]).tolist() == ["007", "8"]


def test_groups_after_spelling_bins_and_merges():
    frame = pd.DataFrame({"Race": ["Asian", " asian", "Asian", "PI", "?"], "age": ["39,5", "40", "65", None, "7"]})
    merge = {"groups": ["pi"], "into": "Other", "reason": "too few"}
    groups = tables.group_frame(frame, [Attribute(name="race", merge=[merge]), Attribute(name="age", bins=(40, 65))])
    assert groups.to_dict("list") == {
        "race": ["Asian", "Asian", "Asian", "Other", None],
        "age": ["<40", "[40-65)", "65+", None, "<40"],
    }


@given(st.lists(st.sampled_from(["Male", "MALE", " male", "F", "f", 1, 1.0, "1", None, "NA"]), min_size=1, max_size=6))
def test_with_pinned_groups_one_row_gets_the_answer_it_gets_in_a_batch(values):
    frame = pd.DataFrame({"sex": pd.Series(values, dtype=object)})
    attributes = tables.pin_groups(frame, [Attribute(name="sex")])
    alone = [tables.group_frame(frame[row : row + 1], attributes)["sex"].item() for row in range(len(frame))]
    assert alone == tables.group_frame(frame, attributes)["sex"].tolist()


@pytest.mark.parametrize(
    ("values", "positive", "codes", "classes"),
    [
        ([1.0, 0.0, np.nan], None, [1, 0, -1], ("0", "1")),
        ([True, False], None, [1, 0], ("false", "true")),
        ([0, 0], None, [0, 0], ("0", "1")),
        ([1, 0], 0, [0, 1], ("1", "0")),
        (["Yes", "no", "YES", "Yes"], "yes", [1, 0, 1, 1], ("no", "Yes")),
        (["<30", ">30", "NO"], "<30", [1, 0, 0], ("not <30", "<30")),
        ([10, 2, 1], None, [2, 1, 0], ("1", "2", "10")),
    ],
)
def test_labels(values, positive, codes, classes):
    found, names = tables.encode_labels(pd.Series(values), positive)
    assert (found.tolist(), names) == (codes, classes)


def test_exported_text_is_never_a_formula_and_numbers_stay_numbers(tmp_path):
    texts = ["=1+1", " @SUM(A1)", "-2+3", "a;=1+1", "65+"]
    path = tables.write_spreadsheet(tmp_path / "out.csv", [{"=name": text, "gap": -0.5} for text in texts])
    with path.open(encoding="utf-8-sig", newline="") as stream:
        header, *rows = csv.reader(stream, quoting=csv.QUOTE_NONNUMERIC)
    assert header == ["'=name", "gap"]
    assert rows == [[text, -0.5] for text in ["'=1+1", "' @SUM(A1)", "'-2+3", "a;'=1+1", "65+"]]
