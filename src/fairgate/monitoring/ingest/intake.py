"""From the logs as they are now to their history, counting only the files whose tally is not stored."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from fairgate.errors import InputError
from fairgate.monitoring.identity import key_of, new_alert
from fairgate.monitoring.ingest.aggregate import Job, Line, Tally, tally
from fairgate.monitoring.ingest.baseline import Baseline
from fairgate.monitoring.ingest.cache import Store
from fairgate.monitoring.ingest.file_overlaps import FileOverlaps, find_ties
from fairgate.monitoring.ingest.label_join import forget_labels
from fairgate.monitoring.ingest.log_schema import LogFile, LogSchema, list_pieces
from fairgate.records.monitoring import Alert
from fairgate.tables import Source, find_column
from fairgate.values import name_key


@dataclass(frozen=True)
class Intake:
    tallies: dict[LogFile, Tally]
    problems: dict[LogFile, InputError]  # files that could not be used
    notes: list[str]

    def require(self, columns: Sequence[str]) -> None:
        """A column that no log has is misspelt. One that only some lack is a fault of the feed."""
        known = {name_key(name): name for tally in self.tallies.values() for name in tally.columns}
        for column in columns if known else ():
            find_column(known.values(), column, "the logs")

    def untimed(self, feed: LogSchema) -> list[Alert]:
        """One alert, if there are rows that belong to no window."""
        first: dict[str, int] = {}
        for log_file, found in self.tallies.items():
            numbers = {number for line in found.lines for number in line.windows}
            if len(real := set(filter(feed.window.is_real, numbers))) < len(numbers):
                first[log_file.name] = min(real)
        if not first:
            return []
        name = min(first, key=first.__getitem__)
        where = name + (f" and {len(first) - 1} more" if len(first) > 1 else "")
        message = f"Some rows of {where} have no time that can be read in {feed.time!r}. They are not counted."
        window = feed.window.name(first[name])
        return [new_alert("feed_fault", message, window, metric="unreadable_time", since=window)]


def take_in(logs: Source | None, labels: Source | None, feed: LogSchema, baseline: Baseline, store: Store) -> Intake:
    log_files, notes = list_pieces(logs, store, "logs") if logs is not None else ([], [])
    label_pieces, label_notes = list_pieces(labels, store, "labels") if labels is not None else ([], [])
    overlaps, problems = (
        find_ties(log_files, label_pieces, feed, store) if feed.id else ({p: FileOverlaps() for p in log_files}, {})
    )

    setting = key_of(feed, baseline.coding)
    jobs = [Job(log_file, tie) for log_file, tie in overlaps.items()]
    keys = [key_of("tally", setting, job.log.stamp, job.overlaps.shared) for job in jobs]
    try:
        results = store.results(partial(tally, feed=feed, coding=baseline.coding), jobs, keys)
    finally:
        forget_labels()
    tallies = {}
    for job, result in zip(jobs, results, strict=True):
        if isinstance(result, InputError):
            problems[job.log] = result
        else:
            columns, lines, *others = result
            tallies[job.log] = Tally(columns, [Line(*line) for line in lines], *others)
    return Intake(tallies, problems, notes + label_notes)
