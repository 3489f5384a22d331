"""Which files share identifiers: logs that repeat each other's rows, and the label files of each log.

Ranges of windows and of identifiers rule most pairs out. The others are compared through hashes of their
identifiers, which are kept so that no old file is read again.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from fairgate.errors import InputError
from fairgate.monitoring.identity import key_of
from fairgate.monitoring.ingest.cache import Store
from fairgate.monitoring.ingest.log_schema import LogFile, LogSchema
from fairgate.tables import find_column, open_table
from fairgate.tables.io import engine
from fairgate.tables.io.engine import literal
from fairgate.tables.io.parts import pattern

_HASHES_AT_ONCE = 4_000_000
_SORTED_LETTERS = 24


class Survey(NamedTuple):
    rows: int = 0
    repeats: bool = False
    first_window: int | None = None
    last_window: int | None = None
    lowest_id: str | None = None
    highest_id: str | None = None


@dataclass
class FileOverlaps:
    """What a log's tally depends on besides its own rows."""

    repeats: bool = False
    later_logs: list[LogFile] = field(default_factory=list)
    label_files: list[LogFile] = field(default_factory=list)
    shared: list[int] = field(default_factory=list)  # a checksum of what it shares with each of those


def find_ties(
    logs: Sequence[LogFile], labels: Sequence[LogFile], feed: LogSchema, store: Store
) -> tuple[dict[LogFile, FileOverlaps], dict[LogFile, InputError]]:
    """Each log's ties, and what is wrong with any file that cannot be used."""
    setting = key_of(feed.time, feed.window, feed.id, feed.label, bool(labels), engine.VERSION)
    found: dict[LogFile, Any] = {}
    for log_files, is_log in ((logs, True), (labels, False)):
        work = partial(_survey, feed=feed, is_log=is_log, with_range=bool(labels))
        keys = [key_of("survey", setting, log_file.stamp) for log_file in log_files]
        found.update(zip(log_files, store.results(work, log_files, keys), strict=True))
    problems = {log_file: error for log_file, error in found.items() if isinstance(error, InputError)}
    surveys = {log_file: Survey(*survey) for log_file, survey in found.items() if log_file not in problems}
    logs, labels = ([log_file for log_file in log_files if log_file in surveys] for log_files in (logs, labels))

    everything = {log_file.stamp: log_file for log_file in (*logs, *labels)}
    earlier = store.get(key_of("links", setting)) or {"compared": [], "links": []}
    links = {(a, b): shared for a, b, shared in earlier["links"] if a in everything and b in everything}
    hashes = _Hashes(store.folder / "identifiers", setting, feed, surveys, set(logs))
    compared = set(earlier["compared"])
    new_logs, new_labels = (
        [log_file for log_file in log_files if log_file.stamp not in compared] for log_files in (logs, labels)
    )
    links |= hashes.compare(new_logs, logs, _same_windows)
    links |= hashes.compare(new_logs, labels, _same_range)
    links |= hashes.compare(new_labels, [log_file for log_file in logs if log_file.stamp in compared], _same_range)
    stored = [[a, b, shared] for (a, b), shared in links.items()]
    store.put({key_of("links", setting): {"compared": list(everything), "links": stored}})
    hashes.discard_others()

    order = {stamp: place for place, stamp in enumerate(everything)}
    partners: defaultdict[str, dict[str, int]] = defaultdict(dict)
    for pair, shared in links.items():
        first, second = sorted(pair, key=order.__getitem__)
        partners[first][second] = shared
    overlaps = {log_file: FileOverlaps(surveys[log_file].repeats) for log_file in logs}
    for log_file, tie in overlaps.items():
        for stamp in sorted(partners[log_file.stamp], key=order.__getitem__):
            (tie.later_logs if order[stamp] < len(logs) else tie.label_files).append(everything[stamp])
            tie.shared.append(partners[log_file.stamp][stamp])
    return overlaps, problems


def _survey(log_file: LogFile, feed: LogSchema, is_log: bool, with_range: bool) -> Survey:
    with open_table(log_file.source) as table:
        for column in () if is_log else (feed.id, feed.label):
            find_column(table.names, column or "", log_file.name)
        if not feed.id or not table.has(feed.id):
            return Survey()
        column, window = table.column(feed.id), feed.window_sql(table) if is_log else "NULL"
        whole = table.is_whole(feed.id)
        repeats = (
            f"count(DISTINCT {'k' if whole else 'hash(k)'}) FILTER (k IS NOT NULL) < count(k)" if is_log else "false"
        )
        # Padding sorts whole numbers by size, as long as none has a sign.
        ends = [f"{end}(lpad(k, {_SORTED_LETTERS}, ' '))" for end in ("min", "max")]
        if whole:
            lowest, highest = (f"lpad({end}(k)::VARCHAR, {_SORTED_LETTERS}, ' ')" for end in ("min", "max"))
            ends = [f"if(min(k) < 0, '', {lowest})", f"if(min(k) < 0, '~', {highest})"]
        [found] = table.fetch(
            f"SELECT count(k), {repeats}, min(w), max(w), {', '.join(ends) if with_range else 'NULL, NULL'} "
            f"FROM (SELECT {column if whole else feed.key_sql(table)} AS k, {window} AS w FROM {table.view})"
        )
    return Survey(*found)


def _same_windows(a: Survey, b: Survey) -> bool:
    if a.first_window is None or a.last_window is None or b.first_window is None or b.last_window is None:
        return False
    return a.first_window <= b.last_window and b.first_window <= a.last_window


def _same_range(a: Survey, b: Survey) -> bool:
    if a.lowest_id is None or a.highest_id is None or b.lowest_id is None or b.highest_id is None:
        return False
    return a.lowest_id <= b.highest_id and b.lowest_id <= a.highest_id


def _number(log_file: LogFile) -> int:
    """Stands for a file in a join, where its stamp would take four times the memory."""
    return int(key_of(log_file.stamp)[:15], 16)


@dataclass
class _Hashes:
    folder: Path
    setting: str
    feed: LogSchema
    surveys: Mapping[LogFile, Survey]
    logs: set[LogFile]

    def compare(
        self, new: Sequence[LogFile], others: Sequence[LogFile], may_share: Callable[[Survey, Survey], bool]
    ) -> dict[tuple[str, str], int]:
        """A checksum of the identifiers, and labels, that each pair shares."""
        links: dict[tuple[str, str], int] = {}
        batch: list[LogFile] = []
        against: set[LogFile] = set()
        for log_file in new:
            survey = self.surveys[log_file]
            partners = [o for o in others if o is not log_file and may_share(survey, self.surveys[o])]
            if partners and survey.rows:
                batch.append(log_file)
                against.update(partner for partner in partners if self.surveys[partner].rows)
            if against and (log_file is new[-1] or sum(self.surveys[p].rows for p in batch) >= _HASHES_AT_ONCE):
                links |= self._join(batch, list(against))
                batch, against = [], set()
        return links

    def _join(self, left: Sequence[LogFile], right: Sequence[LogFile]) -> dict[tuple[str, str], int]:
        a, b = (f"read_parquet([{', '.join(pattern(str(self._file(p))) for p in side)}])" for side in (left, right))
        both_logs = left[0] in self.logs and right[0] in self.logs
        same = "a.id = b.id" + (" AND a.detail = b.detail AND a.stamp <> b.stamp" if both_logs else "")
        with engine.borrow() as connection:
            rows = connection.execute(
                f"SELECT least(a.stamp, b.stamp), greatest(a.stamp, b.stamp), a.stamp, "
                f"sum(hash(a.id, xor(a.detail, b.detail), least(a.detail, b.detail))) "
                f"FROM {a} a JOIN {b} b ON {same} GROUP BY ALL"
            ).fetchall()
        stamps = {_number(log_file): log_file.stamp for log_file in (*left, *right)}
        return {(stamps[first], stamps[second]): shared for first, second, _, shared in rows}

    def _path(self, log_file: LogFile) -> Path:
        return self.folder / f"{key_of(self.setting, log_file.stamp)}.parquet"

    def _file(self, log_file: LogFile) -> Path:
        """Hashes of each identifier, and of its window or its label."""
        path = self._path(log_file)
        if not path.exists():
            self.folder.mkdir(exist_ok=True)
            draft = path.with_suffix(".draft")
            with open_table(log_file.source) as table:
                detail = self.feed.window_sql(table) if log_file in self.logs else table.text(self.feed.label or "")
                table.fetch(
                    f"COPY (SELECT {self.feed.id_sql(table)} AS id, hash({detail}) AS detail, "
                    f"{_number(log_file)}::BIGINT AS stamp FROM {table.view}) TO {literal(str(draft))} "
                    "(FORMAT parquet, COMPRESSION uncompressed)"
                )
            draft.replace(path)
        return path

    def discard_others(self) -> None:
        for path in set(self.folder.glob("*")) - set(map(self._path, self.surveys)):
            path.unlink()
