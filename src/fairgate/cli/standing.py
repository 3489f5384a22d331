"""Where a version stands, once it has been judged or signed for."""

from pathlib import Path

from fairgate.cli.common import out
from fairgate.records.evaluation import Dossier


def print_standing(dossier: Dossier, card: Path) -> None:
    evaluation = dossier.evaluation
    name = f"{evaluation.model} version {evaluation.version}"
    if not dossier.live:
        out.print(f"\nNot promoted: {name} is registered, and is not live.", style="bold")
    elif dossier.obstacles:
        out.print(
            f"\n{name} is live, but its decision no longer holds. Run `fairgate rollback` or `withdraw`.",
            style="bold red",
        )
    else:
        out.print(f"\nPromoted: {name} is live.", style="bold green")
    if not dossier.obstacles:
        serve = "`fairgate serve` serves it, and `fairgate monitor` watches its logs."
        out.print(f"Next: {serve if dossier.live else f'`fairgate promote {evaluation.version}` makes it live.'}")
    elif evaluation.decision.verdict != "fail":
        for obstacle in dossier.obstacles:
            out.print(f"- {obstacle}")
    out.print(f"Card: {card}")
