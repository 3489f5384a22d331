"""Provisional groups: judged and able to fail, but not holding a model back while they are too few."""

from collections.abc import Iterator, Sequence

from fairgate.gate.decision import Check
from fairgate.metrics.catalogue import METRICS
from fairgate.policy.model import Policy
from fairgate.values import name_key, value_key

_NOTHING_ELSE = "Every comparison is with a provisional group, so nothing shows that the model is fair to anyone."


def with_something_to_show(checks: list[Check]) -> list[Check]:
    """A pass must rest on some check of a group."""
    if any(check.blocking and check.attribute and check.metric in METRICS for check in checks):
        return checks
    held = {"blocking": True, "reason": _NOTHING_ELSE}
    return [check.model_copy(update=held) if check.provisional and check.is_excused else check for check in checks]


def checks_on(checks: Sequence[Check], attribute: str, group: str) -> list[Check]:
    """Those of the rules that involve this group."""
    return [
        check
        for check in checks
        if name_key(check.attribute or "") == name_key(attribute)
        and value_key(group) in (value_key(check.group), value_key(check.reference))
        and not check.guard
    ]


def unsettled_groups(checks: Sequence[Check], policy: Policy) -> Iterator[tuple[str, str]]:
    """Each provisional (attribute, group) that is not shown to be served fairly."""
    for attribute in policy.attributes:
        for entry in attribute.provisional:
            if {check.status for check in checks_on(checks, attribute.name, entry.group)} != {"pass"}:
                yield attribute.name, entry.group
