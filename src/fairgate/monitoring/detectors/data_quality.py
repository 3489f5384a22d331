"""Faults of the feed: new group codes, empty columns, repeated rows, strange values and silence."""

from collections.abc import Iterator, Mapping
from math import log

import numpy as np

from fairgate.gate import MISSING
from fairgate.metrics.arrays import Flags, Floats
from fairgate.monitoring.detectors.context import BudgetShare, DetectorContext
from fairgate.monitoring.detectors.e_process import first_slot
from fairgate.monitoring.detectors.label_coverage import is_due
from fairgate.monitoring.identity import new_alert
from fairgate.monitoring.ingest.baseline import NO_VALUE
from fairgate.monitoring.ingest.windows import DAY
from fairgate.privacy.names import RARE, public_name
from fairgate.records.monitoring import Alert
from fairgate.tables import matching_columns
from fairgate.values import value_key

_WEEK = 7 * DAY
_LONG_WEEKEND = 3 * DAY
_SATURDAY = 5
_TURNS_COMPARED = 4
_ROWS_A_BURST = 3  # real traffic is lumpier than independent arrivals
_THINGS_WATCHED = 1000  # columns and groups: a fixed number, so that a new one changes no earlier alert


def fault_alerts(context: DetectorContext, awaited_label: str | None, first_not_due: int | None) -> Iterator[Alert]:
    """`first_not_due` is the first window whose logs may still be on their way, where there is a clock."""
    history = context.history
    filled = dict(history.filled)
    if awaited_label:
        due = is_due(context)
        filled[awaited_label] = history.by_window(history.evidence.label != MISSING) * due, history.by_window() * due
    yield from _empty_columns(context, filled, awaited_label)
    yield from _new_groups(context)
    yield from _silences(context, first_not_due)
    for since, ended in _runs(history.repeated > 0):
        message = f"Rows that repeat an identifier within a window came on {history.name(since)}. Each counts once."
        yield context.alert("feed_fault", message, since, since, ended, metric="duplicates")
    for column, rows in history.strange.items():
        what = "no usable numbers" if context.policy.is_regression else "none of the model's classes"
        what = "no probabilities that sum to 1" if column in history.evidence.attributes else what
        for since, ended in _runs(rows > 0):
            message = (
                f"Column {column!r} has had values that are {what} from {history.name(since)}. They count as missing."
            )
            yield context.alert("feed_fault", message, since, since, ended, metric="unknown_value", columns=(column,))


def _runs(flags: Flags) -> Iterator[tuple[int, int | None]]:
    """Each stretch of true flags: where it starts, and the position after it if there is one."""
    edges = np.flatnonzero(np.diff(np.concatenate([[False], flags, [False]]))).tolist()
    for start, end in zip(edges[::2], edges[1::2], strict=True):
        yield start, end if end < len(flags) else None


def _no_accident(
    context: DetectorContext, hits: Floats | float, among: Floats | float, elsewhere: Floats | float
) -> Flags:
    """Whether it is past belief that all the `hits` fell `among` some rows by chance, and none `elsewhere`."""
    log_chance = hits * np.log(np.maximum(among, 1) / np.maximum(among + elsewhere, 1))
    return np.asarray(log_chance < log(context.budget(BudgetShare.FEED)[0] / _THINGS_WATCHED))


def _empty_columns(
    context: DetectorContext, filled: Mapping[str, tuple[Floats, Floats]], label: str | None
) -> Iterator[Alert]:
    training = {spread.column: spread.counts for spread in context.baseline.spreads.get((None, None), ())}
    found: dict[tuple[int, int], dict[str, int | None]] = {}
    for column, (with_value, rows) in filled.items():
        counts = next((training[name] for name in matching_columns(training, column)), np.zeros(NO_VALUE + 1))
        # With a decision, the columns that it was made from are known to have been in use.
        if context.baseline.decision and column in (
            *context.history.evidence.attributes,
            *context.history.strange,
            label,
        ):
            counts = np.eye(NO_VALUE + 1)[0] * context.baseline.decision.rows
        for since, ended in _runs(with_value == 0):
            hits, among = with_value[:since].sum() + counts[:NO_VALUE].sum(), rows[:since].sum() + counts.sum()
            sure = _no_accident(context, hits, among, rows[since:ended].cumsum())
            if sure.any():
                over = ended if ended is None or rows[ended] else None
                found.setdefault((since, since + int(sure.argmax())), {})[column] = over
    for (since, raised), ends in found.items():
        columns = tuple(sorted(ends))
        subject = f"Column {columns[0]!r} has" if len(columns) == 1 else f"Columns {', '.join(map(repr, columns))} have"
        ended = None if None in ends.values() else max(end or 0 for end in ends.values())
        message = f"{subject} been empty or absent from {context.history.name(since)}."
        yield context.alert("feed_fault", message, since, raised, ended, metric="empty_column", columns=columns)


def _new_groups(context: DetectorContext) -> Iterator[Alert]:
    history, everyone = context.history, context.history.by_window()
    for attribute in history.evidence.attributes:
        settings = context.policy.settings_for(attribute)
        listed = [*context.baseline.groups.get(attribute, ()), *map(settings.merged, settings.expected)]
        known = {"", *map(value_key, listed), *(value_key(entry.group) for entry in settings.exclude)}
        for group, by_code in {} if settings.bins else history.by_group(attribute).items():
            rows = by_code[:, 0]
            if value_key(group) in known or (since := first_slot(rows)) == len(rows):
                continue
            so_far = rows[since:].cumsum()
            # A rare group that was always there may simply not have been seen before.
            before = everyone[:since].sum() + sum(context.baseline.groups.get(attribute, {}).values())
            sure = _no_accident(context, so_far, everyone[since:].cumsum(), before)
            sure |= context.baseline.decision is not None  # a model has no tested answer for any other group
            if sure.any():
                name = public_name(context.policy, attribute, group, so_far[sure.argmax()])
                code = "A new code, too rare to be named," if name == RARE else f"The new code {name!r}"
                message = f"{code} has been in column {attribute!r} from {history.name(since)}."
                about = {"metric": "new_group", "attribute": attribute, "group": name}
                yield context.alert(
                    "feed_fault", message, since, since + int(sure.argmax()), None, group or "", **about
                )


def _silences(context: DetectorContext, first_not_due: int | None) -> Iterator[Alert]:
    """Gaps that the traffic before them makes hard to believe. A gap that comes every week is none."""
    history, window = context.history, context.history.window
    totals = np.concatenate([[0], history.by_window().cumsum()])

    def rows_in(start: float, end: float) -> float:
        first, last = np.searchsorted(history.numbers, [start, end])
        return float(totals[max(last, first)] - totals[first])

    def usual_rows(start: int, end: int) -> float:
        """In a stretch like this one. The longer it is, the less a weekly rhythm can explain it."""
        length, week = end - start, _WEEK / window.seconds
        period = week if week > 1 else length
        earlier = [start - turn * period for turn in range(1, _TURNS_COMPARED + 1)]
        alike = sorted(rows_in(then, then + min(length, period)) for then in earlier if then >= history.numbers[0])
        if not alike and window.seconds >= DAY and (week <= 1 or window.start(start).weekday() < _SATURDAY):
            alike = [rows_in(start - length, start)]
        beyond_a_weekend = rows_in(start - length + _LONG_WEEKEND / window.seconds, start)
        return max(alike[(len(alike) - 1) // 2] if alike else 0, beyond_a_weekend)

    ends = np.append(history.numbers[1:], first_not_due or 0)
    for slot in np.flatnonzero(ends - history.numbers > 1).tolist():
        start, end = int(history.numbers[slot]) + 1, int(ends[slot])
        if _no_accident(context, usual_rows(start, end) / _ROWS_A_BURST, 1, 1):
            yield silence(window.name(start), window.name(end) if slot + 1 < len(history) else None)


def silence(since: str, ended: str | None = None) -> Alert:
    message = f"No rows were logged from {since}{f' until {ended}' if ended else ''}."
    return new_alert("feed_fault", message, since, metric="no_data", since=since, ended=ended)
