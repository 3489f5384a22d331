"""How well models find the unrecorded cases, by group, against proxy-validated labels."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from fairgate.metrics.arrays import Flags, Floats
from fairgate.records.study import StudyTable
from fairgate.studies.reports import Cell, table
from fairgate.studies.statistics import aucpr

ALL = "all groups shown"
_TITLES = {
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
    "precision": "Precision",
    "aucpr": "AUCPR",
    "balanced_accuracy": "Balanced accuracy",
    "brier": "Brier score",
    "benefit": "Flagged over cases",
}


@dataclass(frozen=True)
class OutOfFold:
    """One model's answer for each person, from a fit that did not see them."""

    scores: Floats
    flagged: Flags


def measure(case: Flags, answers: OutOfFold, among: Flags, fewest: int) -> dict[str, float]:
    case, scores, flagged = case[among], answers.scores[among], answers.flagged[among]
    sensitivity, specificity = flagged[case].mean(), 1 - flagged[~case].mean()
    return {
        "sensitivity": sensitivity,
        "specificity": specificity,
        "precision": case[flagged].mean() if flagged.sum() >= fewest else math.nan,
        "aucpr": aucpr(case, scores),
        "balanced_accuracy": (sensitivity + specificity) / 2,
        "brier": np.square(scores - case).mean(),
        "benefit": flagged.sum() / case.sum(),
    }


def large_enough(case: Flags, members: Flags, fewest: int) -> bool:
    return bool(min((members & case).sum(), (members & ~case).sum()) >= fewest)


def performance(case: Flags, models: Mapping[str, OutOfFold], groups: Mapping[str, Flags], fewest: int) -> StudyTable:
    parts = {ALL: np.logical_or.reduce(list(groups.values())), **groups}
    rows: list[tuple[Cell, ...]] = [
        (name, group, int((case & among).sum()), *measure(case, answers, among, fewest).values())
        for name, answers in models.items()
        for group, among in parts.items()
    ]
    return table("Among people with no recorded diagnosis", ("Model", "Group", "Cases", *_TITLES.values()), rows)


def parity_loss(
    case: Flags,
    models: Mapping[str, OutOfFold],
    groups: Mapping[str, Flags],
    reference: str,
    metrics: Sequence[str],
    fewest: int,
) -> StudyTable:
    """For each metric, the sum over groups of the absolute difference from the reference group."""
    rows: list[tuple[Cell, ...]] = []
    for name, answers in models.items():
        figures = {group: measure(case, answers, among, fewest) for group, among in groups.items()}
        losses = [sum(abs(own[metric] - figures[reference][metric]) for own in figures.values()) for metric in metrics]
        rows.append((name, *losses, sum(losses)))
    columns = ("Model", *(_TITLES[metric] for metric in metrics), "Cumulative")
    return table(f"Parity loss against {reference}", columns, rows)


def without_each_set(
    labels: Mapping[str, tuple[Flags, Flags]], models: Mapping[str, OutOfFold], fewest: int
) -> StudyTable:
    """`labels` gives, for each set of proxies left out, who is a case by the others and whom they cover."""
    shown = ("sensitivity", "precision", "aucpr", "balanced_accuracy")
    rows = (
        (left_out, name, int((case & among).sum()), *map(measure(case, answers, among, fewest).get, shown))
        for left_out, (case, among) in labels.items()
        if large_enough(case, among, fewest)
        for name, answers in models.items()
    )
    return table(
        "Leaving out one set of proxies", ("Left out", "Model", "Cases", *map(_TITLES.__getitem__, shown)), rows
    )
