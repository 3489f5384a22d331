"""`fairgate key`, `fairgate approve`, `fairgate waive` and `fairgate set-aside`."""

from datetime import datetime
from pathlib import Path
from typing import Annotated

import typer

from fairgate import cards, registry
from fairgate.cli.common import ProjectOption, out
from fairgate.cli.standing import print_standing
from fairgate.cli.tables import print_table, say
from fairgate.errors import InputError
from fairgate.gate import wording
from fairgate.gate.near_perfect import NEAR_PERFECT
from fairgate.project import Project
from fairgate.records.evaluation import Evaluation
from fairgate.records.sharing import share
from fairgate.registry import people
from fairgate.registry.history import shared_waiver
from fairgate.registry.keys import Key
from fairgate.registry.standing import Standing

VersionArgument = Annotated[str | None, typer.Argument(help="Default: the version judged last.")]
KeyOption = Annotated[
    Path | None, typer.Option("--key", metavar="FILE", help="Your private key. Default: FAIRGATE_KEY, or your own.")
]


def key(key_file: KeyOption = None) -> None:
    """Show your public key, to be named under [approval.approvers] in the policy. A key is made if you have none."""
    out.print(Key.open(key_file).public)


def approve(
    version: VersionArgument = None,
    policy: Annotated[bool, typer.Option("--policy", help="Sign for the policy's file instead of a version.")] = False,
    comment: Annotated[str | None, typer.Option(metavar="TEXT", help="For the ledger and the card.")] = None,
    key_file: KeyOption = None,
    project: ProjectOption = None,
) -> None:
    """Sign for a version, or for a looser policy. The signature lapses if the model, data or policy changes."""
    governed = Project.open(project)
    if not policy:
        _report("Approved", governed, people.approve(governed, Key.open(key_file), version, comment))
        return
    if version is not None:
        raise InputError("Give a version or --policy, not both.")
    loosenings, missing = people.consent(governed, Key.open(key_file), comment)
    for loosening in loosenings:
        out.print(f"- {loosening}")
    state = f"is signed, and needs {missing} more of its approvers" if missing else "is in force"
    out.print(f"Policy {governed.policy.digest()[:12]} {state}.")


def waive(
    version: VersionArgument = None,
    checks: Annotated[list[str] | None, typer.Option("--check", metavar="ID", help="A check. Repeatable.")] = None,
    groups: Annotated[
        list[str] | None,
        typer.Option("--group", metavar="COL=VALUE", help="Each inconclusive check on this group. Repeatable."),
    ] = None,
    reason: Annotated[
        str | None, typer.Option(metavar="TEXT", help="Why the model may be live without this evidence.")
    ] = None,
    expires: Annotated[
        datetime | None, typer.Option("--expires", "--until", formats=["%Y-%m-%d"], help="Its last day, in UTC.")
    ] = None,
    key_file: KeyOption = None,
    project: ProjectOption = None,
) -> None:
    """Waive inconclusive checks until a date. With no options, list them and sign nothing.

    A model with a failure that stands cannot be waived.
    """
    governed = Project.open(project)
    if not (checks or groups or reason or expires):
        _list_waivable(share(registry.dossier(governed, version).evaluation))
        return
    if reason is None or expires is None:
        raise InputError("A waiver needs --reason and --expires.")
    key = Key.open(key_file)
    standing = people.waive(governed, key, version, checks or (), reason, expires.date(), groups=groups or ())
    for check in shared_waiver(standing.waivers[-1], standing.evaluation).checks:
        say(f"- {check}")
    _report(f"Waived those checks, until {expires.date()}, for", governed, standing)


def set_aside(
    entry: Annotated[int, typer.Argument(metavar="ENTRY", help="The evaluation's number in `fairgate history`.")],
    reason: Annotated[str, typer.Option(metavar="TEXT", help="What was wrong with the data.")],
    key_file: KeyOption = None,
    project: ProjectOption = None,
) -> None:
    """Rule that an evaluation's data was faulty, so that it counts neither for the model nor against it.

    Where the policy names approvers, one of them other than the submitter must sign.
    """
    governed = Project.open(project)
    judged = people.set_aside(governed, Key.open(key_file), entry, reason)
    data = judged.read(Evaluation).data.name
    out.print(f"Set aside entry {entry}: version {judged.version} of {judged.model}, on {data}.")
    if judged.model == governed.config.name:
        print_standing(registry.dossier(governed, judged.version), cards.publish(governed, judged.version))


def _list_waivable(evaluation: Evaluation) -> None:
    decision, name = evaluation.decision, f"Version {evaluation.version} of {evaluation.model}"
    if decision.verdict != "inconclusive":
        say(f"{name} has the verdict {decision.verdict}, so there is nothing to waive.")
        return
    say(f"{name} is held back by these inconclusive checks:")
    rows = [(check.id, wording.figure(check), wording.allowed(check)) for check in decision.open_checks]
    print_table(("Check", "Value (interval)", "Allowed"), rows, words=3)
    if any(check.id == NEAR_PERFECT for check in decision.open_checks):
        say("No waiver covers a near-perfect result. Only accept_near_perfect in the policy lifts it.")
        return
    say("To sign, add --reason and --expires, with --check ID or --group COL=VALUE for each.")


def _report(done: str, project: Project, standing: Standing) -> None:
    version, binding = standing.entry.version, standing.binding
    digests = f"model {binding.model[:12]}, data {binding.data[:12]}, policy {binding.policy[:12]}"
    out.print(f"{done} version {version} of {standing.entry.model} ({digests}).")
    print_standing(registry.dossier(project, version), cards.publish(project, version))
