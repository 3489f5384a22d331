"""`fairgate key`, `fairgate approve` and `fairgate waive`."""

from datetime import datetime
from pathlib import Path
from typing import Annotated

import typer

from fairgate import cards
from fairgate.cli.common import ProjectOption, out
from fairgate.errors import InputError
from fairgate.project import Project
from fairgate.registry import people
from fairgate.registry.keys import Key
from fairgate.registry.standing import Standing

VersionArgument = Annotated[str | None, typer.Argument(help="Default: the version judged last.")]
KeyOption = Annotated[
    Path | None, typer.Option("--key", metavar="FILE", help="Your private key. Default: FAIRGATE_KEY, or your own.")
]


def key(key_file: KeyOption = None) -> None:
    """Show your public key, to be named under [approval.approvers] in the policy. A key is made if you have none."""
    out.print(Key.open(key_file).public)


def approve(
    version: VersionArgument = None,
    policy: Annotated[bool, typer.Option("--policy", help="Sign for the policy's file instead of a version.")] = False,
    comment: Annotated[str | None, typer.Option(metavar="TEXT", help="For the ledger and the card.")] = None,
    key_file: KeyOption = None,
    project: ProjectOption = None,
) -> None:
    """Sign for a version, or for a looser policy. The signature lapses if the model, data or policy changes."""
    governed = Project.open(project)
    if not policy:
        _report("Approved", governed, people.approve(governed, Key.open(key_file), version, comment))
        return
    if version is not None:
        raise InputError("Give a version or --policy, not both.")
    loosenings, missing = people.consent(governed, Key.open(key_file), comment)
    for loosening in loosenings:
        out.print(f"- {loosening}")
    state = f"is signed, and needs {missing} more of its approvers" if missing else "is in force"
    out.print(f"Policy {governed.policy.digest()[:12]} {state}.")


def waive(
    reason: Annotated[str, typer.Option(metavar="TEXT", help="Why the model may be live without this evidence.")],
    expires: Annotated[
        datetime, typer.Option("--expires", "--until", formats=["%Y-%m-%d"], help="Its last day, in UTC.")
    ],
    version: VersionArgument = None,
    checks: Annotated[
        list[str] | None, typer.Option("--check", metavar="ID", help="May be repeated. Leave out to list them.")
    ] = None,
    key_file: KeyOption = None,
    project: ProjectOption = None,
) -> None:
    """Waive named inconclusive checks until a date. A check that the model has ever failed cannot be waived."""
    governed = Project.open(project)
    standing = people.waive(governed, Key.open(key_file), version, checks or (), reason, expires.date())
    _report(f"Waived, until {expires.date()}, for", governed, standing)


def _report(done: str, project: Project, standing: Standing) -> None:
    version, binding = standing.entry.version, standing.binding
    digests = f"model {binding.model[:12]}, data {binding.data[:12]}, policy {binding.policy[:12]}"
    out.print(f"{done} version {version} of {standing.entry.model} ({digests}).")
    for obstacle in standing.obstacles:
        out.print(f"- {obstacle}")
    if not standing.obstacles:
        out.print(f"To make it live, run: fairgate promote {version}")
    out.print(f"Card: {cards.publish(project, version)}")
