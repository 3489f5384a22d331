"""The commands by which people sign."""

import sys
from datetime import datetime
from pathlib import Path
from typing import Annotated

import typer

from fairgate.api.project import Project
from fairgate.api.results import Result
from fairgate.cli.common import ProjectOption, out
from fairgate.cli.tables import print_standing, print_table, say
from fairgate.errors import InputError
from fairgate.gate import wording
from fairgate.gate.decision import NEAR_PERFECT
from fairgate.project import ProjectFiles
from fairgate.records.evaluation import Evaluation
from fairgate.registry.governance.drafts import version_to_sign
from fairgate.registry.governance.history import shared_waiver
from fairgate.registry.ledger.keys import Key
from fairgate.registry.locations import open_ledger

VersionArgument = Annotated[str | None, typer.Argument(help="Default: the version judged last.")]
KeyOption = Annotated[
    Path | None, typer.Option("--key", metavar="FILE", help="Your private key. Default: FAIRGATE_KEY, or your own.")
]
AskOption = Annotated[bool, typer.Option("--ask", help="Sign nothing, and ask the approvers in the console.")]
_ASKED = "That now awaits the approvers, in `fairgate console`."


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
        files = ProjectFiles.open(project)
        _show_and_confirm(shown := governed.result(version_to_sign(open_ledger(files), files.config.name, version)))
        _report("Approved", governed.approve(version or shown.version, comment, key_file))
        return
    if version is not None:
        raise InputError("Give a version or --policy, not both.")
    change = governed.approve_policy(comment, key_file)
    for loosening in change.loosened:
        out.print(f"- {loosening}")
    state = f"is signed, and needs {change.missing} more of its approvers" if change.missing else "is in force"
    out.print(f"Policy {change.digest[:12]} {state}.")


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
    ask: AskOption = False,
    key_file: KeyOption = None,
    project: ProjectOption = None,
) -> None:
    """Waive inconclusive checks until a date. With no options, list them and sign nothing.

    A model with a failure that stands cannot be waived.
    """
    governed = Project.open(project)
    if not (checks or groups or reason or expires):
        _list_waivable(governed.result(version).evaluation())
        return
    if reason is None or expires is None:
        raise InputError("A waiver needs --reason and --expires.")
    named = {"checks": checks or (), "groups": groups or ()}
    if ask:
        governed.ask(governed.draft_waiver(version, reason=reason, expires=expires.date(), **named))
        say(_ASKED)
        return
    result = governed.waive(version, reason=reason, expires=expires.date(), **named, key=key_file)
    for check in shared_waiver(result.record.waivers[-1], result.record.evaluation).checks:
        say(f"- {check}")
    _report(f"Waived those checks, until {expires.date()}, for", result)


def set_aside(
    entry: Annotated[int, typer.Argument(metavar="ENTRY", help="The evaluation's number in `fairgate history`.")],
    reason: Annotated[str, typer.Option(metavar="TEXT", help="What was wrong with the data.")],
    ask: AskOption = False,
    key_file: KeyOption = None,
    project: ProjectOption = None,
) -> None:
    """Rule that an evaluation's data was faulty, so that it counts neither for the model nor against it.

    Where the policy names approvers, one of them other than the submitter must sign.
    """
    governed = Project.open(project)
    if ask:
        governed.ask(governed.draft_set_aside(entry, reason))
        say(_ASKED)
        return
    result = governed.set_aside(entry, reason, key_file)
    out.print(f"Set aside entry {entry}.")
    if result:
        print_standing(result)


def reject(
    reason: Annotated[str, typer.Option(metavar="TEXT", help="Why it may not be live.")],
    version: VersionArgument = None,
    key_file: KeyOption = None,
    project: ProjectOption = None,
) -> None:
    """Refuse a version. It may not be live, on any data, until you revoke this."""
    _report("Rejected", Project.open(project).reject(version, reason=reason, key=key_file))


def revoke(
    version: VersionArgument = None,
    reason: Annotated[str | None, typer.Option(metavar="TEXT", help="For the ledger.")] = None,
    key_file: KeyOption = None,
    project: ProjectOption = None,
) -> None:
    """Take back your approval, waivers and rejection of a version. A live one that rests on them stops loading."""
    _report("Took back your signatures on", Project.open(project).revoke(version, reason, key_file))


def enrol(
    name: Annotated[str, typer.Argument(help="What cards will call the approver.")],
    me: Annotated[bool, typer.Option("--me", help="It is for you, so you cannot approve what you submit.")] = False,
    project: ProjectOption = None,
) -> None:
    """Make a link at which an approver gets a passkey. Any present approvers must then consent."""
    say(Project.open(project).invite(name, is_me=me))
    say(f"Give that link to {name} alone. It works once, for a week, while `fairgate console` runs.")


def _show_and_confirm(result: Result) -> None:
    evaluation = result.evaluation()
    say(f"To be signed: version {result.version} of {evaluation.model}, judged on {evaluation.data.name}.", "bold")
    print_table(
        wording.CHECK_COLUMNS,
        [(c.status, *wording.check_cells(c)) for c in wording.worst_checks(evaluation.decision)],
        words=5,
    )
    say(wording.verdict_sentence(evaluation.decision))
    if sys.stdin.isatty():
        typer.confirm("Sign?", abort=True)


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


def _report(done: str, result: Result) -> None:
    judged = result.record.evaluation
    digests = f"model {judged.model_digest[:12]}, data {judged.data.sha256[:12]}, policy {judged.policy.digest()[:12]}"
    out.print(f"{done} version {result.version} of {judged.model} ({digests}).")
    print_standing(result)
