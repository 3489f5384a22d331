"""A new kind of metric needs one catalogue entry, and nothing else. All data is synthetic."""

import numpy as np
import pytest

import fairgate
from fairgate import cards
from fairgate.metrics.catalogue import METRICS
from fairgate.metrics.metric import Contrast, between
from fairgate.metrics.outcomes import FN, TP
from fairgate.metrics.statistics import Proportion
from fairgate.policy import Attribute, Policy, Rule
from tests.cards.dossiers import dossier_of, from_counts
from tests.models.conftest import people, train, verdict
from tests.monitoring.logs import logs, monitor

NAME = "relative_gap_in_finds"


@pytest.fixture(autouse=True)
def new_metric(monkeypatch):
    contrast = Contrast(lambda one, other: (one - other) / (one + other), (-1, 1), "The gap over the sum, of {}.")
    found = Proportion("the share of cases that are found", (TP,), (TP, FN))
    monkeypatch.setitem(METRICS, NAME, between(NAME, contrast, found))


def policy(limit=0.05, **rule):
    rules = [Rule(metric=NAME, min=-limit, max=limit, **rule)]
    return Policy(
        attributes=[Attribute(name="sex", reference="M")], rules=rules, protected_attributes_at_decision="allow"
    )


def audit(women, men, rules):
    frame = from_counts(["sex"], {("F",): (*women, 50, 950), ("M",): (*men, 50, 950)})
    return frame, fairgate.audit(frame, label="y", prediction="p", policy=rules)


def test_it_is_audited_gated_and_shown():
    frame, result = audit((600, 400), (900, 100), policy())
    (check,) = result.decision.open_checks
    assert (check.metric, check.status, check.value) == (NAME, "fail", pytest.approx(-0.2))
    assert audit((895, 105), (900, 100), policy())[1].verdict == "pass"
    assert (
        "The gap over the sum, of the share of cases that are found"
        in cards.files(dossier_of(frame, policy()))["card.md"]
    )


def test_its_interval_covers_the_truth():
    draws = np.random.default_rng(0).binomial(200, [0.6, 0.9], (300, 2))
    checks = [audit((f, 200 - f), (m, 200 - m), policy())[1].decision.checks[0] for f, m in draws.tolist()]
    assert np.mean([check.low <= -0.2 <= check.high for check in checks]) == pytest.approx(0.92, abs=0.05)


def test_its_value_is_exact_on_a_limit():
    assert audit((450, 550), (550, 450), policy(0.1, evidence="point"))[1].verdict == "pass"
    assert audit((449, 551), (550, 450), policy(0.1, evidence="point"))[1].verdict == "fail"


def test_it_is_planned_for_and_searched_for():
    assert fairgate.plan(policy=policy(0.02)).rows > 4 * fairgate.plan(policy=policy()).rows
    trained, held_out = train(people(12_000), policy=policy()), people(12_000, seed=1)
    verdicts = [verdict(model, held_out, policy=policy()).verdict for model in (trained.baseline, trained.model)]
    assert verdicts == ["fail", "pass"]


def test_it_is_monitored():
    table = logs(40)
    assert monitor(table, label="y", policy=policy()).alerts == []
    table.loc[(table.sex == "F") & (table.index >= len(table) // 2) & (table.index % 2 == 0), "p"] = 0
    assert [(alert.kind, alert.metric) for alert in monitor(table, label="y", policy=policy()).alerts] == [
        ("breach", NAME)
    ]
