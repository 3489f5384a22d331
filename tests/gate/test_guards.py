"""The default guards, the comparison with the champion in pairs, and labels that are missing unevenly."""

from dataclasses import replace

import numpy as np
import pytest

from fairgate.gate import MISSING, Evidence, decide
from fairgate.policy import Policy, Rule, loosened
from fairgate.policy.model import Guards


def crossed(first, second):
    flat = Evidence.from_confusion("g", {"1": first, "2": second, "3": second, "4": first})
    return replace(flat, attributes=("sex", "race"), cells=(("F", "x"), ("F", "y"), ("M", "x"), ("M", "y")))


def failed(decision):
    return {(check.metric, check.attribute) for check in decision.checks if check.status == "fail"}


def test_intersections_fail_when_shown_to_differ_by_twice_the_limit_and_never_block():
    assert failed(decide(crossed((600, 2400, 350, 6650), (2940, 60, 350, 6650)), Policy())) == {
        ("equal_opportunity_difference", "sex & race")
    }
    assert decide(crossed((2250, 750, 350, 6650), (2700, 300, 350, 6650)), Policy()).verdict == "pass"
    tiny = Evidence.from_confusion("g", {"1": (0, 2, 0, 1), **dict.fromkeys("234", (2700, 300, 350, 6650))})
    assert (
        decide(replace(tiny, attributes=("sex", "race"), cells=crossed(*[(1,) * 4] * 2).cells), Policy()).verdict
        == "pass"
    )


@pytest.mark.parametrize(("favourable", "order", "metric"), [("0", 1, "positive"), ("1", -1, "negative")])
def test_a_rare_unwanted_outcome_may_not_fall_wrongly_on_one_group(favourable, order, metric):
    def judged(wrongly, cases=400):
        counts = {
            "F": (0.85 * cases, 0.15 * cases, wrongly, 19_600 - wrongly),
            "M": (0.85 * cases, 0.15 * cases, 98, 19_502),
        }
        evidence = Evidence.from_confusion("sex", {group: row[::order] for group, row in counts.items()})
        return decide(evidence, Policy(favourable=favourable))

    assert failed(judged(1530)) == {(f"false_{metric}_rate_ratio", "sex")}
    assert judged(300).verdict == "pass"  # three times as often, but not shown to be more
    assert judged(1530, cases=20_000).verdict == "pass"  # the outcome is common, so disparate impact guards it


def test_a_policy_with_its_own_rules_has_only_the_guards_that_it_lists_and_dropping_one_loosens_it():
    own = Policy(rule=[Rule(metric="disparate_impact", min=0.8)])
    assert (own.guards, Policy().guards) == (None, Guards())
    for looser in (None, Guards(intersections=False), Guards(max_behind_champion=0.1), Guards(rare_harm_ratio=4)):
        assert loosened(Policy(), Policy(guards=looser)) and not loosened(Policy(guards=looser), Policy())


def contest(random, rows, lag, disagreement=0.04, people=None, weighted=False):
    """The champion is right 85% of the time, and the challenger `lag` less. A person's rows are all alike."""
    people = people or rows
    label, sex, draw = random.integers(0, 2, people), random.choice(["F", "M"], people), random.random(people)
    right = draw < 0.85
    ours = np.where(right, draw >= lag + disagreement, draw < 0.85 + disagreement)
    who = np.arange(rows) % people
    weight = random.lognormal(0, 0.7, people)[who] if weighted else None
    return Evidence(
        ("sex",),
        (("F",), ("M",)),
        ("0", "1"),
        (sex == "M")[who] * 1,
        label[who],
        np.where(ours, label, 1 - label)[who],
        np.ones(rows, dtype=np.int64),
        weight=weight,
        weight_squared=None if weight is None else weight**2,
        subject=who if people < rows else None,
        champion=np.where(right, label, 1 - label)[who],
    )


def lag_checks(evidence, policy, **options):
    champion = decide(replace(evidence, prediction=evidence.champion, champion=None), policy)
    return [check for check in decide(evidence, policy, champion=champion, **options).checks if check.against_champion]


def test_the_same_decisions_are_no_lag_in_any_metric():
    evidence = contest(np.random.default_rng(0), 4000, 0, 0)
    metrics = ("balanced_accuracy", "positive_predictive_value", "disparate_impact", "equal_opportunity_difference")
    rules = [Rule(metric="disparate_impact", min=0.5), *(Rule(metric=m, max_behind_champion=0.01) for m in metrics)]
    checks = lag_checks(evidence, Policy(rule=rules))
    assert len(checks) == 6 and {(check.value, check.status) for check in checks} == {(0, "pass")}


@pytest.mark.parametrize(
    "world",
    [
        {"rows": 300},
        {"rows": 3000},
        {"rows": 3000, "people": 500},
        {"rows": 1000, "weighted": True},
        {"rows": 200, "disagreement": 0},
    ],
)
def test_a_lag_at_the_limit_seldom_passes_or_fails(world):
    rules = [Rule(metric="balanced_accuracy", overall=True, min=0.55, max_behind_champion=0.03)]
    random = np.random.default_rng(1)
    statuses = [lag_checks(contest(random, lag=0.03, **world), Policy(rule=rules))[0].status for _ in range(150)]
    assert statuses.count("pass") <= 11 and statuses.count("fail") <= 11  # 5%, and this sample's noise


def test_the_guard_fails_a_model_far_behind_a_champion_that_meets_the_policy():
    random = np.random.default_rng(0)
    far, few = contest(random, 8000, 0.1), contest(random, 60, 0.06)
    assert [check.status for check in lag_checks(far, Policy())] == ["fail"]
    assert lag_checks(far, Policy(), champion_meets_policy=False) == []
    assert [check.is_excused for check in lag_checks(few, Policy(), champion_meets_policy=True)] == [True]


def observed(keep, gap=0.2, rows=40_000, seed=0, policy=None):
    random = np.random.default_rng(seed)
    woman, ill = random.random(rows) < 0.5, random.random(rows) < 0.3
    flagged = random.random(rows) < np.where(ill, 0.9 - gap * woman, 0.1 + gap / 8 * woman)
    label = np.where(random.random(rows) < keep(woman, ill, flagged), ill, MISSING)
    return decide(Evidence.from_rows({"sex": np.where(woman, "F", "M").tolist()}, label, flagged), policy or Policy())


@pytest.mark.parametrize(
    "keep",
    [
        lambda woman, ill, flagged: np.where(flagged, 1, 0.02),
        lambda woman, ill, flagged: np.where(flagged, 0.08, 0.01),
        lambda woman, ill, flagged: np.where(woman & ~flagged, 0.3, 1),
        lambda woman, ill, flagged: np.where(woman & ill & ~flagged, 0.3, 1),  # only 8% of unflagged women lack one
    ],
)
def test_labels_that_are_missing_unevenly_cannot_pass_a_model(keep):
    assert "label_coverage:sex" in [check.id for check in observed(keep).open_checks]


def test_labels_missing_at_random_or_too_seldom_to_matter_hold_nothing_back():
    assert [observed(lambda *_: 0.5, 0, 12_000, seed).verdict for seed in range(40)].count("pass") >= 39
    assert observed(lambda woman, *_: np.where(woman, 0.998, 1), 0).verdict == "pass"
    on_outcomes = Policy(rule=[Rule(metric="disparate_impact", min=0.8)])
    assert observed(lambda woman, ill, flagged: np.where(flagged, 1, 0.1), 0, policy=on_outcomes).verdict == "pass"


@pytest.mark.parametrize("favourable", [False, 0, "0.0", "FALSE"])
def test_the_favourable_value_is_found_in_any_spelling(favourable):
    evidence = Evidence.from_confusion("g", dict.fromkeys("ab", (80, 20, 10, 90)))
    assert decide(evidence, Policy(favourable=favourable)).favourable == "0"
