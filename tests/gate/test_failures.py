"""Which changes of policy lift a failure."""

import pytest

from fairgate.gate import Evidence, decide
from fairgate.gate.failures import still_fails
from fairgate.policy import Policy

FAIR = (850, 150, 100, 900)
EVIDENCE = Evidence.from_confusion("race", {"A": FAIR, "B": (450, 550, 100, 900), "C": FAIR, "D": FAIR})
RULE = {"metric": "equal_opportunity_difference", "min": -0.1, "max": 0.1}
OTHER_RULE = {"metric": "false_positive_rate_difference", "min": -0.1, "max": 0.1}


def policy(rules=(RULE,), race=(), data=(), **settings):
    attribute = {"name": "race", "reference": "A", **dict(race)}
    return Policy.parse({"attribute": [attribute], "rule": rules, "data": {"label": "y", **dict(data)}, **settings}, "")


def stands(now):
    decision = decide(EVIDENCE, policy())
    (check,) = decision.open_checks
    return still_fails(check, decision, policy(), now)


@pytest.mark.parametrize(
    "now",
    [
        policy(),
        policy([RULE, OTHER_RULE]),
        policy([RULE | {"min": -0.2}]),  # the gap is 0.4
        policy([RULE | {"max": 0.9}]),
        policy([RULE | {"evidence": "point"}]),
        policy(confidence=0.6, max_unknown_share=0.5, protected_attributes_at_decision="allow", favourable=0),
        policy(race={"name": "RACE", "reference": "a"}),
        policy(race={"reference": "B"}),
        policy(race={"reference": None}),
        policy(race={"exclude": [{"group": "C", "reason": "Few."}]}),
        policy(race={"merge": [{"groups": ["C", "D"], "into": "E", "reason": "Few."}]}),
        policy(data={"subject": "person", "positive": "1"}),
    ],
)
def test_a_change_that_leaves_the_check_broken_lifts_nothing(now):
    assert stands(now)


@pytest.mark.parametrize(
    "now",
    [
        policy([OTHER_RULE]),
        policy([RULE | {"min": -0.5}]),
        policy(race={"exclude": [{"group": "b", "reason": "Out of scope."}]}),
        policy(race={"merge": [{"groups": ["B", "C"], "into": "B", "reason": "One group."}]}),
        policy(race={"name": "sex"}),
        policy(data={"weight": "w"}),
        policy(data={"label": "z"}),
    ],
)
def test_loosening_that_very_check_lifts_it(now):
    assert not stands(now)
