"""`fairgate card`."""

from typing import Annotated

import typer

from fairgate import cards
from fairgate.cli.common import JsonOption, ProjectOption, out, print_json
from fairgate.project import Project


def card(
    version: Annotated[
        str | None, typer.Argument(metavar="[VERSION]", help='A number, or "live". Default: the one judged last.')
    ] = None,
    project: ProjectOption = None,
    schema: Annotated[bool, typer.Option("--schema", help="Print the JSON Schema of card.json instead.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Rebuild a version's card, in every form, from the ledger. Needs neither the data nor the model."""
    if schema:
        print(cards.schema(), end="")
        return
    path = cards.publish(Project.open(project), version)
    if as_json:
        print_json({"card": str(path)})
    else:
        out.print(f"Card: {path}\nIts other forms are beside it.")
