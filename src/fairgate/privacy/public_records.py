"""A decision in the shape in which it may be shared, and the rounding that goes with it."""

import math
from collections.abc import Mapping, Sequence
from typing import Literal

from pydantic import Field

from fairgate.gate.decision import CalibrationBin, Check, Decision, Estimate, GroupResult
from fairgate.schema import Record

# Each further rounded figure narrows down the counts behind it, so only these are given.
_ROUNDED_METRICS = ("selection_rate", "sensitivity", "false_positive_rate", "balanced_accuracy")
_STEPS = (0.01, 0.02, 0.05, 0.1)


class ConcealedGroup(Record):
    """A small group, with no figures; or a larger one, rounded so that a small one cannot be worked out."""

    attribute: str
    group: str | None
    columns: tuple[str, ...]
    values: tuple[str | None, ...]
    class_: str | None = Field(None, alias="class")
    small: bool
    about_rows: int | None = None
    metrics: dict[str, Estimate] = Field(default_factory=dict)
    excluded: str | None = None


class SharedCheck(Check):
    figures: Literal["exact", "rounded", "withheld"] = "exact"


class SharedDecision(Decision):
    """`groups` holds only the groups whose figures are exact. `rows` and `overall` are if `exact_totals`."""

    checks: tuple[SharedCheck, ...]
    concealed: tuple[ConcealedGroup, ...] = ()
    min_group_size: int
    exact_totals: bool = True


def rounding_step(groups: Sequence[GroupResult], fewest: int) -> float:
    """The finest step that is worth `fewest` rows in every rate of these groups together; infinite if none is."""
    rows, selected = sum(group.rows for group in groups), sum(group.selected for group in groups)
    labelled = [sum(group.tp + group.fn for group in groups), sum(group.fp + group.tn for group in groups)]
    base = min(selected, rows - selected, *(labelled if any(labelled) else [rows]))
    return next((step for step in _STEPS if step * base >= fewest), math.inf)


def rounded(estimate: Estimate, step: float) -> Estimate:
    """The interval is rounded outwards, so it holds the exact one."""
    if math.isinf(step):
        return Estimate()
    value, low, high = estimate.value, estimate.low, estimate.high
    return Estimate(
        value=None if value is None else round(round(value / step) * step, 2),
        low=None if low is None else round(math.floor(low / step) * step, 2),
        high=None if high is None else round(math.ceil(high / step) * step, 2),
    )


def rounded_metrics(metrics: Mapping[str, Estimate], step: float) -> dict[str, Estimate]:
    return {name: rounded(metrics[name], step) for name in _ROUNDED_METRICS if name in metrics and step < math.inf}


def joined_bins(bins: Sequence[CalibrationBin], fewest_rows: float) -> tuple[CalibrationBin, ...]:
    """Thin bins are joined to their neighbours, since one that was dropped would follow by subtraction."""
    runs: list[list[CalibrationBin]] = [[]]
    for item in bins:
        runs[-1].append(item)
        if sum(member.rows for member in runs[-1]) >= fewest_rows:
            runs.append([])
    rest = runs.pop()
    if runs:
        runs[-1] += rest
    return tuple(map(_joined, runs))


def _joined(bins: Sequence[CalibrationBin]) -> CalibrationBin:
    rows = sum(item.rows for item in bins)
    score = round(sum(item.rows * item.mean_score for item in bins) / rows, 2)
    observed = Estimate(value=sum(item.rows * (item.observed.value or 0) for item in bins) / rows)
    return CalibrationBin(rows=rows, mean_score=score, observed=bins[0].observed if len(bins) == 1 else observed)
