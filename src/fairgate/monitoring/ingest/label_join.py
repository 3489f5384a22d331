"""Joins outcomes that arrived in files of their own to a log's rows."""

from threading import Lock
from typing import Any

from fairgate.monitoring.ingest.file_overlaps import FileOverlaps
from fairgate.monitoring.ingest.log_schema import LogFile, LogSchema
from fairgate.tables import Table, open_table

_LABEL_BYTES = 400 << 20

_recent_labels: dict[LogFile, Any] = {}
_reading_labels = Lock()


def with_labels(rows: str, table: Table, overlaps: FileOverlaps, feed: LogSchema) -> str:
    """A label file overrules the log, and a later label file an earlier one."""
    if not overlaps.label_files:
        return rows
    parts = []
    for place, log_file in enumerate(overlaps.label_files):
        table.session.connection.register(f"labels_{place}", _labels(log_file, feed))
        parts.append(f"SELECT id, outcome, {place << 40} + place AS place FROM labels_{place}")
    labels = (
        f"SELECT id, arg_max(outcome, place) AS outcome FROM ({' UNION ALL '.join(parts)}) "
        "WHERE id IN (SELECT id FROM logged) GROUP BY id"
    )
    own = "label" if feed.regression else "label::VARCHAR"
    return (
        f"WITH logged AS MATERIALIZED ({rows}) SELECT * REPLACE (coalesce(outcome, {own}) AS label) "
        f"FROM logged LEFT JOIN ({labels}) USING (id)"
    )


def _labels(log_file: LogFile, feed: LogSchema) -> Any:
    """Neighbouring logs draw on the same label files, so those read last stay in memory until `forget_labels`."""
    with _reading_labels:
        if (labels := _recent_labels.pop(log_file, None)) is None:
            with open_table(log_file.source) as table:
                outcome = f"{feed.label_sql(table)} AS outcome"
                rows = f"SELECT {feed.id_sql(table)} AS id, {outcome}, row_number() OVER () AS place FROM {table.view}"
                labels = table.arrow(rows)
        while _recent_labels and sum(kept.nbytes for kept in _recent_labels.values()) > _LABEL_BYTES:
            del _recent_labels[next(iter(_recent_labels))]
        _recent_labels[log_file] = labels
        return labels


def forget_labels() -> None:
    with _reading_labels:
        _recent_labels.clear()
