"""The pages that cover every model: the inventory, and what awaits a signature."""

from datetime import date

from fairgate.api.inventory import Listing
from fairgate.api.notices import page_of
from fairgate.api.portfolio import Portfolio
from fairgate.cards import phrases
from fairgate.cards.card import NOTICE
from fairgate.cards.index import EXPIRING_WITHIN_DAYS
from fairgate.cards.sections.summary import STANDINGS
from fairgate.console.links import Query, just_done
from fairgate.pages import Block, Buttons, Cell, Form, Input, Link, Missing, Page, Status, Table, Text
from fairgate.registry.governance.eligibility import today
from fairgate.tables.io.export import spreadsheet

_COLUMNS = ("Model", "Version", "Owner", "Risk tier", "Standing", "Open alerts", "Waiver ends", "Next review")
_ACTIONS = {
    "approve": "Review",
    "consent": "Read the change",
    "waive": "Read the request",
    "set-aside": "Read the request",
}
_UNJUDGED = Status("neutral", "Not judged yet")


def inventory(portfolio: Portfolio, query: Query) -> Page:
    found = _found(portfolio, query)
    blocks: list[Block] = [
        Form("", "Search", [Input("q", "Model, owner, risk tier or standing", "search", [query["q"]])]),
        Table(phrases.plural(len(found), "model"), _COLUMNS, list(map(_row, found)))
        if found
        else Text("No model matches."),
        Buttons([Link("Export as CSV", "models.csv", {"q": query["q"]})]),
    ]
    subtitle = f"As of {today()}. A model with no live version is shown by its latest."
    return Page("Console", "All models", subtitle, blocks, footer=NOTICE)


def export(portfolio: Portfolio, query: Query) -> bytes:
    return spreadsheet([_fields(each) for each in _found(portfolio, query)])


def _fields(each: Listing) -> dict[str, object]:
    standing = STANDINGS[each.standing] if each.standing else _UNJUDGED
    values = (
        each.model,
        each.version,
        each.owner,
        each.risk_tier,
        standing.text,
        each.open_alerts,
        each.waiver_ends,
        each.next_review,
    )
    return dict(zip(_COLUMNS, values, strict=True)) | {"Title": each.title}


def _found(portfolio: Portfolio, query: Query) -> list[Listing]:
    """Those that want attention come first."""

    def matches(each: Listing) -> bool:
        text = " ".join(str(value) for value in _fields(each).values() if value).casefold()
        return all(word in text for word in query["q"].casefold().split())

    found = filter(matches, portfolio.inventory.listings())
    return sorted(
        found, key=lambda e: (e.standing not in ("live_in_breach", "live_without_clearance"), not e.open_alerts)
    )


def _row(each: Listing) -> list[Cell]:
    about, none = {"model": each.model, "version": each.version or ""}, Missing("Not set")
    return [
        Link(each.model, "version", about) if each.version else each.model,
        each.version or "",
        each.owner or none,
        each.risk_tier or none,
        STANDINGS[each.standing] if each.standing else _UNJUDGED,
        Link(f"{each.open_alerts} open", "monitoring", about) if each.open_alerts else "None",
        _due(each.waiver_ends) if each.waiver_ends else "No waiver",
        _due(each.next_review) if each.next_review else none,
    ]


def _due(day: date) -> Cell:
    left = (day - today()).days
    return str(day) if left > EXPIRING_WITHIN_DAYS else Status("fail" if left < 0 else "inconclusive", str(day))


def awaiting(portfolio: Portfolio, query: Query) -> Page:
    items, who = [item for each in portfolio.inventory.listings() for item in each.awaiting], query["who"]
    names = {name: name for name in sorted({*(name for item in items for name in item.signers), who} - {""})}
    rows: list[list[Cell]] = [
        [
            item.model,
            item.since[:10],
            item.summary,
            phrases.listed(item.signers) or Missing("Nobody can"),
            Link(_ACTIONS[item.action], *page_of(item)),
        ]
        for item in sorted(items, key=lambda item: item.since)
        if not who or who in item.signers
    ]
    blocks: list[Block] = [
        *just_done(query),
        Form("awaiting", "Show", [Input("who", "For", "select", [who], {"": "Everyone"} | names)]),
        Table("Oldest first", ("Model", "Since", "What", "Who can sign", "Next"), rows)
        if rows
        else Text("Nothing awaits a signature."),
    ]
    return Page("Console", f"What awaits {who or 'a signature'}", opening=blocks)
