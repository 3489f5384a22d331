"""`fairgate monitor`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from fairgate.cli import options
from fairgate.cli.common import EXIT_CODES, JsonOption, ProjectOption, out, print_json
from fairgate.errors import InputError

if TYPE_CHECKING:
    from fairgate.monitoring import Monitoring

_CHECKS_SHOWN = 12


def monitor(
    files: Annotated[
        list[str] | None, typer.Argument(metavar="[FILE...]", help="Logs. Leave out in a project.", show_default=False)
    ] = None,
    time: Annotated[str | None, typer.Option(metavar="COL", help="The date or time of each row.")] = None,
    window: Annotated[str | None, typer.Option(metavar="LENGTH", help="Such as 6h, 1w or 1mo. Default: 1d.")] = None,
    label: options.LabelOption = None,
    prediction: options.PredictionOption = None,
    score: options.ScoreOption = None,
    threshold: options.ThresholdOption = None,
    group: options.GroupOption = None,
    reference: options.ReferenceOption = None,
    bins: options.BinsOption = None,
    positive: options.PositiveOption = None,
    favourable: options.FavourableOption = None,
    policy: options.PolicyOption = None,
    id: Annotated[str | None, typer.Option("--id", metavar="COL", help="What identifies a prediction.")] = None,
    labels: Annotated[
        list[str] | None, typer.Option(metavar="FILE", help="Outcomes to join by --id. May be repeated.")
    ] = None,
    label_delay_days: Annotated[
        float | None, typer.Option(metavar="DAYS", help="How long a label may take. Default: 30.")
    ] = None,
    training: Annotated[str | None, typer.Option(metavar="FILE", help="Data to judge drift against.")] = None,
    page: Annotated[Path | None, typer.Option(metavar="FILE.html", help="Write a page with charts.")] = None,
    task: options.TaskOption = None,
    probability: options.ProbabilityOption = None,
    attributes: options.AttributesOption = None,
    project: ProjectOption = None,
    as_json: JsonOption = False,
) -> None:
    """Watch prediction logs for breaches, drift and feed faults. Exits with 0 (no alert) or 3 (alert).

    With files it reads them all and keeps nothing. In a project it takes no options: it reads what is new, sends
    the alerts and writes the page.
    """
    settings: dict[str, Any] = {
        "time": time,
        "window": window,
        "label": label,
        "prediction": prediction,
        "score": score,
        "threshold": threshold,
        "groups": group or None,
        "reference": options.by_column("--reference", reference) or None,
        "bins": options.cut_points(bins) or None,
        "positive": positive,
        "favourable": favourable,
        "policy": policy,
        "id": id,
        "labels": labels or None,
        "label_delay_days": label_delay_days,
        "training": training,
        "page": page,
        "task": task,
        "probabilities": options.probability_columns(probability) or None,
        "attributes": attributes,
    }
    given = {name: value for name, value in settings.items() if value is not None}
    if files and (project or time is None):
        raise InputError("Files go with --time, the column of their dates, and without --project.")
    if files:
        from fairgate import monitoring
        from fairgate.flows.cluster import lent_workers

        with lent_workers():
            found = monitoring.monitor(files, **given)
    elif given:
        raise InputError("These options go with files. A project takes its settings from [monitor] in fairgate.toml.")
    else:
        from fairgate.api.project import Project

        found = Project.open(project).monitor()
    if as_json:
        print_json(found.to_dict())
    else:
        _print(found)
    raise typer.Exit(EXIT_CODES["fail" if found.unanswered else "pass"])


def _print(found: "Monitoring") -> None:
    from fairgate.cli.alerts import HOW_TO_ANSWER, print_alert
    from fairgate.cli.tables import print_table, say
    from fairgate.monitoring.alerting import webhook
    from fairgate.monitoring.output import phrases

    say(f"{phrases.extent(found)}.")
    if found.checks:
        out.print()
        titles, rows = phrases.check_table(found.checks[:_CHECKS_SHOWN])
        print_table(titles, rows, words=len(titles))
    if len(found.checks) > _CHECKS_SHOWN:
        say(f"and {len(found.checks) - _CHECKS_SHOWN} more, which --json lists")
    if any(group.all_rows != 1 for group in found.coverage):
        out.print()
        print_table(phrases.COVERAGE_COLUMNS, phrases.coverage_rows(found), words=1)
    out.print()
    for alert in found.alerts:
        print_alert(alert, alert.id in found.acknowledged)
    for title, lines in phrases.gathering(found):
        say(title, "bold")
        for line in lines:
            say(f"  {line}")
    for note in found.notes:
        say(f"Note: {note}")
    say(phrases.headline(found), "bold red" if found.unanswered else "bold")
    if found.undelivered:
        say(f"Not sent yet: {found.undelivered}. Alerts go to the webhook that {webhook.URL_VARIABLE} names.")
    if found.model and found.unanswered:
        say(HOW_TO_ANSWER)
    if found.page:
        say(f"Page: {found.page}")
