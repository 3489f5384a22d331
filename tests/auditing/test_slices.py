"""The search for badly served slices."""

import json

import pytest
from scipy.stats import fisher_exact

import fairgate
from benchmarks.slices import PLANTED, population, search
from fairgate.errors import InputError

OPTIONS = {"label": "y", "prediction": "p", "groups": ["sex"]}


def test_a_planted_slice_is_reported_once_with_its_exact_test():
    frame = population(0, extra_misses=0.5)
    slices = fairgate.audit(frame, **OPTIONS, slices=True).slices
    [found] = slices.found
    positives = frame[frame.y]
    inside = (positives.site == "north") & (positives.device == "b")
    table = [[(~part.p).sum(), part.p.sum()] for part in (positives[inside], positives[~inside])]
    assert (set(found.conditions), found.class_) == (PLANTED, "true")
    assert (found.errors, found.rows) == (table[0][0], inside.sum())
    assert found.p_value == pytest.approx(fisher_exact(table, "greater").pvalue * slices.tested, rel=1e-6, abs=0)


def test_an_idle_second_condition_is_left_off():
    frame = population(0)
    frame["p"] &= (frame.site != "north") | (frame.id % 2 == 0)
    assert search(frame.assign(ward=frame.id % 13 > 0, shift=frame.id % 17 > 0)) == [{"site = north"}]


def test_false_reports_are_rare_though_base_rates_differ_and_people_repeat():
    assert sum(bool(search(population(seed, people=600, visits=4))) for seed in range(40)) <= 2


def test_identifiers_and_lists_are_not_searched():
    frame = population(0, people=400).assign(name=lambda rows: "person " + rows.id.astype(str), bag=[[1, 2]] * 400)
    assert fairgate.audit(frame, **OPTIONS, slices=True).slices.skipped == ("name", "bag")


def test_the_search_needs_labels():
    with pytest.raises(InputError, match="labels and predictions"):
        fairgate.audit(population(0, people=100), prediction="p", groups=["sex"], slices=True)


def test_the_command_searches_named_columns_and_keeps_its_verdict(command, tmp_path):
    population(0, extra_misses=0.5).assign(s=lambda rows: rows.p * 0.8).to_csv(tmp_path / "rows.csv", index=False)
    audit = ("audit", tmp_path / "rows.csv", "--label", "y", "--score", "s", "--threshold", 0.5, "--group", "sex")
    named = ("--slice-column", "site", "--slice-column", "device")
    outcome = command(*audit, *named, "--json")
    assert [set(found["conditions"]) for found in json.loads(outcome.out)["slices"]["found"]] == [PLANTED]
    assert outcome.code == command(*audit).code
    assert "site = north and device = b" in command(*audit, *named).out
