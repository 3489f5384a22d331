"""`plan` before there is data, and `foresee` once there are labels."""

import json

import numpy as np
import pytest

from benchmarks.error_rates import whole_policy
from benchmarks.simulation import DESIGNS, Population
from fairgate import tables
from fairgate.errors import InputError
from fairgate.gate import Evidence, plan, preflight
from fairgate.gate.power.planning import needs_cross_fitting
from fairgate.policy import Attribute, Policy
from tests.gate.samples import policy, rule

G = '[[attribute]]\nname = "g"\n'


def labels(counts):
    """From each group's (positives, rows)."""
    groups = [group for group, (_, rows) in counts.items() for _ in range(rows)]
    return Evidence.from_rows({"g": groups}, np.concatenate([np.arange(rows) < hits for hits, rows in counts.values()]))


@pytest.mark.parametrize(("groups", "prevalence", "power"), [(2, 0.25, 0.9), (4, 0.1, 0.8)])
def test_the_planned_rows_give_about_the_power_asked_for(groups, prevalence, power):
    rows = plan(groups, prevalence=prevalence, power=power).by_group["group 1"]
    fair, rng = [Population.of(DESIGNS["plain"], prevalence, 0.85, 0.15)] * groups, np.random.default_rng(0)
    assert whole_policy(fair, rows, rng, 3000)["pass"] > power - 0.02
    assert whole_policy(fair, int(0.7 * rows), rng, 3000)["pass"] < power


def test_a_plan_follows_the_policy_the_shares_and_the_attempt():
    usual = plan().rows
    assert plan(policy=rule("equal_opportunity_difference", min=-0.05, max=0.05)).rows > 3 * usual
    assert plan({"a": 0.9, "b": 0.1}).rows > 2 * usual
    assert plan(attempt=3).rows > usual
    assert "AUROC" in plan(policy=rule("auroc", min=0.7)).notes[0]


def test_the_command_prints_a_plan(command):
    outcome = command("plan", "--group", "F=0.6", "--group", "M=0.4", "--prevalence", "0.1", "--json")
    assert (outcome.code, json.loads(outcome.out)) == (0, plan({"F": 0.6, "M": 0.4}, prevalence=0.1).to_dict())
    assert f"About {plan().rows:,} rows" in command("plan").out


def test_the_command_says_when_no_size_is_enough(command):
    outcome = command("plan", "--group", "F=1", "--group", "M=2", "--prevalence", "F=0.11", "--prevalence", "M=0.3")
    assert outcome.code == 3
    assert "Disparate impact: this model breaks it" in outcome.out
    assert "Base rates" in outcome.out


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--groups", 1], "from 2"),
        (["--groups", 10**9], "from 2"),
        (["--prevalence", 25], "prevalence"),
        (["--prevalence", "x=0.1"], "one for each"),
        (["--group", "a=1", "--group", "b=half"], "'half'"),
        (["--group", "a=1", "--group", "b=0"], "shares.b"),
        (["--reference", "nobody"], "'nobody'"),
        (["--power", "nan"], "power"),
    ],
)
def test_the_command_names_bad_input(command, arguments, cause):
    outcome = command("plan", *arguments)
    assert (outcome.code, cause in outcome.err) == (2, True)


def test_ample_groups_with_like_base_rates_meet_no_obstacle():
    assert preflight(labels({"a": (1000, 4000), "b": (1050, 4000)}), Policy()) == []


def test_a_tiny_group_is_advised_to_be_provisional_which_clears_the_obstacle():
    evidence = labels({"a": (1000, 4000), "b": (1000, 4000), 'say "é"\\': (0, 3)})
    (obstacle,) = preflight(evidence, policy(G))
    (marked,) = (policy(G + lines) for lines in obstacle.policy_lines)
    assert "ever to pass" in obstacle.message
    assert (preflight(evidence, marked), marked.attributes[0].is_provisional('say "é"\\')) == ([], True)


def test_cross_fitting_is_for_groups_that_a_hold_out_would_leave_too_few():
    sizes = [[1500, 1500], [300, 20], [90_000, 80_000, 3000], [90_000, 80_000], [90_000, 80_000, 15]]
    assert [needs_cross_fitting([each], 0.3) for each in sizes] == [True, True, True, False, False]
    found = plan(2)
    assert found.rows < found.rows_cross_fitted < found.rows_with_hold_out / 2


def test_only_the_held_out_share_counts_and_no_choice_leaves_one_group():
    evidence = labels({"a": (1000, 4000), "b": (200, 800)})
    (obstacle,) = preflight(evidence, Policy(), share=0.3)
    assert (preflight(evidence, Policy()), obstacle.policy_lines) == ([], ())
    assert "b (800 rows)" in obstacle.message


def test_a_conflict_comes_with_rule_lists_to_choose_between():
    evidence = labels({"a": (400, 4000), "b": (1200, 4000)})
    (obstacle,) = preflight(evidence, Policy())
    errors, outcomes, both = map(policy, obstacle.policy_lines)
    assert (errors.rules, outcomes.rules, both) == (Policy().rules[1:], Policy().rules[:1], Policy())
    assert preflight(evidence, errors) == []


def test_too_many_unknown_rows_and_a_lone_group_are_foreseen():
    unknown, alone = preflight(labels({"a": (1000, 4000), None: (100, 400)}), Policy())
    assert policy(unknown.policy_lines[0]).max_unknown_share > 400 / 4400
    assert "nothing to compare" in alone.message


def test_an_exclusion_must_name_a_group_of_the_whole_data():
    with pytest.raises(InputError, match="Did you mean 'other'"):
        preflight(labels({"a": (9, 20), "other": (9, 20)}), policy(G + 'exclude = [{group = "othr", reason = "few"}]'))


@pytest.mark.parametrize(
    ("file", "label", "positive", "attribute", "words"),
    [
        ("adult", "income", ">50K", "sex", "at best an accuracy of 0.914"),
        ("diabetes130", "readmitted", "<30", "gender", "Unknown/Invalid (3 rows)"),
    ],
)
def test_the_obstacles_of_public_data(real_data, file, label, positive, attribute, words):
    attributes = [Attribute(name=attribute)]
    evidence = tables.count(real_data / f"{file}.csv.gz", tables.Columns(label=label), attributes, positive=positive)
    (obstacle,) = preflight(evidence, Policy(attributes=attributes), share=0.3)
    assert words in obstacle.message
