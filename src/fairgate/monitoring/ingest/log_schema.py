"""Where the logs are, what their columns mean, and which files count."""

import hashlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, Self

from fairgate.errors import InputError
from fairgate.monitoring.identity import key_of
from fairgate.monitoring.ingest.cache import Store
from fairgate.monitoring.ingest.windows import Window
from fairgate.policy import Attribute, Policy
from fairgate.project import Config
from fairgate.tables import File, Joined, Source, Table, is_location, list_files, open_table
from fairgate.tables.io.files import reading, s3
from fairgate.tables.io.joined import refuse_repeats

_STAMPS = ("%Y%m%d%H", "%y%m%d%H%M", "%d%m%Y%H", "%m%d%Y%H")
_TIMES_TO_TELL = 5
_OPENING_BYTES = 1 << 16
_UNIX_SECONDS = (10**8, 10**10)  # narrow enough that 20260131, or a day's number, is not taken for 1970


@dataclass(frozen=True)
class LogSchema:
    time: str
    window: Window
    attributes: tuple[Attribute, ...]
    prediction: str | None = None
    score: str | None = None
    threshold: float | None = None
    label: str | None = None
    id: str | None = None
    version: str | None = None
    weight: str | None = None  # which the logs need not have
    regression: bool = False
    cut_points: tuple[float, ...] = ()  # of a regression's bands
    strata: tuple[Attribute, ...] = ()  # besides the attributes
    ranks_scores: bool = False  # whether a rule needs more of the scores than their tenths
    groups_table: "GroupsTable | None" = None

    @classmethod
    def of(cls, config: Config, policy: Policy) -> Self:
        logs, data, attributes = config.monitor, config.data, policy.attributes
        named: dict[str, Any] = {"label": data.label, "id": logs.id, "version": logs.version, "weight": data.weight}
        return cls(logs.time, Window.parse(logs.window), attributes, logs.prediction, logs.score, None, **named).under(
            policy
        )

    def under(self, policy: Policy) -> Self:
        """With what the policy's rules need besides counts."""
        strata = tuple(each for each in policy.strata if each not in policy.attributes)
        ranks = any("scores" in policy.metric(rule.metric).needs for rule in policy.rules)
        score = None if policy.is_regression else self.score
        return replace(
            self, score=score, regression=policy.is_regression, strata=strata, ranks_scores=ranks and bool(score)
        )

    @property
    def probable(self) -> list[Attribute]:
        return [attribute for attribute in self.attributes if attribute.probabilities]

    def source(self, log: "LogFile") -> Source:
        """Its rows, with their groups."""
        if (table := self.groups_table) is None:
            return log.source
        columns = tuple(name for attribute in self.attributes for name in attribute.columns)
        return Joined(log.source, table.source, table.id, columns, is_checked=True)

    def label_sql(self, table: Table) -> str:
        """A regression's is a number, and a class is text."""
        if not (self.label and table.has(self.label)):
            return "NULL::DOUBLE" if self.regression else "NULL::VARCHAR"
        return table.number(self.label) if self.regression else table.text(self.label)

    @property
    def columns(self) -> list[str]:
        """Those with a role."""
        groups = (
            name for each in (*self.attributes, *self.strata) for name in each.probabilities.values() or [each.name]
        )
        named = (self.time, *groups, self.prediction, self.score, self.label, self.id, self.version)
        return list(dict.fromkeys(name for name in named if name))

    def time_sql(self, table: Table) -> str:
        """Microseconds since 1970, or NULL."""
        column = table.column(self.time)
        if table.type(self.time).startswith(("DATE", "TIMESTAMP")):
            return f"epoch_us({column})"
        text = f"{column}::VARCHAR"
        seconds = column if table.is_numeric(self.time) else f"TRY_CAST({text} AS DOUBLE)"
        unix = f"CASE WHEN {seconds} BETWEEN {_UNIX_SECONDS[0]} AND {_UNIX_SECONDS[1]} THEN {seconds}::DOUBLE END"
        unix = f"floor({unix})::BIGINT * 1000000"
        if stamp := self._stamp_format(table, seconds):
            return f"epoch_us(try_strptime(TRY_CAST({seconds} AS BIGINT)::VARCHAR, '{stamp}'))"
        if table.is_numeric(self.time):
            return f"({unix})"
        iso, trimmed = (f"epoch_us(TRY_CAST({value} AS TIMESTAMPTZ))" for value in (text, table.text(self.time)))
        return f"coalesce({iso}, {trimmed}, {unix})"

    def _stamp_format(self, table: Table, number: str) -> str | None:
        """2026013109 is an hour in 2026, and as Unix seconds a day in 2034. Real seconds seldom all fit a calendar."""
        digits = f"lpad(TRY_CAST({number} AS BIGINT)::VARCHAR, 10, '0')"
        fits = ", ".join(f"count(*) FILTER (year(try_strptime(t, '{form}')) BETWEEN 2000 AND 2068)" for form in _STAMPS)
        stamps = f"SELECT DISTINCT {digits} AS t FROM {table.sample} WHERE {number} BETWEEN 1e8 AND 1e10"
        [(times, least, *fitting)] = table.fetch_once(f"SELECT count(*), min(t), {fits} FROM ({stamps})")
        found = [form for form, count in zip(_STAMPS, fitting, strict=True) if times and count >= 0.9 * times]
        if _STAMPS[0] in found or not found or (times < _TIMES_TO_TELL and least < "2"):
            return _STAMPS[0] if _STAMPS[0] in found else None
        raise InputError(
            f"Column {self.time!r} seems to hold dates and hours run together, in an order that it does not settle. "
            "Write times as 2026-01-31T09:30:00Z, as 2026013109 or as Unix seconds."
        )

    def window_sql(self, table: Table) -> str:
        return self.window.number_sql(self.time_sql(table))

    def id_sql(self, table: Table) -> str:
        """A hash of the identifier, or NULL."""
        return f"nullif(hash({self.key_sql(table)}), hash(NULL))"

    def version_sql(self, table: Table) -> str:
        return table.key(self.version) if self.version and table.has(self.version) else "NULL::VARCHAR"

    def key_sql(self, table: Table) -> str:
        return table.key(self.id) if self.id and table.has(self.id) else "NULL::VARCHAR"


@dataclass(frozen=True)
class GroupsTable:
    """A second table, from which logged rows get their groups. `stamp` changes whenever it does."""

    source: Source = field(repr=False, compare=False)
    id: str
    stamp: str

    @classmethod
    def checked(cls, source: Source, key: str, store: Store) -> Self:
        files = list_files(source)[0] if is_location(source) else None
        stamp = key_of("groups", key, files, [_stamp(file) for file in files or ()])
        if not store.get(stamp):
            with open_table(source, [key]) as table:
                refuse_repeats(table, key)
            store.put({stamp: True})
        return cls(files or source, key, stamp)


@dataclass(frozen=True, eq=False)
class LogFile:
    """One file of a source, or a table in memory. `stamp` changes whenever the file does."""

    source: Source
    name: str
    stamp: str


def list_pieces(source: Source, store: Store, role: str) -> tuple[list[LogFile], list[str]]:
    """The files that hold anything, in order, with copies left out; and notes on what was."""
    if not is_location(source):
        return [LogFile(source, "the table", role)], []
    files, notes = list_files(source)
    stamps = [_stamp(file) for file in files]
    log_files = [
        LogFile(file, Path(file.name).name, key_of(role, file, stamp))
        for file, stamp in zip(files, stamps, strict=True)
        if stamp[0]
    ]
    copies = _copies(_alike(_alike(log_files, store, _OPENING_BYTES), store, None), store)
    if copies:
        notes.append(f"Copies of other files were counted once: {', '.join(log_file.name for log_file in copies)}.")
    return [log_file for log_file in log_files if log_file not in copies], notes


def _stamp(file: File) -> tuple[object, ...]:
    """The size first. A change time is included because `cp -p` puts the modification time back."""
    with reading(file.name):
        if file.remote:
            details = s3().info(file.address)
            return details["size"], details["ETag"]
        status = Path(file.address).stat()
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _digests(log_files: Sequence[LogFile], store: Store, length: int | None) -> list[str]:
    keys = [key_of("digest", log_file.stamp, length) for log_file in log_files]
    found = store.results(partial(_digest, length=length), [log_file.source for log_file in log_files], keys)
    # Counting a file that cannot be read will name the fault.
    return [key if isinstance(digest, InputError) else digest for key, digest in zip(keys, found, strict=True)]


def _alike(log_files: Sequence[LogFile], store: Store, length: int | None) -> list[LogFile]:
    """Those whose first `length` bytes another piece shares."""
    digests = _digests(log_files, store, length)
    times = Counter(digests)
    return [log_file for log_file, digest in zip(log_files, digests, strict=True) if times[digest] > 1]


def _copies(log_files: Sequence[LogFile], store: Store) -> list[LogFile]:
    last = dict(zip(_digests(log_files, store, None), log_files, strict=True))
    return [log_file for log_file in log_files if log_file not in last.values()]


def _digest(file: File, length: int | None) -> str:
    stream: Any
    with file.open() as stream:
        content = hashlib.sha256(stream.read(length)) if length else hashlib.file_digest(stream, "sha256")
    return key_of(content.hexdigest(), file.partition, file.sheet)
