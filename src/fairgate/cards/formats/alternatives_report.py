"""The search for a less discriminatory alternative, as a report that stands by itself."""

from fairgate.cards import phrases
from fairgate.cards.card import Card
from fairgate.cards.formats.model_card import page_about
from fairgate.cards.sections import alternatives, features
from fairgate.pages import Block, Cell, Code, Facts, Link, Page, Section, Table, Text
from fairgate.records.alternatives import Alternatives

_MOST_LISTED = 40


def alternatives_report(card: Card, report: Alternatives) -> Page:
    opening: list[Block] = [alternatives.verdict(card, report), Text(alternatives.method(report))]
    sections = [
        Section(
            "How do they compare?",
            [alternatives.frontier(report), alternatives.comparison(report), alternatives.methods(report)],
        ),
        Section("Who gains, and who loses?", [*alternatives.by_group(report), *alternatives.signals(report)]),
        Section("What was dropped?", _dropped(card, report)),
        Section("Why do the groups differ under the chosen model?", features.why_they_differ(card)),
        Section("What does this rest on?", _record(card)),
    ]
    return page_about(card, "Search for a less discriminatory alternative", opening, sections)


def _dropped(card: Card, report: Alternatives) -> list[Block]:
    shown, training = {each.name for each in report.alternatives}, card.evaluation.training
    rest = [each for each in (training.candidates if training else ()) if each.name not in shown]
    rest.sort(key=lambda each: not each.dropped)
    rows = [[each.name, each.dropped or "Measured, and behind others of its method."] for each in rest[:_MOST_LISTED]]
    note = f"The first {len(rows)} of {len(rest):,}. The card lists all." if len(rest) > len(rows) else ""
    without = [
        [f"Model {n}", phrases.listed(each.without)] for n, each in enumerate(report.alternatives, 1) if each.without
    ]
    return [
        Table("Inputs that were left out", ["Model", "Without"], without)
        if without
        else Text("No model left an input out."),
        Table("Models that are not compared above", ["Model", "Why"], rows, note=note)
        if rows
        else Text("Every model that was considered is compared above."),
    ]


def _record(card: Card) -> list[Block]:
    evaluation = card.evaluation
    facts: list[tuple[str, Cell]] = [
        ("The gate's verdict", f"{evaluation.decision.verdict}, on {phrases.evaluation_data(card)}"),
        (
            "Signed",
            f"In entry {card.entry} of the ledger, by {evaluation.submitter}, {phrases.moment(evaluation.time)}",
        ),
        ("Data", Code(evaluation.data.sha256)),
        ("Ledger's head", Code(card.head)),
        ("Model card", Link("card.html", "card.html")),
    ]
    limits = (
        "Only the chosen model was gated, and no row that judged it helped to choose it. Each end of an interval holds "
        f"with {evaluation.policy.confidence:.0%} confidence; the models share their rows, so a difference between two "
        "is surer than their intervals suggest. Groups of under 100 people are left to the card. The search covers the "
        "models listed here, and cannot show that no fairer model exists."
    )
    return [Facts(facts), Text(limits)]
