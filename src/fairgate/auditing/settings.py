"""The policy that an audit's arguments stand for. They may add to a policy, and never contradict it."""

from collections.abc import Iterable, Mapping, Sequence
from numbers import Number
from pathlib import Path
from typing import Any

from fairgate.errors import InputError, unknown_name
from fairgate.gate import Evidence
from fairgate.policy import Attribute, Policy
from fairgate.tables import Joined, Source
from fairgate.values import clean, name_key, value_key


def policy_for(
    policy: Policy | Path | str | None = None,
    groups: Sequence[str] | str | None = None,
    reference: Mapping[str, object] | None = None,
    favourable: object = None,
    bins: Mapping[str, Sequence[float]] | None = None,
    missing: Mapping[str, Sequence[object]] | None = None,
    task: str | None = None,
    probabilities: Mapping[str, Mapping[str, str]] | None = None,
) -> Policy:
    """The given policy, or the default one, with these attributes and choices added."""
    base = Policy.of(policy)
    names = [groups] if isinstance(groups, str) else [] if groups is None else list(map(column_name, groups))
    names += map(column_name, probabilities or ())
    if not (names or reference or bins or missing or task or favourable is not None):
        return base
    content = base.model_dump(exclude_unset=True)
    if task and policy is not None and task != base.task:
        raise InputError(f"The policy's task is {base.task}, and an argument cannot change that.")
    content |= {"task": task} if task else {}
    attributes = {name_key(each.name): each.model_dump(exclude_unset=True) for each in base.attributes}
    for name in names:
        attributes.setdefault(name_key(name), {"name": name})
    for name, group in (reference or {}).items():
        _settle(_attribute(attributes, name), "reference", _text(group, f"The reference for {name!r}"))
    for name, cuts in (bins or {}).items():
        _settle(_attribute(attributes, name), "bins", tuple(cuts))
    for name, codes in (missing or {}).items():
        _settle(_attribute(attributes, name), "missing", tuple(_text(code, "A code") for code in codes))
    for name, columns in (probabilities or {}).items():
        _settle(
            _attribute(attributes, name), "probabilities", {str(group): column for group, column in columns.items()}
        )
    _refuse_to_narrow(base, reference or (), bins or ())
    if favourable is not None:
        _settle(content, "favourable", _text(favourable, "The favourable outcome"))
    return Policy.parse(content | {"attribute": list(attributes.values())}, "The audit's settings")


def with_attributes(rows: Source, attributes: Source, key: str | None, policy: Policy) -> Source:
    """The rows, joined to the table that holds their groups, if there is one."""
    if attributes is None:
        return rows
    if key is None:
        raise InputError("A table of attributes needs --id, the column that joins it to the rows.")
    return Joined(rows, attributes, column_name(key), policy.group_columns)


def column_name(name: object) -> str:
    """pandas allows numbers as names. Anything else may be the column itself, which a message would quote."""
    if not isinstance(name, str | Number):
        raise InputError(f"Give a column by its name, not as a {type(name).__name__}. Put it in the table first.")
    return str(name)


def _refuse_to_narrow(policy: Policy, references: Iterable[str], binned: Iterable[str]) -> None:
    """For an attribute that the policy declares, no reference means every pair, and no bins means every value."""
    for attribute in policy.attributes:
        key = name_key(attribute.name)
        if attribute.reference is None and key in (name_key(str(name)) for name in references):
            raise InputError(f"The policy compares every pair in {attribute.name!r}, so only it can set a reference.")
        if not attribute.bins and key in (name_key(str(name)) for name in binned):
            raise InputError(f"The policy compares every value of {attribute.name!r}, so only it can set bins.")


def in_words_of(evidence: Evidence, policy: Policy, given: Policy) -> Policy:
    """With the favourable outcome, and references that `given` does not declare, spelt as the data spells them."""
    declared = {attribute.name for attribute in given.attributes if attribute.reference is not None}

    def respelt(place: int, attribute: Attribute) -> Attribute:
        if attribute.reference is None or attribute.name in declared:
            return attribute
        found = sorted({attribute.merged(group) for cell in evidence.cells if (group := cell[place]) is not None})
        return attribute.model_copy(update={"reference": _spelling(attribute.reference, found) or attribute.reference})

    changes: dict[str, Any] = {"attributes": tuple(respelt(*entry) for entry in enumerate(policy.attributes))}
    if policy.favourable is not None:
        changes["favourable"] = _spelling(policy.favourable, evidence.classes) or policy.favourable
    return policy.model_copy(update=changes)


def _spelling(value: str, known: Iterable[str]) -> str | None:
    return next((name for name in known if value_key(name) == value_key(value)), None)


def _attribute(attributes: Mapping[str, dict[str, Any]], name: str) -> dict[str, Any]:
    if name_key(str(name)) not in attributes:
        raise unknown_name("group column", str(name), (each["name"] for each in attributes.values()), "this audit")
    return attributes[name_key(str(name))]


def _text(value: object, what: str) -> str:
    if (text := clean(value)) is None:
        raise InputError(f"{what} cannot be {value!r}, which counts as missing.")
    return text


def _settle(settings: dict[str, Any], key: str, value: object) -> None:
    stated = settings.get(key)
    if not stated:
        settings[key] = value
    elif stated != value and value_key(stated) != value_key(value):
        raise InputError(f"The policy sets {key} to {stated!r}, and an argument cannot change that to {value!r}.")
