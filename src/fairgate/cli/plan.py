"""`fairgate plan`."""

from typing import Annotated

import typer

from fairgate import gate
from fairgate.cli.common import EXIT_CODES, JsonOption, out, print_json
from fairgate.cli.options import PolicyOption, TaskOption, by_column
from fairgate.errors import InputError
from fairgate.gate.power.imagined_amounts import TYPICAL_R_SQUARED
from fairgate.gate.power.pass_probability import TYPICAL_SENSITIVITY, TYPICAL_SPECIFICITY
from fairgate.gate.power.planning import Plan
from fairgate.gate.wording import capitalized, metric_title
from fairgate.policy.model import HELD_OUT


def plan(
    groups: Annotated[int | None, typer.Option(metavar="N", help="How many equal groups. Default: 2.")] = None,
    group: Annotated[
        list[str] | None, typer.Option(metavar="NAME=SHARE", help="A group and its share of the rows. May be repeated.")
    ] = None,
    prevalence: Annotated[
        list[str] | None,
        typer.Option(metavar="[NAME=]RATE", help="The share of positives, in all groups or in one. Default: 0.25."),
    ] = None,
    sensitivity: Annotated[float, typer.Option(metavar="RATE", help="In every group.")] = TYPICAL_SENSITIVITY,
    specificity: Annotated[float, typer.Option(metavar="RATE", help="In every group.")] = TYPICAL_SPECIFICITY,
    reference: Annotated[str | None, typer.Option(metavar="NAME", help="Default: the policy's, or every pair.")] = None,
    unfavourable: Annotated[bool, typer.Option("--unfavourable", help="A positive is the unwanted outcome.")] = False,
    power: Annotated[float, typer.Option(metavar="RATE", help="The wanted chance of a pass.")] = 0.9,
    attempt: Annotated[int, typer.Option(metavar="K", help="Plan for the K-th try on the same data.")] = 1,
    task: TaskOption = None,
    r_squared: Annotated[float, typer.Option(metavar="RATE", help="A regression's fit.")] = TYPICAL_R_SQUARED,
    skewness: Annotated[float, typer.Option(metavar="S", help="Of a regression's label: 10 or more for costs.")] = 0,
    policy: PolicyOption = None,
    as_json: JsonOption = False,
) -> None:
    """Say how many judged rows a fair model needs in order to pass. Exits with 3 if no number is enough."""
    if group and groups is not None:
        raise InputError("Give --groups or --group, not both.")
    shares = {name: _number("--group", text) for name, text in by_column("--group", group).items()}
    result = gate.plan(
        shares or (2 if groups is None else groups),
        prevalence=_prevalence(prevalence or ["0.25"]),
        sensitivity=sensitivity,
        specificity=specificity,
        reference=reference,
        positive_is_favourable=not unfavourable,
        power=power,
        policy=policy,
        attempt=attempt,
        task=task,
        r_squared=r_squared,
        skewness=skewness,
    )
    if as_json:
        print_json(result.to_dict())
    else:
        _print(result)
    raise typer.Exit(EXIT_CODES["fail" if result.rows is None else "pass"])


def _number(option: str, text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise InputError(f"{option} takes a number such as 0.25, and got {text!r}.") from None


def _prevalence(settings: list[str]) -> float | dict[str, float]:
    if len(settings) == 1 and "=" not in settings[0]:
        return _number("--prevalence", settings[0])
    return {name: _number("--prevalence", text) for name, text in by_column("--prevalence", settings).items()}


def _print(result: Plan) -> None:
    assumed = result.assumptions
    model = f"a model with sensitivity {assumed.sensitivity:g} and specificity {assumed.specificity:g} in every group"
    if is_regression := assumed.task == "regression":
        model = (
            f"a model with an R squared of {assumed.r_squared:g} in every group, at a skewness of {assumed.skewness:g},"
        )
    if result.rows is None:
        out.print(f"No number of rows lets {model} pass.", style="bold")
    else:
        out.print(f"About {result.rows:,} rows give {model} a {assumed.power:.0%} chance to pass.", style="bold")
        for name, rows in result.by_group.items():
            cases = f", of which {100 * assumed.prevalence[name]:g}% are positive"
            out.print(f"  {name}: {rows:,} rows{'' if is_regression else cases}")
        out.print("These are the rows to be judged. Where people repeat, count people.")
        out.print(f"To train on them as well: {result.rows_with_hold_out:,} rows with {HELD_OUT:.0%} held out", end="")
        out.print(f", or {result.rows_cross_fitted:,} cross-fitted." if result.rows_cross_fitted else ".")
    out.print("\nRows for each rule alone:")
    for need in result.by_rule:
        rows_needed = "this model breaks it" if need.rows is None else f"{need.rows:,}"
        out.print(f"  {capitalized(metric_title(need.metric))}: {rows_needed}")
    for note in result.notes:
        out.print(f"Note: {note}")
