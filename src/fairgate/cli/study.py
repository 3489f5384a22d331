"""`fairgate study`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from fairgate.cli.common import JsonOption, ProjectOption, out, print_json, showing_progress

if TYPE_CHECKING:
    from fairgate.flows.study import Published

SeedOption = Annotated[int | None, typer.Option(min=0, max=2**32 - 1, help="Default: the project's.")]

study = typer.Typer(no_args_is_help=True, rich_markup_mode=None, help="Study where a model's bias comes from.")


@study.command()
def underdiagnosis(project: ProjectOption = None, seed: SeedOption = None, json: JsonOption = False) -> None:
    """Compare recorded with expected prevalence, and measure how well models find the unrecorded cases."""
    from fairgate.flows import study as flows

    with showing_progress() as progress:
        published = flows.underdiagnosis(project, seed, progress)
    _print(published, json)


@study.command()
def recode(
    version: Annotated[str | None, typer.Argument(help="A number, or 'live'. Default: the last judged.")] = None,
    attribute: Annotated[str | None, typer.Option(metavar="COL", help="Default: each of the policy's.")] = None,
    data: Annotated[Path | None, typer.Option(metavar="FILE", help="Labelled rows. Default: the held-out.")] = None,
    project: ProjectOption = None,
    json: JsonOption = False,
) -> None:
    """Change only the protected attribute, and show how a model's decisions and sensitivity move."""
    from fairgate.flows import study as flows

    _print(flows.recode(project, version, data, attribute), json)


@study.command()
def composition(
    attribute: Annotated[str | None, typer.Option(metavar="COL", help="The column whose groups are mixed.")] = None,
    experiment: Annotated[str | None, typer.Option(metavar="shares|leave-out", help="How the mix varies.")] = None,
    group: Annotated[str | None, typer.Option(metavar="VALUE", help="The group whose share is varied.")] = None,
    learner: Annotated[str | None, typer.Option(metavar="NAME", help="Any learner that the search takes.")] = None,
    repeats: Annotated[int | None, typer.Option(help="Training sets drawn for each arm.")] = None,
    project: ProjectOption = None,
    seed: SeedOption = None,
    json: JsonOption = False,
) -> None:
    """Train on different mixes of groups, and say whose data to collect next. An interrupted study resumes.

    Options override [composition] in fairgate.toml.
    """
    from fairgate.flows import study as flows

    options = {"attribute": attribute, "experiment": experiment, "group": group, "learner": learner, "repeats": repeats}
    given = {name: value for name, value in options.items() if value is not None}
    with showing_progress() as progress:
        published = flows.composition(project, seed, given, progress)
    _print(published, json)


def _print(published: "Published", json: bool) -> None:
    if json:
        print_json(published.study.to_dict() | {"page": str(published.page)})
        return
    out.print(published.study.report.title, style="bold")
    for finding in published.study.report.findings:
        out.print(f"- {finding}")
    out.print(f"Tables, plots and limits: {published.page}")
