"""When two cells hold the same value, and when a cell holds none. Applied to distinct values, never row by row."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from decimal import Decimal

from fairgate.gate import name_key

# In lower case. "None", "Unknown" and "-" are absent on purpose: real data sets use them as answers.
MISSING_MARKERS = frozenset(
    {"", "?", ".", "na", "n/a", "nan", "nat", "null", "<na>", "\\n"}
    | {"#n/a", "#div/0!", "#name?", "#null!", "#num!", "#ref!", "#value!"}
)
_NUMBER = re.compile(r"[+-]?(\d{1,20}(\.\d{0,20})?|\.\d{1,20})(e[+-]?\d{1,2})?", re.ASCII)
_WHOLE_WITH_POINT = re.compile(r"(-?\d+)(\.0+|,00?)", re.ASCII)
_TRUTH = {"true": "1", "false": "0"}
_JOINERS = "\u200c\u200d"  # invisible, but some scripts need them
_LISTED = 12


def tidy(text: str) -> str:
    """Without stray spaces or invisible characters, and with accents composed."""
    text = " ".join(text.split())
    if not text.isprintable():
        text = " ".join("".join(letter for letter in text if letter.isprintable() or letter in _JOINERS).split())
    return unicodedata.normalize("NFC", text)


def clean(value: object) -> str | None:
    """A cell as text, or None if it is missing. 1.0 is "1" and True is "true"."""
    if value is None:
        return None
    text = tidy(str(value))
    lower = text.lower()
    if lower in MISSING_MARKERS:
        return None
    if lower in _TRUTH:
        return lower
    whole = _WHOLE_WITH_POINT.fullmatch(text)
    return whole[1] if whole else text


def value_key(value: object) -> str:
    """Equal for all spellings of one value: any letter case or spacing, and 1, 1.0, "01" or True. "" if missing."""
    key = name_key(unicodedata.normalize("NFKC", clean(value) or "").translate(dict.fromkeys(map(ord, _JOINERS))))
    key = key.removesuffix(".")  # half of the Adult census data ends its labels with one
    if _NUMBER.fullmatch(key):
        digits = f"{Decimal(key):f}" if Decimal(key) else "0"
        return digits.rstrip("0").rstrip(".") if "." in digits else digits
    return _TRUTH.get(key, key)


def distinct_keys(values: Iterable[object]) -> set[str]:
    """Of the values that are not missing."""
    return set(map(value_key, values)) - {""}


def is_number(text: str) -> bool:
    return bool(_NUMBER.fullmatch(text.strip().lower().replace(",", ".")))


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
