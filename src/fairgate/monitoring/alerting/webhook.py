"""Sends alerts and notices to a Slack-compatible webhook. The URL is a secret, so no message or log holds it."""

import html
import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager

from fairgate.records.monitoring import Alert

URL_VARIABLE = "FAIRGATE_WEBHOOK_URL"
TIMEOUT_SECONDS = 10.0
PAUSES = (1.0, 3.0)  # before the second and the third try
_WORTH_RETRYING = (408, 429)


class DeliveryError(Exception):
    """`refused` is true where the receiver objected to this message and may take others."""

    def __init__(self, reason: str, refused: bool = False) -> None:
        super().__init__(reason)
        self.refused = refused


def send(url: str, alert: Alert, model: str, version: str) -> None:
    text = f"{model} version {version}, {alert.kind.replace('_', ' ')}: {alert.message} (alert {alert.id})"
    post(url, text, alert.id, model=model, version=version, alert=alert.model_dump(mode="json"))


def post(url: str, text: str, identity: str, **facts: object) -> None:
    import httpx

    from fairgate.proxies import keep_loopback_from_proxies

    keep_loopback_from_proxies()

    body = {
        "text": html.escape(text, quote=False),  # Slack reads <...> as a link or a mention
        "mrkdwn": False,
        **facts,
    }
    reason = ""
    for pause in (0.0, *PAUSES):
        time.sleep(pause)
        try:
            with _unlogged():
                answer = httpx.post(url, json=body, headers={"Idempotency-Key": identity}, timeout=TIMEOUT_SECONDS)
        except (httpx.InvalidURL, httpx.UnsupportedProtocol):
            raise DeliveryError(f"{URL_VARIABLE} is not an http or https URL") from None
        except httpx.HTTPError as error:
            reason = type(error).__name__
            continue
        if answer.is_success:
            return
        reason = f"HTTP {answer.status_code}"
        if not answer.is_server_error and answer.status_code not in _WORTH_RETRYING:
            raise DeliveryError(reason, refused=True)
    raise DeliveryError(reason)


@contextmanager
def _unlogged() -> Iterator[None]:
    """httpx logs each request's URL."""
    logger = logging.getLogger("httpx")
    was_disabled, logger.disabled = logger.disabled, True
    try:
        yield
    finally:
        logger.disabled = was_disabled
