"""Policy lines, as TOML, that would clear an obstacle."""

import json
from collections.abc import Mapping, Sequence

from fairgate.metrics.catalogue import FAVOURABLE_RATE, METRICS
from fairgate.policy.attribute import Attribute
from fairgate.policy.model import Policy, Rule
from fairgate.values import value_key

_REASON = "Too few rows for a verdict yet."


def provisional_lines(settings: Attribute, small: Sequence[str]) -> tuple[str, ...]:
    """A group that is merely small is never advised out of sight, by an exclusion or a merge."""
    if settings.reference is not None and value_key(settings.merged(settings.reference)) in map(value_key, small):
        return ()
    entries = [entry.model_dump() for entry in settings.provisional]
    entries += [{"group": name, "reason": _REASON} for name in small]
    heading = f"# in the [[attribute]] named {_toml(settings.name)}. These can still fail, and the card names them.\n"
    return (heading + _array("provisional", entries),)


def rule_choices(policy: Policy) -> tuple[str, ...]:
    between = [rule for rule in policy.rules if METRICS[rule.metric].scope == "pair"]
    on_outcomes = [rule for rule in between if METRICS[rule.metric].parts == (FAVOURABLE_RATE,)]
    on_errors = [rule for rule in between if rule not in on_outcomes]
    if not (on_outcomes and on_errors):
        return ()

    def without(dropped: list[Rule], aim: str) -> str:
        kept = (rule.model_dump(exclude_defaults=True) for rule in policy.rules if rule not in dropped)
        tables = ("[[rule]]\n" + _settings(rule, "\n") for rule in kept)
        return "\n".join([f"# {aim}. In place of the present rules:", *tables])

    return (
        without(on_outcomes, "Equal error rates, with outcomes that follow the base rates"),
        without(on_errors, "Equal outcomes, with error rates that may differ"),
        "# Both, at that cost in accuracy: leave the rules as they are.",
    )


def _toml(value: object) -> str:
    """Text, numbers and lists of them are written in TOML as they are in JSON."""
    return json.dumps(value, ensure_ascii=False)


def _settings(values: Mapping[str, object], separator: str) -> str:
    return separator.join(f"{key} = {_toml(value)}" for key, value in values.items())


def _array(key: str, entries: Sequence[Mapping[str, object]]) -> str:
    return "\n".join([f"{key} = [", *(f"  {{ {_settings(entry, ', ')} }}," for entry in entries), "]"])
