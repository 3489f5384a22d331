"""One log file reduced to counts by window. A tally holds no feature values and no identifiers."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, NamedTuple

from fairgate.errors import InputError
from fairgate.metrics.scores import CALIBRATION_BINS
from fairgate.monitoring.ingest.file_overlaps import FileOverlaps
from fairgate.monitoring.ingest.label_join import with_labels
from fairgate.monitoring.ingest.log_schema import LogFile, LogSchema
from fairgate.monitoring.ingest.windows import check_window_count
from fairgate.policy.model import SIDES
from fairgate.tables import EmptyTableError, Table, find_column, matching_columns, open_table
from fairgate.tables.cleaning.codes import codes_in
from fairgate.tables.cleaning.groups import MAX_GROUPS, too_many_groups
from fairgate.tables.cleaning.labels import check_class_count
from fairgate.tables.cleaning.spellings import distinct_keys
from fairgate.tables.memberships import MembershipSql
from fairgate.tables.scan import LARGEST_AMOUNT, group_sql, score_sql

if TYPE_CHECKING:
    from fairgate.monitoring.ingest.profiles import Coding

_ABSENT = "NULL::VARCHAR"
_MOST_LINES = 200_000
_SAMPLED_A_WINDOW = 5_000
_SAMPLED_A_FILE = 500_000
_FIRST_ROWS = 2048


class Line(NamedTuple):
    """The rows that share these values, as the file spells them, in each window that has any."""

    # Of each attribute and stratum, or its bin's number; and then whether each attribute's probabilities are sound.
    groups: list[str | None]
    label: str | None
    prediction: str | None
    version: str | None
    score_bin: int | None  # -1 for a score that is no probability
    repeated: bool
    windows: list[int | None]
    rows: list[int]
    score_sums: list[float]
    details: dict[str, list[Any]] | None  # further keys and sums, as `Evidence` names them. Windows then repeat


class Tally(NamedTuple):
    columns: list[str]
    lines: list[Line]
    filled: list[Any]  # for the other columns: [window, rows looked at, {column: rows with a value}]
    profiles: list[Any]  # see `Coding.profiles`
    notes: Sequence[str] = ()


@dataclass(frozen=True)
class Job:
    log: LogFile
    overlaps: FileOverlaps


def tally(job: Job, feed: LogSchema, coding: "Coding | None") -> Tally:
    with ExitStack() as stack:
        try:
            table = stack.enter_context(open_table(feed.source(job.log)))
        except EmptyTableError:
            return Tally([], [], [], [])
        find_column(table.names, feed.time, job.log.name)
        later = [stack.enter_context(open_table(log_file.source, beside=table)) for log_file in job.overlaps.later_logs]
        feed, notes = _with_codes(table, feed)
        lines = _lines(table, later, job.overlaps, feed)
        windows = {window for line in lines for window in line.windows if feed.window.is_real(window)}
        check_window_count(len(windows))
        if not lines:
            return Tally(table.names, [], [], [])
        if not windows:
            raise InputError(
                f"Column {feed.time!r} of {job.log.name} holds no time that can be read. "
                "Write times as 2026-01-31, as 2026-01-31T09:30:00Z or as Unix seconds."
            )
        rows = sum(sum(line.rows) for line in lines)
        share = min(1, min(_SAMPLED_A_WINDOW * len(windows), _SAMPLED_A_FILE) / rows)
        profiles = coding.profiles(table, _sample(share, _by_weight(table, feed)), share, feed) if coding else []
        return Tally(table.names, lines, _filled(table, feed, share, len(windows) == 1), profiles, notes)


def _with_codes(table: Table, feed: LogSchema) -> tuple[LogSchema, list[str]]:
    """A code that the policy does not name counts as unknown here, since stopping would leave the model unwatched."""
    attributes, notes = [], []
    for attribute in feed.attributes:
        found = codes_in(table, table.sample, attribute) if attribute.bins and table.has(attribute.name) else ()
        codes = [f"{code:z.0f}" for code in found]
        attributes.append(attribute.model_copy(update={"missing": (*attribute.missing, *codes)}))
        notes += [f"In {attribute.name!r}, {code} seems to be a code, and counts as unknown." for code in codes]
    return replace(feed, attributes=tuple(attributes)), notes


def _lines(table: Table, later: list[Table], overlaps: FileOverlaps, feed: LogSchema) -> list[Line]:
    values, scored = _values(table, feed), feed.prediction if feed.regression else feed.score
    score = table.number(scored) if scored and table.has(scored) else "NULL::DOUBLE"
    only_window = _only_window(table, feed)
    window = feed.window_sql(table) if only_window is None else f"{only_window}::BIGINT"
    memberships = MembershipSql.of(table, feed.attributes)
    values |= {f"gp{place}": sql for place, sql in enumerate(memberships.states)}
    fields = values | {"score": score, "w": window, "t": feed.time_sql(table), "id": feed.id_sql(table)}
    fields["v"] = feed.version_sql(table)
    named = ", ".join([*(f"{sql} AS {name}" for name, sql in fields.items()), *memberships.shares])
    rows = _with_repeats(
        f"SELECT {named} FROM {memberships.beside(_by_weight(table, feed))}", list(values), later, overlaps, feed
    )
    rows = with_labels(rows, table, overlaps, feed)
    # Grouping by a constant costs as much as grouping by a column, so those are put back afterwards.
    varying = {name: sql != _ABSENT for name, sql in values.items()}
    varying["label"] |= bool(overlaps.label_files)
    keys = {name: name for name, varies in varying.items() if varies}
    constants = dict.fromkeys(values, _ABSENT) | {"band": "NULL", "repeated": "false", "w": window, "total": "0"}
    if feed.regression:
        rows, keys = _amounts(rows, feed), keys | {"band": "band"}
    elif score != "NULL::DOUBLE":
        tenth = f"least(floor(score * {CALIBRATION_BINS}), {CALIBRATION_BINS - 1})::TINYINT"
        keys["band"] = f"CASE WHEN score BETWEEN 0 AND 1 THEN {tenth} WHEN score IS NOT NULL THEN -1 END"
        keys["total"] = "coalesce(sum(CASE WHEN score BETWEEN 0 AND 1 THEN score END), 0)"
    details = memberships.sums
    if feed.regression or feed.ranks_scores:
        rows = f"SELECT *, CASE WHEN abs(score) < {LARGEST_AMOUNT} THEN score ELSE 'nan' END AS s FROM ({rows})"
        keys["is_scored"] = "NOT isnan(s)"
        bins, sums = score_sql(resolution(feed), feed.regression)
        details = bins | sums | details
    keys |= {"repeated": "repeated"} if overlaps.repeats or later else {}
    keys |= {"w": "w"} if only_window is None else {}
    counted = "".join(f"{sql} AS {name}, " for name, sql in (keys | details).items()) + "count(*) AS n"
    restored = "".join(f", {sql} AS {name}" for name, sql in constants.items() if name not in keys)
    groups = ", ".join(f"{name}::VARCHAR" for name in values if name.startswith("g"))
    listed = f"struct_pack({', '.join(f'{name} := list({name})' for name in details)})" if details else "NULL"
    found = table.fetch(
        f"SELECT [{groups}], label::VARCHAR, prediction::VARCHAR, version::VARCHAR, band, repeated, "
        f"list(w), list(n), list(total), {listed} FROM (SELECT *{restored} FROM "
        f"(SELECT {counted} FROM ({rows}) GROUP BY ALL)) GROUP BY ALL LIMIT {_MOST_LINES}"
    )
    lines = [Line(*line) for line in found]
    _check_sizes(lines, feed)
    return lines


def resolution(feed: LogSchema) -> int:
    """Of the scores' bins. A regression's are steps of about 6%, and probabilities' a quarter of a logit."""
    return 2 if feed.regression else 4


def _amounts(rows: str, feed: LogSchema) -> str:
    """As two classes, so that what needs no amounts can follow them: every label is low, and so are half the scores."""

    def side(amount: str, is_higher: str) -> str:
        usable = f"CASE WHEN {is_higher} THEN '{SIDES[0]}' ELSE '{SIDES[1]}' END"
        return (
            f"CASE WHEN abs({amount}) < {LARGEST_AMOUNT} THEN {usable} WHEN {amount} IS NOT NULL THEN 'no number' END"
        )

    band = " + ".join([*(f"(score > {cut!r}::DOUBLE)::TINYINT" for cut in feed.cut_points), "(score IS NULL)::TINYINT"])
    is_higher = f"{band} > {len(feed.cut_points) // 2}"
    return (
        f"SELECT * REPLACE ({side('label', 'false')} AS label, {side('score', is_higher)} AS prediction), "
        f"{band} AS band, CASE WHEN abs(label - score) < {LARGEST_AMOUNT} THEN label - score END AS r FROM ({rows})"
    )


def _by_weight(table: Table, feed: LogSchema) -> str:
    """Each row is kept with a chance in proportion to its weight, so those left stand for the population."""
    if not (feed.weight and table.has(feed.weight)):
        return table.view
    weight = table.number(feed.weight)
    numbered = f"SELECT *, row_number() OVER () AS line, max({weight}) OVER () AS heaviest FROM {table.view}"
    return f"(FROM ({numbered}) WHERE hash(line, 0) / {2.0**64} * heaviest < {weight} OR heaviest IS NULL)"


def _values(table: Table, feed: LogSchema) -> dict[str, str]:
    """SQL for each group, the label, the prediction and the version."""

    def raw(name: str | None) -> str:
        return table.column(name) if name and table.has(name) else _ABSENT

    groups = [group_sql(table, each) if table.has(each.name) else _ABSENT for each in (*feed.attributes, *feed.strata)]
    values = {f"g{place}": sql for place, sql in enumerate(groups)}
    values |= {"label": raw(feed.label), "prediction": raw(feed.prediction), "version": raw(feed.version)}
    if feed.regression:
        values |= {"label": feed.label_sql(table), "prediction": "true"}
    if feed.threshold is not None and feed.score and table.has(feed.score):
        usable = f"isfinite({table.number(feed.score)})"
        values["prediction"] = f"CASE WHEN {usable} THEN {table.at_least(feed.score, feed.threshold)} END"
    return values


def _only_window(table: Table, feed: LogSchema) -> int | None:
    """The window that holds every row, if one does. A Parquet file answers this from its footer."""
    if table.files is None or not table.type(feed.time).startswith(("DATE", "TIMESTAMP")):
        return None
    time = table.column(feed.time)
    first, last = (feed.window.number_sql(f"epoch_us({end}({time}))") for end in ("min", "max"))
    [(number, holds_all)] = table.fetch(
        f"SELECT {first}, {first} = {last} AND count({time}) = count(*) FROM {table.view}"
    )
    return int(number) if holds_all else None


def _with_repeats(rows: str, values: list[str], later: list[Table], overlaps: FileOverlaps, feed: LogSchema) -> str:
    """Of a version's rows that share an identifier and a window, the last file's latest counts."""
    tests = ["false"]
    if overlaps.repeats:
        order = ", ".join(["t DESC", *values, "score"])
        tests.append(f"id IS NOT NULL AND row_number() OVER (PARTITION BY id, w, v ORDER BY {order}) > 1")
    if later:
        keys = (", ".join(sql(other) for sql in (feed.id_sql, feed.window_sql, feed.version_sql)) for other in later)
        others = (f"SELECT hash({key}) FROM {other.view}" for key, other in zip(keys, later, strict=True))
        tests.append(f"id IS NOT NULL AND hash(id, w, v) IN ({' UNION ALL '.join(others)})")
    return f"SELECT *, {' OR '.join(tests)} AS repeated FROM ({rows})"


def _check_sizes(lines: list[Line], feed: LogSchema) -> None:
    """An identifier or a measurement given in the wrong place must not reach the state."""
    if len(lines) <= MAX_GROUPS // 4:
        return
    for place, attribute in enumerate((*feed.attributes, *feed.strata)):
        if len(distinct_keys({line.groups[place] for line in lines})) > MAX_GROUPS:
            raise too_many_groups(attribute.name)
    for column, values in ((feed.label, {n.label for n in lines}), (feed.prediction, {n.prediction for n in lines})):
        check_class_count(column or "", len(distinct_keys(values)))
    if len(lines) == _MOST_LINES:
        raise InputError(f"A log has {_MOST_LINES:,} or more combinations of groups, classes and scores: the limit.")


def _sample(share: float, rows: str) -> str:
    """The same rows on every run, and no pattern in their order."""
    if share == 1:
        return rows
    numbered = f"SELECT *, row_number() OVER () AS place FROM {rows}"
    return f"(FROM ({numbered}) WHERE hash(place) < {int(share * 2**64)}::UBIGINT)"


def _filled(table: Table, feed: LogSchema, share: float, one_window: bool) -> list[Any]:
    tallied = [name for name in feed.columns if name not in (feed.id, feed.version)]
    columns = [name for name in table.names if not matching_columns(tallied, name)]
    if not columns:
        return []
    counts = ", ".join(
        f"count({table.number(name) if table.is_numeric(name) else table.text(name)})" for name in columns
    )

    def count(rows: str) -> list[Any]:
        found = table.fetch(f"SELECT {feed.window_sql(table)}, count(*), {counts} FROM {rows} GROUP BY 1")
        return [[window, size, dict(zip(columns, filled, strict=True))] for window, size, *filled in found]

    if one_window and share < 1:  # where the first rows show every column in use, the rest need not be read
        first = count(f"(FROM {table.view} LIMIT {_FIRST_ROWS})")
        if all(all(filled.values()) for *_, filled in first):
            return first
    return count(_sample(share, table.view))
