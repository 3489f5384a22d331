"""The policy's `[card]` table: what a card must say, and what it must not show."""

from pydantic import Field

from fairgate.errors import MIN_GROUP_SIZE
from fairgate.schema import Record


class CardPolicy(Record):
    required_fields: tuple[str, ...] = ()  # of governance/card.toml
    min_group_size: int = Field(MIN_GROUP_SIZE, ge=1)
