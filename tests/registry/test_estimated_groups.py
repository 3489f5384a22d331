from datetime import UTC, datetime

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

import fairgate
from tests.registry.world import cohort

PROBABLE = 'probabilities = { F = "p_f", M = "p_m" }'


def with_probabilities(rows, seed):
    """Calibrated, and in place of the group."""
    people = cohort(rows, seed)
    p = np.random.default_rng([seed, 1]).beta(*(0.3 + (people["sex"] == sex) for sex in "FM"))
    return people.assign(p_f=p, p_m=1 - p).drop(columns="sex")


def log(team, rows, model):
    times = datetime.now(UTC) - pd.to_timedelta(np.arange(len(rows))[::-1] // 1000, "D")
    (team.root / "logs").mkdir()
    rows.assign(time=times, prediction=model.predict(rows)).to_parquet(team.root / "logs/all.parquet")


def test_probabilities_go_through_the_gate_a_card_and_the_monitor(team, models):
    team.set_policy(tables=PROBABLE)
    assert team.api.gate(models.biased, with_probabilities(12_000, 1)).verdict == "fail"
    version = team.api.gate(models.fair[0], with_probabilities(500, 2)).version
    result = team.api.gate(version, with_probabilities(20_000, 3), add=True)
    card = result.card.read_text()
    assert result.verdict == "pass" and "The assumption is that" in card and "weighted," in card
    assert not result.card.with_name("local-law-144.html").exists()
    team.api.promote(version)
    later = with_probabilities(20_000, 4)
    log(team, later.assign(signal=later["skewed"]), team.api.load())
    assert "disparate_impact" in [alert.metric for alert in team.api.monitor().alerts if alert.kind == "breach"]


def test_a_model_may_not_read_the_probabilities(team):
    team.set_policy(tables=PROBABLE)
    rows, training = with_probabilities(3000, 1), with_probabilities(1000, 2)
    result = team.api.gate(LogisticRegression().fit(training[["signal", "p_f"]], training["ill"]), rows)
    assert result.decision.checks[0].id == "protected_attributes_at_decision:p_f" and result.verdict == "fail"


def test_groups_that_are_kept_apart_reach_the_gate_and_the_monitor(team, models):
    people = cohort(26_000, 1).assign(person=lambda rows: [f"P{number:06}" for number in rows.index])
    apart, rows = people[["person", "sex"]].sample(frac=1, random_state=0), people.drop(columns="sex")
    apart.to_csv(team.root / "groups.csv", index=False)
    team.configure('attributes = "groups.csv"\nid = "person"')
    assert team.api.gate(models.biased, rows[:6000]).verdict == "fail"
    result = team.api.gate(models.fair[0], rows[6000:16_000])
    team.api.promote(result)
    log(team, rows[16_000:].assign(signal=rows["skewed"]), team.api.load())
    assert "disparate_impact" in [alert.metric for alert in team.api.monitor().alerts if alert.kind == "breach"]

    apart[::2].to_csv(team.root / "groups.csv", index=False)
    halved = team.api.gate(models.fair[1], rows[6000:16_000])
    assert "unknown_share" in [check.metric for check in halved.decision.open_checks]
    assert halved.record.evaluation.data.sha256 != result.record.evaluation.data.sha256
    pd.concat([apart, apart[:3]]).to_csv(team.root / "groups.csv", index=False)
    with pytest.raises(fairgate.InputError, match="'person' repeats in the table of attributes: 3 "):
        team.api.gate(models.fair[2], rows[:6000])
