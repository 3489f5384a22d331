import json
from datetime import UTC, datetime, timedelta

import mlflow.pyfunc
import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression, LogisticRegression, PoissonRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import fairgate
from benchmarks.regression import RAND_FEATURES
from fairgate.registry.governance.eligibility import today


def homes(rows, seed):
    """Synthetic. `appraisal` is `size` read too low for women."""
    random = np.random.default_rng(seed)
    sex, size, age = random.choice(["F", "M"], rows), random.normal(size=rows), random.normal(size=rows)
    columns = {"sex": sex, "size": size, "age": age, "appraisal": size - (sex == "F")}
    return pd.DataFrame(columns | {"ill": 100 + 30 * size + 12 * age + 10 * random.normal(size=rows)})


def fitted(*columns):
    rows = homes(3000, 0)
    return LinearRegression().fit(rows[list(columns)], rows["ill"])


@pytest.fixture
def api(team):
    team.set_policy('task = "regression"')
    return team.api


def test_rands_costs_go_from_the_gate_to_a_monitored_promotion(real_data, command, tmp_path):
    rows = pd.read_csv(real_data / "rand_hie.csv.gz")[[*RAND_FEATURES, "zper", "female", "meddol"]]
    is_held_out = pd.factorize(rows["zper"])[0] % 3 > 0
    training, held_out = rows[~is_held_out], rows[is_held_out]
    model = make_pipeline(StandardScaler(), PoissonRegressor(max_iter=1000)).fit(
        training[RAND_FEATURES], training["meddol"]
    )
    held_out.to_csv(file := tmp_path / "rand.csv", index=False)
    options = ["--data", file, "--label", "meddol", "--group", "female", "--subject", "zper"]
    assert "add --gate-only" in command("init", tmp_path / "costs", *options).err
    assert "the task is regression" in command("init", tmp_path / "costs", *options, "--gate-only").out
    project = fairgate.Project.open(tmp_path / "costs")
    result = project.gate(model, file)
    assert result.verdict == "inconclusive"  # women's costs are higher, and so are the errors in them
    card = "".join(each.read_text() for each in result.card.parent.iterdir())
    assert "Calibration by female" in card and "tabular-regression" in card
    assert not any(f"{cost:{form}}" in card for cost in held_out["meddol"].nlargest(5) for form in (",.0f", ".1f"))
    checks = [check.id for check in result.decision.open_checks]
    project.waive(checks=checks, reason="A pilot.", expires=today() + timedelta(30))
    project.promote()
    assert project.load().predict(held_out) == pytest.approx(model.predict(held_out[RAND_FEATURES]))

    logs = held_out.sample(30_000, replace=True, random_state=0).drop(columns="zper").reset_index(drop=True)
    logs["time"] = datetime.now(UTC) - pd.to_timedelta(29 - logs.index // 1000, "D")
    logs["prediction"] = model.predict(logs[RAND_FEATURES])
    (folder := project.root / "logs").mkdir()
    logs.to_parquet(folder / "all.parquet")
    assert project.monitor().alerts == []
    logs.loc[(logs["female"] == 1) & (logs.index >= 15_000), "prediction"] *= 3
    logs.to_parquet(folder / "all.parquet")
    found = {(alert.kind, alert.metric) for alert in project.monitor().alerts}
    assert {("breach", "standardized_residual_difference"), ("data_drift", "distribution")} <= found
    assert json.loads(result.card.with_suffix(".json").read_text())["standing"] == "live_in_breach"


def test_added_rows_settle_it_and_plain_mlflow_gives_the_same_amounts(api, team):
    model = fitted("size", "age")
    assert api.gate(model, homes(400, 1)).verdict == "inconclusive"
    assert api.gate(1, homes(400, 1), add=True).added == 0
    result = api.gate(1, homes(14_000, 2), add=True)
    assert (result.verdict, result.decision.rows, result.evidence) == ("pass", 14_400, None)
    api.promote(1)
    folder, rows = team.registry.tracking.verified_copy(result.record.evaluation), homes(5, 3)
    plain = mlflow.pyfunc.load_model(str(folder.folder))
    assert plain.predict(rows) == pytest.approx(model.predict(rows[["size", "age"]]))
    assert fairgate.verify_bundle(api.export(1, team.root / "bundle.zip")).intact
    (lag,) = api.gate(fitted("size"), homes(14_000, 4)).decision.open_checks
    assert (lag.metric, lag.against_champion, lag.status) == ("r_squared", True, "fail")


def test_a_failure_stands_and_a_batch_in_other_units_is_no_help(api):
    assert api.gate(fitted("appraisal", "age"), homes(6000, 1)).verdict == "fail"
    kinder = homes(9000, 2).assign(appraisal=lambda rows: rows["size"])
    assert api.gate(fitted("age", "appraisal"), kinder).verdict == "fail"
    version = api.gate(fitted("size", "age"), homes(400, 3)).version
    in_cents = homes(14_000, 4).assign(ill=lambda rows: rows["ill"] + 20)
    assert "unlike_rows" in [check.metric for check in api.gate(version, in_cents, add=True).decision.open_checks]


def test_what_is_no_regressor_is_refused(api):
    rows = homes(500, 1)
    with pytest.raises(fairgate.InputError, match="takes no classifier"):
        api.gate(LogisticRegression().fit(rows[["size"]], rows["ill"] > 100), rows)
    with pytest.raises(fairgate.InputError, match="infinite prediction"):
        api.gate(fitted("size"), rows.assign(size=rows["size"].mask(rows.index == 7, 1e307)))
    leaky = rows.assign(age=rows["ill"])
    decision = api.gate(LinearRegression().fit(leaky[["age"]], rows["ill"]), leaky).decision
    assert "near_perfect" in [check.metric for check in decision.open_checks]
