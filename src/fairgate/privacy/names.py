"""Which groups may be named. A rare name could point to a person, unless the policy has published it already."""

from fairgate.policy.attribute import Attribute
from fairgate.policy.model import Policy
from fairgate.values import value_key

RARE = "a rare group"


def is_named_by(attribute: Attribute, group: str | None) -> bool:
    return group is None or value_key(group) in map(value_key, attribute.named_groups())


def public_name(policy: Policy, attribute: str | None, group: str | None, people: float) -> str | None:
    is_common = attribute is None or people >= policy.card.min_group_size
    return group if is_common or is_named_by(policy.settings_for(attribute or ""), group) else RARE
