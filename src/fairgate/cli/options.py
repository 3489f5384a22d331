"""The options that describe a table of predictions, and the parsing of COL=VALUE."""

from pathlib import Path
from typing import Annotated, Any

import typer

from fairgate.errors import InputError


def option(name: str, metavar: str, text: str) -> Any:
    return typer.Option(name, metavar=metavar, help=text, show_default=False)


LabelOption = Annotated[str | None, option("--label", "COL", "The true outcome.")]
PredictionOption = Annotated[str | None, option("--prediction", "COL", "The decision, in the label's values.")]
ScoreOption = Annotated[str | None, option("--score", "COL", "The score for the positive class.")]
ThresholdOption = Annotated[float | None, option("--threshold", "T", "The lowest score that counts as positive.")]
GroupOption = Annotated[list[str] | None, option("--group", "COL", "A protected attribute. May be repeated.")]
ReferenceOption = Annotated[
    list[str] | None, option("--reference", "COL=VALUE", "The group to compare with. Default: every pair.")
]
BinsOption = Annotated[list[str] | None, option("--bins", "COL=CUTS", "Cut points of a number, as in age=40,65.")]
PositiveOption = Annotated[str | None, option("--positive", "VALUE", "The positive label, unless it is 1 or true.")]
FavourableOption = Annotated[
    str | None, option("--favourable", "VALUE", "The outcome that people want; of amounts, higher or lower.")
]
TaskOption = Annotated[
    str | None, option("--task", "TASK", "regression, where the label is an amount such as a price.")
]
ProbabilityOption = Annotated[
    list[str] | None,
    option(
        "--probability", "COL:GROUP=COLUMN", "A group's column of probabilities, as in race:Black=p_black. For each."
    ),
]
AttributesOption = Annotated[
    str | None, option("--attributes", "FILE", "A second table that holds the groups, to be joined by --id.")
]
IdOption = Annotated[str | None, option("--id", "COL", "What identifies a row.")]
PolicyOption = Annotated[Path | None, option("--policy", "FILE", "A policy.toml. Default: the default policy.")]


def by_column(name: str, settings: list[str] | None) -> dict[str, str]:
    """Repeated COL=VALUE options. The value may hold an equals sign, as in income=<=50K."""
    found: dict[str, str] = {}
    for setting in settings or ():
        column, sign, value = setting.partition("=")
        if not sign:
            raise InputError(f"{name} takes a column, an equals sign and a value, and got {setting!r}.")
        if found.setdefault(column, value) != value:
            raise InputError(f"{name} is given twice for {column!r}.")
    return found


def probability_columns(settings: list[str] | None) -> dict[str, dict[str, str]]:
    found: dict[str, dict[str, str]] = {}
    for name, column in by_column("--probability", settings).items():
        attribute, sign, group = name.partition(":")
        if not sign:
            raise InputError("--probability takes an attribute, a group and its column, as in race:Black=p_black.")
        found.setdefault(attribute, {})[group] = column
    return found


def cut_points(settings: list[str] | None) -> dict[str, list[float]]:
    texts = by_column("--bins", settings)
    try:
        return {column: [float(cut) for cut in cuts.split(",")] for column, cuts in texts.items()}
    except ValueError:
        raise InputError("--bins takes a column and numbers, as in age=40,65.") from None
