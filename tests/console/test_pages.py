"""What the console shows, and to whom."""

import csv
import io

import pytest
from starlette.testclient import TestClient

from fairgate.api.portfolio import Portfolio
from fairgate.cli import serving
from fairgate.console import application
from fairgate.console.guard import shared_password
from fairgate.errors import InputError
from fairgate.records.monitoring import Alert
from fairgate.registry.ledger.keys import Key
from fairgate.registry.serving.http import Address
from tests.cards.test_browser import scrolls_sideways, serious_findings
from tests.registry.world import cohort

pytestmark = pytest.mark.slow
MARKUP = "=1+1<img src=x onerror=alert(1)>"


def client(team, **options):
    site = application(Portfolio.of(team.project), **options)
    return TestClient(site, "http://localhost", headers={"origin": "http://localhost"})


@pytest.mark.parametrize("site", ["sqlite"], indirect=True)
def test_every_page_is_accessible_fits_a_phone_and_shows_text_as_text(team, models, site, person):
    (team.root / "governance/card.toml").write_text(f'title = "{MARKUP}"\nowner = "{MARKUP}"\n')
    reviewer = person().enrol(team.api.invite("Reviewer"))
    team.release(models.fair[0])
    alert = Alert(id="drift-1", window="2031-01-01", kind="drift", message=MARKUP)
    team.sign(Key.open(), "alert", "1", alert, alert.id)
    team.gate(models.fair[1])
    link = team.api.invite(MARKUP)

    shown = 0
    for go in (
        lambda: reviewer.open("", q=MARKUP),
        lambda: reviewer.open("version").follow("Model card"),
        lambda: reviewer.follow("Back to the console"),
        lambda: reviewer.follow("What if"),
        lambda: reviewer.press("Open the figures"),
        lambda: reviewer.open("monitoring", version="1"),
        lambda: reviewer.open("version").follow("Reject"),
        lambda: reviewer.review(MARKUP),
        lambda: person().enrol(link),
        lambda: reviewer.open("awaiting").follow("Read the change"),
        lambda: reviewer.open("version", version=MARKUP),
    ):
        page = go().page
        assert serious_findings(page) == [], page.url
        assert not scrolls_sideways(page), page.url
        assert page.locator("img[onerror]").count() == 0
        shown += "img src=x" in page.inner_text("body")
    assert shown >= 9

    page = reviewer.open("version").page
    for name in ("Approve…", "See what will be signed", "Sign with my passkey"):
        for _ in range(40):
            page.keyboard.press("Tab")
            if page.evaluate("document.activeElement.textContent") == name:
                break
        with page.expect_navigation():
            page.keyboard.press("Enter")
    assert len(team.standing("2").approvals) == 1


def test_the_inventory_is_searched_exported_and_kept_current(team, models):
    (team.root / "governance/card.toml").write_text(f'owner = "{MARKUP}"\nrisk_tier = "high"\n')
    team.gate(models.fair[0])
    site = client(team)

    def exported(words=""):
        return list(
            csv.DictReader(io.StringIO(site.get("/models.csv", params={"q": words}).content.decode("utf-8-sig")))
        )

    (before,) = exported("HIGH")
    assert before["Owner"] == f"'{MARKUP}" and not exported("low")
    team.registry.promote("1")
    assert exported()[0]["Standing"].startswith("Live") and not before["Standing"].startswith("Live")


def test_what_if_is_charged_once_and_conceals_small_groups(team, models):
    rows = cohort(6000, seed=1)
    rows.loc[:3, "sex"] = "Rare"
    team.gate(models.fair[0], rows)
    site, about = client(team), {"model": team.name, "version": "1"}
    assert "Net benefit" not in site.get("/what-if", params=about).text
    entries = team.ledger.head().entries
    for _ in range(2):
        assert site.post("/open-what-if", json=about).status_code == 200
    assert team.ledger.head().entries == entries + 1
    low, high = (site.get("/what-if", params=about | {"cut": cut}).text for cut in "08")
    assert "Net benefit" in low and low != high and "Rare" not in low + high
    assert team.standing(team.gate(models.fair[1], rows).version).evaluation.decision.attempt == 4


def test_beyond_loopback_it_needs_a_password(team, monkeypatch):
    monkeypatch.setattr(Address, "bind", lambda _: pytest.fail("It went on to listen."))
    with pytest.raises(InputError, match="FAIRGATE_CONSOLE_PASSWORD"):
        serving.console(host="0.0.0.0", project=team.root)
    monkeypatch.setenv("FAIRGATE_CONSOLE_PASSWORD", "a long one")
    site = client(team, admits=shared_password())
    answers = [site.get("/", auth=auth).status_code for auth in (None, ("a", "wrong"), ("a", "a long one"))]
    assert answers == [401, 401, 200]
