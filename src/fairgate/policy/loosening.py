"""Which changes to a policy could let more through. A change that is not known to be stricter counts."""

from collections.abc import Callable, Iterator
from operator import ge, le
from typing import Any

from fairgate.policy.attribute import Attribute
from fairgate.policy.model import Guards, Policy, Rule
from fairgate.schema import Record
from fairgate.values import name_key, value_key

_PERMISSIONS = ("forbid", "infer", "allow")
# For each setting, whether (old, new) is at least as strict.
_AS_STRICT: dict[str, Callable[[Any, Any], bool]] = {
    "confidence": le,
    "max_unknown_share": ge,
    "max_missing_label_effect": ge,
    "accept_near_perfect": ge,
    "guards": lambda old, _: old is None,
    **{f"guards.{name}": lambda old, new: not old or 0 < new <= old for name in Guards.model_fields},
    "data": lambda old, _: old is None,  # format 1 did not record it
    "protected_attributes_at_decision": lambda old, new: _PERMISSIONS.index(new) <= _PERMISSIONS.index(old),
    "judged_on": lambda _, new: new == "held_out",
    "support_vectors": lambda _, new: new == "forbid",
    "parity_loss_metrics": lambda old, new: set(old) <= set(new),
    "approval.required": le,
    "approval.approvers": lambda old, _: not old,
    "card.required_fields": lambda old, new: set(old) <= set(new),
    "card.min_group_size": le,
    "monitor.false_alarms_per_year": le,
    "monitor.drift_tolerance": ge,
    "monitor.max_coverage_gap": ge,
    "monitor.on_breach": lambda old, _: old == "alert",
}
_LIMITS: dict[str, Callable[[float, float], bool]] = {"min": le, "max": ge, "max_behind_champion": ge}


def loosened(old: Policy, new: Policy) -> list[str]:
    """A sentence for each such change. Empty if `new` is the same as `old`, or stricter."""
    changes = [*_settings(old, new), *_attributes(old, new)]
    for rule in old.rules:
        changes += _rule(rule, old, new)
    return list(dict.fromkeys(changes))


def _settings(old: Record, new: Record, prefix: str = "") -> Iterator[str]:
    for field in type(old).model_fields:
        name, before, after = prefix + field, getattr(old, field), getattr(new, field)
        if before == after or name in ("attributes", "rules"):
            continue
        if isinstance(before, Record) and isinstance(after, Record):
            yield from _settings(before, after, f"{name}.")
        elif name not in _AS_STRICT or not _AS_STRICT[name](before, after):
            if isinstance(before, dict):
                yield from _people(name.partition(".")[2].removesuffix("s"), before, after)
                continue
            simple = all(isinstance(value, str | float | int | None) for value in (before, after))
            then, now = ("none" if value is None else value for value in (before, after))
            yield f"{name} changes from {then} to {now}." if simple else f"{name} changes."


def _people(role: str, old: dict[str, str], new: dict[str, str]) -> Iterator[str]:
    for name in (name for name in old | new if old.get(name) != new.get(name)):
        change = "is removed" if name not in new else f"{'gets another' if name in old else 'is added, with the'} key"
        yield f"The {role} {name} {change}{f' ending {new[name][-12:]}' if name in new else ''}."


def _attributes(old: Policy, new: Policy) -> Iterator[str]:
    kept = {name_key(attribute.name) for attribute in new.attributes}
    for attribute in old.attributes:
        if name_key(attribute.name) not in kept:
            yield f"The attribute {attribute.name} is no longer declared."
    for attribute in new.attributes:
        yield from (
            f"In {attribute.name}, {change}." for change in _groups(old.settings_for(attribute.name), attribute)
        )


def _groups(old: Attribute, new: Attribute) -> Iterator[str]:
    # With no reference every pair is compared, which is the strictest choice.
    if new.reference is not None and value_key(new.reference) != value_key(old.reference):
        yield f"the reference becomes {new.reference}"
    if old.bins != new.bins:
        yield "the bins change"
    if (old.missing, old.not_missing) != (new.missing, new.not_missing):
        yield "the codes that mean unknown change"
    if old.probabilities != new.probabilities:
        yield "the columns of probabilities change"
    if _merges(old) != _merges(new):
        yield "the merged groups change"
    expected = set(map(value_key, new.expected))
    yield from (f"{group} is no longer expected" for group in old.expected if value_key(group) not in expected)
    yield from (f"{entry.group} is excluded" for entry in new.exclude if not old.exclusion(entry.group))
    marked = (entry.group for entry in new.provisional if not old.is_provisional(entry.group))
    yield from (f"{group} becomes provisional" for group in marked if not old.exclusion(group))


def _merges(attribute: Attribute) -> set[tuple[str, str]]:
    return {(value_key(group), value_key(merge.into)) for merge in attribute.merge for group in merge.groups}


def _rule(rule: Rule, old: Policy, new: Policy) -> Iterator[str]:
    """Each limit must be kept, on each attribute, by some rule of the new policy."""
    heirs = [other for other in new.rules if (other.metric, other.is_overall) == (rule.metric, rule.is_overall)]
    if not heirs:
        yield f"The rule on {rule.metric} is removed."
        return
    for columns in _reach(rule, old):
        alike = [other for other in heirs if columns in _reach(other, new) and _same_terms(rule, other)]
        if not alike:
            where = f" on {' & '.join(sorted(columns))}" if columns else ""
            strata = "".join(
                {f", but within {other.within}" for other in heirs if other.within not in (None, rule.within)}
            )
            yield f"The rule on {rule.metric} is no longer checked{where} as it was{strata}."
            continue
        for name, as_strict in _LIMITS.items():
            limit, kept = getattr(rule, name), [getattr(other, name) for other in alike]
            if limit is not None and not any(other is not None and as_strict(limit, other) for other in kept):
                moved = next((f"moves to {other:g}" for other in kept if other is not None), "is removed")
                yield f"The {name} of {rule.metric}, {limit:g}, {moved}."


def _reach(rule: Rule, policy: Policy) -> list[frozenset[str]]:
    """The empty set stands for all rows or, in a rule that names no attributes, for whichever the data has."""
    sets = rule.column_sets([attribute.name for attribute in policy.attributes])
    return [frozenset(map(name_key, columns)) for columns in sets] + [frozenset()] * (rule.attributes is None)


def _same_terms(old: Rule, new: Rule) -> bool:
    covered = not new.groups or (
        bool(old.groups) and set(map(value_key, old.groups)) <= set(map(value_key, new.groups))
    )
    return covered and old.evidence == new.evidence and name_key(old.within or "") == name_key(new.within or "")
