"""A healthy model raises no breach and is never rolled back, whatever its labels and weights. All synthetic."""

from datetime import UTC, datetime

import numpy as np
import pandas as pd
import pytest

import fairgate
from fairgate import monitoring
from fairgate.policy import Policy, Rule
from fairgate.tasks import task_of
from fairgate.training.task import TrainingContext
from tests.registry.conftest import empty_store, models, team  # noqa: F401
from tests.registry.world import cohort

pytestmark = pytest.mark.slow

FLOOR = Rule(metric="balanced_accuracy", overall=True, min=0.8)


def logged(rows, column="signal"):
    today = pd.Timestamp(datetime.now(UTC).date())
    times = today - pd.to_timedelta(59 - np.arange(len(rows)) * 60 // len(rows), "D")
    return rows.assign(time=times, prediction=(rows[column] > 1.25) * 1)


def kinds(logs, kept):
    policy = Policy(rule=[*Policy().rules[1:], FLOOR])
    logs = logs.assign(ill=logs.ill.where(kept))
    found = fairgate.monitor(logs, time="time", label="ill", prediction="prediction", groups=["sex"], policy=policy)
    return {alert.kind for alert in found.alerts}


def test_uneven_labels_are_a_fault_of_the_feed_and_no_breach():
    logs, draw = logged(cohort(30_000, 1)), np.random.default_rng(0).random(30_000)
    declined_women = (logs.sex == "F") & (logs.prediction == 0)
    for kept in (logs.prediction == 1, (logs.prediction == 0) | (draw < 0.1), ~declined_women | (draw < 0.1)):
        assert kinds(logs, kept) == {"feed_fault"}


def test_a_breach_that_the_missing_labels_cannot_explain_is_still_one():
    logs, draw = logged(cohort(30_000, 1), "skewed"), np.random.default_rng(0).random(30_000)
    assert "breach" in kinds(logs, (logs.sex == "M") | (draw < 0.9))
    assert "breach" in kinds(logs, draw < 0.3)


def oversampled(seed):
    """Ill women were sampled four times as often as well ones, and weigh a quarter as much."""
    rows = cohort(40_000, seed)
    rare = (rows.sex == "F") & (rows.ill == 0)
    return rows.assign(w=np.where(rare, 4.0, 1.0))[~rare | (rows.index % 4 == 0)].reset_index(drop=True)


@pytest.mark.parametrize("traffic", [lambda: cohort(24_000, 2), lambda: oversampled(2)], ids=["plain", "weighted"])
def test_steady_traffic_raises_no_alert_in_a_project_with_weights(team, models, traffic):  # noqa: F811
    oversampled(1).to_csv(team.root / "held_out.csv", index=False)
    team.configure('weight = "w"\npath = "held_out.csv"\n')
    team.registry.promote(team.gate(models.fair[0], oversampled(1)).version)
    (team.root / "logs").mkdir()
    logged(traffic()).to_csv(team.root / "logs/rows.csv", index=False)
    assert [alert.message for alert in monitoring.watch(team.project).alerts] == []


def test_a_favourable_value_in_another_spelling_works_throughout(team, models):  # noqa: F811
    team.set_policy("favourable = false")
    team.release(models.fair[0])
    (team.root / "logs").mkdir()
    logged(cohort(6000, 2)).to_csv(team.root / "logs/rows.csv", index=False)
    assert monitoring.watch(team.project).alerts == []
    project = team.project
    trained = task_of(project.config, project.policy).train(
        cohort(2000, 3), TrainingContext(seed=0, held_out_rows=1000)
    )
    assert trained.model.classes == ("0", "1")
