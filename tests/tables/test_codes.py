"""Codes for unknown in an attribute that has bins, and messages that quote no row."""

import numpy as np
import pandas as pd
import pytest

import fairgate
from fairgate.errors import InputError
from fairgate.policy import Attribute, Policy, Rule

RANDOM = np.random.default_rng(0)


def applicants(ages, approved):
    return pd.DataFrame({"age": ages, "approved": (np.arange(len(ages)) < approved * len(ages)) * 1})


def audit(rows, **attribute):
    age = Attribute(name="age", bins=[62], reference="<62", **attribute)
    return fairgate.audit(
        rows, prediction="approved", policy=Policy(attribute=[age], rule=[Rule(metric="disparate_impact", min=0.8)])
    )


YOUNG, OLD = applicants(RANDOM.integers(18, 62, 12_000), 0.6), applicants(RANDOM.integers(62, 86, 1000), 0.42)


@pytest.mark.parametrize("codes", [[8888], [8888, 9999], [999], [99], [-9], [-1], [0], [-7, -8, 9999], [255], [150]])
def test_a_code_is_never_binned_in_silence(codes, tmp_path):
    rows = pd.concat([YOUNG, OLD, applicants(np.resize(codes, 400), 0.9)])  # last, where a sample would miss them
    rows.to_csv(tmp_path / "rows.csv", index=False)
    for source in (rows, tmp_path / "rows.csv"):
        with pytest.raises(InputError, match=rf"missing = \[{', '.join(map(str, sorted(codes)))}\]"):
            audit(source)
        result = audit(source, missing=codes)
        assert (result.verdict, [group.rows for group in result.decision.groups]) == ("fail", [12_000, 1000, 400])
    assert len(audit(rows, not_missing=codes).decision.groups) == 2


@pytest.mark.parametrize(
    "values",
    [
        RANDOM.integers(0, 100, 5000),
        np.append(RANDOM.integers(18, 91, 300), 99),
        RANDOM.lognormal(4, 1, 30_000).round(),
        RANDOM.normal(50, 30, 5000).round(),
        RANDOM.choice([20, 30, 40, 50, 60, 70, 80], 5000),
    ],
)
def test_quantities_are_not_taken_for_codes(values):
    assert audit(applicants(values, 0.5)).decision.rows == len(values)


def test_a_code_of_a_named_group_and_the_commands_option(tmp_path, command):
    rows = pd.concat([YOUNG, OLD, applicants([8888] * 400, 0.9)])
    rows.assign(race=np.resize([1, 2, 2, 1, 9], len(rows))).to_csv(tmp_path / "rows.csv", index=False)
    options = ["--group", "age", "--bins", "age=62", "--missing", "age=8888", "--group", "race", "--missing", "race=9"]
    printed = command("audit", tmp_path / "rows.csv", "--prediction", "approved", *options).out
    assert "age: (unknown)" in printed and "race: (unknown)" in printed and "race: 9" not in printed


ROWS = pd.DataFrame(
    {"name": [f"Canary {n}" for n in range(8)] * 1, "sex": ["F", "M"] * 4, "y": [0, 1, 1, 0] * 2, "p": [1, 0] * 4}
)


@pytest.mark.parametrize(
    ("name", "write", "cause"),
    [
        ("rows.data", lambda path: ROWS.to_csv(path, sep=" ", header=False, index=False), "separator"),
        ("rows.csv", lambda path: ROWS.to_csv(path, header=False, index=False), "column names"),
        ("rows.csv", lambda path: path.write_text("Canary 1,a@b\nCanary 2,c@d\n"), "column names"),
        ("rows.json", ROWS.to_json, "one object for each row"),
        ("rows.json", lambda path: ROWS.set_index("name").to_json(path, orient="index"), "one object for each row"),
        ("rows.dta", ROWS.to_stata, "Stata"),
    ],
)
def test_a_file_in_the_wrong_layout_is_told_so_and_not_quoted(tmp_path, command, name, write, cause):
    write(tmp_path / name)
    roles = ["--label", "y", "--group", "sex"]
    for words in (["audit", tmp_path / name, "--prediction", "p"], ["init", tmp_path / "p", "--data", tmp_path / name]):
        outcome = command(*words, *roles)
        assert (outcome.code, cause in outcome.err, "Canary" in outcome.err) == (2, True, False), outcome.err


@pytest.mark.parametrize(
    "settings",
    [
        {"label": "name", "positive": "yes"},
        {"prediction": "name"},
        {"groups": ["name"], "reference": {"name": "nobody"}},
        {"groups": [ROWS.name]},
        {"label": ROWS.name},
    ],
)
def test_a_column_in_the_wrong_role_is_not_quoted(settings):
    with pytest.raises(InputError) as refusal:
        fairgate.audit(ROWS, **{"label": "y", "prediction": "p", "groups": ["sex"]} | settings)
    assert "Canary" not in str(refusal.value)
