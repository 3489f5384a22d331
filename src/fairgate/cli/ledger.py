"""The commands that only read the ledger: `history`, `verify`, `export` and `card`."""

from pathlib import Path
from typing import Annotated

import typer

from fairgate.api.functions import verify_bundle
from fairgate.api.project import Project
from fairgate.cli.common import ExactOption, JsonOption, ProjectOption, out, print_json
from fairgate.errors import InputError, RefusedError

_FAULTS_SHOWN = 20


def history(
    at: Annotated[str | None, typer.Option(metavar="TIME", help="An ISO time; UTC unless it has an offset.")] = None,
    limit: Annotated[int, typer.Option(metavar="N", min=1, help="How many entries to list.")] = 30,
    project: ProjectOption = None,
    as_json: JsonOption = False,
) -> None:
    """List what has happened to the model, and say what is live, or was at a time, and on what evidence."""
    found = Project.open(project).history(at, limit)
    if as_json:
        print_json(found.to_dict())
        return
    model, time, live = found.model, found.at, found.live
    for event in found.entries:
        version = f"v{event.version}" if event.version else ""
        columns = f"{event.entry:>5}  {_shown(event.time)}  {event.kind:<10} {version:<4} {event.signer:<16}"
        out.print(f"{columns} {_printable(event.summary)}".rstrip())
    when = f"At {_shown(time.isoformat())}" if time else "Now"
    if live is None:
        out.print(f"\n{when}: no version of {model} is live.")
        return
    out.print(f"\n{when}: version {live.version} of {model} is live.")
    for name, value in live.facts.items():
        for item in value if isinstance(value, list) else [value]:
            out.print(f"  {name.replace('_', ' '):<14} {_printable(str(item))}")


def verify(
    bundle: Annotated[Path | None, typer.Argument(help="Check this bundle, offline, instead of the project.")] = None,
    head: Annotated[str | None, typer.Option(metavar="N:HASH", help="A head kept elsewhere, as on a card.")] = None,
    signer: Annotated[str | None, typer.Option(metavar="KEY", help="Who must have signed the bundle.")] = None,
    project: ProjectOption = None,
    as_json: JsonOption = False,
) -> None:
    """Check every entry of the ledger and the live version's alias and files, or an evidence bundle. Exits 3 if not."""
    if signer and not bundle:
        raise InputError("--signer is for a bundle. Give the bundle's file too.")
    found = verify_bundle(bundle, head, signer) if bundle else Project.open(project).verify(head)
    faults = found.faults
    if as_json:
        print_json(found.to_dict())
    elif faults:
        more = [f"and {len(faults) - _FAULTS_SHOWN:,} more"] if len(faults) > _FAULTS_SHOWN else []
        out.print("\n- ".join(["Verification failed:", *faults[:_FAULTS_SHOWN], *more]))
    else:
        out.print("The bundle is intact." if bundle else "The ledger is intact, and MLflow serves what it says.")
        for name, value in found.facts.items():
            out.print(f"  {name.replace('_', ' '):<17} {_printable(str(value))}")
        if bundle and not (head or signer):
            out.print("Anyone can make a bundle. Check its origin with --signer, or with --head from a card you trust.")
    raise typer.Exit(RefusedError.exit_code if faults else 0)


def export(
    version: Annotated[str | None, typer.Argument(help="A number, or live. Default: the version judged last.")] = None,
    to: Annotated[Path | None, typer.Option("--out", metavar="FILE", help="Default: NAME-vN-evidence.zip.")] = None,
    project: ProjectOption = None,
    exact: ExactOption = False,
) -> None:
    """Write an evidence bundle that can be checked offline. It conceals small groups as a card does."""
    opened = Project.open(project)
    head = opened.head
    path = opened.export(version, to, exact=exact)
    out.print(f"Wrote {path}. To check it: fairgate verify {path} --head {head}")


def card(
    version: Annotated[
        str | None, typer.Argument(metavar="[VERSION]", help='A number, or "live". Default: the one judged last.')
    ] = None,
    project: ProjectOption = None,
    schema: Annotated[bool, typer.Option("--schema", help="Print the JSON Schema of card.json instead.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Rebuild a version's card, in every form, from the ledger. Needs neither the data nor the model."""
    if schema:
        from fairgate import cards

        print(cards.schema(), end="")
        return
    path = Project.open(project).result(version).card
    if as_json:
        print_json({"card": str(path)})
    else:
        out.print(f"Card: {path}\nIts other forms are beside it.")


def _shown(time: str) -> str:
    return f"{time[:19]}Z"


def _printable(text: str) -> str:
    """People's comments must not start a line of their own, which would look like an entry."""
    return "".join(letter if letter.isprintable() else " " for letter in text)
