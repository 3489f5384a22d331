"""A reader solves for the small groups, from every exact figure and from knowing that unlisted groups are empty."""

from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fairgate.gate import Evidence, decide
from fairgate.policy import Policy
from fairgate.privacy.disclosure import conceal

FEWEST = 11
SIZES = st.sampled_from([0, 0, 1, 2, 5, 10, 11, 12, 30, 30, 200, 200, 200])


@st.composite
def tables(draw):
    """People in each cell of up to three attributes, some with unknown values."""
    shapes = draw(st.sampled_from([(5,), (2, 2), (2, 4), (3, 3), (4, 4), (2, 2, 2), (2, 2, 3)]))
    levels = [[f"{column}{level}" for level in range(size)] for column, size in zip("abc", shapes, strict=False)]
    levels = [[*names, None] if draw(st.booleans()) else names for names in levels]
    cells = {cell: size for cell in product(*levels) if (size := draw(SIZES))}
    cells = cells or {tuple(names[0] for names in levels): 3}
    # No card lists the cells with an unknown value one by one, so the reader cannot tell which of them are empty.
    seen = [dict.fromkeys(values) for values in zip(*cells, strict=True)]
    return {cell: 0 for cell in product(*seen) if None in cell} | cells


def decision_on(cells):
    people = [cell for cell, size in cells.items() for _ in range(size)]
    groups = dict(zip("abc", zip(*people, strict=True), strict=False))
    turn = np.arange(len(people))
    return decide(Evidence.from_rows(groups, turn % 2, turn // 2 % 2), Policy())


def members(group, cells):
    places = ["abc".index(column) for column in group.columns]
    values = [tuple(cell[place] for place in places) for cell in cells]
    return np.array([None in found if group.group is None else found == group.values for found in values], dtype=float)


def can_solve(target, published):
    if not published:
        return False
    known = np.array(published).T
    return np.allclose(known @ np.linalg.lstsq(known, target, rcond=None)[0], target, atol=1e-8)


def unlisted(decision, cells):
    for columns in {group.columns for group in decision.groups}:
        rest = 1 - sum(members(group, cells) for group in decision.groups if group.columns == columns)
        values = [tuple(cell["abc".index(column)] for column in columns) for cell in cells]
        for absent in {found for found, outside in zip(values, rest, strict=True) if outside}:
            yield np.array([found == absent for found in values], dtype=float)


def published_by(shared, cells):
    return [members(group, cells) for group in shared.groups] + [np.ones(len(cells))] * shared.exact_totals


@settings(max_examples=120)
@given(tables())
def test_no_small_group_can_be_solved_for(cells):
    decision = decision_on(cells)
    published = published_by(conceal(decision, FEWEST), cells) + list(unlisted(decision, cells))
    for group in decision.groups:
        assert group.people >= FEWEST or not can_solve(members(group, cells), published), group.group


@settings(max_examples=60)
@given(tables())
def test_no_total_less_its_shown_parts_leaves_a_few_people(cells):
    shared = conceal(decision_on(cells), FEWEST)
    sizes = np.array(list(cells.values()))
    for whole, attribute in product(published_by(shared, cells), {group.attribute for group in shared.groups}):
        parts = [members(group, cells) for group in shared.groups if group.attribute == attribute]
        rest = whole - sum(part for part in parts if (part <= whole).all())
        assert not 0 < rest @ sizes < FEWEST


def test_the_solver_beats_hiding_only_the_small_group():
    cells = {("a0", "b0"): 4, ("a0", "b1"): 50, ("a1", "b0"): 60, ("a1", "b1"): 70}
    groups = decision_on(cells).groups
    (small,) = (group for group in groups if group.people < FEWEST)
    assert can_solve(members(small, cells), [members(group, cells) for group in groups if group is not small])


def test_one_small_group_costs_only_the_exact_total():
    shared = conceal(decision_on({("a0",): 900, ("a1",): 700, (None,): 3}), FEWEST)
    assert [(group.group, group.rows) for group in shared.groups] == [("a0", 900), ("a1", 700)]
    assert (shared.exact_totals, shared.rows) == (False, 1600)
    assert shared.overall["balanced_accuracy"].value == 0.5


def test_a_small_intersection_leaves_the_attributes_and_the_total_exact():
    cells = {(f"a{row}", f"b{column}"): 100 for row in range(4) for column in range(4)} | {("a0", "b0"): 2}
    shared = conceal(decision_on(cells), FEWEST)
    assert shared.exact_totals
    assert [group.attribute for group in shared.concealed] == ["a & b"] * 4  # the fewest that can hide one cell


def test_small_groups_that_hide_each_other_cost_nothing_more():
    shared = conceal(decision_on({("a0",): 900, ("a1",): 7, ("a2",): 8}), FEWEST)
    assert shared.exact_totals
    assert [group.small for group in shared.concealed] == [True, True]


@pytest.mark.parametrize("sizes", [(3, 4), (10, 10), (1,) * 12])
def test_a_remainder_that_is_small_or_fixes_every_size_is_hidden(sizes):
    cells = {("large",): 900} | {(f"a{place}",): size for place, size in enumerate(sizes)}
    assert not conceal(decision_on(cells), FEWEST).exact_totals


def test_nothing_changes_when_no_group_is_small():
    decision = decision_on({("a0", "b0"): 11, ("a0", "b1"): 50, ("a1", "b0"): 60, ("a1", "b1"): 70})
    shared = conceal(decision, FEWEST)
    assert (shared.groups, shared.comparisons, shared.overall) == (
        decision.groups,
        decision.comparisons,
        decision.overall,
    )
    assert [check.value for check in shared.checks] == [check.value for check in decision.checks]
