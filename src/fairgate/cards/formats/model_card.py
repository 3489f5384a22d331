"""The card itself: a reviewer's questions, in the order in which they are asked."""

from collections.abc import Sequence

from fairgate.cards import phrases
from fairgate.cards.card import Card
from fairgate.cards.sections import (
    alternatives,
    candidates,
    checks,
    comparisons,
    exclusions,
    features,
    groups,
    history,
    provenance,
)
from fairgate.cards.sections.summary import opening
from fairgate.pages import Block, Facts, Page, Section

_USES = {
    "summary": "What it does",
    "intended_use": "Intended use",
    "intended_users": "Intended users",
    "population": "Meant for",
    "how_to_use": "How to use a result",
    "out_of_scope": "Not to be used for",
    "human_oversight": "Human oversight",
    "ethical_considerations": "Ethical considerations",
    "caveats": "Caveats",
    "why_these_metrics": "Why these checks",
    "owner": "Owner",
    "risk_tier": "Risk tier",
    "next_review": "Next review",
    "contact": "Contact",
    "licence": "Licence",
}


def model_card(card: Card) -> Page:
    uses = Facts([(title, phrases.answer(card, field)) for field, title in _USES.items()])
    sections = [
        Section("What may it be used for?", [uses]),
        checks.checks_section(card),
        groups.groups_section(card),
        exclusions.left_out_section(card),
        comparisons.worse_off_section(card),
        alternatives.alternatives_section(card),
        candidates.tried_section(card),
        features.inputs_section(card),
        features.gaps_section(card),
        comparisons.changes_section(card),
        history.signatures_section(card),
        history.monitoring_section(card),
        history.studies_section(card),
        provenance.provenance_section(card),
    ]
    return page_about(card, "Model card", [*opening(card), checks.in_brief(card)], sections)


def page_about(card: Card, kind: str, first: Sequence[Block], sections: Sequence[Section]) -> Page:
    evaluation = card.evaluation
    subtitle = f"{evaluation.model}, version {evaluation.version}. Judged on {phrases.day(evaluation.time)}."
    footer = f"{card.notice} Written by fairgate from its signed ledger."
    subtitle += f" Standing as of {card.as_of}." * (card.standing != "as_judged")
    return Page(
        kind,
        card.title,
        subtitle,
        first,
        sections,
        footer,
        running_title=f"{evaluation.model}, version {evaluation.version}",
    )
