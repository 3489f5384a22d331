import numpy as np
import pandas as pd
import pytest

from fairgate.policy import Policy
from fairgate.training.alternatives.gap_split import split_gaps

POLICY = Policy.parse({"attribute": [{"name": "group", "reference": "a"}]}, "policy")


def split(rows=6000, favourable=True, weight=None):
    """Synthetic. The decision needs `skill`, which tells the label, and `proxy`, which tells the group."""
    random = np.random.default_rng(0)
    is_b, skill, unused = random.random((3, rows)) < 0.5
    proxy = random.random(rows) < np.where(is_b, 0.3, 0.9)
    X, groups = np.column_stack([skill, proxy, unused]), pd.DataFrame({"group": np.where(is_b, "b", "a")})

    def mix(lenders):
        return np.take_along_axis(X, lenders, axis=0)[:, :2].all(axis=1)

    weights = None if weight is None else weight(proxy)
    found = split_gaps(mix, ["skill", "proxy", "unused"], groups, skill * 1, weights, POLICY, favourable, 0)
    return found, (skill & proxy)[is_b].mean() - (skill & proxy)[~is_b].mean()


def test_the_gap_goes_to_the_proxy_and_the_accuracy_to_the_skill():
    found, gap = split()
    parity = found.gaps[0]
    assert (parity.metric, parity.group, parity.reference) == ("statistical_parity_difference", "b", "a")
    assert sum(each.share for each in parity.shares) == pytest.approx(gap, abs=3e-4) == parity.gap
    assert dict(map(dict.values, map(dict, parity.shares))) == pytest.approx(
        {"proxy": -0.3, "skill": 0, "unused": 0}, abs=0.02
    )
    assert [each.share for each in found.accuracy] == pytest.approx([0.3, 0, 0], abs=0.02)
    assert found.accuracy[0].feature == "skill" and found.gaps[1].gap == pytest.approx(-0.6, abs=0.03)


def test_it_follows_the_favourable_side_and_the_weights():
    assert split(favourable=False)[0].gaps[0].gap == pytest.approx(0.3, abs=0.02)
    weighted = split(weight=lambda proxy: np.where(proxy, 1.0, 9.0))[0].gaps[0]
    assert weighted.gap == pytest.approx((0.3 / 6.6 - 0.5) / 2, abs=0.02)


def test_small_groups_are_not_split():
    assert split(rows=40)[0] is None
