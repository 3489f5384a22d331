"""One version's logged rows, with their labels, each request once."""

from collections.abc import Sequence
from functools import partial

import pandas as pd

from fairgate import tables
from fairgate.errors import InputError
from fairgate.monitoring.identity import key_of
from fairgate.monitoring.ingest.cache import Store
from fairgate.monitoring.ingest.file_overlaps import FileOverlaps
from fairgate.monitoring.ingest.label_join import forget_labels, with_labels
from fairgate.monitoring.ingest.log_schema import LogFile, LogSchema
from fairgate.registry.interface.inputs import RawRows

_REQUEST = "fairgate request"


def files_of(version: str, logs: Sequence[LogFile], feed: LogSchema, store: Store) -> list[LogFile]:
    keys = [key_of("versions", feed.version, log.stamp) for log in logs]
    found = store.results(partial(_versions_in, feed=feed), logs, keys)
    if unreadable := [each for each in found if isinstance(each, InputError)]:
        raise unreadable[0]
    return [log for log, versions in zip(logs, found, strict=True) if version in versions]


def rows_of(
    version: str, logs: Sequence[LogFile], labels: Sequence[LogFile], feed: LogSchema, needed: Sequence[str]
) -> RawRows:
    """`needed` are columns that each file must have. The time is in microseconds."""
    try:
        parts = [_read(version, log, list(labels), feed, needed) for log in logs]
    finally:
        forget_labels()
    clean, written = (pd.concat(frames, ignore_index=True) for frames in zip(*parts, strict=True))
    is_last = clean[_REQUEST].isna() | ~clean[_REQUEST].duplicated(keep="last")
    return RawRows(clean, written, True).take(is_last.to_numpy()).without([_REQUEST])


def _versions_in(log: LogFile, feed: LogSchema) -> list[str]:
    try:
        with tables.open_table(log.source) as table:
            return [
                version for (version,) in table.fetch(f"SELECT DISTINCT {feed.version_sql(table)} FROM {table.view}")
            ]
    except tables.EmptyTableError:
        return []


def _read(
    version: str, log: LogFile, labels: list[LogFile], feed: LogSchema, needed: Sequence[str]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    with tables.open_table(feed.source(log)) as table:
        spelt = {tables.find_column(table.names, name, log.name): name for name in needed}
        others = [name for name in table.names if not tables.matching_columns([feed.time, feed.label or ""], name)]
        columns = "".join(f", {table.column(name)} AS c{place}" for place, name in enumerate(others))
        label = feed.label_sql(table)
        roles = f"{feed.id_sql(table)} AS id, {feed.key_sql(table)} AS k, {feed.time_sql(table)} AS t, {label} AS label"
        rows = f"SELECT {roles}{columns} FROM {table.view} WHERE {feed.version_sql(table)} = '{int(version)}'"
        kept = ", ".join(["k", "t", "label", *(f"c{place}" for place in range(len(others)))])
        found = table.arrow(f"SELECT {kept} FROM ({with_labels(rows, table, FileOverlaps(label_files=labels), feed)})")
    names = [_REQUEST, feed.time, feed.label, *(spelt.get(name, name) for name in others)]
    read = tables.read_with_notes(found.rename_columns(names), text=[_REQUEST, *filter(None, [feed.id])])
    read = tables.with_groups(read, feed.attributes)
    return read.frame, read.as_written()
