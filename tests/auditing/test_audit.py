"""The arguments of `fairgate.audit`, and the forms of its result."""

import csv
import html
import re

import numpy as np
import pandas as pd
import pytest

import fairgate
from fairgate.errors import InputError
from fairgate.policy import Attribute, Policy
from tests.auditing.rows import FAIR, UNFAIR, rows_from

COLUMNS = {"label": "y", "prediction": "p"}


def test_names_match_in_any_case_and_the_data_spells_the_reference():
    result = fairgate.audit(rows_from(FAIR), label=" Y", prediction="P", groups=["G"], reference={"g": "A"})
    assert {check.reference for check in result.decision.checks} - {None} == {"a"}
    assert result.verdict == "pass"


def test_a_policy_names_its_own_attributes_and_arguments_only_add(tmp_path):
    (tmp_path / "policy.toml").write_text('[[attribute]]\nname = "g"\nreference = "a"\n')
    frame = rows_from(UNFAIR).assign(site=lambda rows: rows.index % 2)
    result = fairgate.audit(frame, **COLUMNS, groups=["site"], policy=tmp_path / "policy.toml")
    assert (result.evidence.attributes, result.verdict) == (("g", "site"), "fail")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"reference": {"g": "c"}}, "no group 'c'.*a, b"),
        ({"reference": {"h": "a"}}, "no group column 'h'"),
        ({"groups": []}, "at least one group"),
        ({"positive": "yes"}, "'yes' is not in 'y'"),
        ({"favourable": "yes"}, "'yes'"),
        ({"prediction": None, "score": "p"}, "needs a --threshold"),
        ({"threshold": 0.5}, "with --score"),
        ({"prediction": None, "score": "p", "threshold": float("nan")}, "finite"),
        ({"bins": {"g": [1]}}, "not a finite number"),
        ({"policy": Policy(attributes=[Attribute(name="g", reference="a")]), "reference": {"g": "b"}}, "cannot change"),
        ({"policy": Policy(attributes=[Attribute(name="g")]), "reference": {"G": "a"}}, "compares every pair"),
        ({"policy": Policy(attributes=[Attribute(name="g")]), "bins": {"g": [1]}}, "compares every value"),
        ({"policy": Policy(favourable="1"), "favourable": 0}, "cannot change"),
    ],
)
def test_bad_arguments_are_named(options, message):
    with pytest.raises(InputError, match=message):
        fairgate.audit(rows_from(FAIR), **COLUMNS | {"groups": ["g"]} | options)


@pytest.mark.parametrize("columns", [{"label": "y"}, {"prediction": "p"}])
def test_labels_or_predictions_alone_are_measured_and_never_pass_the_default_policy(columns):
    result = fairgate.audit(rows_from(FAIR), **columns, groups=["g"])
    impact = [each.value for each in result.decision.comparisons if "disparate_impact" in each.metric]
    assert (1 in impact, result.verdict) == (True, "inconclusive")


def test_repeating_each_subject_is_no_new_evidence():
    once = rows_from({"a": (40, 10, 10, 90), "b": (40, 10, 10, 90)}).rename_axis("id")
    repeated = pd.concat([once] * 30)
    assert fairgate.audit(repeated, **COLUMNS, groups=["g"]).verdict == "pass"
    assert fairgate.audit(repeated, **COLUMNS, groups=["g"], subject="id").verdict == "inconclusive"


@pytest.mark.parametrize(("rows", "tolerance"), [(300, 1e-9), (30_000, 1e-4)])
@pytest.mark.parametrize(
    ("least", "span", "power"),
    [(0, 1, 1), (0, 0.001, 8), (300, 550, 1), (-3, 6, 1), (1000, 10, 1), (0.4999, 0.0002, 1)],
)
def test_auroc_on_any_scale_of_scores(rows, tolerance, least, span, power):
    random = np.random.default_rng(0)
    score = random.random(rows)
    frame = pd.DataFrame({"g": "a", "y": random.random(rows) < score, "s": least + span * score**power})
    positives = frame.y.sum()
    exact = (frame.s.rank()[frame.y].sum() - positives * (positives + 1) / 2) / (positives * (rows - positives))
    [group] = fairgate.audit(frame, label="y", score="s", threshold=0.5, groups=["g"]).decision.groups
    assert group.metrics["auroc"].value == pytest.approx(exact, abs=tolerance)


def test_the_export_holds_the_figures_and_no_formula(tmp_path):
    frame = rows_from({"=cmd()": UNFAIR["b"], "a": UNFAIR["a"]})
    path = fairgate.audit(frame, **COLUMNS, groups=["g"], reference={"g": "a"}).to_csv(tmp_path / "out.csv")
    with path.open(encoding="utf-8-sig", newline="") as stream:
        rows = list(csv.DictReader(stream))
    [gap] = [row for row in rows if (row["kind"], row["metric"]) == ("check", "equal_opportunity_difference")]
    assert (gap["group"], float(gap["value"]), gap["status"]) == ("'=cmd()", pytest.approx(-0.35), "fail")
    assert not any(cell.startswith("=") for row in rows for cell in row.values())


def test_a_notebook_gets_tables_and_a_plot_in_which_names_stay_text():
    frame = rows_from({"<script>x</script>": UNFAIR["b"], "a": UNFAIR["a"]})
    shown = fairgate.audit(frame, **COLUMNS, groups=["g"])._repr_html_()
    page = html.unescape(re.fullmatch(r'<iframe [^<>]*srcdoc="([^"<>]*)"></iframe>', shown)[1])
    assert page.count("<table") == 2
    assert page.count("<svg") >= 3
    assert "&lt;script&gt;" in page
    assert "<script" not in page


def test_a_small_table_gives_the_same_digits_every_time():
    frame = (
        rows_from(FAIR).assign(s=lambda rows: np.random.default_rng(0).random(len(rows))).sample(500, random_state=0)
    )
    first, *others = (fairgate.audit(frame, **COLUMNS, score="s", groups=["g"]).to_dict() for _ in range(5))
    assert others == [first] * 4
