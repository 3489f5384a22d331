"""`governance/card.toml`: what only people can say about a model."""

from fairgate.schema import Record


class CardProse(Record):
    title: str | None = None
    summary: str | None = None
    owner: str | None = None
    contact: str | None = None
    licence: str | None = None
    intended_use: str | None = None
    intended_users: str | None = None
    out_of_scope: str | None = None
    outcome: str | None = None  # completes "of 100 people ...", as in "with the disease"
    data_source: str | None = None
    ethical_considerations: str | None = None
    caveats: str | None = None
    human_oversight: str | None = None
