"""Options and output that every subcommand shares."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer
from rich.console import Console

ProjectOption = Annotated[
    Path | None, typer.Option("--project", metavar="DIR", help="The project. Default: the one you are in.")
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print one JSON object and nothing else.")]

EXIT_CODES = {"pass": 0, "fail": 3, "inconclusive": 4}

# Markup is off so that a group such as "[70-80)" prints as it is. Style with rich.text.Text.
out = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
err = Console(markup=False, highlight=False, emoji=False, soft_wrap=True, stderr=True)


def print_json(content: dict[str, Any]) -> None:
    print(json.dumps(content, allow_nan=False))
