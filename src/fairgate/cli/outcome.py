"""How `run` and `gate` end: with the same text or JSON, and the verdict's exit code."""

from typing import NoReturn

import typer

from fairgate.cli.common import EXIT_CODES, out, print_json
from fairgate.cli.standing import print_standing
from fairgate.cli.tables import print_decision, say
from fairgate.flows.outcome import Outcome
from fairgate.gate import Decision, wording
from fairgate.records.evaluation import Evaluation


def finish(result: Outcome, as_json: bool, exact: bool) -> NoReturn:
    evaluation = result.evaluation(exact)
    if as_json:
        print_json(result.to_dict(exact))
    else:
        kind = "synthetic rows" if evaluation.data.synthetic else "rows"
        about = "" if getattr(evaluation.decision, "exact_totals", True) else "about "
        out.print(f"\nOn {about}{evaluation.decision.rows:,} held-out {kind}:", style="bold")
        _print_comparison(evaluation)
        print_decision(evaluation.decision)
        print_standing(result.dossier, result.card)
    raise typer.Exit(EXIT_CODES[evaluation.decision.verdict])


def _print_comparison(evaluation: Evaluation) -> None:
    training, change = evaluation.training, evaluation.before_and_after
    if training is None or change is None:
        return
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
