"""`fairgate run`."""

from typing import Annotated

import typer

from fairgate.cli.common import EXIT_CODES, JsonOption, ProjectOption, out, print_json, showing_progress
from fairgate.cli.tables import print_decision
from fairgate.flows.run import run as run_flow
from fairgate.gate import Decision, wording
from fairgate.records.evaluation import Dossier, Evaluation


def run(
    project: ProjectOption = None,
    seed: Annotated[
        int | None, typer.Option(min=0, max=2**32 - 1, help="Seeds training and draws the held-out rows.")
    ] = None,
    json: JsonOption = False,
) -> None:
    """Validate, train, debias, explain, gate, write the card, and promote on a pass."""
    with showing_progress() as progress:
        result = run_flow(project, seed, progress)
    evaluation = result.dossier.evaluation
    if json:
        print_json(result.to_dict())
    else:
        _print_comparison(evaluation)
        print_decision(evaluation.decision)
        _print_standing(result.dossier)
        out.print(f"Card: {result.card}")
    raise typer.Exit(EXIT_CODES[evaluation.decision.verdict])


def _print_comparison(evaluation: Evaluation) -> None:
    training, change = evaluation.training, evaluation.before_and_after
    if training is None or change is None:
        return
    kind = "synthetic rows" if evaluation.data.synthetic else "rows"
    out.print(f"\nOn {evaluation.decision.rows:,} held-out {kind}:", style="bold")
    if training.baseline != training.chosen:
        out.print(f"  Plain model ({training.baseline}): {change.baseline.verdict}{_accuracy(change.baseline)}")
        for check in wording.worst_checks(change.baseline):
            if check.holds_back:
                out.print(f"    {wording.describe(check)}")
    out.print(f"  Chosen model ({training.chosen}): {evaluation.decision.verdict}{_accuracy(evaluation.decision)}\n")


def _accuracy(decision: Decision) -> str:
    estimate = decision.overall.get("balanced_accuracy")
    return f", balanced accuracy {estimate.value:.3f}" if estimate and estimate.value is not None else ""


def _print_standing(dossier: Dossier) -> None:
    evaluation = dossier.evaluation
    name = f"{evaluation.model} version {evaluation.version}"
    if dossier.live:
        out.print(f"\nPromoted: {name} is live.", style="bold green")
        out.print("Next: `fairgate serve` serves it, and `fairgate monitor` watches its logs.")
        return
    out.print(f"\nNot promoted: {name} is registered, and is not live.", style="bold")
    if evaluation.decision.verdict == "pass":
        for obstacle in dossier.obstacles:
            out.print(f"- {obstacle}")
