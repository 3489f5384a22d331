"""A decision in the shape in which it may be shared, and the rounding that goes with it."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Literal, TypeVar

import numpy as np
from pydantic import Field

from fairgate.gate.decision import Band, CalibrationBin, Check, Decision, Estimate, GroupResult
from fairgate.metrics.intervals import Rate, rate_interval
from fairgate.schema import Record

# Each further rounded figure narrows down the counts behind it, so only these are given.
_ROUNDED_METRICS = ("selection_rate", "sensitivity", "false_positive_rate", "balanced_accuracy", "r_squared")
_ROUNDED_AMOUNTS = ("mean_prediction", "mean_residual", "mean_absolute_error")
_STEPS = (0.01, 0.02, 0.05, 0.1)
Binned = TypeVar("Binned", CalibrationBin, Band)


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
    if groups[0].labelled is not None:
        base = sum(group.judged for group in groups) or rows
    return next((step for step in _STEPS if step * base >= fewest), math.inf)


def rounded(estimate: Estimate, step: float) -> Estimate:
    """The interval is rounded outwards, so it holds the exact one."""
    if math.isinf(step):
        return Estimate()
    value, low, high = estimate.value, estimate.low, estimate.high
    return Estimate(
        value=None if value is None else round(round(value / step) * step, 12),
        low=None if low is None else round(math.floor(low / step) * step, 12),
        high=None if high is None else round(math.ceil(high / step) * step, 12),
    )


def rounded_metrics(metrics: Mapping[str, Estimate], step: float) -> dict[str, Estimate]:
    if math.isinf(step):
        return {}
    sizes = (metrics.get(name, Estimate()).value for name in ("root_mean_squared_error", "mean_prediction"))
    unit = _round_unit(step * abs(next(filter(None, sizes), 1)))
    steps = dict.fromkeys(_ROUNDED_METRICS, step) | dict.fromkeys(_ROUNDED_AMOUNTS, unit)
    return {name: rounded(metrics[name], each) for name, each in steps.items() if name in metrics}


def _round_unit(least: float) -> float:
    """The first of 1, 2, 5, 10 and so on, at any scale, that is at least so large."""
    power = 10.0 ** math.floor(math.log10(least))
    return next(power * factor for factor in (1, 2, 5, 10) if power * factor >= least)


def _runs(items: Sequence[Binned], is_enough: Callable[[list[Binned]], bool]) -> list[list[Binned]]:
    """Thin bins are joined to their neighbours, since one that was dropped would follow by subtraction."""
    runs: list[list[Binned]] = [[]]
    for item in items:
        runs[-1].append(item)
        if is_enough(runs[-1]):
            runs.append([])
    rest = runs.pop()
    if runs:
        runs[-1] += rest
    return runs


def joined_bins(
    bins: Sequence[CalibrationBin], fewest_rows: float, people_rows: float = 1
) -> tuple[CalibrationBin, ...]:
    """`people_rows` is how many rows a person has."""
    return tuple(
        _joined(run, people_rows) for run in _runs(bins, lambda run: sum(item.rows for item in run) >= fewest_rows)
    )


def amount_unit(cut_points: Sequence[float]) -> float:
    """What a regression's cut points and bands are rounded to."""
    return _round_unit((max(cut_points) - min(cut_points) or abs(cut_points[0]) or 1) / 200) if cut_points else math.inf


def joined_bands(bands: Sequence[Band], fewest_rows: float, unit: float) -> tuple[Band, ...]:
    has_labels = any(band.labelled for band in bands)
    runs = _runs(bands, lambda run: sum(band.labelled if has_labels else band.rows for band in run) >= fewest_rows)

    def joined(run: list[Band]) -> Band:
        share, labelled = sum(band.share for band in run), [band.share * band.labelled / band.rows for band in run]
        mean = sum(band.share * band.mean_prediction for band in run) / (share or 1)
        residual = sum(part * (band.residual.value or 0) for part, band in zip(labelled, run, strict=True))
        is_pooled = len(run) > 1 and any(labelled)
        return Band(
            first=run[0].first,
            last=run[-1].last,
            rows=sum(band.rows for band in run),
            labelled=sum(band.labelled for band in run),
            share=round(share, 3),
            mean_prediction=rounded(Estimate(value=mean), unit).value or 0,
            residual=rounded(Estimate(value=residual / sum(labelled)) if is_pooled else run[0].residual, unit),
        )

    return tuple(map(joined, runs)) if math.isfinite(unit) else ()


def _joined(bins: Sequence[CalibrationBin], people_rows: float) -> CalibrationBin:
    rows = sum(item.rows for item in bins)
    score = round(sum(item.rows * item.mean_score for item in bins) / rows, 2)
    observed = Estimate(value=sum(item.rows * (item.observed.value or 0) for item in bins) / rows)
    _, (low,), (high,) = rate_interval(Rate(np.array([observed.value]), np.array([rows / people_rows])), 0.05)
    observed = rounded(observed.model_copy(update={"low": low, "high": high}), 0.001).model_copy(
        update={"value": observed.value}
    )
    return CalibrationBin(rows=rows, mean_score=score, observed=bins[0].observed if len(bins) == 1 else observed)
