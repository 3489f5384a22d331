"""A project's alerts from run to run: which are new, which are over, and which someone has answered."""

import os
from collections.abc import Sequence
from dataclasses import dataclass

from fairgate import registry
from fairgate.errors import InputError
from fairgate.monitoring.alerting import webhook
from fairgate.monitoring.detectors.fairness import UNKNOWN_SHARE
from fairgate.monitoring.identity import ID_LENGTH, key_of, new_alert, topic
from fairgate.monitoring.ingest.cache import Store
from fairgate.project import ProjectFiles
from fairgate.records.evaluation import Acknowledgement
from fairgate.records.monitoring import Alert
from fairgate.registry.locations import open_ledger

FAILED_ORDER = "failed_order"
_NEVER = "9999"


@dataclass(frozen=True)
class RecordedAlert:
    version: str  # empty if no version was live
    alert: Alert
    acknowledged: bool

    @property
    def wants_an_answer(self) -> bool:
        return not (self.acknowledged or self.alert.withdrawn)


def alerts(project: ProjectFiles, version: str | None = None) -> list[RecordedAlert]:
    """The ledger's alerts on one version, or on all, each as it was last entered."""
    ledger, only = open_ledger(project), {} if version is None else {"version": version}
    answered = {entry.subject for entry in ledger.find("acknowledgement", model=project.config.name, **only)}
    entries = {entry.subject: entry for entry in ledger.find("alert", model=project.config.name, **only)}
    return [RecordedAlert(entry.version, entry.read(Alert), entry.subject in answered) for entry in entries.values()]


def acknowledge(project: ProjectFiles, ids: Sequence[str] | None, comment: str | None = None) -> list[Alert]:
    """Sign for these alerts or, given None, for all that want an answer."""
    entered = {each.alert.id: each for each in alerts(project)}
    if unknown := [given for given in ids or () if given not in entered]:
        raise InputError(f"There is no alert {unknown[0]!r}. `fairgate alerts` lists them.")
    chosen = [each for each in entered.values() if (each.wants_an_answer if ids is None else each.alert.id in ids)]
    for each in chosen:
        registry.record_events(project, each.version or None, Acknowledgement(alert=each.alert.id, comment=comment))
    return [each.alert for each in chosen]


def orders_action(alert: Alert) -> bool:
    """No other model would bring back missing groups."""
    return alert.kind == "breach" and alert.metric != UNKNOWN_SHARE and not alert.ended


def enter(
    project: ProjectFiles,
    version: str,
    found: Sequence[Alert],
    store: Store,
    *,
    today: str,
    oldest: str | None,
    acts: bool,
) -> list[Alert]:
    """Queue the alerts that are new and bring the ledger up to date. Each keeps the id that it was first given.

    One that is no longer found is withdrawn, unless it is from before the `oldest` window that the logs still hold.
    """
    model = project.config.name
    # The queue is written first, so a run that died before the ledger has still told its alerts apart.
    known = {alert.id: alert for about, alert in store.queued("send", model, done_too=True) if about == version}
    known |= {each.alert.id: each.alert for each in alerts(project, version)}
    fresh = [alert.model_copy(update={"id": key_of(model, version, alert.id)[:ID_LENGTH]}) for alert in found]
    unchanged = {alert.id for alert in fresh}
    unmatched = {name: alert for name, alert in known.items() if name not in unchanged}
    current = []
    for alert in fresh:
        earlier = known.get(alert.id) or next((old for old in unmatched.values() if _continues(old, alert)), None)
        if earlier:
            unmatched.pop(earlier.id, None)
            window = alert.window if alert.since else earlier.window
            alert = alert.model_copy(update={"id": earlier.id, "window": window})
        else:
            store.queue(["send", "act"] if acts and orders_action(alert) else ["send"], model, version, alert)
        current.append(alert)

    def undone(alert: Alert) -> bool:
        return alert.withdrawn or (alert.since or "") >= (oldest or _NEVER)

    gone = [
        alert.model_copy(update={"ended": alert.ended or today, "withdrawn": undone(alert)})
        for alert in unmatched.values()
        if alert.metric != FAILED_ORDER or not store.queued("act", model)
    ]
    registry.record_events(project, version or None, *current, *gone)
    return current


def enter_failed_order(project: ProjectFiles, version: str, breach: Alert, message: str, store: Store) -> Alert:
    """It has one id for each breach, however often the order is tried."""
    alert = new_alert("governance", message, breach.window, breach.id, metric=FAILED_ORDER)
    store.queue(["send"], project.config.name, version, alert)
    registry.record_events(project, version, alert)
    return alert


def _continues(old: Alert, new: Alert) -> bool:
    """A late or corrected file may move an alert by some windows, and it is still the same alert."""
    if topic(old) != topic(new):
        return False
    if new.since is None:  # a state of affairs, with no place in the logs
        return old.ended is None
    last = old.window if old.withdrawn else old.ended or _NEVER
    return new.since <= last and (old.since or "") <= (new.ended or _NEVER)


def deliver(store: Store, model: str) -> list[str]:
    """Send what is queued, oldest first. Returns a note for each failure."""
    url, notes = os.environ.get(webhook.URL_VARIABLE), []
    for version, alert in store.queued("send", model) if url else ():
        try:
            webhook.send(url or "", alert, model, version)
        except webhook.DeliveryError as error:
            notes.append(f"Alert {alert.id} did not reach the webhook ({error}). It stays queued.")
            if not error.refused:
                break
        else:
            store.finish("send", alert)
    return notes
