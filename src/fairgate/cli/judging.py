"""`fairgate run`, `fairgate gate` and `fairgate shadow`."""

import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated, NoReturn

import typer

from fairgate.api.project import Project
from fairgate.api.results import Result
from fairgate.cli.common import EXIT_CODES, ExactOption, JsonOption, ProjectOption, out, print_json, showing_progress
from fairgate.cli.tables import print_decision, print_standing, say
from fairgate.errors import InputError
from fairgate.files import write_whole
from fairgate.gate import wording
from fairgate.gate.decision import Decision
from fairgate.records.evaluation import Evaluation


def run(
    project: ProjectOption = None,
    seed: Annotated[
        int | None, typer.Option(min=0, max=2**32 - 1, help="Seeds training and draws the held-out rows.")
    ] = None,
    as_json: JsonOption = False,
    exact: ExactOption = False,
) -> None:
    """Validate, train, debias, explain, gate, write the card, and promote on a pass."""
    with showing_progress() as progress, redirect_stdout(sys.stderr):  # a team's estimator may print
        result = Project.open(project).run(seed, progress=progress)
    _finish(result, as_json, exact)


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
    add: Annotated[
        bool, typer.Option("--add", help="Pool these rows with the version's earlier ones. They need no labels.")
    ] = False,
    junit: Annotated[Path | None, typer.Option(metavar="FILE", help="Write the checks as JUnit XML.")] = None,
    summary: Annotated[Path | None, typer.Option(metavar="FILE", help="Write a summary in Markdown.")] = None,
    project: ProjectOption = None,
    as_json: JsonOption = False,
    exact: ExactOption = False,
) -> None:
    """Judge any MLflow model under the project's policy, and write its card. Loading a model runs its code."""
    opened = Project.open(project)
    for report in filter(None, (junit, summary)):
        if report.is_dir():
            raise InputError(f"{report} is a folder. Give the name of a file to write.")
    with showing_progress() as progress, redirect_stdout(sys.stderr):  # a model may print
        progress("Judging the model")
        result = opened.gate(model_uri, data, threshold, output, add, classes=classes.split(",") if classes else ())
    from fairgate.cards import ci_reports

    for path, render in ((junit, ci_reports.junit), (summary, ci_reports.summary)):
        if path:
            write_whole(path, render(result.record))
    _finish(result, as_json, exact)


def shadow(
    version: Annotated[str | None, typer.Argument(help="Default: the version judged last.")] = None,
    stop: Annotated[bool, typer.Option("--stop", help="End it before there is a verdict.")] = False,
    project: ProjectOption = None,
    as_json: JsonOption = False,
) -> None:
    """Let an inconclusive version answer beside the live one, deciding nothing, until its logs give a verdict."""
    result = Project.open(project).shadow(version, stop=stop)
    if as_json:
        print_json({"model": result.record.evaluation.model, "version": result.version, "shadow": not stop})
    elif stop:
        say(f"Version {result.version} is no longer a shadow.")
    else:
        say(f"Version {result.version} is the shadow. `Project.load_shadow()` loads it.")
        say(f"Log its answers with {result.version} in the column that `version` names under [monitor].")
        say("`fairgate monitor` then adds them to its evidence, until it passes or fails.")


def _finish(result: Result, as_json: bool, exact: bool) -> NoReturn:
    evaluation = result.evaluation(exact)
    if as_json:
        print_json(result.to_dict(exact))
    else:
        kind = evaluation.kind_of_rows if evaluation.cross_fitting or evaluation.pooling else "held-out rows"
        kind = kind.replace("rows", "synthetic rows") if evaluation.data.synthetic else kind
        if result.added == 0:
            say("The version was judged on all of these rows before, so they add nothing.")
        elif evaluation.pooling:
            say(f"{evaluation.pooling.added:,} rows were new, or newly labelled.")
        about = "" if getattr(evaluation.decision, "exact_totals", True) else "about "
        out.print(f"\nOn {about}{evaluation.decision.rows:,} {kind}:", style="bold")
        _print_comparison(evaluation)
        print_decision(evaluation.decision)
        print_standing(result)
    raise typer.Exit(EXIT_CODES[evaluation.decision.verdict])


def _print_comparison(evaluation: Evaluation) -> None:
    training, change = evaluation.training, evaluation.before_and_after
    if training is None or change is None:
        return
    for note in (note for note in training.notes if note.startswith("selection_rate")):
        say(f"  Note: {note}", "yellow")
    if training.baseline != training.chosen:
        say(f"  Plain model ({training.baseline}): {_in_brief(change.baseline)}")
        for check in wording.worst_checks(change.baseline):
            if check.holds_back:
                say(f"    {check.status}: {wording.subject_of(check)} is {wording.figure(check)}")
    say(f"  Chosen model ({training.chosen}): {_in_brief(evaluation.decision)}\n")


def _in_brief(decision: Decision) -> str:
    estimate = decision.overall.get("balanced_accuracy")
    accuracy = f", balanced accuracy {estimate.value:.3f}" if estimate and estimate.value is not None else ""
    return decision.verdict + accuracy
