"""Finding a column by the name that a person typed."""

import re
from collections.abc import Iterable

from fairgate.errors import InputError, unknown_name
from fairgate.values import name_key, tidy

NAMED_LIKE_A_KEY = re.compile(r"(^|[\W_])(?i:u?u?id|nbr|no|num|number|key|mrn|ssn|seqn|index|row)$|[a-z]I[dD]$")


def matching_columns(names: Iterable[str], wanted: str) -> list[str]:
    """The names spelt exactly as `wanted`, or else those that differ only in letter case and spacing."""
    key = name_key(tidy(str(wanted)))
    alike = [name for name in names if name_key(tidy(str(name))) == key]
    return [name for name in alike if name == wanted] or alike


def find_column(names: Iterable[str], wanted: str, where: str = "the data") -> str:
    """The one name that `wanted` means."""
    known = list(names)
    found = matching_columns(known, wanted)
    if not found:
        raise unknown_name("column", str(wanted), map(str, known), where)
    if len(found) > 1:
        raise InputError(f"{len(found)} columns in {where} are named {wanted!r}. Rename all but one.")
    return found[0]
