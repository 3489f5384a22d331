"""One column of a raw frame as numbers, days or category keys. A value's reading never depends on its neighbours."""

import re
from collections.abc import Mapping
from datetime import date
from math import nan
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fairgate.errors import InputError
from fairgate.metrics.arrays import Floats, Integers
from fairgate.values import clean, value_key

Kind = Literal["number", "mostly_number", "date", "category"]

_DATE = re.compile(r"\d{4}-\d\d-\d\d([ T].*)?")
_TRUTH = {"true": 1.0, "false": 0.0}
_MOSTLY = 0.95  # a laboratory value with the odd "<5" is still a number
_FEW_VALUES = 32
_LARGEST = 1e100  # its square must not overflow


def kinds_of(frame: pd.DataFrame) -> dict[str, Kind]:
    return {str(name): _kind(frame[name]) for name in frame}


def _kind(column: pd.Series) -> Kind:
    if pd.api.types.is_numeric_dtype(column):
        return "number"
    if pd.api.types.is_datetime64_any_dtype(column):
        return "date"
    codes, values = _distinct(column)
    counts = np.bincount(codes[codes >= 0], minlength=len(values))
    present = {value: rows for value, rows in zip(values, counts, strict=True) if not _absent(value)}
    if all(isinstance(value, date) or _DATE.fullmatch(str(value)) for value in present) and present:
        return "date" if not np.isnan(_days(pd.Series(list(present), dtype=object))).any() else "category"
    numeric = sum(rows for value, rows in present.items() if _number(value) is not None)
    total = sum(present.values())
    if numeric == total:
        return "number"
    return "mostly_number" if numeric >= _MOSTLY * total and len(present) > _FEW_VALUES else "category"


def as_numbers(column: pd.Series, kind: Kind) -> Floats:
    """Dates are days since 1970. Missing and infinite values are NaN."""
    if kind != "date" and pd.api.types.is_numeric_dtype(column):
        numbers = column.to_numpy(dtype=float, na_value=nan)
        return _tamed(numbers)
    codes, values = _distinct(column)
    if kind == "date":
        numbers = _days(pd.Series(values, dtype=object))
    else:
        numbers = np.array([_number(value) for value in values], dtype=float)
    if kind != "mostly_number":
        unread = [at for at in np.flatnonzero(np.isnan(numbers)) if not _absent(values[at])]
        if rows := int(np.isin(codes, unread).sum()):
            wanted = "a date such as 2024-01-31" if kind == "date" else "a number"
            raise InputError(f"The feature {column.name!r} must be {wanted}, and is not in {rows} row(s).")
    return np.append(_tamed(numbers), nan)[codes]


def as_keys(column: pd.Series) -> tuple[Integers, list[str]]:
    """Each row's place among the column's category keys: 1, 1.0 and "1" are one, and a missing value is ""."""
    codes, values = _distinct(column)
    places, keys = pd.factorize(np.array([*map(value_key, values), ""], dtype=object))
    return places[codes], list(keys)


def as_texts(column: pd.Series, spellings: Mapping[str, str]) -> NDArray[np.object_]:
    """With NaN for a missing value, as pandas has it. `spellings` says how to write a category, by its key."""
    codes, values = _distinct(column)
    texts = (spellings.get(value_key(value)) or clean(value) or nan for value in values)
    return np.array([*texts, nan], dtype=object)[codes]


def _tamed(numbers: Floats) -> Floats:
    return np.where(np.isfinite(numbers), numbers.clip(-_LARGEST, _LARGEST), nan)


def _distinct(column: pd.Series) -> tuple[Integers, list[Any]]:
    try:
        codes, values = pd.factorize(column)
    except TypeError:
        raise InputError(f"The feature {column.name!r} holds lists or records; it must hold single values.") from None
    return codes, list(values)


def _absent(value: object) -> bool:
    return clean(value) is None


def _number(value: Any) -> float | None:
    try:
        return float(_TRUTH.get(value.strip().lower(), value) if isinstance(value, str) else value)
    except (TypeError, ValueError):
        return None


def _days(values: pd.Series) -> Floats:
    moments = pd.to_datetime(values.astype(str), errors="coerce", utc=True, format="ISO8601")
    days: Floats = (moments.dt.tz_localize(None).to_numpy("datetime64[s]") - np.datetime64(0, "s")) / np.timedelta64(
        1, "D"
    )
    return days
