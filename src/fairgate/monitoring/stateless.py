"""`fairgate.monitor`: logs to alerts, with no project and nothing kept."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from math import isfinite
from pathlib import Path
from tempfile import TemporaryDirectory

from fairgate import tables
from fairgate.auditing.settings import in_words_of, policy_for
from fairgate.errors import InputError
from fairgate.gate import MISSING
from fairgate.monitoring.detectors.context import DetectorContext
from fairgate.monitoring.ingest.baseline import Baseline
from fairgate.monitoring.ingest.cache import open_store
from fairgate.monitoring.ingest.intake import take_in
from fairgate.monitoring.ingest.log_schema import GroupsTable, LogSchema
from fairgate.monitoring.ingest.window_counts import combine
from fairgate.monitoring.ingest.windows import DAY, Window
from fairgate.monitoring.output.result import Monitoring, examine
from fairgate.policy import Policy


def monitor(
    table: tables.Source,
    *,
    time: str,
    window: str = "1d",
    label: str | None = None,
    prediction: str | None = None,
    score: str | None = None,
    threshold: float | None = None,
    groups: Sequence[str] | None = None,
    reference: Mapping[str, object] | None = None,
    bins: Mapping[str, Sequence[float]] | None = None,
    positive: object = None,
    favourable: object = None,
    policy: Policy | Path | str | None = None,
    id: str | None = None,
    labels: tables.Source = None,
    label_delay_days: float = 30,
    training: tables.Source = None,
    page: Path | str | None = None,
    task: str | None = None,
    probabilities: Mapping[str, Mapping[str, str]] | None = None,
    attributes: tables.Source = None,
) -> Monitoring:
    """Follow prediction logs through time, and say when they broke a policy, drifted or went wrong.

    The arguments that `fairgate.audit` has too mean the same here.

    Args:
        table: The logs: a path, folder, glob or s3:// address, a list of them, or a pandas, Polars or Arrow table.
        time: The column of dates or times.
        window: The length of a window, such as "6h", "1d", "1w" or "1mo".
        id: The column that identifies a prediction. Rows that repeat it within a window count once.
        labels: Outcomes that arrived apart from the logs, with the columns `id` and `label`.
        label_delay_days: How long a label may take before its absence counts against a group's coverage.
        training: Earlier data, with the groups' columns, against which the logs' other columns are checked for drift.
        page: Where to write an HTML page. Evidently's reports go beside it.

    >>> logs = held_out.assign(day="2031-05-04", decided=estimator.predict(held_out[estimator.feature_names_in_]))
    >>> fairgate.monitor(logs, time="day", prediction="decided", groups=["sex"]).alerts
    []
    """
    asked = policy_for(policy, groups, reference, favourable, bins, None, task, probabilities)
    feed = LogSchema(time, Window.parse(window), asked.attributes, prediction, score, threshold, label, id).under(asked)
    if attributes is not None and not id:
        raise InputError("A table of attributes needs --id, the column that joins it to the logs.")
    _check(feed, labels is not None, label_delay_days)
    baseline = Baseline()
    if training is not None:
        from fairgate.monitoring.ingest.profiles import with_training

        earlier = tables.with_groups(tables.read_with_notes(training), feed.attributes, attributes, id).frame
        baseline = with_training(baseline, earlier, list(earlier.columns), feed)

    with TemporaryDirectory(prefix="fairgate-") as folder, open_store(Path(folder), lasting=False) as store:
        if attributes is not None and id:
            feed = replace(feed, groups_table=GroupsTable.checked(attributes, id, store))
        intake = take_in(table, labels, feed, baseline, store)
        for problem in intake.problems.values():
            raise problem
        intake.require([name for name in feed.columns if name != label or labels is None])
        if not any(tally.lines for tally in intake.tallies.values()):
            raise InputError("The logs have no rows.")
        history = combine(list(intake.tallies.values()), feed, positive, baseline)
        if (history.evidence.prediction == MISSING).all():
            raise InputError(f"Column {prediction or score!r} holds no prediction that can be read.")
        context = DetectorContext(
            history, in_words_of(history.groups(), asked, asked), baseline, label_delay_days * DAY
        )
        pages = None if page is None else Path(page).parent
        found = examine(context, feed, store, awaits_labels=labels is not None, pages=pages)
    found.add(intake.untimed(feed))
    found.notes[:0] = intake.notes
    if page is not None:
        from fairgate.monitoring.output.page import write_page

        write_page(found, Path(page))
    return found


def _check(feed: LogSchema, has_label_files: bool, label_delay_days: float) -> None:
    if not feed.attributes:
        raise InputError("There are no groups to compare. Name at least one column, with --group.")
    if feed.regression and not feed.prediction:
        raise InputError("Name the predicted amount, with --prediction.")
    if feed.threshold is not None and (feed.prediction or not feed.score or not isfinite(feed.threshold)):
        raise InputError("A threshold is a finite number. It goes with a score, and takes the place of a prediction.")
    if not feed.prediction and feed.threshold is None:
        raise InputError("Name the decisions: give --prediction, or --score with --threshold.")
    if has_label_files and not (feed.id and feed.label):
        raise InputError("Label files need --id, the column that joins them to the logs, and --label.")
    if not label_delay_days >= 0:
        raise InputError("The label delay is a number of days, zero or more.")
