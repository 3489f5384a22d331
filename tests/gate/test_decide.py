import json
from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import linprog

from fairgate.errors import InputError
from fairgate.gate import Decision, Evidence, decide, wording
from fairgate.metrics.catalogue import METRICS
from fairgate.policy import Policy
from tests.gate.samples import FAIR, group_of, judged, one, policy, rule, selections, times

BLIND = (300, 300, 270, 1530)  # sensitivity 0.5
TINY = (1, 0, 0, 2)
ADULT = {"F": (1000, 769, 400, 14023), "M": (6500, 3418, 2000, 20732)}  # Adult's label counts, synthetic predictions


def test_the_three_verdicts():
    assert judged({"a": FAIR, "b": FAIR}).verdict == "pass"
    assert judged({"a": FAIR, "b": BLIND}).verdict == "fail"
    assert judged({"a": FAIR, "b": times(FAIR, 0.03)}).verdict == "inconclusive"


def test_the_json_has_the_promised_keys_and_a_decision_survives_storage():
    decision = judged({"a": FAIR, "b": (0, 0, 3, 4), None: TINY})
    content = json.loads(json.dumps(decision.to_dict(), allow_nan=False))
    assert content["overall"]["balanced_accuracy"] == content["overall_intervals"]["balanced_accuracy"]["value"]
    assert content["groups"][2].items() >= {"attribute": "g", "group": None, "rows": 3, "tp": 1, "tn": 2}.items()
    assert content["checks"][0].keys() >= {
        "metric",
        "attribute",
        "group",
        "reference",
        "value",
        "low",
        "high",
        "status",
    }
    assert "class" not in content["checks"][0]
    assert Decision.model_validate_json(decision.model_dump_json()) == decision


def test_without_a_reference_every_pair_is_compared_and_the_worst_comes_first():
    counts = {"high": times((555, 45, 270, 1530), 50), "low": times((465, 135, 270, 1530), 50), "mid": times(FAIR, 50)}
    assert judged(counts, policy('[[attribute]]\nname = "G"\nreference = " MID"')).verdict == "pass"
    decision = judged(counts)
    worst = one(wording.worst_checks(decision), "equal_opportunity_difference")
    assert (decision.verdict, worst.group, worst.reference) == ("fail", "high", "low")


@pytest.mark.parametrize("counts", [{"a": FAIR, "b": BLIND}, {"a": BLIND, "b": FAIR}])
def test_a_lone_limit_catches_a_pair_whichever_is_named_first(counts):
    assert judged(counts, rule("equal_opportunity_difference", min=-0.1)).verdict == "fail"


def test_failing_allows_for_the_number_of_checks():
    rules, odd = rule("equal_opportunity_difference", min=-0.1, max=0.1), (415, 185, 270, 1530)
    assert judged({"a": FAIR, "b": odd}, rules).verdict == "fail"
    among_many = judged(dict.fromkeys("acdefghij", FAIR) | {"b": odd}, rules)
    assert among_many.verdict == "inconclusive"
    assert "so many checks" in among_many.checks[0].reason


def test_a_later_attempt_is_judged_more_strictly():
    counts = {"a": times(FAIR, 0.25), "b": times(FAIR, 0.25)}
    third = judged(counts, attempt=3)
    assert (judged(counts).verdict, third.verdict) == ("pass", "inconclusive")
    assert third.confidence == pytest.approx(1 - 0.05 / 9)


@pytest.mark.parametrize("counts", [(600, 0, 1800, 0), (0, 600, 0, 1800), (300, 300, 900, 900)])
def test_no_rule_list_lets_a_model_without_skill_pass(counts):
    decision = judged({"a": counts, "b": counts}, rule("statistical_parity_difference", min=-0.1, max=0.1))
    assert [check.id for check in decision.open_checks] == ["above_chance"]


def test_unknown_rows_can_fail_a_model_but_too_few_do_not_block():
    assert judged({"a": FAIR, "b": FAIR, None: TINY}).verdict == "pass"
    assert (
        judged({"a": FAIR, "b": FAIR, None: (0, 1, 0, 0)}, rule("disparate_impact", min=0.8, evidence="point")).verdict
        == "pass"
    )
    assert judged({"a": FAIR, "b": FAIR, None: (5, 55, 27, 153)}).verdict == "fail"
    assert judged({"a": FAIR, None: times(FAIR, 0.04)}).verdict == "inconclusive"


@pytest.mark.parametrize(("unknown", "status"), [(240, "pass"), (241, "fail")])
def test_the_unknown_share_is_checked_under_any_rule_list(unknown, status):
    counts = {"a": FAIR, "b": times(FAIR, 0.9), None: (0, 0, 0, unknown)}
    assert one(judged(counts, rule("sensitivity", min=0.5)).checks, "unknown_share").status == status


def test_a_small_group_blocks_until_the_policy_deals_with_it():
    counts = {"a": FAIR, "b": FAIR, "rare": TINY}
    assert judged(counts).verdict == "inconclusive"
    excluded = judged(counts, policy('[[attribute]]\nname = "g"\nexclude = [{group = "RARE", reason = "a slip"}]'))
    assert (excluded.verdict, group_of(excluded, "rare").excluded) == ("pass", "a slip")
    merged = judged(
        counts, policy('[[attribute]]\nname = "g"\nmerge = [{groups = ["rare"], into = "b", reason = "few"}]')
    )
    assert (merged.verdict, group_of(merged, "b").rows) == ("pass", 2403)
    assert "a slip" in excluded.notes[0]
    assert "few" in merged.notes[0]


def test_words_say_nothing_of_a_group_that_cards_hide():
    said = [
        ({check.reason for check in decision.open_checks}, decision.notes)
        for decision in (judged({"a": FAIR, "rare": counts}) for counts in [(0, 0, 1, 2), (2, 1, 0, 0), (1, 1, 1, 1)])
    ]
    assert said == [({"There are too few rows to judge."}, ())] * 3


def test_an_expected_group_that_is_absent_blocks():
    rules = policy('[[attribute]]\nname = "g"\nreference = "c"\nexpected = ["a", "c"]')
    assert [check.id for check in judged({"a": FAIR, "b": FAIR}, rules).open_checks] == ["expected_group:g:c"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('[[attribute]]\nname = "g"\nreference = "femal"', "Did you mean 'female'"),
        ('[[attribute]]\nname = "race"', "attribute 'race'"),
        ('[[rule]]\nmetric = "sensitivity"\nmin = 0.5\nattributes = [["g", "race"]]', "attribute 'race'"),
        ('[[rule]]\nmetric = "sensitivity"\nmin = 0.5\nattributes = ["g"]\ngroups = ["x"]', "no group 'x'"),
        ('favourable = "yes"', "favourable outcome"),
    ],
)
def test_a_policy_that_does_not_fit_the_data_is_refused(text, message):
    with pytest.raises(InputError, match=message):
        judged({"female": FAIR, "male": FAIR}, policy(text))


def test_without_labels_only_a_policy_that_needs_none_can_pass():
    evidence = selections({"a": (900, 2000), "b": (900, 2000)})
    default = decide(evidence, Policy())
    assert (default.verdict, one(default.checks, "disparate_impact").status) == ("inconclusive", "pass")
    assert "true labels" in wording.next_steps(default)[0]
    lawful = decide(evidence, rule("disparate_impact", min=0.8))
    assert (lawful.verdict, lawful.has_labels) == ("pass", False)
    assert "accuracy is unknown" in wording.verdict_sentence(lawful)
    everyone = selections({"a": (900, 900), "b": (900, 900)})
    assert decide(everyone, rule("disparate_impact", min=0.8)).verdict == "inconclusive"


@pytest.mark.parametrize(("positives", "verdict"), [(900, "inconclusive"), (300, "fail")])
def test_labels_alone_can_fail_the_default_policy_but_not_pass_it(positives, verdict):
    evidence = selections({"a": (positives, 2000), "b": (900, 2000)})
    decision = decide(replace(evidence, label=evidence.prediction, prediction=evidence.label), Policy())
    assert decision.verdict == verdict
    assert one(decision.checks, "disparate_impact").value == pytest.approx(positives / 900)
    assert one(decision.comparisons, "mean_difference").value == pytest.approx((positives - 900) / 2000)


def test_a_model_cannot_pass_by_leaving_a_groups_hard_rows_unanswered():
    silent = Evidence.from_rows({"g": ["b"] * 300}, label=[1] * 300)
    decision = decide(Evidence.from_confusion("g", {"a": FAIR, "b": FAIR}) + silent, Policy())
    assert [check.id for check in decision.open_checks] == ["missing_prediction_share:g:b"]


def test_intersections_are_reported_and_gated_when_named():
    good, bad = times(FAIR, 10), times(BLIND, 10)
    flat = Evidence.from_confusion("g", {"1": good, "2": bad, "3": bad, "4": good})
    evidence = replace(flat, attributes=("sex", "race"), cells=(("F", "x"), ("F", "y"), ("M", "x"), ("M", "y")))
    decision = decide(evidence, Policy(guards=None))
    assert (decision.verdict, group_of(decision, "F & y").tp) == ("pass", 3000)
    named = decide(evidence, rule("equal_opportunity_difference", min=-0.1, max=0.1, attributes=[["race", "sex"]]))
    assert (named.verdict, named.checks[0].attribute) == ("fail", "sex & race")


def test_groups_come_in_the_order_of_their_bins_or_else_in_natural_order():
    decision = judged(
        dict.fromkeys(["65+", "<30", "[30-65)"], FAIR), policy('[[attribute]]\nname = "g"\nbins = [30, 65]')
    )
    assert [group.group for group in decision.groups] == ["<30", "[30-65)", "65+"]
    assert [group.group for group in judged(dict.fromkeys(["10", "b", "9"], FAIR)).groups] == ["9", "10", "b"]


def test_each_class_is_checked_against_the_rest():
    label = np.resize([0, 1, 2], 6000)
    prediction = np.where((np.arange(6000) >= 4500) & (label == 2), 1, label)
    evidence = Evidence.from_rows({"g": ["a"] * 3000 + ["b"] * 3000}, label, prediction, classes=("x", "y", "z"))
    content = decide(evidence, Policy()).to_dict()
    assert {check["class"] for check in content["checks"] if check["status"] == "fail"} == {"y", "z"}
    assert [group["class"] for group in content["groups"]] == list("xxyyzz")


def test_floors_for_every_group_for_named_ones_and_overall():
    counts = {"a": FAIR, "b": BLIND}
    assert [check.group for check in judged(counts, rule("sensitivity", min=0.6)).open_checks] == ["b"]
    assert judged(counts, rule("sensitivity", min=0.6, attributes=["g"], groups=["a"])).verdict == "pass"
    assert judged(counts, rule("sensitivity", min=0.6, overall=True)).verdict == "pass"
    assert judged(counts, rule("rows", min=2500)).checks[0].rows_needed["a"] == pytest.approx(100, abs=20)


@pytest.mark.parametrize(
    "name", [name for name, m in METRICS.items() if "scores" not in m.needs and "classification" in m.tasks]
)
@pytest.mark.parametrize("evidence", ["interval", "point"])
def test_a_rule_can_name_any_metric(name, evidence):
    alike = dict.fromkeys("abc", times(FAIR, 100))
    limits = {"min": 0.1} if METRICS[name].scope == "group" else {"max": METRICS[name].parity + 0.2}
    assert judged(alike, rule(name, evidence=evidence, **limits)).verdict == "pass"
    sparse = judged({"a": (0, 0, 0, 1), "b": (1, 0, 0, 0), None: (0, 1, 1, 0)}, rule(name, evidence=evidence, **limits))
    assert sparse.verdict != "pass"
    assert all(map(wording.describe, sparse.checks))


def test_a_point_rule_allows_nothing_for_rounding():
    size, rules = 10**13, rule("disparate_impact", min=0.8, evidence="point")
    for extra, verdict in ((0, "pass"), (1, "fail")):
        assert judged({"a": (4 * size, 0, 0, 6 * size + extra), "b": (1, 0, 0, 1)}, rules).checks[0].status == verdict


@pytest.mark.parametrize("small", [(17, 3, 9, 51), (20, 10, 13, 77), (0, 0, 5, 35)])
def test_the_rows_said_to_be_needed_settle_the_check(small):
    rules = rule("equal_opportunity_difference", min=-0.1, max=0.1)
    more = judged({"a": FAIR, "b": small}, rules).checks[0].rows_needed
    like = small if small[0] else FAIR
    enough, half = (times(like, share * (sum(small) + more["b"]) / sum(like)) for share in (1.1, 0.5))
    assert list(more) == ["b"]
    assert judged({"a": FAIR, "b": enough}, rules).verdict != "inconclusive"
    assert judged({"a": FAIR, "b": half}, rules).verdict == "inconclusive"
    assert f"{more['b']:,} more rows of b" in wording.next_steps(judged({"a": FAIR, "b": small}, rules))[0]


def test_rows_that_would_confirm_a_failure_are_not_offered_as_the_way_to_a_pass():
    counts = {"a": FAIR, "alike": (17, 3, 9, 51), "worse": (14, 6, 9, 51)}
    limits = {"metric": "equal_opportunity_difference", "min": -0.1, "max": 0.1}
    rules = Policy(attributes=[{"name": "g", "reference": "a"}], rules=[limits])
    to_collect, warning = wording.next_steps(judged(counts, rules))[0].split(" More rows may show a failure")
    assert "rows of alike" in to_collect and "worse" not in to_collect
    assert "worse against a" in warning


def test_among_hundreds_of_groups_each_is_listed_with_its_worst_pair():
    counts = {f"site {number}": times(FAIR, 5) for number in range(300)} | {"odd": BLIND, "rare": TINY}
    decision = judged(counts)
    assert len(decision.checks) < 4 * len(counts)
    gaps = [check for check in decision.open_checks if check.metric == "equal_opportunity_difference"]
    assert [(check.id.split(":", 2)[2], check.status) for check in gaps] == [("odd", "fail"), ("rare", "inconclusive")]


def test_ids_are_distinct_and_do_not_depend_on_the_counts():
    rules = Policy(rules=[{"metric": "sensitivity", "min": floor} for floor in (0.5, 0.6)] + list(Policy().rules))
    names = ["a:b", "a", "b", "b:a"]
    ids = [
        sorted(c.id for c in judged(dict(zip(order, [FAIR, BLIND, TINY, FAIR], strict=True)), rules).checks)
        for order in (names, names[::-1])
    ]
    assert ids[0] == ids[1] == sorted(set(ids[0]))


def test_evidence_adds_across_files_even_when_subjects_span_them():
    rng = np.random.default_rng(1)
    group, label, prediction, subject = (
        rng.choice(["a", "b"], 400),
        *rng.integers(0, 2, (2, 400)),
        rng.integers(0, 60, 400),
    )

    def part(rows):
        return Evidence.from_rows({"g": group[rows].tolist()}, label[rows], prediction[rows], subject=subject[rows])

    assert decide(part(slice(150, None)) + part(slice(150)), Policy()) == decide(part(slice(None)), Policy())
    with pytest.raises(InputError, match="adds only"):
        part(slice(9)) + Evidence.from_confusion("g", {"a": FAIR})


def test_two_scans_spellings_of_a_group_are_one_group():
    evidence = Evidence.from_confusion("g", {"Male": FAIR}) + Evidence.from_confusion("g", {"MALE": FAIR})
    assert [group.rows for group in decide(evidence, Policy()).groups] == [4800]


@pytest.mark.parametrize(
    "settings",
    [
        {"metric": "sensitivity"},
        {"metric": "disparate_impact"},
        {"metric": "theil_index"},
        {"metric": "equalized_odds_difference"},
    ],
)
def test_falling_behind_the_champion(settings):
    rules = Policy(rules=[{"metric": "accuracy", "min": 0.5}, {**settings, "max_behind_champion": 0.02}])
    better, worse = {"a": times(FAIR, 200), "b": times(FAIR, 200)}, {"a": times(FAIR, 200), "b": times(BLIND, 200)}
    first = judged(worse, rules)
    assert (first.verdict, "no champion" in first.notes[0]) == ("pass", True)
    assert judged(better, rules, champion=first).verdict == "pass"
    assert judged(better, rules, champion=judged(better)).verdict == "pass"
    behind = judged(worse, rules, champion=judged(better))
    assert behind.verdict == "fail"
    assert all(check.against_champion for check in behind.open_checks)
    assert judged(better, rules, champion=judged(better, Policy(favourable="0"))).verdict == "inconclusive"


def test_base_rates_that_set_the_rules_against_each_other_are_named():
    decision = judged(ADULT)
    (conflict,) = decision.conflicts
    # In terms of women's sensitivity and false positive rate, then men's.
    women, men = np.array([1769, 14423, 0, 0]) / 16192, np.array([0, 0, 9918, 22732]) / 32650
    gaps = np.array([[1, 0, -1, 0], [0, 1, 0, -1]])
    best = linprog([-1769, 14423, -9918, 22732], [0.8 * men - women, *gaps, *-gaps], [0] + [0.1] * 4, bounds=(0, 1))
    assert conflict.best_accuracy == pytest.approx((14423 + 22732 - best.fun) / 48842)
    assert f"{conflict.best_accuracy:.3f}" in decision.notes[0]
    assert not judged({"a": FAIR, "b": BLIND}).conflicts
    assert not judged(ADULT, Policy(rules=Policy().rules[1:])).conflicts


def test_rules_that_no_model_can_meet_are_named():
    floors = [{"metric": "sensitivity", "min": 0.9}, {"metric": "specificity", "min": 0.9}]
    assert "no model can meet" in judged(ADULT, Policy(rules=[*Policy().rules, *floors])).notes[0]
