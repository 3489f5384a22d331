"""`fairgate alternatives`."""

from typing import Annotated

import typer

from fairgate.api.project import Project
from fairgate.cli.common import JsonOption, ProjectOption, print_json
from fairgate.cli.tables import print_table, say

_MOST_DROPPED = 5


def alternatives(
    version: Annotated[str | None, typer.Argument(help="Default: the version judged last.")] = None,
    project: ProjectOption = None,
    as_json: JsonOption = False,
) -> None:
    """Compare the plain model with all that was tried in its place, and sign the report into the ledger."""
    report = Project.open(project).alternatives(version)
    if as_json:
        print_json(report.to_dict())
        return
    rows = [
        [
            each.name,
            "chosen" if each.chosen else "incumbent" if each.incumbent else "fairer" * each.materially_fairer,
            *(
                "-" if e.value is None else f"{e.value:.3f}"
                for e in (each.disparate_impact, each.selection_rate, each.accuracy, each.auroc, each.cost)
            ),
        ]
        for each in report.alternatives
    ]
    print_table(["Model", "", "Impact ratio", "Flagged", "Accuracy", "AUROC", "Cost"], rows, words=2)
    for name, reason in list(report.dropped.items())[:_MOST_DROPPED]:
        say(f"Dropped {name}. {reason}")
    say(f"\n{report.operating_point}")
    say(report.finding, "bold")
    for line in (*report.reasons, f"Report: {report.page}"):
        say(line)
