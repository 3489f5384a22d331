import numpy as np
import pandas as pd
import pytest

import fairgate
from benchmarks.probable_groups import DESIGNS, misses
from fairgate.errors import InputError
from fairgate.policy import Policy, loosened

COLUMNS = {"Black": "p_black", "White": "p_white"}
FOUR_FIFTHS = {"metric": "disparate_impact", "min": 0.8, "max": 1.25}


def applicants(rows=30_000, ratio=1.0, seed=0, known=0.0):
    """Synthetic. Black applicants are approved `ratio` times as often, and the probabilities are calibrated."""
    random = np.random.default_rng(seed)
    p = random.beta(0.5, 1.2, rows)
    race = pd.Series(np.where(random.random(rows) < p, "Black", "White"))
    approved = random.random(rows) < np.where(race == "Black", 0.6 * ratio, 0.6)
    columns = {"race": race.where(random.random(rows) < known), "truth": race, "approved": approved * 1}
    return pd.DataFrame(columns | {"p_black": p, "p_white": 1 - p, "sex": random.choice(["F", "M"], rows)})


def policy(rule=FOUR_FIFTHS, others=(), **race):
    attribute = {"name": "race", "reference": "White", "probabilities": COLUMNS} | race
    return Policy.parse({"attribute": [attribute, *({"name": name} for name in others)], "rule": [rule]}, "policy")


def audit(rows, rules=None, **options):
    return fairgate.audit(rows, prediction="approved", policy=rules or policy(), **options)


def test_north_carolinas_estimates(real_data):
    rows = pd.read_csv(real_data / "nc_bisg.csv.gz").rename(columns={"turnout": "approved"})
    rule = {"metric": "statistical_parity_difference", "min": -0.1}
    rules = policy(rule, probabilities={"black": "p_black"}, reference="not black")
    estimated, known = (audit(each, rules).decision.checks[0] for each in (rows.drop(columns="race"), rows))
    assert (estimated.bracket.weighted, estimated.bracket.linear) == pytest.approx((-0.010496, -0.029879), abs=1e-6)
    assert known.value == pytest.approx(-0.037205, abs=1e-6) and estimated.low < known.value < estimated.high
    b = rows["p_black"]
    assert estimated.bracket.weighted == pytest.approx(estimated.value * b.var(ddof=0) / (b.mean() * (1 - b.mean())))


def test_a_model_that_the_workarounds_pass_does_not_pass():
    rows = applicants(ratio=0.7)
    likeliest = rows.assign(race=np.where(rows["p_black"] > 0.5, "Black", "White"))
    assert audit(likeliest, policy(probabilities={})).decision.checks[0].value > 0.8
    result = audit(rows.drop(columns="race"))
    check = result.decision.checks[0]
    assert check.bracket.linear < 0.8 < check.bracket.weighted and result.verdict == "inconclusive"
    assert "Collect the group itself" in check.reason and "calibrated" in " ".join(result.decision.notes)
    assert (audit(applicants()).verdict, audit(applicants(ratio=0.3)).verdict) == ("pass", "fail")


def test_known_groups_narrow_the_bracket_down_to_the_plain_figure():
    checks = [audit(applicants(ratio=0.7, known=share)).decision.checks[0] for share in (0, 0.7, 1)]
    plain = audit(applicants(ratio=0.7, known=1), policy(probabilities={})).decision.checks[0]
    assert checks[0].high > 0.8 > checks[1].high > checks[2].high and checks[1].status == "fail"
    assert checks[2].value == pytest.approx(plain.value) and checks[2].low == pytest.approx(plain.low, abs=0.003)


@pytest.mark.parametrize("blur", [0, 0.002])
def test_probabilities_that_tell_nobody_apart_pass_nothing(blur):
    rows = applicants(ratio=0.5)
    rows["p_black"] = 0.3 + blur * (rows["p_black"] - 0.3)
    assert audit(rows.assign(p_white=1 - rows["p_black"])).verdict == "inconclusive"


def test_known_groups_expose_probabilities_that_are_wrong():
    rows = applicants(known=0.1)
    assert audit(rows).verdict == "pass"
    swapped = rows.assign(p_black=rows["p_white"], p_white=rows["p_black"])
    shuffled = rows.assign(**{name: rows[name].to_numpy()[::-1] for name in COLUMNS.values()})
    for wrong in (swapped, shuffled):
        assert [check.metric for check in audit(wrong).decision.open_checks] == ["probability_calibration"]
    chance = 0.6 - 0.2 * (rows["truth"] == "Black") + 0.2 * rows["p_black"]
    opposed = rows.assign(approved=np.random.default_rng(1).random(len(rows)) < chance)
    assert [check.metric for check in audit(opposed).decision.open_checks] == ["bracket_assumption"]


def test_other_attributes_stay_exact_and_intersections_are_estimated():
    rows = applicants()
    rows.loc[(rows["truth"] == "Black") & (rows["sex"] == "F") & (rows.index % 2 == 0), "approved"] = 0
    decision = audit(rows, policy(FOUR_FIFTHS | {"attributes": [["race", "sex"]]}, ["sex"])).decision
    rates = {group.group: group.metrics["selection_rate"].value for group in decision.groups}
    assert rates["F"] == pytest.approx(rows["approved"][rows["sex"] == "F"].mean())
    assert (rates["Black & F"], rates["Black & M"]) == pytest.approx(
        (0.3, 0.6), abs=0.03
    ) and decision.verdict != "pass"
    assert sum(group.rows for group in decision.groups if group.attribute == "race") == len(rows)


def test_rows_with_neither_a_group_nor_probabilities_are_unknown():
    rows = applicants()
    rows.loc[:2999, list(COLUMNS.values())] = np.nan
    (check,) = audit(rows).decision.open_checks
    assert (check.metric, check.value) == ("unknown_share", 0.1)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"p_black": 45.0, "p_white": 55.0}, "'p_black' is not a number from 0 to 1"),
        ({"p_black": -0.1, "p_white": 1.1}, "'p_black' is not a number from 0 to 1"),
        ({"p_black": 0.4, "p_white": 0.4}, "do not sum to about 1"),
        ({"race": "B"}, "holds 'B', which the probabilities do not name"),
    ],
)
def test_unsound_probabilities_are_named(change, message):
    with pytest.raises(InputError, match=message):
        audit(applicants(100).assign(**change))


def test_the_policy_controls_the_columns_and_refuses_what_cannot_be_estimated():
    assert "probabilities change" in loosened(policy(probabilities={}), policy())[0]
    for rule in ({"metric": "auroc_difference", "max": 0.1}, FOUR_FIFTHS | {"within": "sex"}):
        with pytest.raises(InputError, match="cannot be judged from probabilities"):
            policy(rule)


@pytest.mark.parametrize("design", DESIGNS)
def test_bounds_hold_where_the_assumption_does(design):
    found = np.array([misses(name, design, 2000, 0.3, 120) for name in ("by the group", "by its probability")])
    assert 0 < found[:, :-1].mean() <= 0.03 and found.max() <= 0.08  # the benchmark's 2,000 studies hold each to 5.5%


def test_a_column_of_likeliest_groups_is_not_taken_for_the_truth():
    rows = applicants(ratio=0.75)
    (check,) = audit(rows.assign(race=np.where(rows["p_black"] > 0.5, "Black", "White"))).decision.open_checks
    assert "likeliest group" in check.reason
