"""Approvals, waivers, changes of policy, attempts and rollback."""

from datetime import timedelta

import pytest

import fairgate
from fairgate.errors import InputError, RefusedError
from fairgate.policy import Policy
from fairgate.policy.sections import ApprovalPolicy
from fairgate.registry import read_version
from fairgate.registry.governance import eligibility, signing
from fairgate.registry.governance.policy_changes import in_force
from fairgate.registry.governance.verify import verify
from fairgate.registry.ledger.keys import Key
from fairgate.registry.ledger.payloads import AliasChange, Consent, SignedWaiver
from tests.registry.world import cohort, save_model, too_few

pytestmark = pytest.mark.slow


def test_approvals_come_from_enough_named_keys_other_than_the_submitters(team, models):
    team.set_policy(tables=team.approvers(2, "submitter", "reviewer", "clinician"))
    version = team.gate(models.fair[0]).version
    for key, why in ((Key.open(), "submitted the model"), (team.key("stranger"), "not one of the approvers")):
        with pytest.raises(RefusedError, match=why):
            team.api.approve(version, key=key)
    for _ in range(2):
        team.api.approve(version, key=team.key("reviewer"))
    with pytest.raises(RefusedError, match="1 of the 2 approvals"):
        team.registry.promote()
    team.api.approve(version, key=team.key("clinician"))
    assert team.registry.promote() == team.champion == version
    assert [approval.signer for approval in read_version(team.project).approvals] == ["reviewer", "clinician"]


def test_a_submitter_cannot_approve_after_a_colleague_gates_the_model_again(team, models, monkeypatch):
    team.set_policy(tables=team.approvers(1, "submitter", "reviewer"))
    submitter, version = Key.open(), team.gate(models.fair[0]).version
    monkeypatch.setenv("FAIRGATE_KEY", str(team.root / "colleague.pem"))
    team.gate(version)
    with pytest.raises(RefusedError, match="submitted the model"):
        team.api.approve(version, key=submitter)


def test_an_approval_lapses_when_the_model_the_data_or_the_policy_changes(team, models):
    approvers, rows = team.approvers(1, "reviewer"), cohort(6000, seed=3)
    team.set_policy(tables=approvers)
    version = team.gate(models.fair[0], rows).version
    team.api.approve(version, key=team.key("reviewer"))
    team.gate(version, rows)
    assert team.standing(version).obstacles == ()

    assert team.standing(team.gate(models.fair[1], rows).version).approvals == ()
    team.gate(version)
    assert team.standing(version).approvals == ()
    team.api.approve(version, key=team.key("reviewer"))
    team.set_policy(tables=f"{approvers}[card]\nmin_group_size = 20\n")
    with pytest.raises(RefusedError, match="0 of the 1 approvals"):
        team.registry.promote(version)


def test_loosening_the_policy_needs_the_approvers_in_force(team, models):
    approvers = team.approvers(1, "reviewer")
    team.set_policy(tables=approvers)
    version = team.gate(models.fair[0]).version
    for settings, tables in (("confidence = 0.8", approvers), ("", ""), ("", team.approvers(1, "stranger"))):
        team.set_policy(settings, tables)
        for attempt in (team.registry.prepare, team.registry.promote, lambda: team.gate(version)):
            with pytest.raises(RefusedError, match="looser than the policy in force"):
                attempt()
        with pytest.raises(RefusedError, match=r"not one of the approvers in force \(reviewer\)"):
            signing.consent(team.project, team.key("stranger"))

    team.set_policy("confidence = 0.8", approvers)
    assert signing.consent(team.project, team.key("reviewer")) == (["confidence changes from 0.95 to 0.8."], 0)
    assert team.gate(version).decision.confidence == pytest.approx(0.8)
    team.set_policy("confidence = 0.99", approvers)
    team.registry.prepare()
    team.set_policy("confidence = 0.8", approvers)  # the earlier signature is spent
    with pytest.raises(RefusedError, match="looser"):
        team.registry.prepare()
    team.name = "renamed"
    team.configure()
    with pytest.raises(RefusedError, match="looser"):
        team.registry.prepare()


def test_entries_signed_by_an_arbitrary_key_change_nothing_and_are_reported(team, models):
    team.set_policy(tables=team.approvers(1, "reviewer"))
    version, stranger = team.gate(models.fair[0]).version, team.key("stranger")
    strict, loose = in_force(team.ledger, team.name), Policy(attributes=team.project.policy.attributes)
    team.sign(stranger, "consent", "", Consent(replaces=strict.entry.hash, policy=loose.digest()))
    team.sign(stranger, "policy", "", loose)
    assert in_force(team.ledger, team.name) == strict
    step = AliasChange(rollback=False, alias="champion", evaluation=team.standing(version).entry.number, replaces=None)
    team.sign(stranger, "promotion", version, step)
    with pytest.raises(RefusedError, match="0 of the 1 approvals"):
        fairgate.load(f"models:/{team.name}/{version}", project=team.root)
    faults = "\n".join(verify(team.project))
    assert "without its approvers' signatures" in faults
    assert "live without a valid decision" in faults


def test_one_person_cannot_be_two_approvers():
    key = Key.open().public
    with pytest.raises(InputError, match="count twice"):
        ApprovalPolicy.parse({"required": 2, "approvers": {"a": key, "b": key}}, "policy")
    with pytest.raises(InputError, match="2 approvals are required"):
        ApprovalPolicy.parse({"required": 2, "approvers": {"a": key}}, "policy")


def test_a_waiver_covers_only_the_checks_that_it_names_until_it_expires(team, models, monkeypatch):
    version, end = team.gate(models.fair[0], too_few()).version, eligibility.today() + timedelta(30)
    first, *others = [check.id for check in team.standing(version).inconclusive]
    for checks, reason, expires, why in (
        ([], "A pilot.", end, "Name each check"),
        (["above_chance"], "A pilot.", end, "no inconclusive check"),
        ([first], " ", end, "needs a reason"),
        ([first], "A pilot.", end - timedelta(31), "must expire between"),
        ([first], "A pilot.", end + timedelta(400), "must expire between"),
    ):
        with pytest.raises(InputError, match=why):
            team.api.waive(version, checks=checks, reason=reason, expires=expires)
    assert team.api.waive(version, checks=[first], reason="A pilot.", expires=end).obstacles
    assert not team.api.waive(version, checks=others, reason="A pilot.", expires=end).obstacles
    assert team.registry.promote() == version

    monkeypatch.setattr(eligibility, "today", lambda: end + timedelta(1))
    with pytest.raises(RefusedError, match="waiver expired"):
        fairgate.load(project=team.root)
    assert "no longer holds" in verify(team.project)[0]


def test_a_check_once_failed_cannot_be_waived_on_less_data_even_if_the_model_is_saved_again(team, models, tmp_path):
    failed = team.gate(models.biased)
    with pytest.raises(RefusedError, match="failed the gate"):
        team.waive(failed.version)
    again = team.gate(save_model(tmp_path / "again", ["skewed"]), too_few())
    assert (again.decision.verdict, again.version) == ("fail", "2")
    with pytest.raises(RefusedError, match="The same model failed"):
        team.waive(again.version)
    open_case = team.standing(again.version)
    checks = tuple(check.id for check in open_case.inconclusive)
    waiver = SignedWaiver(binding=open_case.binding, checks=checks, reason="A pilot.", expires=eligibility.today())
    team.sign(Key.open(), "waiver", again.version, waiver)
    assert team.standing(again.version).obstacles


def test_attempts_on_the_same_data_are_counted_and_judged_more_strictly(team, models):
    rows = cohort(6000, seed=4)
    assert team.registry.next_attempt(rows) == team.gate(models.biased, rows).decision.attempt == 1
    assert team.gate(models.biased, rows).decision.attempt == 1  # nothing new was tried
    second = team.gate(models.fair[0], rows.iloc[::-1].head(5999)).decision
    assert (second.attempt, second.confidence) == (2, pytest.approx(1 - 0.05 / 4))
    assert second.verdict == "pass"  # which is no retry, and closes the attempts under this name only
    team.name = "renamed"
    team.configure()
    third = team.gate(models.fair[1], rows.sample(frac=0.3, random_state=1), source=rows).decision
    assert (third.attempt, third.confidence) == (2, pytest.approx(1 - 0.05 / 4))
    assert team.gate(models.fair[1]).decision.attempt == 1


def test_required_card_fields_block_until_they_are_filled(team, models):
    team.set_policy(tables='[card]\nrequired_fields = ["intended_use"]\n')
    team.gate(models.fair[0])
    with pytest.raises(RefusedError, match="requires intended_use"):
        team.registry.promote()
    (team.root / "governance/card.toml").write_text('intended_use = "Triage."')
    assert team.registry.promote() == "1"
    assert read_version(team.project).evaluation.prose.intended_use == "Triage."


def test_a_new_policy_stops_promotions_but_not_the_live_model(team, models):
    team.release(models.fair[0])
    waiting = team.gate(models.fair[1]).version
    team.set_policy("confidence = 0.99")
    with pytest.raises(RefusedError, match="policy has changed"):
        team.registry.promote(waiting)
    assert team.gate("1", too_few()).decision.verdict == "inconclusive"
    assert fairgate.load(project=team.root) is not None


def test_rollback_returns_to_the_last_version_whose_decision_still_holds(team, models):
    with pytest.raises(InputError, match="nothing to roll back"):
        team.registry.rollback()
    first, second, _ = map(team.release, models.fair)
    shifted = cohort(6000, seed=6).assign(signal=lambda rows: rows.skewed)
    assert team.gate(second, shifted).decision.verdict == "fail"
    assert team.registry.rollback("A breach.") == team.champion == first
    with pytest.raises(RefusedError, match="No earlier version"):
        team.registry.rollback()  # never forward to the one that it left
    team.gate(first, shifted)
    with pytest.raises(RefusedError, match="failed the gate on"):
        fairgate.load(project=team.root)
