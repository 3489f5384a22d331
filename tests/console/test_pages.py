"""What the console shows, and to whom."""

import csv
import io
from datetime import timedelta

import pytest
from sklearn.linear_model import LinearRegression, LogisticRegression
from starlette.testclient import TestClient

from fairgate.api import portfolio
from fairgate.api.portfolio import Portfolio
from fairgate.cli import serving
from fairgate.console import application
from fairgate.console.guard import shared_password
from fairgate.errors import InputError, RefusedError
from fairgate.records.monitoring import Alert
from fairgate.registry.governance import eligibility
from fairgate.registry.governance.eligibility import today
from fairgate.registry.ledger.keys import Key
from fairgate.registry.serving.http import Address
from tests.cards.test_browser import scrolls_sideways, serious_findings
from tests.registry.world import cohort, too_few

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


def test_a_webhook_announces_each_thing_once_with_a_link_that_opens(team, models, hook):
    team.set_policy(tables=(approvers := team.approvers(1, "reviewer")))
    version = team.api.gate(models.fair[0], too_few()).version
    checks = [check.id for check in team.standing(version).inconclusive]
    team.api.ask(team.api.draft_waiver(checks=checks, reason="A pilot.", expires=today()))
    team.api.ask(team.api.draft_set_aside(team.standing(version).entry.number, "A test extract."))
    team.api.gate(models.fair[1], cohort(6000, seed=2))
    team.set_policy("accept_near_perfect = true", approvers)
    for _ in range(2):
        with pytest.raises(RefusedError):
            team.api.promote()
    awaited = sorted(notice["awaits"] for notice in hook.received)
    assert awaited == ["approve", "consent", "set-aside", "waive"]
    site = client(team)
    assert all(site.get(notice["link"]).status_code == 200 for notice in hook.received)


def test_retired_lapsed_many_class_and_regression_versions_have_their_pages(team, models, monkeypatch):
    team.release(models.fair[0])
    team.waive(waived := team.gate(models.fair[1], too_few()).version, days=1)
    team.registry.promote(waived)
    rows = cohort(3000, seed=3)
    others = {
        "graded": ("", LogisticRegression(), rows.assign(ill=(rows.signal + rows.age / 20).clip(2, 4).astype(int))),
        "priced": ('task = "regression"', LinearRegression(), rows.assign(ill=rows.signal + rows.age / 50)),
    }
    site, first = client(team), team.name
    for team.name, (settings, learner, table) in others.items():
        team.configure()
        team.set_policy(settings)
        team.api.gate(learner.fit(table[["signal"]], table.ill), table)

    def shown(model, version):
        about = {"model": model, "version": version}
        pages = [site.get(path, params=about) for path in ("/version", "/monitoring")]
        pages.append(site.get(f"/cards/{model}/v{version}/card.html"))
        return "".join(page.raise_for_status().text for page in pages)

    assert "No longer live" in shown(first, "1") and "Live under a waiver" in shown(first, waived)
    assert "class 3" in shown("graded", "1") and "residual" in shown("priced", "1")
    assert "two-class model" in site.get("/what-if", params={"model": "priced"}).text
    later = today() + timedelta(2)
    for module in (eligibility, portfolio):
        monkeypatch.setattr(module, "today", lambda: later)
    assert "no longer cleared" in shown(first, waived)
