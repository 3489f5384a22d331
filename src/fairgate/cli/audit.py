"""`fairgate audit`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from fairgate.cli.common import EXIT_CODES, JsonOption, print_json
from fairgate.errors import InputError


def _option(name: str, metavar: str, text: str) -> Any:
    return typer.Option(name, metavar=metavar, help=text, show_default=False)


LabelOption = Annotated[str | None, _option("--label", "COL", "The true outcome.")]
PredictionOption = Annotated[str | None, _option("--prediction", "COL", "The decision, in the label's values.")]
ScoreOption = Annotated[str | None, _option("--score", "COL", "The score for the positive class.")]
ThresholdOption = Annotated[float | None, _option("--threshold", "T", "The lowest score that counts as positive.")]
GroupOption = Annotated[list[str] | None, _option("--group", "COL", "A protected attribute. May be repeated.")]
ReferenceOption = Annotated[
    list[str] | None, _option("--reference", "COL=VALUE", "The group to compare with. Default: every pair.")
]
BinsOption = Annotated[list[str] | None, _option("--bins", "COL=CUTS", "Cut points of a number, as in age=40,65.")]
PositiveOption = Annotated[str | None, _option("--positive", "VALUE", "The positive label, unless it is 1 or true.")]
FavourableOption = Annotated[
    str | None, _option("--favourable", "VALUE", "The outcome that people want. Default: the positive one.")
]
PolicyOption = Annotated[Path | None, _option("--policy", "FILE", "A policy.toml. Default: the default policy.")]
WeightOption = Annotated[str | None, _option("--weight", "COL", "Sample weights.")]
SubjectOption = Annotated[str | None, _option("--subject", "COL", "Who each row is about, where people repeat.")]


def by_column(option: str, settings: list[str] | None) -> dict[str, str]:
    """Repeated COL=VALUE options. The value may hold an equals sign, as in income=<=50K."""
    found: dict[str, str] = {}
    for setting in settings or ():
        column, sign, value = setting.partition("=")
        if not sign:
            raise InputError(f"{option} takes a column, an equals sign and a value, and got {setting!r}.")
        if found.setdefault(column, value) != value:
            raise InputError(f"{option} is given twice for {column!r}.")
    return found


def cut_points(settings: list[str] | None) -> dict[str, list[float]]:
    texts = by_column("--bins", settings)
    try:
        return {column: [float(cut) for cut in cuts.split(",")] for column, cuts in texts.items()}
    except ValueError:
        raise InputError("--bins takes a column and numbers, as in age=40,65.") from None


def audit(
    files: Annotated[list[str], typer.Argument(metavar="FILE...", help="Files, folders, globs or s3:// addresses.")],
    label: LabelOption = None,
    prediction: PredictionOption = None,
    score: ScoreOption = None,
    threshold: ThresholdOption = None,
    group: GroupOption = None,
    reference: ReferenceOption = None,
    bins: BinsOption = None,
    positive: PositiveOption = None,
    favourable: FavourableOption = None,
    policy: PolicyOption = None,
    weight: WeightOption = None,
    subject: SubjectOption = None,
    slices: Annotated[bool, typer.Option("--slices", help="Also search for badly served slices.")] = False,
    slice_column: Annotated[
        list[str] | None, _option("--slice-column", "COL", "Search only this column. May be repeated.")
    ] = None,
    export: Annotated[Path | None, _option("--export", "FILE.csv", "Write every figure for a spreadsheet.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Judge a file of predictions against a fairness policy. Exits with 0 (pass), 3 (fail) or 4 (inconclusive)."""
    from fairgate import auditing, tables
    from fairgate.flows.cluster import lent_workers

    if (
        export
        and export.exists()
        and any(export.samefile(f.address) for f in tables.list_files(files)[0] if not f.remote)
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
            positive=positive,
            favourable=favourable,
            policy=policy,
            weight=weight,
            subject=subject,
            slices=slice_column or slices,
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
