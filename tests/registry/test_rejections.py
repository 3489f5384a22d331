"""Signatures that shut the gate, or are taken back."""

from contextlib import suppress

import mlflow.sklearn
import pytest
from sklearn.linear_model import LogisticRegression

import fairgate
from fairgate.errors import FairgateError, RefusedError
from fairgate.registry.governance.awaiting import awaiting
from tests.registry.world import cohort, too_few


@pytest.fixture
def signed(team, models):
    """A live version, on one of two approvers' word."""
    team.set_policy(tables=team.approvers(1, "first", "second"))
    team.gate(models.fair[0])
    team.api.approve(key=team.root / "first.pem")
    team.api.promote()
    return team


def test_a_rejection_stands_on_any_data_until_its_signer_revokes_it(signed, models, command):
    def sign(*words, key):
        return command(*words, "--key", signed.root / f"{key}.pem", "--project", signed.root).code

    assert sign("reject", "1", "--reason", "No consent.", key="stranger") == 3
    assert sign("reject", "1", "--reason", "No consent.", key="second") == 0
    with pytest.raises(FairgateError, match="second rejected"):
        fairgate.load(project=signed.root)

    again = signed.gate(models.fair[0]).version
    sign("revoke", "1", key="first")
    assert sign("approve", again, key="first") == 3
    with pytest.raises(RefusedError, match="second rejected"):
        signed.api.promote(again)

    assert sign("revoke", "1", key="second") == 0
    signed.api.approve(again, key=signed.root / "first.pem")
    signed.api.promote(again)
    assert signed.api.verify().intact


def test_a_live_version_stops_loading_when_its_approval_is_revoked(signed):
    fairgate.load(project=signed.root)
    assert "no longer cleared" in signed.api.revoke(1, key=signed.root / "first.pem").card.read_text()
    with pytest.raises(RefusedError, match="0 of the 1 approvals"):
        fairgate.load(project=signed.root)


@pytest.mark.parametrize("required", [0, 1])
def test_what_an_approver_withdrew_needs_a_new_approval_as_any_version(team, models, required, monkeypatch):
    team.set_policy(tables=team.approvers(required, "first"))
    team.gate(models.fair[0])
    team.api.approve(key=(key := team.root / "first.pem"))
    team.api.promote()
    with monkeypatch.context() as patch:
        patch.setenv("FAIRGATE_KEY", str(key))
        team.api.withdraw("It harms people in use.")
    for version in ("1", team.gate(models.fair[0]).version):
        with pytest.raises(RefusedError, match="0 of the 1 approvals that it needs since its withdrawal"):
            team.api.promote(version)
    assert "approve" in [each.action for each in awaiting(team.ledger, team.name)]
    team.api.approve(1, key=key)
    team.api.promote(1)
    assert team.api.verify().intact


@pytest.mark.parametrize(("name", "refused", "heir"), [("second", "first", "third"), ("third", "stranger", "first")])
def test_a_rejection_follows_its_signers_name_or_else_falls_to_the_others(signed, name, refused, heir):
    signed.api.reject(1, reason="No consent.", key=signed.root / "second.pem")
    signed.set_policy(tables=signed.approvers(1, "first", "third").replace("third =", f"{name} ="))
    signed.api.approve_policy(key=signed.root / "first.pem")
    assert [each.signer for each in signed.standing("1").rejections] == ["second"]
    if refused == "first":
        assert signed.api.revoke(1, key=signed.root / "first.pem").record.rejections  # only their approval goes
    with pytest.raises(fairgate.InputError, match="no approval, waiver or rejection"):
        signed.api.revoke(1, key=signed.root / f"{refused}.pem")
    assert not signed.api.revoke(1, key=signed.root / f"{heir}.pem").record.rejections


def test_a_loosening_that_its_author_undoes_no_longer_awaits(signed):
    for settings, awaited in (("accept_near_perfect = true", 1), ("", 0), ("accept_near_perfect = true", 1)):
        signed.set_policy(settings, signed.approvers(1, "first", "second"))
        with suppress(RefusedError):
            signed.api.promote()
        assert len(awaiting(signed.ledger, signed.name)) == awaited


def test_a_live_version_rests_on_its_waiver_until_its_later_pass_is_approved(team, models):
    team.set_policy(tables=team.approvers(1, "first"))
    team.waive(team.gate(models.fair[0], too_few()).version, key := team.root / "first.pem")
    team.api.approve(key=key)
    team.api.promote()
    assert "Live under a waiver" in team.api.gate("1", cohort(6000, seed=1)).card.read_text()
    assert [each.action for each in awaiting(team.ledger, team.name)] == ["approve"]
    assert "Live under a waiver" not in team.api.approve(key=key).card.read_text()


def test_a_withdrawal_still_needs_an_approval_once_its_signer_has_a_new_key(team, models, monkeypatch):
    team.set_policy(tables=team.approvers(0, "first"))
    team.release(models.fair[0])
    with monkeypatch.context() as patch:
        patch.setenv("FAIRGATE_KEY", str(team.root / "first.pem"))
        team.api.withdraw("It harms people in use.")
    team.set_policy(tables=team.approvers(0, "second").replace("second =", "first ="))
    team.api.approve_policy(key=team.root / "first.pem")
    with pytest.raises(RefusedError, match="since its withdrawal"):
        team.api.promote(1)


def test_approve_shows_the_version_that_it_signs(team, command, tmp_path):
    team.set_policy(tables=team.approvers(1, "first"))
    rows = cohort(1000, seed=0)
    fitted = LogisticRegression().fit(rows[["signal"]], rows.ill)
    mlflow.sklearn.save_model(fitted, tmp_path / "model", pip_requirements=[], pyfunc_predict_fn="predict_proba")
    team.gate(tmp_path / "model", threshold=0.5)
    assert team.gate("1", threshold=0.3).version == "2"
    said = command("approve", "1", "--key", team.root / "first.pem", "--project", team.root).out
    assert "To be signed: version 2" in said and "Approved version 2" in said
