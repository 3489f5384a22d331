"""From the values of an attribute to the names of its groups."""

from collections.abc import Mapping

from fairgate.errors import InputError
from fairgate.policy.attribute import Attribute
from fairgate.tables.cleaning.spellings import distinct_keys, spell
from fairgate.values import value_key

MAX_GROUPS = 250
_IDENTIFIER_FROM = 50  # groups; with fewer, a value for every other row may just be a small sample


def group_names(attribute: Attribute, rows: Mapping[str | None, int]) -> dict[str | None, str | None]:
    """The group of each raw value, before the policy's merges. The policy's spelling wins over the data's."""
    _check_count(attribute, rows)
    codes = set(map(value_key, attribute.missing))
    names = spell(rows, attribute.named_groups())
    return {raw: None if value_key(raw) in codes else name for raw, name in names.items()} if codes else names


def _check_count(attribute: Attribute, rows: Mapping[str | None, int]) -> None:
    groups = distinct_keys(rows)
    unexpected = groups - set(map(value_key, attribute.expected))
    if len(groups) > MAX_GROUPS or len(unexpected) > max(_IDENTIFIER_FROM, sum(rows.values()) / 2):
        raise too_many_groups(attribute.name)


def too_many_groups(column: str) -> InputError:
    return InputError(
        f"Column {column!r} has too many different values to be a group: the limit is {MAX_GROUPS}, and no more than "
        "one for every two rows. If it is an identifier, leave it out. If it is a number such as age, give it bins."
    )
