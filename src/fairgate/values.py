"""When two names or two cells are the same, and when a cell holds no value."""

import re
import unicodedata
from decimal import Decimal
from typing import Any

from fairgate.errors import InputError

# In lower case. "None", "Unknown" and "-" are absent on purpose: real data sets use them as answers.
MISSING_MARKERS = frozenset(
    {"", "?", ".", "na", "n/a", "nan", "nat", "null", "<na>", "\\n"}
    | {"#n/a", "#div/0!", "#name?", "#null!", "#num!", "#ref!", "#value!"}
)
_NUMBER = re.compile(r"[+-]?(\d{1,20}(\.\d{0,20})?|\.\d{1,20})(e[+-]?\d{1,2})?", re.ASCII)
_WHOLE_WITH_POINT = re.compile(r"(-?\d+)(\.0+|,00?)", re.ASCII)
_TRUTH = {"true": "1", "false": "0"}
_JOINERS = "\u200c\u200d"  # invisible, but some scripts need them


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


def name_key(name: str) -> str:
    """Equal for all spellings of a column's name: any letter case or spacing."""
    return " ".join(name.split()).casefold()


def value_key(value: object) -> str:
    """Equal for all spellings of one value: any letter case or spacing, and 1, 1.0, "01" or True. "" if missing."""
    key = name_key(unicodedata.normalize("NFKC", clean(value) or "").translate(dict.fromkeys(map(ord, _JOINERS))))
    key = key.removesuffix(".")  # half of the Adult census data ends its labels with one
    if _NUMBER.fullmatch(key):
        digits = f"{Decimal(key):f}" if Decimal(key) else "0"
        return digits.rstrip("0").rstrip(".") if "." in digits else digits
    return _TRUTH.get(key, key)


def is_number(text: str) -> bool:
    return bool(_NUMBER.fullmatch(text.strip().lower().replace(",", ".")))


def as_threshold(given: Any) -> float | None:
    """A 32-bit number is taken as it prints."""
    try:
        return None if given is None else float(str(given))
    except ValueError:
        raise InputError(f"The threshold must be a number, not {given!r}.") from None
