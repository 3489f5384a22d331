"""Every form of a card, drawn from one concealed record."""

import json
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import date
from functools import cache, partial

from fairgate.cards.card import Card, as_judged, card_of
from fairgate.cards.formats.alternatives_report import alternatives_report
from fairgate.cards.formats.annex_iv import annex_iv
from fairgate.cards.formats.chai import chai
from fairgate.cards.formats.hugging_face import front_matter
from fairgate.cards.formats.local_law_144 import local_law_144
from fairgate.cards.formats.model_card import model_card
from fairgate.cards.sections.alternatives import report_of
from fairgate.cards.vocabulary import domain_of
from fairgate.pages import Link, Page, to_html, to_markdown
from fairgate.records.evaluation import VersionRecord

CARD, RECORD, ALTERNATIVES = "card.html", "card.json", "alternatives.html"
LOCAL_LAW = "local-law-144.html"
_LASTING = (CARD, "card.md", ALTERNATIVES)
_PAGES = {CARD: "Model card", ALTERNATIVES: "Alternatives", "annex-iv.html": "Annex IV", LOCAL_LAW: "Local Law 144"}
TITLES = {
    CARD: "Model card",
    "card.md": "Model card in Markdown, with Hugging Face metadata",
    RECORD: "The record behind every form, as JSON",
    "annex-iv.html": "EU AI Act, Annex IV outline",
    "annex-iv.md": "The same outline in Markdown, to complete",
    LOCAL_LAW: "NYC Local Law 144 tables",
    "chai.xml": "CHAI applied model card",
    ALTERNATIVES: "The search for a less discriminatory alternative",
}


def files(version_record: VersionRecord, today: date | None = None) -> dict[str, str]:
    """The text of each form, by file name."""
    return forms_of(card_of(version_record, today))


def lasting_files(version_record: VersionRecord) -> dict[str, str]:
    """For MLflow, where nothing writes them again: the forms that give no standing."""
    return {name: text for name, text in forms_of(as_judged(version_record)).items() if name in _LASTING}


def form_names(card: Card) -> list[str]:
    """Those that apply. Where the domain is not known, each that might."""
    domain, policy = domain_of(card), card.evaluation.policy
    applies = {
        LOCAL_LAW: domain in (None, "hiring") and not (policy.is_regression or policy.probable),
        "chai.xml": domain in (None, "clinical"),
        ALTERNATIVES: report_of(card) is not None,
    }
    return [name for name in TITLES if applies.get(name, True)]


def forms_of(card: Card, beside: Sequence[Link] = (), only: str | None = None) -> dict[str, str]:
    """Each page links to the others, and to those `beside` them."""
    names, report = form_names(card), report_of(card)
    links = [
        Link(title, name)
        for name, title in _PAGES.items()
        if name in names and (card.standing != "as_judged" or name in _LASTING)
    ]
    page, annex = cache(partial(model_card, card)), cache(partial(annex_iv, card))

    def html(drawn: Page) -> str:
        return to_html(replace(drawn, links=[*links, *beside]))

    forms: dict[str, Callable[[], str]] = {
        CARD: lambda: html(page()),
        "card.md": lambda: front_matter(card) + to_markdown(page()),
        RECORD: lambda: card.model_dump_json() + "\n",
        "annex-iv.html": lambda: html(annex()),
        "annex-iv.md": lambda: to_markdown(annex()),
        LOCAL_LAW: lambda: html(local_law_144(card)),
        "chai.xml": lambda: chai(card),
        ALTERNATIVES: lambda: html(alternatives_report(card, report)) if report else "",
    }
    return {name: forms[name]() for name in names if only in (None, name)}


def schema() -> str:
    """The JSON Schema of card.json."""
    content = {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        **Card.model_json_schema(mode="serialization"),
    }
    return json.dumps(content, indent=1) + "\n"
