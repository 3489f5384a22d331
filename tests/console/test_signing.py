"""Signing with passkeys in Chromium, on SQLite and on PostgreSQL."""

import json
import re
from datetime import timedelta

import httpx
import pytest
from playwright.sync_api import expect

import fairgate
from fairgate.errors import FairgateError, RefusedError
from fairgate.records.monitoring import Alert
from fairgate.registry.governance.eligibility import today
from fairgate.registry.governance.policy_changes import in_force, toml_table
from fairgate.registry.ledger.keys import Key
from tests.registry.world import too_few, unfair

pytestmark = pytest.mark.slow


def pull_policy(team, required):
    """As the engineer does, when the console has no clone to write in."""
    approval = in_force(team.ledger, team.name).policy.approval
    tables = [f"{name} = {toml_table(getattr(approval, name))}" for name in ("approvers", "submitters")]
    team.set_policy(tables="\n".join([f"[approval]\nrequired = {required}", *tables]))


def post(site, path, body, **headers):
    origin = re.match(r"http://[^/]+", site)[0]
    return httpx.post(f"{site}/{path}", json=body, headers={"origin": origin} | headers, trust_env=False)


def test_two_people_go_from_enrolment_to_a_promotion_and_nothing_else_counts(team, models, site, person):
    first = person().enrol(link := team.api.invite("First reviewer"))
    assert "enrolled, and can sign" in first.text
    assert post(site, "invitation", {"secret": link.partition("#")[2]}).status_code == 403

    pull_policy(team, 1)
    first.page.goto(team.api.invite("The same person"))
    first.page.get_by_role("button").click()
    expect(first.page.get_by_role("status")).to_contain_text("already has a passkey")
    second = person().enrol(team.api.invite("Second reviewer"))
    assert "once the present approvers have consented" in second.text
    second.open("awaiting").page.locator(f"a[href*='{team.name}'][href*=consent]").click()
    assert "not signed by an approver" in second.review().refusal()
    first.consent()

    pull_policy(team, 1)
    engineer = person().enrol(team.api.invite("Engineer", is_me=True))
    first.consent()
    pull_policy(team, 2)
    version = team.gate(models.fair[0]).version
    with pytest.raises(RefusedError, match="0 of the 2 approvals"):
        team.registry.promote(version)

    assert "submit" in engineer.open("version").follow("Approve").review().refusal()

    statement = first.open("version").follow("Approve").review("Read the card.").signed_but_unsent()
    content = json.dumps(json.loads(statement["content"]) | {"comment": "Other words."})
    entries = team.ledger.head().entries
    for forged in ({"content": content}, {"kind": "rejection"}, {"signature": "00.00.00"}, {"signature": ""}):
        assert post(site, "enter", statement | forged).status_code in (400, 403)
    assert post(site, "enter", statement, origin="http://localhost:1").status_code == 403
    assert post(site, "enter", statement, **{"content-type": "text/plain"}).status_code == 403
    assert httpx.post(f"{site}/enter", json=statement, trust_env=False).status_code == 403
    assert httpx.get(f"{site}/", headers={"host": "console.test"}, trust_env=False).status_code == 403
    assert team.ledger.head().entries == entries
    assert post(site, "enter", statement).status_code == 200

    first.open("version").follow("Revoke").sign()
    assert post(site, "enter", statement).status_code == 403
    assert not team.standing(version).approvals

    second.open("version").follow("Approve").review()
    team.set_policy(tables=(team.root / "governance/policy.toml").read_text().partition('"M"\n')[2] + STRICTER)
    team.api.approve_policy()
    assert re.search("changed|again", second.refusal())

    version = team.gate(models.fair[1]).version
    first.open("version").follow("Approve").sign()
    with pytest.raises(RefusedError, match="1 of the 2 approvals"):
        team.registry.promote(version)
    second.open("awaiting", who="Second reviewer")
    second.page.locator(f"a[href*='{team.name}'][href*='version={version}']").click()
    second.follow("Approve").sign()
    team.registry.promote(version)
    assert team.champion == version
    assert "First reviewer" in second.open("version").follow("Model card").text
    assert team.api.verify().intact


STRICTER = "\n[card]\nmin_group_size = 30\n"


def test_a_reviewer_sets_aside_waives_rejects_acknowledges_and_withdraws(team, models, person):
    reviewer = person().enrol(team.api.invite("Reviewer"))
    pull_policy(team, 0)

    failed = team.gate(models.fair[0], unfair()).version
    assert "Approve" not in reviewer.open("version").page.inner_text(".buttons")
    reviewer.follow("Set aside entry").sign("The extract swapped two columns.")
    assert "set aside" in " ".join(team.standing(failed).obstacles)

    version = team.gate(models.fair[1], too_few()).version
    checks = [check.id for check in team.standing(version).inconclusive]
    team.api.ask(team.api.draft_waiver(checks=checks, reason="A pilot.", expires=today() + timedelta(10)))
    reviewer.open("awaiting").page.locator(f"a[href*='{team.name}'][href*=waive]").click()
    assert "A pilot." in reviewer.review().text
    reviewer.press("Sign with my passkey")
    team.registry.promote(version)
    assert str(today() + timedelta(10)) in reviewer.open("", q=team.name).text

    reviewer.open("version").follow("Reject").sign("Consent does not cover this use.")
    with pytest.raises(FairgateError, match="Reviewer rejected"):
        fairgate.load(project=team.root)

    alert = Alert(id="drift-1", window="2031-01-01", kind="drift", message="Scores have moved.")
    team.sign(Key.open(), "alert", version, alert, alert.id)
    reviewer.open("", q=team.name).follow("1 open").follow("Acknowledge").sign("Seen.")
    assert "1 open" not in reviewer.open("", q=team.name).text

    reviewer.open("version").follow("Withdraw").sign("The pilot is over.")
    assert team.champion is None
    assert team.api.verify().intact
