"""`fairgate alerts`."""

from typing import Annotated

import typer

from fairgate.cli.common import JsonOption, ProjectOption, print_json
from fairgate.cli.tables import say
from fairgate.errors import InputError
from fairgate.records.monitoring import Alert

HOW_TO_ANSWER = "Put the cause right, or see `fairgate rollback`. Then: fairgate alerts --acknowledge ID --comment TEXT"


def alerts(
    acknowledge: Annotated[
        list[str] | None, typer.Option(metavar="ID", help="Sign for an alert, or for `all`. May be repeated.")
    ] = None,
    comment: Annotated[str | None, typer.Option(metavar="TEXT", help="What was done about it.")] = None,
    everything: Annotated[bool, typer.Option("--all", help="Also list acknowledged and withdrawn alerts.")] = False,
    project: ProjectOption = None,
    as_json: JsonOption = False,
) -> None:
    """List the alerts that want an answer, or acknowledge some in the ledger."""
    from fairgate.api.project import Project

    opened = Project.open(project)
    if comment and not acknowledge:
        raise InputError("--comment goes with --acknowledge.")
    signed = opened.acknowledge(None if "all" in acknowledge else acknowledge, comment) if acknowledge else []
    listed = opened.alerts(everything)
    if as_json:
        about = ({"version": each.version or None, "acknowledged": each.acknowledged} for each in listed)
        print_json({"alerts": [e.alert.model_dump(mode="json") | more for e, more in zip(listed, about, strict=True)]})
        return
    for alert in signed:
        say(f"Acknowledged {alert.id}.")
    for each in listed:
        print_alert(each.alert, each.acknowledged, each.version)
    say(HOW_TO_ANSWER if any(each.wants_an_answer for each in listed) else "No alert wants an answer.")


def print_alert(alert: Alert, acknowledged: bool, version: str = "") -> None:
    from fairgate.monitoring.output import phrases

    facts = (alert.id, alert.window, version and f"version {version}", phrases.kind(alert))
    say(f"{'  '.join(filter(None, facts))}  ({phrases.state(alert, acknowledged)})", "bold")
    say(f"  {alert.message}")
