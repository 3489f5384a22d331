import pytest

from fairgate.errors import InputError
from fairgate.policy import loosened
from tests.gate.samples import policy

IMPACT = '[[rule]]\nmetric = "disparate_impact"\n'
FLOOR = '[[rule]]\nmetric = "sensitivity"\nmin = 0.7\n'
SEX = '[[attribute]]\nname = "sex"\n'
RACE = '[[attribute]]\nname = "race"\n'
EXCLUDE = 'exclude = [{group = "X", reason = "few"}]\n'
MERGE = 'merge = [{groups = ["X"], into = "F", reason = "few"}]\n'
ONE_KEY, OTHER_KEY = (f'"ed25519:{digit * 64}"' for digit in "12")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("confidense = 0.9", "unknown key 'confidense'"),
        ("confidence = 95", "confidence"),
        ("rule = []", "rule list is empty"),
        ('[[rule]]\nmetric = "EOD"\nmax = 0.1', "ambiguous.*equal_opportunity_difference.*equalized_odds_difference"),
        ('[[rule]]\nmetric = "disparate_impakt"\nmin = 0.8', "Did you mean 'disparate_impact'"),
        (IMPACT, "has no limit"),
        (IMPACT + "min = 1.25\nmax = 0.8", "above max"),
        (IMPACT + "min = 80", "shut out 1"),
        (IMPACT + "min = 0", "no value of disparate_impact can break"),
        (IMPACT + "min = nan", "finite"),
        (IMPACT + "min = true", "valid number"),
        (IMPACT + "min = 0.8\nattributes = []", "attributes is empty"),
        (IMPACT + 'min = 0.8\nattributes = [["sex", "Sex"]]', "twice"),
        (IMPACT + "min = 0.8\noverall = true", "compares groups"),
        (IMPACT + "max_behind_champion = 0.1", "first model"),
        ('[[rule]]\nmetric = "equal_opportunity_difference"\nmin = -10\nmax = 10', "between -1 and 1"),
        ('[[rule]]\nmetric = "prevalence"\nmin = 0.1\nmax_behind_champion = 0.1', "cannot fall behind"),
        (FLOOR + 'groups = ["F"]', "exactly one entry"),
        ('parity_loss_metrics = ["disparate_impact"]', "parity_loss_metrics"),
        (SEX + SEX, "twice"),
        (SEX + "bins = [65, 30]", "rising"),
        (SEX + 'exclude = [{group = "X", reason = " "}]', "reason"),
        (SEX + 'reference = "x"\n' + EXCLUDE, "cannot be excluded"),
        (SEX + EXCLUDE + MERGE, "both excluded and merged"),
        (SEX + MERGE.replace("}]", '}, {groups = ["F"], into = "M", reason = "few"}]'), "twice"),
    ],
)
def test_an_unsound_policy_is_refused_with_its_cause(text, message):
    with pytest.raises(InputError, match=message):
        policy(text)


@pytest.mark.parametrize(
    ("strict", "loose"),
    [
        ("", "confidence = 0.9"),
        ("", "max_unknown_share = 0.2"),
        ("", 'protected_attributes_at_decision = "allow"'),
        ("", 'support_vectors = "allow"'),
        ("", 'parity_loss_metrics = ["sensitivity"]'),
        ("", IMPACT + "min = 0.8\nmax = 1.25"),
        (IMPACT + "min = 0.8", IMPACT + "min = 0.7"),
        (IMPACT + "min = 0.8\nmax = 1.25", IMPACT + "min = 0.8"),
        (FLOOR + "max_behind_champion = 0.01", FLOOR + "max_behind_champion = 0.05"),
        (SEX + RACE + FLOOR, SEX + RACE + FLOOR + 'attributes = ["sex"]'),
        (FLOOR + 'attributes = ["sex", ["sex", "race"]]', FLOOR + 'attributes = ["sex"]'),
        (FLOOR + 'attributes = ["sex"]', FLOOR + 'attributes = ["sex"]\ngroups = ["F"]'),
        (SEX + RACE, SEX),
        (SEX, SEX + 'reference = "M"'),
        (SEX, SEX + EXCLUDE),
        (SEX + 'expected = ["F"]', SEX),
        ("", "[card]\nmin_group_size = 2"),
        ('[card]\nrequired_fields = ["summary"]', ""),
        ("", "[monitor]\nfalse_alarms_per_year = 0.0001"),
        ('[monitor]\non_breach = "rollback"', ""),
        (f"[approval]\nrequired = 1\napprovers = {{a = {ONE_KEY}}}", f"[approval]\napprovers = {{a = {ONE_KEY}}}"),
        (f"[approval]\napprovers = {{a = {ONE_KEY}}}", ""),
    ],
)
def test_a_change_that_loosens_in_one_direction_only(strict, loose):
    assert loosened(policy(strict), policy(loose))
    assert not loosened(policy(loose), policy(strict))
    assert not loosened(policy(strict), policy(strict))


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("", "favourable = 0"),
        ("", '[underdiagnosis]\nproxies = ["hba1c"]'),
        (FLOOR, FLOOR + 'evidence = "point"'),
        (FLOOR, FLOOR + "overall = true"),
        (SEX, SEX + MERGE),
        (SEX + "bins = [30]", SEX + "bins = [30, 65]"),
        (SEX + 'reference = "F"', SEX + 'reference = "M"'),
        (f"[approval]\napprovers = {{a = {ONE_KEY}}}", f"[approval]\napprovers = {{a = {OTHER_KEY}}}"),
        (f"[approval]\napprovers = {{a = {ONE_KEY}}}", f"[approval]\napprovers = {{a = {ONE_KEY}, b = {OTHER_KEY}}}"),
    ],
)
def test_a_change_in_doubt_counts_in_both_directions(first, second):
    assert loosened(policy(first), policy(second))
    assert loosened(policy(second), policy(first))


def test_rewording_a_policy_loosens_nothing():
    before = SEX + EXCLUDE + IMPACT + "min = 0.8\nmax = 1.25\n" + FLOOR
    after = SEX + EXCLUDE.replace("few", "too few") + FLOOR + IMPACT + "max = 1.25\n" + IMPACT + "min = 0.8"
    assert not loosened(policy(before), policy(after))


def test_a_moved_limit_is_named():
    changes = loosened(policy(IMPACT + "min = 0.8"), policy(IMPACT + "min = 0.7"))
    assert changes == ["The min of disparate_impact, 0.8, moves to 0.7."]
