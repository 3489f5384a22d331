"""Tells the webhook, once, of each thing that awaits a signature."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from urllib.parse import urlencode

from fairgate.errors import FairgateError
from fairgate.project import ProjectFiles
from fairgate.registry.governance.awaiting import Awaiting, awaiting
from fairgate.registry.ledger.keys import Key
from fairgate.registry.ledger.store import Ledger
from fairgate.registry.locations import open_ledger
from fairgate.schema import Record

CONSOLE_PORT = 5002


def console_url() -> str:
    return os.environ.get("FAIRGATE_CONSOLE_URL", f"http://localhost:{CONSOLE_PORT}").rstrip("/")


def page_of(item: Awaiting) -> tuple[str, dict[str, str]]:
    """The console's page for it, and that page's query."""
    if item.action == "approve":
        return "version", {"model": item.model, "version": item.version}
    return "form", {
        "model": item.model,
        "action": item.action,
        "policy" if item.action == "consent" else "request": item.subject,
    }


def announce(ledger: Ledger, model: str) -> None:
    """A notice that does not arrive is tried again the next time."""
    from fairgate.monitoring.alerting import webhook

    if not (url := os.environ.get(webhook.URL_VARIABLE)):
        return
    with suppress(webhook.DeliveryError, FairgateError):
        for item in awaiting(ledger, model):
            if not ledger.last("notice", subject=item.id):
                page, query = page_of(item)
                link = f"{console_url()}/{page}?{urlencode(query)}"
                text = f"{model}: {item.summary} It awaits {', '.join(item.signers) or 'an approver'}: {link}"
                webhook.post(url, text, item.id, model=model, version=item.version, awaits=item.action, link=link)
                with ledger.writing(Key.open()) as writer:
                    writer.append("notice", model, item.version, Record(), subject=item.id)


@contextmanager
def announcing(project: ProjectFiles) -> Iterator[None]:
    """After a refusal too, which may have left a change of policy to be signed."""
    try:
        yield
    finally:
        if "FAIRGATE_WEBHOOK_URL" in os.environ:
            announce(open_ledger(project), project.config.name)
