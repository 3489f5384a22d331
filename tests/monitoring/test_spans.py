import numpy as np
import pandas as pd
import pytest

import fairgate
from fairgate.policy import Policy
from tests.gate.test_probable_groups import FOUR_FIFTHS, applicants, policy
from tests.gate.test_regression import prices
from tests.monitoring.logs import START, day, kinds, logs, monitor


def dated(*periods, rows_a_day=400):
    rows = pd.concat(periods, ignore_index=True)
    return rows.assign(day=START + pd.to_timedelta(rows.index // rows_a_day, "D"), id=rows.index)


def watch_prices(rows, **options):
    return fairgate.monitor(rows, time="day", label="y", prediction="p", groups=["group"], task="regression", **options)


def test_a_regression_that_starts_to_lean_raises_one_breach_which_ends(tmp_path):
    rows = dated(prices(8000), prices(8000, 1, bias=0.5), prices(32_000, 2))
    (alert,) = (found := watch_prices(rows, page=tmp_path / "page.html")).alerts
    assert (alert.kind, alert.metric) == ("breach", "standardized_residual_difference")
    assert day(20) <= alert.window <= day(26) and alert.ended > day(40)
    assert {check.status for check in found.checks} == {"within"} and "<svg" in found.page.read_text()
    assert watch_prices(rows.drop(columns="y"), labels=rows[["id", "y"]], id="id").alerts == found.alerts


def test_an_infinite_prediction_is_a_fault_of_the_feed():
    rows = dated(prices(4000))
    rows.loc[3000, "p"] = np.inf
    (alert,) = watch_prices(rows).alerts
    assert alert.kind == "feed_fault" and "'p' has had values that are no usable numbers" in alert.message


def test_probabilities_are_watched_and_unsound_ones_reported():
    def watch(rows):
        return fairgate.monitor(rows.drop(columns="race"), time="day", prediction="approved", policy=policy())

    steady = dated(applicants(12_000))
    assert watch(steady).alerts == []
    (alert,) = watch(dated(applicants(6000), applicants(12_000, 0.2, seed=1))).alerts
    assert (alert.kind, alert.group) == ("breach", "Black") and alert.window >= day(15)
    steady.loc[11_900:, "p_black"] = 80.0
    assert ("feed_fault", "unknown_value") in kinds(watch(steady))


def test_a_stratum_that_breaks_its_limit_is_named_though_the_pool_holds():
    rows = logs(days=40).assign(site=lambda frame: np.where(frame.index % 10 == 0, "north", "south"))
    rules = Policy.parse({"rule": [FOUR_FIFTHS | {"within": "site"}]}, "policy")
    assert monitor(rows, policy=rules).alerts == []
    rows.loc[(rows["site"] == "north") & (rows["sex"] == "F") & (rows.index % 30 > 0), "p"] = 0
    (alert,) = monitor(rows, policy=rules).alerts
    assert alert.kind == "breach" and "in site north" in alert.message
    assert monitor(rows, policy=rules).checks[0].crude == pytest.approx(0.9, abs=0.05)


@pytest.mark.parametrize(
    "rule",
    [
        {"metric": "auroc_difference", "min": -0.05, "max": 0.05},
        {"metric": "calibration_gap", "min": -0.05, "max": 0.05},
    ],
)
def test_rules_on_scores_are_watched(rule):
    rows, random = logs(days=30), np.random.default_rng(0)
    rows["s"] = random.random(len(rows))
    rows["y"], rules = random.random(len(rows)) < rows["s"], Policy.parse({"rule": [rule]}, "policy")
    rows["p"] = rows["s"] > 0.5
    assert monitor(rows, label="y", score="s", policy=rules).alerts == []
    rows.loc[(rows["sex"] == "F") & (rows["day"] >= day(15)), "s"] = 0.2
    assert kinds(monitor(rows, label="y", score="s", policy=rules)) == [("breach", rule["metric"])]
    assert "no column of scores" in monitor(rows, label="y", policy=rules).notes[0]


def test_a_model_at_its_limit_seldom_raises_an_alarm():
    months = (dated(prices(6000, seed, noise=1.25), rows_a_day=200) for seed in range(12))
    assert sum(bool(watch_prices(rows).alerts) for rows in months) == 0
