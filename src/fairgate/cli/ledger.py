"""`fairgate history`, `fairgate verify` and `fairgate export`."""

from dataclasses import asdict
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Any

import typer

from fairgate.cli.common import ExactOption, JsonOption, ProjectOption, out, print_json
from fairgate.errors import InputError, RefusedError
from fairgate.files import write_whole
from fairgate.project import Project
from fairgate.registry import bundles, dossier, verifying
from fairgate.registry.entries import Head
from fairgate.registry.history import as_of, events, live_evidence
from fairgate.registry.keys import Key
from fairgate.registry.locations import open_ledger

_FAULTS_SHOWN = 20


def history(
    at: Annotated[str | None, typer.Option(metavar="TIME", help="An ISO time; UTC unless it has an offset.")] = None,
    limit: Annotated[int, typer.Option(metavar="N", min=1, help="How many entries to list.")] = 30,
    project: ProjectOption = None,
    as_json: JsonOption = False,
) -> None:
    """List what has happened to the model, and say what is live, or was at a time, and on what evidence."""
    governed = Project.open(project)
    ledger, model = open_ledger(governed), governed.config.name
    ledger.check_tail()
    time = _time(at) if at else None
    ledger = as_of(ledger, time) if time else ledger
    listed, live = events(ledger, model, limit), live_evidence(ledger, model)
    if as_json:
        about = {"model": model, "at": time and time.isoformat(), "version": live and live.version}
        print_json(about | {"evidence": live and live.facts, "entries": [asdict(event) for event in listed]})
        return
    for event in listed:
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
    known = Head.parse(head) if head else None
    if bundle:
        inspection = bundles.inspect_bundle(bundle, known, signer)
        faults, manifest, read = inspection.faults, inspection.manifest, inspection.dossier
        found: dict[str, Any] = {}
        if manifest and read:
            found = {"model": manifest.model, "version": manifest.version, "head": str(manifest.head)}
            found |= {"verdict": read.evaluation.decision.verdict, "live": read.live, "signer": manifest.key}
            found |= {"concealed_entries": inspection.concealed}
    else:
        if signer:
            raise InputError("--signer is for a bundle. Give the bundle's file too.")
        governed = Project.open(project)
        faults = verifying.verify(governed, {"--head": known} if known else {})
        found = {} if faults else {"head": str(open_ledger(governed).head())}
    if as_json:
        print_json({"intact": not faults, "faults": faults} | found)
    elif faults:
        more = [f"and {len(faults) - _FAULTS_SHOWN:,} more"] if len(faults) > _FAULTS_SHOWN else []
        out.print("\n- ".join(["Verification failed:", *faults[:_FAULTS_SHOWN], *more]))
    else:
        out.print("The bundle is intact." if bundle else "The ledger is intact, and MLflow serves what it says.")
        for name, value in found.items():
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
    from fairgate import cards

    governed = Project.open(project)
    read = dossier(governed, version)
    bundle = bundles.export(open_ledger(governed), read, cards.files(read), Key.open(), exact=exact)
    path = to or Path(f"{read.evaluation.model}-v{read.evaluation.version}-evidence.zip")
    write_whole(path, bundle)
    out.print(f"Wrote {path}. To check it: fairgate verify {path} --head {read.head}")


def _time(text: str) -> datetime:
    try:
        time = datetime.fromisoformat(text)
        return time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        raise InputError(f"--at takes an ISO time such as 2031-05-04T09:30:00+02:00, not {text!r}.") from None


def _shown(time: str) -> str:
    return f"{time[:19]}Z"


def _printable(text: str) -> str:
    """People's comments must not start a line of their own, which would look like an entry."""
    return "".join(letter if letter.isprintable() else " " for letter in text)
