"""One spelling for each value of a column, and values in messages. Applied to distinct values, never row by row."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping

from fairgate.values import clean, tidy, value_key

_LISTED = 12


def distinct_keys(values: Iterable[object]) -> set[str]:
    """Of the values that are not missing."""
    return set(map(value_key, values)) - {""}


def spell(rows: Mapping[str | None, int], declared: Iterable[str] = ()) -> dict[str | None, str | None]:
    """One name for all spellings of each value: the declared one, or else the one that most rows use."""
    keys = {raw: value_key(raw) for raw in rows}
    votes: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for raw, key in keys.items():
        if key:
            votes[key][clean(raw) or ""] += rows[raw]
    names = {key: _commonest(spellings) for key, spellings in votes.items()}
    names |= {value_key(name): name for name in reversed(list(declared))}
    return {raw: names[key] if key else None for raw, key in keys.items()}


def _commonest(spellings: Counter[str]) -> str:
    # A tie goes to "Male" before "MALE", and never depends on the order of the rows.
    return min(spellings, key=lambda text: (-spellings[text], len(text), not text.istitle(), text))


def joined_spellings(column: str, names: Mapping[str | None, str | None]) -> list[str]:
    """A note for each value that the column spells in more than one way."""
    spellings: defaultdict[str, list[str]] = defaultdict(list)
    for raw, name in names.items():
        if raw is not None and name is not None:
            spellings[name].append(raw)
    return [
        f"In {column!r}, the spellings {listed(found)} were merged as {name!r}."
        for name, found in sorted(spellings.items())
        if len(found) > 1
    ]


def missing_markers(column: str, names: Mapping[str | None, str | None]) -> list[str]:
    """A note on the markers that were taken as missing, since one could be a real answer, as NA is for Namibia."""
    markers = {tidy(raw) for raw, name in names.items() if raw and name is None} - {"", "nan"}
    return [f"In {column!r}, these count as missing: {listed(markers)}."] if markers else []


def listed(values: Iterable[str]) -> str:
    """A few values in a message. Many are only counted, because they may identify people."""
    ordered = sorted(values)
    if len(ordered) > _LISTED:
        return f"{len(ordered):,} different values"
    return ", ".join(map(repr, ordered)) or "no values"
