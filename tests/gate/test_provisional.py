"""A provisional group is judged and can fail, but being too few does not block."""

import pytest

from fairgate import InputError
from fairgate.gate import wording
from fairgate.gate.checks.provisional import unsettled_groups
from fairgate.policy import loosened
from tests.gate.samples import FAIR, judged, policy, times

G = '[[attribute]]\nname = "g"\n'
MARKED = G + 'provisional = [{ group = "c", reason = "Few so far." }]\n'
FEW = (17, 3, 9, 51)


@pytest.mark.parametrize("rules", ["", '[[rule]]\nmetric = "cumulative_parity_loss"\nmax = 0.3'])
def test_too_few_do_not_block_and_are_named(rules):
    counts = {"a": FAIR, "b": FAIR, "c": FEW}
    plain, marked = judged(counts, policy(G + rules)), judged(counts, policy(MARKED + rules))
    assert (plain.verdict, marked.verdict) == ("inconclusive", "pass")
    assert list(unsettled_groups(marked.checks, policy(MARKED))) == [("g", "c")]
    assert "not yet shown" in wording.verdict_sentence(marked)
    assert judged(counts | {"b": FEW}, policy(MARKED + rules)).verdict == "inconclusive"


def test_it_can_fail():
    assert judged({"a": FAIR, "b": FAIR, "c": (2, 18, 1, 59)}, policy(MARKED)).verdict == "fail"


def test_an_interval_that_lies_wholly_outside_blocks_before_it_can_fail():
    decision = judged({"a": FAIR, "b": FAIR, "c": (10, 10, 9, 51)}, policy(MARKED))
    assert decision.verdict == "inconclusive" and all(
        check.high < check.min or check.low > check.max for check in decision.open_checks
    )


def test_an_absent_one_does_not_block_and_an_ample_one_is_settled():
    absent, ample = (judged({"a": FAIR, "b": FAIR} | more, policy(MARKED)) for more in ({}, {"c": FAIR}))
    assert (absent.verdict, ample.verdict) == ("pass", "pass")
    assert [len(list(unsettled_groups(each.checks, policy(MARKED)))) for each in (absent, ample)] == [1, 0]


def test_the_mark_does_not_excuse_a_large_group_at_a_limit():
    counts = {"a": times(FAIR, 10), "b": times(FAIR, 10), "c": times((448, 152, 270, 1530), 10)}
    assert judged(counts, policy(MARKED)).verdict == "inconclusive"


def test_a_pass_needs_some_comparison_that_can_block():
    assert judged({"a": FAIR, "c": FEW}, policy(MARKED)).verdict == "inconclusive"


def test_marking_loosens_the_policy_unless_the_group_was_excluded():
    excluded = policy(MARKED.replace("provisional", "exclude"))
    assert loosened(policy(G), policy(MARKED)) == ["In g, c becomes provisional."]
    assert (loosened(policy(MARKED), policy(G)), loosened(excluded, policy(MARKED))) == ([], [])
    assert loosened(policy(MARKED), excluded)
    with pytest.raises(InputError, match="cannot be provisional"):
        policy(MARKED + 'reference = "c"')


def test_it_is_advised_where_two_groups_would_remain_and_exclusion_never_is():
    two, three = (" ".join(wording.next_steps(judged({"a": FAIR, "c": FEW} | more))) for more in ({}, {"b": FAIR}))
    assert ("provisional" in two, "provisional" in three) == (False, True)
    assert "exclude" not in three and "merge" not in three
