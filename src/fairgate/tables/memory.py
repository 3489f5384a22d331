"""pandas, Polars and Arrow tables, as Arrow. Only the columns that are used are converted."""

import sys
from collections.abc import Sequence
from typing import Any

import pyarrow

from fairgate.errors import InputError
from fairgate.tables.names import find_column, matching_columns
from fairgate.tables.values import tidy

WHERE = "the table"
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
    return {name: source[names[tidied.index(find_column(tidied, name, WHERE))]] for name in present}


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
    try:
        array = pyarrow.array(column, from_pandas=True)
    except (pyarrow.ArrowException, OverflowError):  # a mixture, such as 1 beside "1"
        array = pyarrow.array(list(map(str, column)), pyarrow.string(), mask=column.isna().to_numpy())
    return array if isinstance(array, pyarrow.ChunkedArray) else pyarrow.chunked_array([array])


def in_batches(columns: dict[str, Any]) -> Any:
    arrays = {name: as_arrow(column) for name, column in columns.items()}
    # DuckDB has no 16-bit float.
    table = pyarrow.table({name: a.cast("float32") if a.type == "float16" else a for name, a in arrays.items()})
    return pyarrow.Table.from_batches(table.to_batches(_BATCH_ROWS), table.schema)
