"""Drift against training data, and what a shared page may show."""

import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from tests.monitoring.logs import day, kinds, logs, monitor

MARKUP = "</script><script>alert(1)</script>"


def people(days, seed, **options):
    rng, table = np.random.default_rng(seed), logs(days, seed=seed, **options)
    size = len(table)
    features = {"income": rng.lognormal(10, 1, size), "recall": rng.normal(40, 9, size).round(), "constant": 1}
    return table.assign(**features, owner=rng.random(size) < 0.95, town=rng.choice(["Ash", "Elm", "Oak"], size))


TRAINING = people(8, seed=1).drop(columns=["day", "id", "p", "y"])


def test_without_drift_nothing_is_raised_and_evidently_is_not_imported(tmp_path):
    table = people(40, seed=2)
    table.assign(town=table["town"].str.upper(), income=table["income"].astype("float32")).to_parquet(
        tmp_path / "l.parquet"
    )
    TRAINING.to_csv(tmp_path / "t.csv", index=False)
    script = """import fairgate, sys
found = fairgate.monitor("l.parquet", time="day", prediction="p", groups=["sex"], training="t.csv")
print(found.alerts, {"evidently", "prefect", "mlflow", "sklearn"} & set(sys.modules))"""
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert done.stdout == "[] set()\n"


@pytest.mark.slow
def test_the_affected_group_and_its_features_are_named_and_no_value_is_shown(tmp_path):
    table = people(30, seed=2).rename(columns={"recall": MARKUP})
    drifted = (table["day"] >= day(20)) & (table["sex"] == "F")
    table.loc[drifted, MARKUP] += 12
    table.loc[drifted & (table["id"] % 2 == 0), "town"] = "Nowhere-on-Sea"
    table.loc[drifted & (table["id"] % 99 == 0), "income"] = 987654321
    found = monitor(table, training=TRAINING.rename(columns={"recall": MARKUP}), page=tmp_path / "page.html")
    (alert,) = found.alerts
    assert (alert.kind, alert.attribute, alert.group, alert.since) == ("data_drift", "sex", "F", day(20))
    assert set(alert.columns) == {MARKUP, "town"}
    report = found.drift_reports[alert.id]
    assert f'{report.name}"' in found.page.read_text()
    for page in (found.page.read_text(), report.read_text()):
        assert "town" in page
        assert not any(text in page for text in ("<script>alert(1)", "Nowhere-on-Sea", "987654321", '"Elm"'))


@pytest.mark.slow
@pytest.mark.parametrize(("column", "value"), [("constant", 2), ("owner", False), ("income", np.nan)])
def test_flags_constants_and_missing_values_can_drift(column, value):
    table = people(10, seed=2)
    table.loc[(table["day"] >= day(5)) & (table["id"] % 2 == 0), column] = value
    assert {alert.columns for alert in monitor(table, training=TRAINING).alerts} == {(column,)}


@pytest.mark.slow
def test_the_mix_of_groups_can_drift():
    assert kinds(monitor(people(10, seed=2, rows=(200, 800)), training=TRAINING)) == [("data_drift", "group_mix")]


def test_a_small_file_in_a_large_window_weighs_little(tmp_path):
    people(1, seed=2, rows=50_000).to_parquet(tmp_path / "large.parquet")
    people(1, seed=3, rows=2000).assign(recall=99).to_parquet(tmp_path / "small.parquet")
    assert monitor(tmp_path, training=TRAINING).alerts == []


def test_a_small_group_has_no_name_and_no_figures(tmp_path):
    table = logs(10, groups=("F", f"M{MARKUP}"))
    table = pd.concat([table, table[:7].assign(sex="Ada Example")])
    found = monitor(table, label="y", page=tmp_path / "page.html")
    rare = [check for check in found.checks if "a rare group" in (check.group, check.reference)]
    assert rare
    assert {(check.value, check.low, check.high) for check in rare} == {(None, None, None)}
    assert [group.all_rows for group in found.coverage if group.group == "a rare group"] == [None]
    page = found.page.read_text()
    assert "Ada Example" not in page + json.dumps(found.to_dict())
    assert "<script" not in page
    assert "<svg" in page
