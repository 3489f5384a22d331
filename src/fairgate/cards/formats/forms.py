"""Every form of a card, drawn from one concealed record."""

import json
from datetime import date

from fairgate.cards.card import Card, card_of
from fairgate.cards.formats.alternatives_report import alternatives_report
from fairgate.cards.formats.annex_iv import annex_iv
from fairgate.cards.formats.chai import chai
from fairgate.cards.formats.hugging_face import front_matter
from fairgate.cards.formats.local_law_144 import local_law_144
from fairgate.cards.formats.model_card import model_card
from fairgate.cards.sections.alternatives import report_of
from fairgate.pages import to_html, to_markdown
from fairgate.records.evaluation import VersionRecord

CARD, RECORD, ALTERNATIVES = "card.html", "card.json", "alternatives.html"
TITLES = {
    CARD: "Model card",
    "card.md": "Model card in Markdown, with Hugging Face metadata",
    RECORD: "The record behind every form, as JSON",
    "annex-iv.html": "EU AI Act, Annex IV outline",
    "annex-iv.md": "The same outline in Markdown, to complete",
    "local-law-144.html": "NYC Local Law 144 tables",
    "chai.xml": "CHAI applied model card",
    ALTERNATIVES: "The search for a less discriminatory alternative",
}


def files(version_record: VersionRecord, today: date | None = None) -> dict[str, str]:
    """The text of each form, by file name."""
    return forms_of(card_of(version_record, today))


def forms_of(card: Card) -> dict[str, str]:
    page, annex, report = model_card(card), annex_iv(card), report_of(card)
    return (
        {
            CARD: to_html(page),
            "card.md": front_matter(card) + to_markdown(page),
            RECORD: card.model_dump_json() + "\n",
            "annex-iv.html": to_html(annex),
            "annex-iv.md": to_markdown(annex),
            "chai.xml": chai(card),
        }
        | ({"local-law-144.html": to_html(local_law_144(card))} if _counts_selections(card) else {})
        | ({ALTERNATIVES: to_html(alternatives_report(card, report))} if report else {})
    )


def _counts_selections(card: Card) -> bool:
    """The law's tables take neither amounts nor estimated groups."""
    return not (card.evaluation.policy.is_regression or card.evaluation.policy.probable)


def schema() -> str:
    """The JSON Schema of card.json."""
    content = {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        **Card.model_json_schema(mode="serialization"),
    }
    return json.dumps(content, indent=1) + "\n"
