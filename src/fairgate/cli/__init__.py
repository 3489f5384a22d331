"""The `fairgate` command. Only the module of the subcommand that was asked for is imported."""

import atexit
import gc
import logging
import os
import sys
import warnings
from importlib import import_module

import typer

from fairgate import __version__
from fairgate.errors import FairgateError
from fairgate.quiet import quiet_libraries

# Each name is a function, or a Typer app, in its module.
_COMMANDS = {
    "init": ("init", "Write a project, from your data or a synthetic example."),
    "run": ("judging", "Validate, train, debias, explain, gate, write the card and promote."),
    "audit": ("audit", "Judge a file of predictions. Needs no project."),
    "plan": ("plan", "Say how many rows a verdict will need."),
    "gate": ("judging", "Judge any MLflow model, and write its card."),
    "alternatives": ("alternatives", "Report on the search for a less discriminatory model."),
    "shadow": ("judging", "Gather an inconclusive version's evidence from its logged answers."),
    "promote": ("promotion", "Make a version live, if its decision holds."),
    "rollback": ("promotion", "Return to the last version whose decision still holds."),
    "withdraw": ("promotion", "Take the live version down, with nothing in its place."),
    "approve": ("signing", "Sign for a version, or for a looser policy."),
    "waive": ("signing", "Waive inconclusive checks until a date."),
    "reject": ("signing", "Refuse a version, with a reason."),
    "revoke": ("signing", "Take back your approval, waiver or rejection."),
    "set-aside": ("signing", "Rule that an evaluation's data was faulty."),
    "key": ("signing", "Show your public key, making one if needed."),
    "enrol": ("signing", "Make a link at which an approver gets a passkey."),
    "console": ("serving", "Start the reviewers' site."),
    "history": ("ledger", "Show what was live, when, and on what evidence."),
    "verify": ("ledger", "Check the ledger and the live version, or an evidence bundle."),
    "export": ("ledger", "Write an evidence bundle that can be checked offline."),
    "card": ("ledger", "Rebuild a version's card from the ledger."),
    "explain": ("explain", "Explain the decisions on chosen rows."),
    "study": ("study", "Study underdiagnosis, recoding or the training mix."),
    "monitor": ("monitor", "Watch prediction logs for breaches, drift and feed faults."),
    "alerts": ("alerts", "List and acknowledge alerts."),
    "schedule": ("serving", "Run the deployments in flows/ on their schedules."),
    "serve": ("serving", "Verify the live model, then serve it."),
    "server": ("serving", "Start an MLflow server that refuses ungated promotions."),
}
_SERVICES = {"serve", "server", "console"}  # their logs are their output


def _show_version(asked: bool) -> None:
    if asked:
        print(f"fairgate {__version__}")
        raise typer.Exit


def _root(
    version: bool = typer.Option(False, "--version", callback=_show_version, is_eager=True, help="Show the version."),
) -> None:
    """Promote a model only when the evidence shows that it meets a fairness policy.

    Exit codes: 0 pass or no alert, 2 bad input, 3 fail or alert, 4 inconclusive.
    """


def _application(asked: str | None) -> typer.Typer:
    # Typer's own tracebacks can show local variables, and so people's rows.
    app = typer.Typer(add_completion=False, no_args_is_help=True, rich_markup_mode=None, pretty_exceptions_enable=False)
    app.callback()(_root)
    if asked not in _COMMANDS:
        for name, (_, summary) in _COMMANDS.items():
            app.command(name, short_help=summary)(lambda: None)
        return app
    command = getattr(import_module(f"fairgate.cli.{_COMMANDS[asked][0]}"), asked.replace("-", "_"))
    if isinstance(command, typer.Typer):
        app.add_typer(command, name=asked)
    else:
        app.command(asked)(command)
    return app


def start() -> None:
    """The entry point of a process of its own."""
    # At its defaults the collector doubles the time that the large libraries take to import, and to unload.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")  # looking for them reads every package's metadata
    if not os.environ.get("FAIRGATE_DEBUG"):
        warnings.showwarning = lambda *_, **__: None  # some libraries put filters of their own before any other
    main(sys.argv[1:])


def main(arguments: list[str]) -> None:
    asked = next((word for word in arguments if not word.startswith("-")), None)
    before = logging.root.manager.disable
    if asked not in _SERVICES and not os.environ.get("FAIRGATE_DEBUG"):
        logging.disable()  # the process is ours, and several libraries set up their own loggers when imported
    try:
        with quiet_libraries():
            _application(asked)(arguments, prog_name="fairgate")
    except FairgateError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(error.exit_code)
    finally:
        logging.disable(before)
