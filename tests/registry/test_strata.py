import numpy as np

import fairgate
from tests.registry.world import cohort

CRUDE = '[[rule]]\nmetric = "disparate_impact"\nmin = 0.8\nmax = 1.25\n'


def clinics(rows, seed):
    """Synthetic. Most women go to a clinic where few are ill, and the model treats everyone alike."""
    people, random = cohort(rows, seed), np.random.default_rng([seed, 1])
    is_screening = random.random(rows) < np.where(people["sex"] == "F", 0.75, 0.25)
    ill = random.random(rows) < np.where(is_screening, 0.25, 0.7)
    signal = people["signal"] + 2.5 * (ill - people["ill"])
    return people.assign(clinic=np.where(is_screening, "screening", "referral"), ill=ill * 1, signal=signal)


def test_a_stratum_lifts_a_failure_only_as_a_looser_policy_and_added_rows_keep_theirs(team, models):
    team.set_policy(tables=CRUDE)
    assert team.api.gate(models.fair[0], rows := clinics(1500, 1)).verdict == "fail"
    team.set_policy(tables=CRUDE + 'within = "clinic"')
    assert "but within clinic" in team.api.approve_policy().loosened[0]
    assert team.api.gate(1, rows).verdict != "fail"
    result = team.api.gate(1, clinics(9000, 2), add=True)
    (pooled,) = (check for check in result.decision.checks if check.within)
    assert result.verdict == "pass" and pooled.strata.compared == 2 and pooled.strata.crude.high < 0.8
    card = result.card.read_text()
    assert f"Crude: {pooled.strata.crude.value:.3f}" in card and "clinic stands in for sex" in card
    team.api.promote(1)
    assert fairgate.verify_bundle(team.api.export(1, team.root / "bundle.zip")).intact
