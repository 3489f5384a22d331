"""The forecast of the gate's verdict, held against the gate itself."""

import numpy as np
import pytest

from fairgate.gate import Evidence, decide
from fairgate.models.sensitive_features import Groups
from fairgate.models.thresholds.objective import SearchObjective
from fairgate.policy import Attribute, Rule
from tests.models.conftest import rules


def decided(rows, random, sensitivity=(0.85, 0.85)):
    group, y = random.integers(0, 2, rows), (random.random(rows) < 0.3).astype(int)
    positive = random.random(rows) < np.where(y, np.take(sensitivity, group), 0.2)
    return np.array(["F", "M"])[group], y, positive.astype(int)


def goal_for(group, y, decisions, policy=None, **options):
    options = {"classes": ["0", "1"], "held_out_rows": len(y) * 3 / 7} | options
    return SearchObjective(
        y, Groups.learn({"sex": group}), policy or rules(), [np.eye(y.max() + 1)[decisions]], **options
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("held_out", "gap", "attempt"), [(3000, 0.0, 1), (3000, 0.04, 1), (3000, 0.04, 3), (9000, 0.07, 1)]
)
def test_the_forecast_is_near_the_share_of_held_out_samples_that_pass(held_out, gap, attempt):
    random, sensitivity = np.random.default_rng(0), (0.85 - gap, 0.85)
    training = decided(400_000, random, sensitivity)
    forecast = goal_for(*training, held_out_rows=held_out, attempt=attempt).assess(training[2]).pass_probability
    sex, y, decisions = training
    shares = np.bincount((sex == "M") * 4 + (1 - y) * 2 + 1 - decisions) / len(y)
    samples = random.multinomial(held_out, shares, 150).reshape(-1, 2, 4)
    evidence = (Evidence.from_confusion("sex", {"F": women, "M": men}) for women, men in samples)
    passed = np.mean([decide(one, rules(), attempt=attempt).verdict == "pass" for one in evidence])
    assert forecast == pytest.approx(passed, abs=0.1)


def test_weights_repeated_subjects_and_further_rules_lower_the_forecast():
    rows = [np.repeat(part, 4) for part in decided(1500, np.random.default_rng(1))]

    def chance(**options):
        return goal_for(*rows, **options).assess(rows[2]).pass_probability

    independent = chance()
    assert chance(subjects=np.arange(6000) // 4) < independent - 0.3
    assert chance(weight=np.random.default_rng(0).lognormal(size=6000)) < independent - 0.2
    assert chance(policy=rules(rules=[*rules().rules, Rule(metric="sensitivity", min=0.9)])) < 0.01


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(
    "rule",
    [
        Rule(metric="disparate_impact", min=0.8),
        Rule(metric="disparate_impact", min=0.95, max=1.05, evidence="point"),
        Rule(metric="equalized_odds_difference", max=0.1),
        Rule(metric="average_odds_difference", min=-0.05, max=0.05),
        Rule(metric="predictive_parity_difference", min=-0.01, max=0.01),
        Rule(metric="group_benefit_ratio", min=0.8, max=1.25),
        Rule(metric="cumulative_parity_loss", max=0.2),
        Rule(metric="theil_index", max=0.1),
        Rule(metric="specificity", min=0.8),
    ],
    ids=lambda rule: rule.metric,
)
def test_the_gradient_is_that_of_the_merit(rule, classes):
    random = np.random.default_rng(0)
    y, sex = random.integers(0, classes, 3000), random.choice(["F", "M", None], 3000, p=[0.48, 0.48, 0.04])
    shares = np.exp(2 * np.eye(classes)[y] + random.normal(size=(3000, classes))).T
    shares[1] *= np.where(sex == "F", 0.5, 1)
    shares /= shares.sum(axis=0)
    policy = rules(attributes=[Attribute(name="sex", reference="M")], rules=[rule], favourable="0")
    goal = goal_for(sex, y, shares.argmax(axis=0), policy, classes=list("012"[:classes]))
    step = np.zeros_like(shares)
    step[1] = 1e-4 * random.random(3000) * np.where(sex == "F", 1, 0.2)
    step[0] = -step[1]
    (value, slope), (moved, _) = goal.blurred_utility(shares, 1), goal.blurred_utility(shares + step, 1)
    assert (slope * step).sum() == pytest.approx(moved - value, rel=0.02)
    assert value < goal.blurred_utility(shares, 0)[0]


def test_the_worst_value_is_the_gates():
    sex, y, decisions = decided(20_000, np.random.default_rng(2), (0.7, 0.85))
    policy = rules(attributes=[Attribute(name="sex", reference="M")], favourable="0")
    checks = decide(Evidence.from_rows({"sex": sex.tolist()}, y, decisions), policy).checks
    expected = {check.metric: check.value for check in checks if check.reference}
    assert goal_for(sex, y, decisions, policy).assess(decisions).worst == pytest.approx(expected, abs=1e-3)
