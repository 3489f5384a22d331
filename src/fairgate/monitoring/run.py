"""One run of the monitor in a project: incremental, and safe to repeat, overlap or kill."""

import math
import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

from filelock import FileLock

from fairgate import registry, tables
from fairgate.errors import FairgateError, InputError, RefusedError
from fairgate.gate.wording import listed, metric_title
from fairgate.monitoring.alerting import lifecycle
from fairgate.monitoring.deployed_model import DeployedModel, governance_alerts
from fairgate.monitoring.detectors.context import DetectorContext
from fairgate.monitoring.detectors.data_quality import silence
from fairgate.monitoring.identity import new_alert
from fairgate.monitoring.ingest.cache import Store, open_store
from fairgate.monitoring.ingest.intake import Intake, take_in
from fairgate.monitoring.ingest.log_schema import GroupsTable, LogSchema
from fairgate.monitoring.ingest.window_counts import WindowCounts, combine
from fairgate.monitoring.ingest.windows import DAY
from fairgate.monitoring.output import exports
from fairgate.monitoring.output.page import write_page
from fairgate.monitoring.output.result import Monitoring, examine
from fairgate.monitoring.provisional import settle
from fairgate.project import ProjectFiles
from fairgate.records.monitoring import Alert
from fairgate.registry.governance.eligibility import shadow_version
from fairgate.registry.governance.queries import settlements
from fairgate.registry.ledger.moves import shadow_ends
from fairgate.registry.locations import open_ledger

Retrain = Callable[[], str]  # runs the project's training, and says in a sentence what came of it


def watch(project: ProjectFiles, retrain: Retrain | None = None, now: datetime | None = None) -> Monitoring:
    """Read the live version's logs, raise and send what is new, do what the policy orders, and write the page."""
    folder = project.state / "monitor"
    folder.mkdir(mode=0o700, exist_ok=True)
    with FileLock(folder / "lock"), open_store(folder) as store:
        now = now or datetime.now(UTC)
        today, live = now.date().isoformat(), DeployedModel.read(project)
        governance = list(governance_alerts(project, live, today))
        shadow = shadow_version(open_ledger(project), project.config.name)
        if live is None and not governance and not shadow:
            raise InputError(f"No version of {project.config.name} is live, so there is none to monitor.")
        found = _examine(project, live, store, now) if live else Monitoring()
        found.model, found.version = project.config.name, live.version if live else None
        found.add(governance)
        if shadow:
            _follow_shadow(project, shadow, found, store, now)
        _raise(project, live, found, store, today)
        if live:
            _act(project, live, found, store, retrain)
        found.undelivered = len(store.queued("send", project.config.name))
        _publish(project, found, store, now)
        store.forget_unused()
    return found


def _output(project: ProjectFiles) -> Path:
    return project.root / project.config.monitor.output


def _source(project: ProjectFiles, place: str | None, notes: list[str]) -> list[tables.File] | None:
    """None where there is nothing to read, which is for an alert to tell and not for an error."""
    if place is None:
        return None
    try:
        files, passed_over = tables.list_files(project.place(place))
    except InputError as error:
        notes.append(str(error).replace(f"{project.root}/", ""))
        return None
    notes += passed_over
    return files


def _with_groups(project: ProjectFiles, feed: LogSchema, store: Store) -> LogSchema:
    data, logs = project.config.data, project.config.monitor
    if not (table := logs.attributes or data.attributes):
        return feed
    if not (key := data.id or logs.id):
        raise InputError("`attributes` under [monitor] needs `id`, the column that joins that table to the logs.")
    return replace(feed, groups_table=GroupsTable.checked(project.place(table), key, store))


def _examine(project: ProjectFiles, live: DeployedModel, store: Store, now: datetime) -> Monitoring:
    settings, feed = project.config.monitor, _with_groups(project, live.feed(project), store)
    baseline, notes = live.baseline(project, feed)
    logs, labels = _source(project, settings.logs, notes), _source(project, settings.labels, notes)
    intake = take_in(logs, labels, feed, baseline, store)
    intake.require([name for name in feed.columns if name != feed.label])
    history = combine(list(intake.tallies.values()), feed, None, baseline)
    first_not_due = feed.window.number(now - timedelta(days=settings.grace_days))
    if len(history):
        context = DetectorContext(history, live.policy, baseline, settings.label_delay_days * DAY)
        found = examine(
            context,
            feed,
            store,
            awaits_labels=bool(settings.labels),
            pages=_output(project),
            first_not_due=first_not_due,
        )
        if baseline.coding and not history.profiles:
            notes.append("Features are not checked for drift, because the logs hold none of them.")
        if any(attribute.provisional for attribute in live.policy.attributes):
            _settle_provisional(project, live, history, found)
    else:
        found = Monitoring(notes=[f"The logs hold no rows of version {live.version}."])
        first = feed.window.number(live.since)
        if live.had_predecessor and not feed.version:
            found.notes.append("With no `version` under [monitor], its rows count from the window after its promotion.")
        # Just after one version takes over from another, its own logs are not due yet.
        if first + 1 < first_not_due or not (live.had_predecessor and intake.tallies):
            found.add([silence(feed.window.name(first))])
    found.add(
        [*intake.untimed(feed), *_unreadable(project, intake, now), *_other_versions(project, history, live, feed)]
    )
    found.notes[:0] = [*notes, *intake.notes]
    if project.policy.monitor != live.policy.monitor:
        found.notes.append(f"The edits to the policy's [monitor] apply once you run `fairgate promote {live.version}`.")
    return found


def _unreadable(project: ProjectFiles, intake: Intake, now: datetime) -> Iterator[Alert]:
    if problems := [str(problem).replace(f"{project.root}/", "") for problem in intake.problems.values()]:
        more = f" {len(problems) - 1} more cannot be used either." if len(problems) > 1 else ""
        message = f"A file is left out until it is mended. {problems[0]}{more}"
        yield new_alert("feed_fault", message, now.date().isoformat(), metric="unreadable_file")


def _follow_shadow(project: ProjectFiles, version: str, found: Monitoring, store: Store, now: datetime) -> None:
    from fairgate.monitoring.shadow import follow  # it loads the model

    settings, feed = project.config.monitor, _with_groups(project, LogSchema.of(project.config, project.policy), store)
    sources = _source(project, settings.logs, []), _source(project, settings.labels, [])
    try:
        found.shadow = follow(project, version, feed, sources, store, now)
    except FairgateError as error:
        message = f"The logs of version {version}, the shadow, cannot be added to its evidence. {error}"
        found.add([new_alert("feed_fault", message, now.date().isoformat(), metric="shadow")])


def _settle_provisional(project: ProjectFiles, live: DeployedModel, history: WindowCounts, found: Monitoring) -> None:
    known = settlements(open_ledger(project), project.config.name, live.version)
    with suppress(InputError):  # the logs may lack the reference so far
        found.provisional = list(settle(live, history.detailed or history.evidence, known))
    news = (each for each in found.provisional if each.look.progress >= 1 or each.verdict == "fail")
    registry.record_events(project, live.version, *news)
    for each in (each for each in found.provisional if each.verdict == "fail"):
        message = f"The logs show that {each.group} ({each.attribute}), a provisional group, is not served fairly."
        message += f" Over all of them together, it breaks the limit on {listed(map(metric_title, each.failed))}."
        about = {"metric": "provisional_group", "attribute": each.attribute, "group": each.group}
        found.add([new_alert("governance", message, history.name(len(history) - 1), each.group, **about)])


def _other_versions(
    project: ProjectFiles, history: WindowCounts, live: DeployedModel, feed: LogSchema
) -> Iterator[Alert]:
    handover, shadows = feed.window.number(live.since), shadow_ends(open_ledger(project), project.config.name)
    allowed = {version: feed.window.number(end) if end else math.inf for version, end in shadows.items()}
    later = [
        number
        for version, numbers in history.other_versions.items()
        for number in numbers
        if number > max(handover, allowed.get(version, 0))
    ]
    if later:
        since = feed.window.name(min(later))
        ended = feed.window.name(max(later) + 1) if len(history) and history.numbers[-1] > max(later) else None
        message = f"The logs show that a version other than {live.version}, the gated one, answered from {since}."
        yield new_alert("governance", message, since, metric="logged_version", since=since, ended=ended)


def _raise(project: ProjectFiles, live: DeployedModel | None, found: Monitoring, store: Store, today: str) -> None:
    version, acts = found.version or "", live is not None and live.policy.monitor.on_breach != "alert"
    oldest = found.summary.first_window if found.summary else None
    entered = lifecycle.enter(project, version, found.alerts, store, today=today, oldest=oldest, acts=acts)
    renamed = {alert.id: lasting.id for alert, lasting in zip(found.alerts, entered, strict=True)}
    found.alerts, found.drift_reports = entered, {renamed[old]: page for old, page in found.drift_reports.items()}
    found.acknowledged = [each.alert.id for each in lifecycle.alerts(project, version) if each.acknowledged]
    found.notes += lifecycle.deliver(store, project.config.name)
    if found.summary:
        registry.record_events(project, version, found.summary, *found.trends())


def _act(project: ProjectFiles, live: DeployedModel, found: Monitoring, store: Store, retrain: Retrain | None) -> None:
    """Once for each breach. Another version's breach needs nothing more, so a run that died here is not repeated."""
    queued = store.queued("act", project.config.name)
    lasting = {alert.id for alert in found.alerts if lifecycle.orders_action(alert)}
    due = [alert for version, alert in queued if version == live.version and alert.id in lasting]
    order = live.policy.monitor.on_breach
    try:
        if due and order == "rollback":
            version = registry.Registry(project).rollback(f"Alert {due[0].id}: {due[0].message}", leaving=live.version)
            found.notes.append(f"As the policy orders, the model was rolled back to version {version}.")
        elif due and order == "retrain":
            if retrain is None:
                raise RefusedError("Retraining needs the `fairgate monitor` command.")
            found.notes.append(f"As the policy orders, the model was retrained. {retrain()}")
    except FairgateError as error:
        failure = f"The {order} that the policy orders did not happen, and will be tried on the next run. {error}"
        found.add([lifecycle.enter_failed_order(project, live.version, due[0], failure, store)])
        found.notes += lifecycle.deliver(store, project.config.name)
        return
    for _, alert in queued:
        store.finish("act", alert)


def _publish(project: ProjectFiles, found: Monitoring, store: Store, now: datetime) -> None:
    name = project.config.name
    card = os.path.relpath(project.cards / name / f"v{found.version}" / "card.html", _output(project))
    write_page(found, _output(project) / f"{name}.html", Path(card).as_posix() if found.version else None)
    for stale in set(_output(project).glob("drift-*.html")) - {*found.drift_reports.values(), found.page}:
        stale.unlink()
    try:
        exports.to_mlflow(project, found, store)
    except FairgateError as error:
        found.notes.append(f"The figures did not reach MLflow, and will be sent on the next run. {error}")
    exports.to_prometheus(found, _output(project) / f"{name}.prom", now)
