"""pandas, Polars and Arrow tables. Only the columns that are used are touched."""

import re
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow

from fairgate.errors import InputError
from fairgate.tables.columns import find_column, matching_columns
from fairgate.values import tidy

_PLAIN_TYPE = re.compile(r"object|str|string|bool|u?int\d+|float(32|64)")
_BATCH_ROWS = 1 << 16  # DuckDB gives each batch to one thread


def is_pandas(source: object) -> bool:
    return "pandas" in sys.modules and isinstance(source, sys.modules["pandas"].DataFrame)


def frame_columns(source: Any, wanted: Sequence[str] | None, optional: Sequence[str] = ()) -> dict[str, Any]:
    """Columns by the names they were asked for: pandas series from pandas, and Arrow arrays from anything else."""
    if is_pandas(source):
        levels = [name for name in source.index.names if name is not None and name not in source.columns]
        source = source.reset_index(levels) if levels and wanted is not None else source
        names = list(source.columns)
    else:
        source = _arrow_table(source)
        names = source.column_names
    tidied = [tidy(str(name)) for name in names]
    chosen = [name for name in tidied if name] if wanted is None else wanted
    present = [*chosen, *(name for name in optional if matching_columns(tidied, name))]
    return {name: source[names[tidied.index(find_column(tidied, name, "the table"))]] for name in present}


def column_names(source: Any) -> list[str]:
    names = (
        [*source.columns, *filter(None, source.index.names)] if is_pandas(source) else _arrow_table(source).column_names
    )
    return [tidy(str(name)) for name in names]


def _arrow_table(source: Any) -> Any:
    if hasattr(source, "collect"):  # a Polars LazyFrame
        source = source.collect()
    if hasattr(source, "to_arrow"):
        return source.to_arrow()
    try:
        return pyarrow.Table.from_pylist(source) if isinstance(source, list) else pyarrow.table(source)
    except (TypeError, ValueError, AttributeError):
        raise InputError(
            f"Cannot read this {type(source).__name__} as a table. Give a path, or a pandas, Polars or Arrow table."
        ) from None


def as_arrow(column: Any) -> Any:
    if isinstance(column, pyarrow.ChunkedArray):
        return column
    if hasattr(column, "cat") and column.cat.categories.dtype.name.startswith(("interval", "period")):
        column = column.cat.rename_categories(str)  # as pandas.cut names its bins
    try:
        array = pyarrow.array(column, from_pandas=True)
    except (pyarrow.ArrowException, OverflowError, TypeError):  # a mixture, such as 1 beside "1"
        array = pyarrow.array(list(map(str, column)), pyarrow.string(), mask=np.asarray(column.isna()))
    return array if isinstance(array, pyarrow.ChunkedArray) else pyarrow.chunked_array([array])


def for_duckdb(columns: dict[str, Any]) -> Any:
    """One table of these columns, with nothing copied that need not be."""
    if all(map(_scans_directly, columns.values())):
        unindexed = {name: series.reset_index(drop=True) for name, series in columns.items()}
        return sys.modules["pandas"].DataFrame(unindexed, copy=False)
    arrays = {name: as_arrow(column) for name, column in columns.items()}
    # DuckDB has no 16-bit float.
    table = pyarrow.table({name: a.cast("float32") if a.type == "float16" else a for name, a in arrays.items()})
    return pyarrow.Table.from_batches(table.to_batches(_BATCH_ROWS), table.schema)


def _scans_directly(column: Any) -> bool:
    """For Python strings and categories, DuckDB's own pandas scan is several times faster than a trip through Arrow."""
    if isinstance(column, pyarrow.ChunkedArray):
        return False
    if column.dtype.name == "category":
        return bool(column.cat.categories.inferred_type == "string")
    return bool(_PLAIN_TYPE.fullmatch(column.dtype.name))
