"""The page on which a cut-off can be moved."""

from fairgate.api.portfolio import Portfolio
from fairgate.api.what_if import TRIES, Scenario
from fairgate.cards import phrases
from fairgate.cards.card import Card
from fairgate.cards.vocabulary import Vocabulary
from fairgate.console.links import Query, about, around
from fairgate.gate.decision import Estimate
from fairgate.gate.wording import full_title
from fairgate.pages import Banner, Block, Cell, Figure, Form, Gallery, Input, Page, Table, Text, charts

_PRICE = (
    "These figures come from the rows that judged this version, and could be used to pick a cut-off that only suits "
    f"them. So opening them is entered in the ledger, once, and counts as {TRIES} attempts: the next model that is "
    "judged on these rows meets a stricter test. This version's verdict does not change."
)
_NET_BENEFIT = (
    "Figures are rounded, and small groups are left out. Net benefit is the cases predicted in 100 people, less the "
    "wrong positives weighted by the odds at the cut-off. This is no verdict: another cut-off must be gated."
)
_MOST_CHARTED = 12


def what_if(portfolio: Portfolio, query: Query) -> Page:
    card = portfolio.card(query["model"], query["version"] or None)
    scenarios = portfolio.scenarios(card.evaluation.model, card.evaluation.version)
    blocks: list[Block] = [
        Banner("inconclusive", "Looking has a price", [_PRICE]),
        Form("open-what-if", "Open the figures", hidden=about(card), does="post"),
    ]
    if scenarios is not None:
        blocks = _explored(card, scenarios, query) if scenarios else [Text("The scores leave no other cut-off to try.")]
    return Page(
        "What if",
        card.title,
        f"Version {card.evaluation.version}, with one cut-off for everyone."
        + (f" It was judged at {card.evaluation.threshold:.3g}." if card.evaluation.threshold is not None else ""),
        blocks,
        links=around(card),
    )


def _explored(card: Card, scenarios: list[Scenario], query: Query) -> list[Block]:
    nearest = min(range(len(scenarios)), key=lambda at: abs(scenarios[at].cut_off - (card.evaluation.threshold or 0.5)))
    place = min(query.number("cut") if query["cut"] else nearest, len(scenarios) - 1)
    chosen, titles = scenarios[place], dict(list(Vocabulary.of(card).rates.items())[:3])
    prevalence = {
        (g.attribute, g.group): g.metrics.get("prevalence", Estimate()).value for g in card.evaluation.decision.groups
    }
    rows: list[list[Cell]] = [
        [
            full_title(group.attribute, group.group),
            *(phrases.estimate(group.metrics.get(name), exact=False) for name in titles),
            _net_benefit(group, prevalence.get((group.attribute, group.group)), chosen.cut_off),
        ]
        for group in _groups(chosen)
    ]
    options = {str(at): f"{each.cut_off:.3g}" for at, each in enumerate(scenarios)}
    return [
        Form("what-if", "Show", [Input("cut", "Cut-off", "select", [str(place)], options)], about(card)),
        Table(f"At a cut-off of {chosen.cut_off:.3g}", ["Group", *titles.values(), "Net benefit"], rows, figures=True),
        Text(Vocabulary.of(card).key(), "aside"),
        Text(_NET_BENEFIT, "aside"),
        Gallery([figure for name, title in titles.items() for figure in _curves(scenarios, name, title)]),
    ]


def _groups(scenario: Scenario) -> list[phrases.Group]:
    return [g for g in phrases.all_groups(scenario.decision) if len(g.columns) == 1 and not phrases.is_small(g)]


def _net_benefit(group: phrases.Group, prevalence: float | None, cut_off: float) -> Cell:
    found, false = (group.metrics.get(name, Estimate()).value for name in ("sensitivity", "false_positive_rate"))
    if prevalence is None or found is None or false is None:
        return phrases.WITHHELD
    return f"about {100 * (found * prevalence - false * (1 - prevalence) * cut_off / (1 - cut_off)):z.0f}"


def _curves(scenarios: list[Scenario], metric: str, title: str) -> list[Figure]:
    series: dict[str, list[charts.Point]] = {}
    for scenario in scenarios:
        for group in _groups(scenario)[:_MOST_CHARTED]:
            if (rate := group.metrics.get(metric)) and rate.value is not None:
                point = charts.Point(scenario.cut_off, rate.value, rate.low, rate.high)
                series.setdefault(full_title(group.attribute, group.group), []).append(point)
    caption = f"{title}, by cut-off."
    return [
        Figure(charts.plot(series, x_title="Cut-off", y_title=title, description=caption, joined=series), caption)
    ] * bool(series)
