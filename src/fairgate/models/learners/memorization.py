"""Finding training rows inside a fitted estimator, as nearest neighbours and support vectors keep them."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from fairgate.metrics.arrays import Floats
from fairgate.models.introspection import keeps_neighbours, parts
from fairgate.models.raw_columns import is_raw

_MANY_NAMES = 50  # categories, such as an encoder keeps
_COINCIDENCE = 0.5  # a table of parameters may match a row by chance, but not in most of its lines


def holds_rows(estimator: Any, X: Floats) -> bool:
    if is_raw(X):
        return keeps_neighbours(estimator) or any(_is_row_by_row(part, len(X)) for part in parts(estimator))
    tables = [table for table in _tables(estimator) if table.shape[1] == X.shape[1] and len(table) > 1]
    if not tables:
        return False
    rows = _as_items(X)
    # SMOTE's synthetic rows dilute the real ones, so a long table is suspect with any match at all.
    shares = ((np.isin(_as_items(table), rows).mean(), len(table)) for table in tables)
    return any(share > _COINCIDENCE or (share > 0 and lines > len(X) / 10 > 10) for share, lines in shares)


def _is_row_by_row(part: Any, rows: int) -> bool:
    """A pipeline may have changed the rows beyond recognition, so this goes by the size of what it keeps."""
    kept = [value for name, value in getattr(part, "__dict__", {}).items() if not name.startswith("oob_")]
    names = [each for value in kept if isinstance(value, list) for each in value if getattr(each, "dtype", 0) == "O"]
    shapes = (getattr(value, "shape", ()) for value in kept)
    is_table = any(isinstance(shape, tuple) and len(shape) == 2 and shape[0] == rows for shape in shapes)
    return is_table or any(len(each) > max(rows / 2, _MANY_NAMES) for each in names)


def _as_items(table: Floats) -> Any:
    return np.ascontiguousarray(table, dtype=np.float32).view(f"V{4 * table.shape[1]}").ravel()


def _tables(thing: Any) -> Iterator[Floats]:
    if isinstance(thing, np.ndarray) and thing.dtype.kind == "f":
        if thing.ndim == 2:
            yield thing
    elif isinstance(thing, BaseEstimator):
        yield from _tables(list(vars(thing).values()))
    elif isinstance(thing, list | tuple):
        for part in thing:
            yield from _tables(part)
