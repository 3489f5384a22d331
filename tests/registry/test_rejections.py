"""Signatures that shut the gate, or are taken back."""

import pytest

import fairgate
from fairgate.errors import FairgateError, RefusedError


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
    assert sign("approve", again, key="first") in (0, 3)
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
