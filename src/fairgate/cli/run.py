"""`fairgate run`."""

from typing import Annotated

import typer

from fairgate.cli.common import ExactOption, JsonOption, ProjectOption, showing_progress
from fairgate.cli.outcome import finish
from fairgate.flows.run import run as run_flow


def run(
    project: ProjectOption = None,
    seed: Annotated[
        int | None, typer.Option(min=0, max=2**32 - 1, help="Seeds training and draws the held-out rows.")
    ] = None,
    as_json: JsonOption = False,
    exact: ExactOption = False,
) -> None:
    """Validate, train, debias, explain, gate, write the card, and promote on a pass."""
    with showing_progress() as progress:
        result = run_flow(project, seed, progress)
    finish(result, as_json, exact)
