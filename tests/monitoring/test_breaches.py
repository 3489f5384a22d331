import json

import numpy as np
import pandas as pd
import pytest

import fairgate
from fairgate.metrics.catalogue import METRICS
from fairgate.policy import Attribute, Policy, Rule
from tests.monitoring.logs import day, falling, kinds, logs, monitor

DISPARATE_IMPACT = [("breach", "disparate_impact")]


def test_fair_logs_raise_nothing():
    found = monitor(logs(), label="y")
    assert found.alerts == []
    assert {check.status for check in found.checks} == {"within"}


@pytest.mark.parametrize(("reference", "group"), [(None, "F"), ({"sex": "M"}, "F"), ({"sex": "F"}, "M")])
def test_a_lasting_breach_is_one_alert_with_its_start(reference, group):
    (alert,) = monitor(logs(ratio=falling(60, 20)), reference=reference).alerts
    assert (alert.kind, alert.metric, alert.attribute, alert.group) == (*DISPARATE_IMPACT[0], "sex", group)
    assert day(19) <= alert.since <= day(21) <= alert.window <= day(26)
    assert alert.ended is None


def test_a_breach_that_ends_and_returns_is_two_alerts():
    ratio = np.minimum(falling(120, 10, until=30), falling(120, 90))
    first, second = monitor(logs(120, ratio=ratio)).alerts
    assert day(30) <= first.ended < day(90) <= second.window
    assert second.ended is None


@pytest.mark.parametrize("ratio", [0.5, 1.6])
def test_one_group_that_moves_against_many_is_one_alert(ratio):
    found = monitor(logs(40, ratio=falling(40, 10, to=ratio), groups=tuple("ABCDE")))
    assert kinds(found) == DISPARATE_IMPACT
    assert "A" in (found.alerts[0].group, found.alerts[0].reference)


def test_tiny_groups_accumulate_evidence_even_if_they_never_share_a_window():
    table = logs(700, rows=2, ratio=0.2)
    table = table[(table["sex"] == "F") == (table["id"] // 4 % 2 == 0)]
    assert kinds(monitor(table)) == DISPARATE_IMPACT


def test_alerts_do_not_change_as_more_days_and_groups_come():
    table = logs(60, ratio=falling(60, 10))
    table.loc[(table["day"] >= day(40)) & (table["id"] % 7 == 0), "sex"] = "X"
    (early,) = monitor(table[table["day"] < day(30)]).alerts
    assert monitor(table).alerts[0] == early


@pytest.mark.parametrize(("window", "start"), [("1w", "2025-01-20"), ("1mo", "2025-02-01"), ("12h", None)])
def test_any_window_length(window, start):
    table = logs(ratio=falling(60, 14 if window == "1w" else 26))
    (alert,) = monitor(table.assign(day=table["day"] + pd.to_timedelta(table["id"] % 24, "h")), window=window).alerts
    assert alert.window == start if start else alert.window.endswith(("T00:00:00", "T12:00:00"))


def test_the_favourable_outcome_decides_which_ratio_is_watched():
    table = logs(ratio=0.7)  # 21% against 30% are flagged, so 79% against 70% are spared
    assert kinds(monitor(table)) == DISPARATE_IMPACT
    assert monitor(table, favourable=0).alerts == []


def test_a_score_and_threshold_stand_for_a_prediction():
    table = logs(ratio=falling(60, 20))
    by_score = monitor(table.assign(s=table["p"] * 7), prediction=None, score="s", threshold=7)
    assert by_score.alerts == monitor(table).alerts


FOLLOWED = [
    "disparate_impact",
    "statistical_parity_difference",
    "equal_opportunity_difference",
    "false_positive_rate_difference",
    "equalized_odds_difference",
    "average_odds_difference",
    "balanced_accuracy_difference",
    "sensitivity",
    "false_negative_rate",
    "balanced_accuracy",
    "accuracy",
]


@pytest.mark.parametrize("metric", FOLLOWED)
def test_each_metric_breaks_a_limit_just_short_of_the_audits_value_and_not_one_beyond(metric):
    table = logs(10, rows=20_000, ratio=0.5)
    roles = {"label": "y", "prediction": "p", "groups": ["sex"], "reference": {"sex": "M"}}
    single, parity = METRICS[metric].scope == "group", METRICS[metric].parity
    side = "max" if metric in ("false_negative_rate", "equalized_odds_difference") else "min"

    def policy(limit):
        return Policy(rules=[Rule(metric=metric, **{side: limit})])

    checks = fairgate.audit(table, policy=policy(0.5 if single else parity), **roles).decision.checks
    value = next(check.value for check in checks if check.group == "F")
    tighter = 0.015 if side == "min" else -0.015
    for shift, expected in ((tighter * (1 + parity), [("breach", metric)]), (-tighter, [])):
        found = monitor(table, policy=policy(value + shift), **roles)
        assert kinds(found) == expected
        assert next(check.value for check in found.checks if check.group == "F") == pytest.approx(value)


def test_a_rule_that_cannot_be_followed_is_named():
    policy = Policy(rules=[Rule(metric="auroc_difference", min=-0.1, max=0.1)])
    assert "AUROC difference" in monitor(logs(3), label="y", policy=policy).notes[0]


def test_intersections_bins_and_exclusions_are_the_gates():
    table = logs(30, rows=2000, ratio=0.95).assign(age=lambda t: 20 + t["id"] % 60)
    table.loc[(table["sex"] == "F") & (table["age"] >= 70) & (table["id"] % 7 < 4), "p"] = 0
    rules = [Rule(metric="disparate_impact", min=0.8, max=1.25, attributes=("sex", ("sex", "age")))]

    def alerts(**settings):
        attributes = [Attribute(name="sex"), Attribute(name="age", bins=(70.0,), **settings)]
        found = monitor(table, policy=Policy(attributes=attributes, rules=rules))
        return [(alert.attribute, alert.group) for alert in found.alerts]

    assert alerts() == [("sex & age", "F & 70+")]
    assert alerts(exclude=[{"group": "70+", "reason": "Not served."}]) == []


def test_each_class_is_checked_against_the_rest():
    table = logs(30, ratio=0.4)
    table["p"] = np.where(table["p"] == 1, "high", np.where(table["id"] % 2, "mid", "low"))
    assert "high" in [alert.class_ for alert in monitor(table).alerts]


def test_too_many_unknown_groups_break_the_policy():
    table = logs(30)
    table.loc[(table["day"] >= day(20)) & (table["id"] % 5 == 0), "sex"] = None
    assert kinds(monitor(table)) == [("breach", "unknown_share")]


def test_the_command_on_files(command, tmp_path):
    roles = ("--time", "day", "--window", "1d", "--label", "y", "--prediction", "p", "--group", "sex")
    logs(20).to_csv(tmp_path / "fair.csv", index=False)
    logs(20, ratio=0.5).to_csv(tmp_path / "unfair.csv", index=False)
    assert command("monitor", tmp_path / "fair.csv", *roles).code == 0
    assert "broke its limit" in command("monitor", tmp_path / "unfair.csv", *roles).out
    outcome = command("monitor", tmp_path / "unfair.csv", *roles, "--json")
    assert (outcome.code, outcome.err) == (3, "")
    assert json.loads(outcome.out) == monitor(logs(20, ratio=0.5), label="y").to_dict()
    assert {"window", "kind", "metric", "attribute", "group"} <= json.loads(outcome.out)["alerts"][0].keys()
    assert sorted(path.name for path in tmp_path.iterdir()) == ["fair.csv", "unfair.csv"]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"time": "dya"}, "Did you mean 'day'"),
        ({"time": "id"}, "no time that can be read"),
        ({"window": "1m"}, "not a length of time"),
        ({"window": "0d"}, "not a length of time"),
        ({"prediction": None}, "Name the decisions"),
        ({"prediction": "pp"}, "no column 'pp'"),
        ({"threshold": 0.5}, "goes with a score"),
        ({"groups": []}, "no groups"),
        ({"groups": ["id"]}, "too many different values"),
        ({"reference": {"sex": "Z"}}, "no group 'Z'"),
        ({"labels": "outcomes.csv"}, "need --id"),
        ({"label": "sex"}, "--positive"),
    ],
)
def test_bad_input_names_its_cause(options, words):
    with pytest.raises(fairgate.FairgateError, match=words):
        monitor(logs(2), **options)


def test_past_a_limit_it_refuses():
    table = logs(60)
    with pytest.raises(fairgate.FairgateError, match="50,000 windows"):
        monitor(table.assign(day=table["day"] + pd.to_timedelta(table["id"], "s")), window="1s")
    with pytest.raises(fairgate.FairgateError, match="20,000 checks"):
        monitor(table[:5000].assign(sex=table["id"] % 200))


@pytest.mark.parametrize("arguments", [("logs.csv",), ("--time", "day"), ("none.csv", "--time", "day")])
def test_bad_usage_exits_with_2(command, arguments):
    assert command("monitor", *arguments).code == 2


def test_the_days_before_a_change_do_not_water_down_the_current_figure():
    found = monitor(logs(rows=2000, ratio=falling(60, on=54)), reference={"sex": "M"})
    [alert], check = found.alerts, found.checks[0]
    assert (check.metric, check.since) == ("disparate_impact", alert.since)
    assert check.value == pytest.approx(0.5, abs=0.1)  # over 30 days it would be 0.86
