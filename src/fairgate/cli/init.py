"""`fairgate init`."""

import shlex
import textwrap
from pathlib import Path
from typing import Annotated, get_args

import typer

from fairgate.cli.common import out
from fairgate.cli.options import (
    AttributesOption,
    IdOption,
    ProbabilityOption,
    TaskOption,
    by_column,
    probability_columns,
)
from fairgate.errors import InputError, unknown_name
from fairgate.metrics.metric import TaskName
from fairgate.scaffold import Created, Domain, InitOptions, create, create_example, model_name

_FEATURES_SHOWN = 40


def init(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="Where to write the project.")],
    example: Annotated[bool, typer.Option("--example", help="Use a synthetic memory-clinic cohort.")] = False,
    data: Annotated[Path | None, typer.Option(metavar="FILE", help="Your table of labelled people.")] = None,
    label: Annotated[str | None, typer.Option(metavar="COL", help="The column to predict.")] = None,
    group: Annotated[list[str] | None, typer.Option(metavar="COL", help="A protected attribute. Repeatable.")] = None,
    positive: Annotated[str | None, typer.Option(metavar="VALUE", help="The label's positive value.")] = None,
    favourable: Annotated[
        str | None, typer.Option(metavar="VALUE", help="The outcome that people want. Needed for credit and hiring.")
    ] = None,
    reference: Annotated[
        list[str] | None, typer.Option(metavar="COL=VALUE", help="The group that others are compared with.")
    ] = None,
    subject: Annotated[str | None, typer.Option(metavar="COL", help="Identifies people who have several rows.")] = None,
    drop: Annotated[list[str] | None, typer.Option(metavar="COL", help="Not a feature. Repeatable.")] = None,
    domain: Annotated[Domain | None, typer.Option(help="Only clinical allows a cut-off for each group.")] = None,
    name: Annotated[str | None, typer.Option(help="The registered model's name. Default: the file's.")] = None,
    gate_only: Annotated[
        bool, typer.Option("--gate-only", help="The models are trained elsewhere, and FILE is their held-out rows.")
    ] = False,
    task: TaskOption = None,
    probability: ProbabilityOption = None,
    attributes: AttributesOption = None,
    id: IdOption = None,
) -> None:
    """Write a project: settings, a policy, a first expectation suite, and the data under DVC."""
    if example:
        if any(
            (
                data,
                label,
                group,
                positive,
                favourable,
                reference,
                subject,
                drop,
                domain,
                name,
                gate_only,
                task,
                probability,
                attributes,
                id,
            )
        ):
            raise InputError("--example brings its own data and settings, so it takes no other option.")
        created = create_example(folder)
    elif data and label and (group or probability):
        if task not in (None, *get_args(TaskName)):
            raise unknown_name("task", str(task), get_args(TaskName))
        answers = InitOptions(
            name=name or model_name(data),
            label=label,
            groups=[*(group or ()), *(columns := probability_columns(probability))],
            probabilities=columns,
            task=task,
            attribute_table=Path(attributes) if attributes else None,
            id=id,
            positive=positive,
            favourable=favourable,
            references=by_column("--reference", reference),
            subject=subject,
            drop=drop or (),
            domain=domain,
            gate_only=gate_only,
        )
        created = create(folder, data, answers)
    else:
        raise InputError("Give --data, --label and at least one --group; or --example.")
    kind = "synthetic rows" if example else "rows"
    out.print(f"Wrote a project in {created.root} from {created.rows:,} {kind}.", style="bold")
    if not gate_only:
        features = created.features
        listed = ", ".join(features[:_FEATURES_SHOWN]) + (", ..." if len(features) > _FEATURES_SHOWN else "")
        out.print(f"Features ({len(features)}): {listed}")
    _print_advice(created)
    command = ["gate", "MODEL_URI", "--data", str(data)] if gate_only else ["run"]
    out.print("\nNext: review governance/policy.toml, describe the model in governance/card.toml, and run")
    out.print(f"  {shlex.join(['fairgate', *command, '--project', str(created.root)])}")


def _print_advice(created: Created) -> None:
    for note in created.notes:
        out.print(note)
    for obstacle in created.obstacles:
        out.print(f"\n{obstacle.message}", style="yellow")
        if obstacle.policy_lines:
            out.print(f"In governance/policy.toml, {'choose between' if obstacle.policy_lines[1:] else 'add'}:")
            out.print("\n  or\n".join(textwrap.indent(lines.rstrip(), "    ") for lines in obstacle.policy_lines))
