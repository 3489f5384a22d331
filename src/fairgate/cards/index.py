"""The list of every model: what is live, on what verdict, and what needs attention."""

from collections.abc import Mapping, Sequence

from fairgate.cards import phrases
from fairgate.cards.card import NOTICE, Card
from fairgate.cards.sections.summary import STANDINGS
from fairgate.pages import Block, Bullets, Cell, Link, Page, Section, Status, Table, Text, Value

EXPIRING_WITHIN_DAYS = 30


def index(cards: Sequence[Card], written: Mapping[str, Mapping[str, Sequence[Link]]]) -> Page:
    """`cards` has one for each model. `written` has the files of each model's versions, the card itself first."""
    rows = [_row(card, written[card.evaluation.model][card.evaluation.version][0]) for card in cards]
    table = Table("Models", ["Model", "Live version", "Standing", "Verdict", "Open alerts", "Waivers"], rows)
    sections = []
    for card in cards:
        versions = written[card.evaluation.model]
        others = [Link(f"Version {v}", links[0].path) for v, links in versions.items() if v != card.evaluation.version]
        blocks: list[Block] = [Text(f"Version {card.evaluation.version}:"), Bullets(versions[card.evaluation.version])]
        blocks += [Text("Cards of other versions:"), Bullets(others)] if others else []
        sections.append(Section(card.title, blocks))
    subtitle = f"As of {cards[0].as_of}. A model with no live version is shown by its latest." if cards else ""
    return Page("Model cards", "All models", subtitle, [table], sections, NOTICE)


def _row(card: Card, link: Link) -> list[Cell]:
    evaluation, alerts = card.evaluation, len(card.open_alerts)
    synthetic = "on synthetic data" if evaluation.data.synthetic else ""
    return [
        Link(evaluation.model, link.path),
        Value(evaluation.version if card.live else "None", synthetic),
        STANDINGS[card.standing],
        phrases.status(evaluation.decision.verdict),
        Status("fail", f"{alerts} open") if alerts else "None" if card.monitoring else "Not monitored",
        _waivers(card),
    ]


def _waivers(card: Card) -> Cell:
    if not card.waivers:
        return "None"
    if (expires := card.waived_until) is None:
        return Status("fail", f"Ended {max(waiver.expires for waiver in card.waivers if waiver.expires < card.as_of)}")
    days = (expires - card.as_of).days
    if days > EXPIRING_WITHIN_DAYS:
        return f"Until {expires}"
    when = f"in {phrases.plural(days, 'day')}" if days else "today"
    return Status("inconclusive", f"Expires {when}, on {expires}")
