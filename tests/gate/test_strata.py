import numpy as np
import pandas as pd
import pytest

import fairgate
from benchmarks.strata import DESIGNS, statuses
from fairgate import gate
from fairgate.errors import InputError
from fairgate.policy import Policy, loosened
from fairgate.privacy.disclosure import conceal

# Admissions to Berkeley in 1973 (Bickel, Hammel and O'Connell): admitted and rejected, of women and then of men.
BERKELEY = {
    "A": (89, 19, 512, 313),
    "B": (17, 8, 353, 207),
    "C": (202, 391, 120, 205),
    "D": (131, 244, 138, 279),
    "E": (94, 299, 53, 138),
    "F": (24, 317, 22, 351),
}
FOUR_FIFTHS = {"metric": "disparate_impact", "min": 0.8, "max": 1.25}


def table(counts, times=1):
    cells = [("F", 1), ("F", 0), ("M", 1), ("M", 0)]
    rows = [
        (name, *cell)
        for name, sizes in counts.items()
        for cell, size in zip(cells, sizes, strict=True)
        for _ in range(size * times)
    ]
    return pd.DataFrame(rows, columns=["department", "sex", "admitted"])


def policy(rule=FOUR_FIFTHS, within="department"):
    return Policy.parse(
        {"attribute": [{"name": "sex", "reference": "M"}], "rule": [rule | {"within": within}]}, "policy"
    )


def audit(rows, rules=None, **options):
    return fairgate.audit(rows, prediction="admitted", policy=rules or policy(), **options)


def test_berkeley_passes_within_departments_and_fails_without():
    result = audit(table(BERKELEY))
    pooled = result.decision.checks[0]
    assert (pooled.value, pooled.strata.crude.value) == pytest.approx((1.058307, 0.681830), abs=1e-6)
    assert 0.93 < pooled.low < 0.985 and 1.137 < pooled.high < 1.2  # round Greenland and Robins's one-sided bounds
    assert (pooled.strata.compared, pooled.strata.thin, pooled.strata.unmatched) == (6, 1, 0)
    assert [*pooled.strata.customary.values()] == pytest.approx([1.105343, 0.002071, 0.143826, -0.019283], abs=1e-6)
    assert result.verdict == "pass" and audit(table(BERKELEY), policy(within=None)).verdict == "fail"
    assert any("department stands in for sex" in note for note in result.decision.notes)


def test_a_large_stratum_that_breaks_the_limit_fails_though_the_pool_passes():
    result = audit(table(BERKELEY, times=20))
    failed, pooled = result.decision.checks[:2]
    assert (failed.stratum, failed.value, pooled.status) == ("A", pytest.approx(1.328, abs=1e-3), "pass")
    assert result.verdict == "fail" and "in department A" in gate.wording.describe(failed)


def test_a_sliver_of_overlap_is_no_pass():
    rows = table({"shared": (400, 400, 400, 400), "women": (300, 2700, 0, 0), "men": (0, 0, 4000, 1000)})
    pooled = audit(rows).decision.checks[0]
    assert (pooled.value, pooled.status, pooled.strata.unmatched) == (1, "inconclusive", round(3000 / 3800, 3))
    assert audit(rows[rows["department"] != "shared"]).verdict == "inconclusive"


def test_an_error_rate_is_pooled_over_its_own_rows():
    random = np.random.default_rng(0)
    rows = table(BERKELEY).assign(able=lambda rows: random.random(len(rows)) < 0.3 + 0.4 * rows["admitted"])
    rule = {"metric": "equal_opportunity_difference", "min": -0.1, "max": 0.1}
    rates = rows[rows["able"]].groupby(["sex", "department"])["admitted"].agg(["mean", "size"])
    mix = 1 / (1 / rates.loc["F", "size"] + 1 / rates.loc["M", "size"])
    expected = np.average(rates.loc["F", "mean"] - rates.loc["M", "mean"], weights=mix)
    assert audit(rows, policy(rule), label="able").decision.checks[0].value == pytest.approx(expected)


def test_weights_and_copies_of_a_subject_agree_with_the_plain_rows():
    rows = table(BERKELEY).assign(weight=2.5, who=lambda rows: rows.index)
    plain = audit(rows).decision.checks[0]
    for other in (audit(rows, weight="weight"), audit(pd.concat([rows] * 3), subject="who")):
        found = other.decision.checks[0]
        assert (found.value, found.low, found.high) == pytest.approx((plain.value, plain.low, plain.high), abs=0.003)


def test_evidence_adds_across_files_with_other_strata_and_is_stored_without_them():
    rows = table(BERKELEY)
    first, second = (audit(part).evidence for part in (rows.tail(2000), rows.head(len(rows) - 2000)))
    assert gate.decide(first + second, policy()).checks[0].value == pytest.approx(1.058307, abs=1e-6)
    stored = gate.decide(first.anonymous(11), policy())
    assert stored.verdict == "inconclusive" and "no column of the strata" in stored.checks[0].reason


def test_a_small_groups_figures_are_concealed():
    rows = pd.concat([table(BERKELEY), pd.DataFrame({"department": "A", "sex": "X", "admitted": [1, 0, 1]})])
    shared = conceal(audit(rows).decision, 11)
    assert {check.group: check.strata is None for check in shared.checks if check.within} == {
        "F": False,
        "rare group 1": True,
    }


def test_a_figure_that_is_pooled_over_a_few_people_is_withheld():
    rows = table({"shared": (1, 0, 1, 1), "women": (300, 300, 0, 0), "men": (0, 0, 300, 300)})
    (pooled,) = (check for check in conceal(audit(rows).decision, 11).checks if check.within)
    assert (pooled.figures, pooled.value, pooled.status) == ("withheld", None, "inconclusive")


def test_no_note_names_a_rare_stratum():
    rare = pd.DataFrame({"department": ["Rose Ward", "rose ward"], "sex": ["F", "M"], "admitted": 1})
    assert "ose ward" not in conceal(audit(pd.concat([table(BERKELEY), rare])).decision, 11).model_dump_json().lower()


@pytest.mark.parametrize(
    ("within", "message"), [("admitted", "is an outcome"), ("sex", "within sex"), ("dept", "department")]
)
def test_a_stratum_that_cannot_work_is_named(within, message):
    with pytest.raises(InputError, match=message):
        audit(table(BERKELEY), policy(within=within))


@pytest.mark.parametrize("rule", [{"metric": "sensitivity", "min": 0.5}, FOUR_FIFTHS | {"evidence": "point"}])
def test_rules_that_take_no_strata_say_so(rule):
    with pytest.raises(InputError, match="within"):
        policy(rule)


def test_adding_a_stratum_loosens_the_policy():
    assert "but within department" in loosened(policy(within=None), policy())[0] and not loosened(policy(), policy())


@pytest.mark.parametrize("design", DESIGNS)
def test_a_model_just_outside_the_limit_seldom_passes_and_a_fair_one_mostly_does(design):
    assert statuses("ratio", design, 1500, 10, 0.7999, 300)[0] <= 0.06
    assert statuses("ratio", design, 4000, 10, 1, 30)[0] >= 0.8


def test_strata_that_are_the_decision_by_another_name_pass_nothing():
    rows = table(BERKELEY).assign(department=lambda rows: rows["admitted"].map({0: "out", 1: "in"}))
    assert "nearly settle" in audit(rows).decision.open_checks[0].reason
