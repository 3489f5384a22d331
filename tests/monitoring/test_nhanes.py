"""Trained on the early NHANES cycles, and replayed over the later ones."""

from datetime import UTC, datetime

import pandas as pd
import pytest

from tests.monitoring.projects import edit, judge, watch

NOT_FEATURES = ["SEQN", "cycle", "race_asian", "diagnosed", "hba1c", "fasting_glucose", "fast_hours"]
SURVEY_DESIGN = ["wt_mec", "wt_fasting", "psu", "stratum"]


@pytest.mark.slow
def test_the_columns_missing_in_2021_are_a_feed_fault(real_data, tmp_path):
    from fairgate import scaffold

    people = pd.read_csv(real_data / "nhanes_diabetes.csv.gz")
    people[people["cycle"] < 2015].to_csv(tmp_path / "early.csv", index=False)
    root = tmp_path / "project"
    answers = scaffold.InitOptions(
        "diabetes", "diabetes_true", ["sex"], drop=[*NOT_FEATURES, *SURVEY_DESIGN, "race"], domain="clinical"
    )
    scaffold.create(root, tmp_path / "early.csv", answers)
    edit(root / "fairgate.toml", 'window = "1d"', 'window = "1y"')
    store, trained = judge(root)
    store.promote()

    (root / "logs").mkdir()
    for cycle, rows in people[people["cycle"] >= 2015].groupby("cycle"):
        logs = rows.assign(time=f"{cycle}-01-01", prediction=trained.model.predict(rows))
        logs.to_csv(root / "logs" / f"{cycle}.csv", index=False)
        found = watch(root, now=datetime(cycle, 12, 31, tzinfo=UTC))
        empty = [alert for alert in found.alerts if alert.metric == "empty_column"]
        assert len(empty) == (cycle == 2021)
    assert (empty[0].kind, empty[0].window) == ("feed_fault", "2021-01-01")
    assert set(empty[0].columns) & set(trained.report.features) == {"bmi", "waist", "family_diabetes", "hospitalised"}
