"""The pages in Chromium, with the network off."""

import re
import sys
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

from fairgate.cards.card import card_of
from fairgate.cards.index import index
from fairgate.pages import Link, to_html
from tests.cards.dossiers import TODAY
from tests.conftest import require, require_program

pytestmark = pytest.mark.slow

AXE = Path(sys.prefix) / "node_modules" / "axe-core" / "axe.min.js"
DESKTOP, PHONE = {"width": 1280, "height": 800}, {"width": 360, "height": 740}
SERIOUS_FINDINGS = """axe.run({resultTypes: ["violations"]}).then(found => found.violations
    .filter(rule => ["serious", "critical"].includes(rule.impact)).map(rule => [rule.id, rule.nodes[0].html]))"""


@pytest.fixture(scope="module")
def browser():
    program = require_program("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def visit(browser, tmp_path):
    """Open a page's text from a file. The test fails if it asks for anything else, or reports any error."""
    file, complaints = tmp_path / "page.html", []
    with browser.new_context(offline=True, viewport=DESKTOP) as context:
        page = context.new_page()
        page.on("console", lambda message: message.type in ("error", "warning") and complaints.append(message.text))
        page.on("pageerror", lambda error: complaints.append(error))
        page.on("request", lambda request: request.url != file.as_uri() and complaints.append(request.url))

        def show(html):
            file.write_text(html, encoding="utf-8")
            page.goto(file.as_uri())
            return page

        yield show
    assert not complaints


def serious_findings(page):
    require(AXE.exists(), "needs axe-core: npm install --no-save --prefix .venv axe-core")
    page.evaluate(AXE.read_text(encoding="utf-8"))
    return page.evaluate(SERIOUS_FINDINGS)


def scrolls_sideways(page):
    for width in (PHONE["width"], 810, DESKTOP["width"]):  # 810 is just too wide for the phone layout
        page.set_viewport_size({**PHONE, "width": width})
        if page.evaluate("document.documentElement.scrollWidth > document.documentElement.clientWidth"):
            return True
    return False


@pytest.mark.parametrize(
    ("name", "form"),
    [
        *((name, "card.html") for name in ("passed", "failed", "inconclusive", "multi_class")),
        ("failed", "annex-iv.html"),
        ("inconclusive", "local-law-144.html"),
    ],
)
def test_a_page_is_accessible_and_fits_a_phone(visit, forms, name, form):
    page = visit(forms(name)[form])
    assert serious_findings(page) == []
    assert not scrolls_sideways(page)


def test_the_phone_layout_and_the_index_are_accessible(visit, dossier, forms):
    listing = index([card_of(dossier("passed"), TODAY)], {"memory-clinic": {"2": [Link("Card", "card.html")]}})
    for html in (to_html(listing), forms("failed")["card.html"]):
        page = visit(html)
        assert not scrolls_sideways(page)
        page.set_viewport_size(PHONE)
        assert serious_findings(page) == []


def test_the_checks_do_find_a_bad_page(visit):
    page = visit('<p style="width: 900px; color: #ddd">Pale and wide</p>')
    assert "color-contrast" in [rule for rule, _ in serious_findings(page)]
    assert scrolls_sideways(page)


def test_the_verdict_the_use_and_the_worst_served_fit_the_first_screen(visit, forms):
    page = visit(forms("inconclusive")["card.html"])
    for part in (".banner", "dl", ".lead"):
        box = page.locator(part).first.bounding_box()
        assert box["y"] + box["height"] < DESKTOP["height"]


def test_whatever_has_a_colour_also_has_a_sign_and_words(visit, forms):
    texts = visit(forms("inconclusive")["card.html"]).locator(".pass, .fail, .inconclusive").all_inner_texts()
    assert len(texts) > 20
    assert all(re.match(r"[✓✗!] \w", text) for text in texts)


def test_fifty_groups_stay_small_and_are_all_shown(visit, forms):
    found = forms("fifty_groups")
    assert all(len(text.encode()) < 2_000_000 for text in found.values())
    page = visit(found["card.html"])
    assert page.locator("table:has(caption:text-is('By district')) tbody tr").count() == 50
    assert not scrolls_sideways(page)


def test_text_stays_text_in_html_and_svg(visit, forms):
    for form in ("card.html", "annex-iv.html", "local-law-144.html"):
        page = visit(forms("hostile")[form])
        assert page.locator("script, img, b, i, [onclick], a:not([href^='#'], nav a)").count() == 0
        assert '</svg><script>alert("x")</script>' in page.locator("h1").inner_text()
        assert "<b onclick=x>" in page.locator("main").inner_text()
        assert not scrolls_sideways(page)


def test_the_printed_card_keeps_its_tables_inside_the_page(visit, forms):
    page = visit(forms("passed")["card.html"])
    page.emulate_media(media="print")
    page.set_viewport_size({"width": 680, "height": 1000})  # A4 less its margins
    assert page.evaluate("document.documentElement.scrollWidth") <= 680
    assert page.locator("thead").first.bounding_box()["height"] > 10
    assert 4 <= len(re.findall(rb"/Type\s*/Page\b", page.pdf(format="A4"))) <= 12
