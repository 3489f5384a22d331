"""`fairgate explain`."""

from dataclasses import asdict
from typing import Annotated

import typer

from fairgate.cli.common import JsonOption, ProjectOption, print_json
from fairgate.cli.options import by_column
from fairgate.cli.tables import say
from fairgate.explain.attention import RowAttention
from fairgate.explain.rows import RowExplanation
from fairgate.flows import explain as flow


def explain(
    file: Annotated[
        str | None, typer.Argument(metavar="[FILE]", help="The table of rows. Default: the project's data.")
    ] = None,
    row: Annotated[list[int] | None, typer.Option(metavar="N", help="A row, counted from 1. Repeatable.")] = None,
    where: Annotated[
        list[str] | None, typer.Option(metavar="COL=VALUE", help="Only rows with this value. Repeatable.")
    ] = None,
    version: Annotated[
        int | None, typer.Option(metavar="N", help="Any judged version, even a blocked one. Default: the live one.")
    ] = None,
    background: Annotated[
        str | None, typer.Option(metavar="FILE", help="The people to compare with. Default: the project's data.")
    ] = None,
    top: Annotated[int, typer.Option(metavar="N", min=1, help="How many features to print for a row.")] = 8,
    project: ProjectOption = None,
    json: JsonOption = False,
) -> None:
    """Show which features pushed the decision on each chosen row, and how far. Nothing is logged or stored."""
    found = flow.explain(project, file, row or (), by_column("--where", where), version, background)
    if isinstance(found, dict):
        _print_attention(found, json)
    else:
        _print_shap(found, top, json)


def _print_shap(explanations: list[RowExplanation], top: int, json: bool) -> None:
    if json:
        print_json({"rows": [asdict(one) for one in explanations]})
        return
    for one in explanations:
        _print_row(one, top)
    first = explanations[0]
    say(f"SHAP values in {first.unit}{'' if first.exact else ', estimated by sampling'}; cut-offs are included.")


def _print_row(one: RowExplanation, top: int) -> None:
    say(f"Row {one.row}: {one.decision} (probability of {one.explained_class}: {one.probability:.2f})", style="bold")
    say(f"  {one.base:+7.2f}  to start with")
    for part in one.contributions[:top]:
        say(f"  {part.shap:+7.2f}  {part.feature} {'is missing' if part.value is None else f'= {part.value}'}")
    if rest := one.contributions[top:]:
        say(f"  {sum(part.shap for part in rest):+7.2f}  the other {len(rest)}")
    say(f"  {one.margin:+7.2f}  in all, towards {one.explained_class}\n")


def _print_attention(rows: RowAttention, json: bool) -> None:
    if json:
        print_json({"rows": [{"row": number, "attention": shares} for number, shares in rows.items()]})
        return
    say("Each row's share of its bag's attention, by class:")
    for number, shares in rows.items():
        say(f"Row {number}: " + ", ".join(f"{name} {share:.1%}" for name, share in shares.items()))
