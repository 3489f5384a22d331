"""The console's queries, and the links between its pages."""

from collections.abc import Iterable
from urllib.parse import quote

from fairgate.cards.card import Card
from fairgate.pages import Banner, Block, Link

_DONE = {
    "enrolled": "Your passkey is enrolled, and can sign.",
    "proposed": "Your passkey is made. It can sign once the present approvers have consented.",
}


class Query(dict[str, str]):
    """What is absent is empty."""

    def __init__(self, pairs: Iterable[tuple[str, str]]) -> None:
        self._pairs = list(pairs)
        super().__init__(self._pairs)

    def __missing__(self, _: str) -> str:
        return ""

    def every(self, name: str) -> list[str]:
        return [value for key, value in self._pairs if key == name]

    def number(self, name: str) -> int:
        return int(self[name]) if self[name].isdecimal() and len(self[name]) < 10 else 0


def about(card: Card, **more: str) -> dict[str, str]:
    return {"model": card.evaluation.model, "version": card.evaluation.version, **more}


def to_card(card: Card, text: str = "Model card", name: str = "card.html") -> Link:
    return Link(
        text, f"cards/{quote(card.evaluation.model, safe='')}/v{quote(card.evaluation.version, safe='')}/{name}"
    )


def around(card: Card) -> list[Link]:
    """The pages of one version."""
    pages = [Link(f"Version {card.evaluation.version}", "version", about(card)), to_card(card)]
    return [*pages, Link("What if", "what-if", about(card)), Link("Monitoring", "monitoring", about(card))]


def just_done(query: Query) -> list[Block]:
    ending = [f"Its key ends in {query['key']}. Tell the approvers so."] * (
        len(query["key"]) == 12 and query["key"].isalnum()
    )
    return [
        Banner(
            "neutral",
            _DONE.get(query["signed"], "Signed. This page shows what the ledger now holds."),
            ending,
        )
    ] * bool(query["signed"])
