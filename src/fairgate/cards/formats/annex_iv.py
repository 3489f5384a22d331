"""An outline of the technical documentation in Annex IV of the EU AI Act, with what the owner must still supply."""

from collections.abc import Sequence

from fairgate.cards import phrases
from fairgate.cards.card import Card
from fairgate.cards.formats.model_card import page_about
from fairgate.cards.sections import candidates, checks, comparisons, exclusions, features, groups, history, provenance
from fairgate.cards.sections.summary import verdict, warnings
from fairgate.cards.sections.worst_group import worst_served
from fairgate.pages import Banner, Block, Cell, Facts, Heading, Page, Section, Status, Text

_TO_SUPPLY = "To be supplied by the owner"


def annex_iv(card: Card) -> Page:
    def items(*pairs: tuple[str, str | None]) -> Facts:
        """Each item with the field of card.toml that answers it, if one can."""
        return Facts([(title, _supplied(card, field)) for title, field in pairs])

    monitor = card.evaluation.policy.monitor
    plan = (
        f"The policy sets the monitor to a {monitor.false_alarms_per_year:.0%} chance of a false alarm in a year, and "
        f"to respond to a breach with: {monitor.on_breach}."
    )
    outline: dict[str, Sequence[Block]] = {
        "General description": [
            items(
                ("Intended purpose", "intended_use"),
                ("Provider", "owner"),
                ("Description", "summary"),
                ("Instructions for use", "how_to_use"),
                ("Other hardware and software", None),
                ("Forms in which it is supplied", None),
                ("User interface", None),
            ),
            *provenance.build(card),
        ],
        "Development": [
            Heading("2(a) to 2(c): methods, design and trade-offs"),
            *features.inputs(card),
            *candidates.tried(card),
            *comparisons.before_and_after(card),
            items(("People it is meant for", "population"), ("System architecture and computing resources", None)),
            Heading("2(d): data and its provenance"),
            *provenance.data(card),
            Heading("2(e) and 2(f): oversight and planned changes"),
            items(("Human oversight", "human_oversight"), ("Predetermined changes", None)),
            Heading("2(g): tests for discriminatory impact, dated and signed"),
            *checks.checks_section(card).blocks,
            *history.signatures(card),
            Heading("2(h): cybersecurity"),
            items(("Measures in place", None)),
        ],
        "Monitoring, functioning and control": [
            *worst_served(card),
            *groups.performance(card),
            *exclusions.left_out_section(card).blocks,
            items(
                ("Limitations", "caveats"),
                ("Uses out of scope", "out_of_scope"),
                ("Risks to health, safety and rights", "ethical_considerations"),
            ),
        ],
        "Why these metrics": [items(("Their fitness for this system", "why_these_metrics"))],
        "Risk management": [items(("The risk management system", "risk_management"))],
        "Changes over the lifecycle": [*comparisons.changes(card), items(("Changes outside the model", None))],
        "Standards": [items(("Standards applied, or other solutions", "standards"))],
        "Declaration of conformity": [items(("A copy of the EU declaration", None))],
        "Post-market monitoring": [Text(plan), *history.monitoring(card), items(("The monitoring plan", None))],
    }
    cells = [
        cell for blocks in outline.values() for block in blocks if isinstance(block, Facts) for _, cell in block.pairs
    ]
    gaps = sum(isinstance(cell, Status) and cell.text.startswith(_TO_SUPPLY) for cell in cells)
    caution = Banner(
        "neutral", f"An outline, with {phrases.plural(gaps, 'item')} for the owner to supply", [card.notice]
    )
    sections = [Section(title, blocks) for title, blocks in outline.items()]
    return page_about(card, "EU AI Act, Annex IV outline", [caution, verdict(card), *warnings(card)], sections)


def _supplied(card: Card, field: str | None) -> Cell:
    if field and field not in card.missing_fields:
        return phrases.answer(card, field)
    return Status("inconclusive", _TO_SUPPLY + (f" ({field} in card.toml)" if field else ""))
