"""`fairgate gate`: judge a model that was trained anywhere."""

import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated

import typer

from fairgate.cli.common import ExactOption, JsonOption, ProjectOption, showing_progress
from fairgate.cli.outcome import finish
from fairgate.errors import InputError
from fairgate.files import write_whole
from fairgate.project import Project


def gate(
    model_uri: Annotated[str, typer.Argument(help="models:/NAME/VERSION, runs:/ID/PATH, a folder, or a version.")],
    data: Annotated[Path, typer.Option(metavar="FILE", help="Labelled rows that the model was not trained on.")],
    threshold: Annotated[
        float | None, typer.Option(metavar="T", help="For a model that gives scores: the lowest positive one.")
    ] = None,
    output: Annotated[
        str | None, typer.Option(metavar="COL", help="For a model with several outputs: the one to judge.")
    ] = None,
    classes: Annotated[
        str | None,
        typer.Option(metavar="A,B", help="For a model that answers with codes: the label of each."),
    ] = None,
    junit: Annotated[Path | None, typer.Option(metavar="FILE", help="Write the checks as JUnit XML.")] = None,
    summary: Annotated[Path | None, typer.Option(metavar="FILE", help="Write a summary in Markdown.")] = None,
    project: ProjectOption = None,
    as_json: JsonOption = False,
    exact: ExactOption = False,
) -> None:
    """Judge any MLflow classifier under the project's policy, and write its card. Loading a model runs its code."""
    governed = Project.open(project)
    for report in filter(None, (junit, summary)):
        if report.is_dir():
            raise InputError(f"{report} is a folder. Give the name of a file to write.")
    with showing_progress() as progress, redirect_stdout(sys.stderr):  # a model may print
        from fairgate.flows import gate as flow
        from fairgate.registry import reports

        named = classes.split(",") if classes else ()
        outcome = flow.gate(governed, model_uri, data, progress, threshold=threshold, output=output, classes=named)
    for path, render in ((junit, reports.junit), (summary, reports.summary)):
        if path:
            write_whole(path, render(outcome.dossier))
    finish(outcome, as_json, exact)
