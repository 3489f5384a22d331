"""Names that stay the same from run to run: of cached results, and of alerts."""

import hashlib
from typing import Any

from fairgate.records.monitoring import Alert, AlertKind
from fairgate.values import value_key

ID_LENGTH = 8


def key_of(*inputs: object) -> str:
    """Names a result by everything that it depends on, so a stored result is never stale."""
    return hashlib.sha256(repr(inputs).encode()).hexdigest()[:32]


def new_alert(kind: AlertKind, message: str, window: str, hidden: str = "", **about: Any) -> Alert:
    alert = Alert(id="", window=window, kind=kind, message=message, **about)
    return alert.model_copy(update={"id": key_of(topic(alert), window, value_key(hidden))[:ID_LENGTH]})


def topic(alert: Alert) -> tuple[object, ...]:
    """What an alert is about, whenever it was raised."""
    columns = alert.columns if alert.kind == "feed_fault" else ()
    return alert.kind, alert.metric, alert.attribute, value_key(alert.group), alert.class_, columns
