"""`fairgate promote`, `fairgate rollback` and `fairgate withdraw`."""

from typing import Annotated

import typer

from fairgate.api.project import Project
from fairgate.api.results import Release
from fairgate.cli.common import JsonOption, ProjectOption, out, print_json


def promote(
    version: Annotated[str | None, typer.Argument(help="Default: the version judged last.")] = None,
    project: ProjectOption = None,
    as_json: JsonOption = False,
) -> None:
    """Make a version live, if its decision holds. If it is cut short, run it again."""
    _report(Project.open(project).promote(version), as_json)


def rollback(
    reason: Annotated[str | None, typer.Option(metavar="TEXT", help="Why, for the ledger.")] = None,
    leaving: Annotated[
        str | None, typer.Option("--from", metavar="VERSION", help="Only if this version is live: safe to repeat.")
    ] = None,
    project: ProjectOption = None,
    as_json: JsonOption = False,
) -> None:
    """Return to the last version whose decision still holds."""
    _report(Project.open(project).rollback(reason, leaving=leaving), as_json)


def withdraw(
    reason: Annotated[str, typer.Option(metavar="TEXT", help="Why, for the ledger and the card.")],
    project: ProjectOption = None,
    as_json: JsonOption = False,
) -> None:
    """Take the live version down, with nothing in its place. If it is cut short, run it again."""
    _report(Project.open(project).withdraw(reason), as_json)


def _report(release: Release, as_json: bool) -> None:
    if as_json:
        print_json(release.to_dict())
        return
    if release.withdrawn:
        out.print(f"Version {release.withdrawn} is withdrawn, and no version of {release.model} is live.")
        out.print("Stop any process that has already loaded it.")
    else:
        out.print(f"Version {release.version} is live as models:/{release.model}@{release.alias}.")
    out.print(f"Card: {release.card}")
