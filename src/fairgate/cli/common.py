"""Options and output that every subcommand shares."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer
from rich.console import Console
from rich.text import Text

ProjectOption = Annotated[
    Path | None, typer.Option("--project", metavar="DIR", help="The project. Default: the one you are in.")
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print one JSON object and nothing else.")]

ExactOption = Annotated[bool, typer.Option("--exact", help="Do not conceal small groups: it shows people's outcomes.")]

EXIT_CODES = {"pass": 0, "fail": 3, "inconclusive": 4}

# Markup is off so that a group such as "[70-80)" prints as it is. Style with rich.text.Text.
out = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
err = Console(markup=False, highlight=False, emoji=False, soft_wrap=True, stderr=True)


def print_json(content: dict[str, Any]) -> None:
    print(json.dumps(content, allow_nan=False))


@contextmanager
def showing_progress() -> Iterator[Callable[[str], None]]:
    """A spinner in a terminal, and a line a step in a log. Both go to standard error."""
    if not err.is_terminal:
        yield lambda step: err.print(f"{step}...")
        return
    with err.status("") as status:
        yield lambda step: status.update(Text(step))
