"""`fairgate promote`, `fairgate rollback` and `fairgate withdraw`."""

from typing import Annotated

import typer

from fairgate import cards
from fairgate.cli.common import JsonOption, ProjectOption, out, print_json
from fairgate.project import Project
from fairgate.registry import Registry


def promote(
    version: Annotated[str | None, typer.Argument(help="Default: the version judged last.")] = None,
    project: ProjectOption = None,
    as_json: JsonOption = False,
) -> None:
    """Make a version live, if its decision holds. If it is cut short, run it again."""
    governed = Project.open(project)
    _report(governed, Registry(governed).promote(version), as_json)


def rollback(
    reason: Annotated[str | None, typer.Option(metavar="TEXT", help="Why, for the ledger.")] = None,
    leaving: Annotated[
        str | None, typer.Option("--from", metavar="VERSION", help="Only if this version is live: safe to repeat.")
    ] = None,
    project: ProjectOption = None,
    as_json: JsonOption = False,
) -> None:
    """Return to the last version whose decision still holds."""
    governed = Project.open(project)
    _report(governed, Registry(governed).rollback(reason, leaving=leaving), as_json)


def withdraw(
    reason: Annotated[str, typer.Option(metavar="TEXT", help="Why, for the ledger and the card.")],
    project: ProjectOption = None,
    as_json: JsonOption = False,
) -> None:
    """Take the live version down, with nothing in its place. If it is cut short, run it again."""
    governed = Project.open(project)
    model, version = governed.config.name, Registry(governed).withdraw(reason)
    card = cards.publish(governed, version)
    if as_json:
        print_json({"model": model, "version": None, "withdrawn": version, "card": str(card)})
    else:
        out.print(f"Version {version} is withdrawn, and no version of {model} is live.")
        out.print(f"Stop any process that has already loaded it.\nCard: {card}")


def _report(project: Project, version: str, as_json: bool) -> None:
    model, alias = project.config.name, project.config.registry.alias
    card = cards.publish(project, version)
    if as_json:
        print_json({"model": model, "version": version, "alias": alias, "card": str(card)})
    else:
        out.print(f"Version {version} is live as models:/{model}@{alias}.\nCard: {card}")
