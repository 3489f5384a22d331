"""Rows for training: clean pandas frames, with groups and classes by the same rules as the audit's."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow
import pyarrow.compute as compute

from fairgate.errors import InputError
from fairgate.metrics.arrays import Floats, Integers
from fairgate.policy import Attribute
from fairgate.tables.cleaning.codes import likely_codes
from fairgate.tables.cleaning.labels import Observed, find_classes
from fairgate.tables.cleaning.series import as_text, distinct_texts, groups_of
from fairgate.tables.cleaning.spellings import missing_markers
from fairgate.tables.columns import find_column, matching_columns
from fairgate.tables.io import engine
from fairgate.tables.io.dataframes import as_arrow, frame_columns
from fairgate.tables.io.files import Source, is_location
from fairgate.tables.io.joined import Joined
from fairgate.tables.io.numbers import GROUPED_BY_SPACES, Notation
from fairgate.tables.io.parts import Part
from fairgate.tables.io.source import open_table
from fairgate.values import MISSING_MARKERS, clean

_LOOKS_NUMERIC = rf"(?i)^([+-]?([\d.,]*\d\.?(e[+-]?\d+)?|inf(inity)?)|{GROUPED_BY_SPACES})$"
_LONG_INTEGER = r"^[+-]?\d{16,}$"  # a float would round it
_PLACE = "fairgate place"
_MARKERS = pyarrow.array(sorted(MISSING_MARKERS))


class Rows(NamedTuple):
    frame: pd.DataFrame
    notes: tuple[str, ...]  # on what it no longer shows: the files passed over, and the markers taken as missing
    stored: dict[str, Any]  # each column as the source has it
    is_typed: bool  # false for a file that holds only text

    def as_written(self) -> pd.DataFrame:
        """With nothing cleaned: in a file of text, only an empty cell is missing."""
        columns = {
            name: data.reset_index(drop=True) if isinstance(data, pd.Series) else data.to_pandas(date_as_object=False)
            for name, data in self.stored.items()
        }
        return pd.DataFrame(columns, copy=False)


def read(source: Source, *, columns: Sequence[str] | None = None, text: Sequence[str] = ()) -> pd.DataFrame:
    """The rows, with tidy names, missing markers as NA and numbers as numbers, except in the `text` columns.

    Columns are named as `columns` spells them. Letter case in values is kept: `group_frame` and `encode_labels`
    see through it, and `value_key` does so for any other column.
    """
    return read_with_notes(source, columns=columns, text=text)[0]


def read_with_notes(
    source: Source,
    *,
    columns: Sequence[str] | None = None,
    text: Sequence[str] = (),
    groups: Sequence[str] = (),
    required: Sequence[str] = (),
) -> Rows:
    """The notes cover the markers of missing values among `groups`."""
    semicolons, notes, is_typed = False, [], True
    if is_location(source):
        with open_table(source, columns) as table:
            table.require(required)
            found = dict(zip(table.names, table.arrow(f"FROM {table.view}").columns, strict=True))
            semicolons, notes = table.semicolons, list(table.notes)
            parts = table.files.parts if table.files else ()
            if is_typed := all(part.format == "parquet" for part in parts):
                found |= _in_own_zones(found, parts[0])
    else:
        found = frame_columns(source, columns)
    kept = {find_column(found, name) for name in text}
    cleaned = {name: _clean_column(name, data, name in kept, semicolons) for name, data in found.items()}
    frame = pd.DataFrame(cleaned, copy=False)
    if not len(frame):
        raise InputError("The table has no rows.")
    for name in (find_column(found, group) for group in groups):
        gaps = as_arrow(found[name]).filter(frame[name].isna().to_numpy()).drop_null().to_pylist()
        notes += missing_markers(name, dict.fromkeys(map(str, gaps)))
    return Rows(frame, tuple(notes), found, is_typed)


def with_groups(rows: Rows, attributes: Sequence[Attribute], table: Source = None, key: str | None = None) -> Rows:
    """With the columns that a second `table` has for these rows, and an empty one for an attribute of probabilities."""
    columns, notes = tuple(name for attribute in attributes for name in attribute.columns), rows.notes
    found: dict[str, Any] = {}
    if table is not None and key:
        own = {name: rows.stored[name] for wanted in (key, *columns) for name in matching_columns(rows.stored, wanted)}
        find_column(rows.stored, key)
        keys = pyarrow.table(
            {_PLACE: np.arange(len(rows.frame))} | {name: as_arrow(data) for name, data in own.items()}
        )
        with open_table(Joined(keys, table, key, columns)) as joined:
            names = [name for name in joined.names if name not in keys.column_names]
            fields = ", ".join(map(joined.column, [_PLACE, *names]))
            found = dict(
                zip(names, joined.arrow(f"SELECT {fields} FROM {joined.view} ORDER BY 1").columns[1:], strict=True)
            )
            notes += joined.notes
    for each in (each for each in attributes if each.probabilities):
        if not matching_columns([*rows.stored, *found], each.name):
            found[each.name] = pyarrow.chunked_array([pyarrow.nulls(len(rows.frame), pyarrow.string())])
    frame = rows.frame.assign(**{name: _clean_column(name, data, False, False) for name, data in found.items()})
    for name in (name for each in attributes for name in each.columns):
        find_column(frame.columns, name, "the data" if table is None else "the data or the table of attributes")
    return Rows(frame, notes, rows.stored | found, rows.is_typed)


def _in_own_zones(columns: dict[str, Any], part: Part) -> dict[str, Any]:
    """DuckDB gives every time in UTC, and a model may read the hour."""
    zoned = [name for name, data in columns.items() if getattr(data.type, "tz", None)]
    if not zoned or part.file.compression:
        return {}
    import pyarrow.parquet

    with part.file.open() as stream:
        zones = {field.name: getattr(field.type, "tz", None) for field in pyarrow.parquet.read_schema(stream)}
    return {name: columns[name].cast(pyarrow.timestamp("us", zones.get(name) or "UTC")) for name in zoned}


def _clean_column(name: str, data: Any, keep_text: bool, semicolons: bool) -> "pd.Series[Any]":
    if isinstance(data, pd.Series) and not keep_text and isinstance(data.dtype, np.dtype) and data.dtype != object:
        return data.reset_index(drop=True)
    array = as_arrow(data)
    if pyarrow.types.is_decimal(array.type) or pyarrow.types.is_null(array.type):
        array = array.cast("float64")
    if pyarrow.types.is_nested(array.type):  # as text, like the lists and objects of JSON Lines
        array = pyarrow.chunked_array(
            [[value if value is None else str(value) for value in array.to_pylist()]], "string"
        )
    if keep_text or pyarrow.types.is_dictionary(array.type):
        return as_text(array.to_pandas(integer_object_nulls=True))
    if "string" not in str(array.type):
        return pd.Series(array.to_pandas(date_as_object=False))
    encoded = array.cast("large_string").combine_chunks().dictionary_encode()
    numbers = _numbers(name, encoded.dictionary, encoded.null_count > 0, semicolons)
    if numbers is not None:
        return pd.Series(numbers.take(encoded.indices).to_numpy(zero_copy_only=False, writable=True))
    values = [clean(value) for value in encoded.dictionary.to_pylist()]
    if set(values) <= {"true", "false"} and not encoded.null_count:
        return pd.Series(np.array([value == "true" for value in values])[encoded.indices.to_numpy()])
    return pd.Series(pyarrow.array(values, "large_string").take(encoded.indices).to_pandas())


def _numbers(name: str, texts: Any, gaps: bool = False, semicolons: bool = False) -> Any:
    """Distinct texts as Arrow numbers, or None if any is not one."""
    texts = compute.utf8_trim_whitespace(texts)
    texts = compute.if_else(compute.is_in(compute.utf8_lower(texts), _MARKERS), None, texts)
    if not compute.all(compute.match_substring_regex(texts, _LOOKS_NUMERIC), min_count=0).as_py():
        return None
    long = compute.any(compute.match_substring_regex(texts, _LONG_INTEGER), min_count=0).as_py()
    whole = [] if gaps or texts.null_count or not len(texts) else ["int64"]
    for kind in whole if long else [*whole, "float64"]:
        try:
            return texts.cast(kind)
        except pyarrow.ArrowInvalid:
            continue
    if long:
        return None
    with engine.borrow() as connection:
        connection.register("texts", pyarrow.table({"text": texts}))
        notation = Notation(*connection.execute(Notation.query("text", "texts")).fetchall()[0])
        sql = f"SELECT {notation.number('text', name, semicolons)} FROM texts"
        numbers = connection.sql(sql).to_arrow_table().column(0).combine_chunks()
    return None if compute.any(compute.is_inf(numbers)).as_py() else numbers


def encode_labels(
    series: "pd.Series[Any]", positive: object = None, known: Sequence[str] = ()
) -> tuple[Integers, tuple[str, ...]]:
    """Each row's class (-1 if missing) and the classes, which are (negative, positive) when there are two.

    With `positive`, a label of three or more values is that value against the rest. `known` classes need not occur.
    """
    places, texts, rows = distinct_texts(series)
    classes = find_classes(Observed(str(series.name or "label"), rows), None, positive, known)
    return np.array([classes.code(text) for text in texts], dtype=np.int64)[places], classes.names


def group_frame(frame: pd.DataFrame, attributes: Sequence[Attribute]) -> pd.DataFrame:
    """Each row's group for each attribute, after spelling, bins and merges. None is unknown.

    A group that the attribute does not name takes its commonest spelling in `frame`. Pass attributes through
    `pin_groups` to give one row the answer it would get in any batch.
    """
    found = frame_columns(frame, [attribute.name for attribute in attributes])
    groups = {attribute.name: groups_of(found[attribute.name], attribute, _measurements) for attribute in attributes}
    return pd.DataFrame(groups, index=frame.index, dtype=object)


def pin_groups(frame: pd.DataFrame, attributes: Sequence[Attribute]) -> tuple[Attribute, ...]:
    """The attributes with every group of `frame` among their expected ones, which fixes its spelling."""
    groups = group_frame(frame, attributes)

    def pinned(attribute: Attribute) -> Attribute:
        names = dict.fromkeys([*attribute.expected, *sorted(groups[attribute.name].dropna().unique())])
        return attribute.model_copy(update={"expected": tuple(names)})

    return tuple(map(pinned, attributes))


def codes_among(frame: pd.DataFrame, attribute: Attribute) -> list[float]:
    """The values of a numeric attribute that seem to be codes for unknown."""
    numbers = _measurements(frame[find_column(frame.columns, attribute.name)], attribute.name)
    return likely_codes(*np.unique(numbers.astype(np.float64), return_counts=True), attribute)


def _measurements(series: "pd.Series[Any]", name: str) -> Floats:
    column = _clean_column(name, series.astype(object) if series.dtype == "category" else series, False, False)
    if not pd.api.types.is_numeric_dtype(column) or np.isinf(column).any():
        raise InputError(f"Column {name!r} has bins, so each of its values must be a finite number or missing.")
    return column.to_numpy(np.float32 if column.dtype == np.float32 else np.float64)
