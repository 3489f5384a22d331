"""One pandas column as clean text or as groups. Saved models carry this, so it needs no DuckDB."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import pyarrow

from fairgate.metrics.arrays import Flags, Floats, Integers
from fairgate.policy.attribute import Attribute
from fairgate.tables.cleaning.groups import group_names
from fairgate.tables.cleaning.spellings import spell
from fairgate.values import clean


def distinct_texts(series: "pd.Series[Any]") -> tuple[Integers, list[str | None], dict[str | None, int]]:
    """Each row's place among the distinct values, those values as text, and their numbers of rows."""
    codes, values = pd.factorize(series)
    texts: list[str | None] = [*map(str, np.asarray(values) if series.dtype == np.float32 else values), None]
    places = np.where(codes < 0, len(values), codes).astype(np.int64)
    rows: dict[str | None, int] = {}
    for text, size in zip(texts, np.bincount(places, minlength=len(texts)).tolist(), strict=True):
        rows[text] = rows.get(text, 0) + size
    return places, texts, rows


def as_text(series: "pd.Series[Any]") -> "pd.Series[Any]":
    """A column as clean text: 1.0 is "1", and missing markers are NA."""
    places, texts, _ = distinct_texts(series)
    values = pyarrow.array([clean(text) for text in texts], "large_string").take(places)
    return pd.Series(values.to_pandas(), name=series.name).set_axis(series.index)


def subject_names(series: "pd.Series[Any]") -> "pd.Series[Any]":
    """Identifiers as the audit tells them apart: whatever their letter case, and whether stored as 7, 7.0 or "7"."""
    return as_text(series).str.upper()


def first_of_each(subjects: "pd.Series[Any]") -> Flags:
    """Marks each person's first row. A row with no subject is a person of its own."""
    names = subject_names(subjects)
    return (names.isna() | ~names.duplicated()).to_numpy()


def in_one_spelling(series: "pd.Series[Any]") -> Any:
    """A column as an array of text, with each value in its commonest spelling and None where it is missing."""
    places, texts, rows = distinct_texts(series)
    names = spell(rows)
    return np.array([names[text] for text in texts], dtype=object)[places]


def groups_of(
    series: "pd.Series[Any]", attribute: Attribute, as_numbers: Callable[["pd.Series[Any]", str], Floats]
) -> Any:
    if attribute.bins:
        numbers = as_numbers(series, attribute.name)
        names: list[str | None] = [*attribute.bin_names(), None]
        cuts = np.array(attribute.bins, dtype=numbers.dtype)
        unknown = np.isnan(numbers) | np.isin(numbers, attribute.missing_numbers)
        places = np.where(unknown, len(names) - 1, np.searchsorted(cuts, numbers, side="right"))
    else:
        places, texts, rows = distinct_texts(series)
        spellings = group_names(attribute, rows)
        names = [spellings[text] for text in texts]
    return np.array([name and attribute.merged(name) for name in names], dtype=object)[places]
