"""`fairgate audit`."""

from pathlib import Path
from typing import Annotated

import typer

from fairgate.cli.common import EXIT_CODES, JsonOption, print_json
from fairgate.cli.options import (
    AttributesOption,
    BinsOption,
    FavourableOption,
    GroupOption,
    IdOption,
    LabelOption,
    PolicyOption,
    PositiveOption,
    PredictionOption,
    ProbabilityOption,
    ReferenceOption,
    ScoreOption,
    TaskOption,
    ThresholdOption,
    by_column,
    cut_points,
    option,
    probability_columns,
)
from fairgate.errors import InputError

MissingOption = Annotated[list[str] | None, option("--missing", "COL=CODES", "Codes for unknown, as in age=8888,-9.")]
WeightOption = Annotated[str | None, option("--weight", "COL", "Sample weights.")]
SubjectOption = Annotated[str | None, option("--subject", "COL", "Who each row is about, where people repeat.")]


def audit(
    files: Annotated[list[str], typer.Argument(metavar="FILE...", help="Files, folders, globs or s3:// addresses.")],
    label: LabelOption = None,
    prediction: PredictionOption = None,
    score: ScoreOption = None,
    threshold: ThresholdOption = None,
    group: GroupOption = None,
    reference: ReferenceOption = None,
    bins: BinsOption = None,
    missing: MissingOption = None,
    positive: PositiveOption = None,
    favourable: FavourableOption = None,
    policy: PolicyOption = None,
    weight: WeightOption = None,
    subject: SubjectOption = None,
    task: TaskOption = None,
    probability: ProbabilityOption = None,
    attributes: AttributesOption = None,
    id: IdOption = None,
    slices: Annotated[bool, typer.Option("--slices", help="Also search for badly served slices.")] = False,
    slice_column: Annotated[
        list[str] | None, option("--slice-column", "COL", "Search only this column. May be repeated.")
    ] = None,
    export: Annotated[Path | None, option("--export", "FILE.csv", "Write every figure for a spreadsheet.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Judge a file of predictions against a fairness policy. Exits with 0 (pass), 3 (fail) or 4 (inconclusive)."""
    from fairgate import auditing, tables
    from fairgate.flows.cluster import lent_workers

    if (
        export
        and export.exists()
        and any(
            export.samefile(f.address)
            for f in tables.list_files([*files, *filter(None, [attributes])])[0]
            if not f.remote
        )
    ):
        raise InputError(f"{export} is being audited, so the results cannot be written over it.")
    with lent_workers():
        result = auditing.audit(
            files,
            label=label,
            prediction=prediction,
            score=score,
            threshold=threshold,
            groups=group,
            reference=by_column("--reference", reference),
            bins=cut_points(bins),
            missing={name: codes.split(",") for name, codes in by_column("--missing", missing).items()},
            positive=positive,
            favourable=favourable,
            policy=policy,
            weight=weight,
            subject=subject,
            slices=slice_column or slices,
            task=task,
            probabilities=probability_columns(probability),
            attributes=attributes,
            id=id,
        )
    if export:
        result.to_csv(export)
    if as_json:
        print_json(result.to_dict())
    else:
        from fairgate.cli.tables import print_decision, print_slices

        print_decision(result.decision)
        if result.slices:
            print_slices(result.slices)
    raise typer.Exit(EXIT_CODES[result.verdict])
