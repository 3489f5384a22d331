"""The figures that a decision reports, whether or not a rule names them."""

from collections.abc import Iterator, Sequence

import numpy as np

from fairgate.gate.bound_rules import lineups, pairs
from fairgate.gate.decision import Band, CalibrationBin, Comparison, Estimate, GroupResult
from fairgate.gate.estimators.amounts import BANDS
from fairgate.gate.group_index import EVERYONE, Partition
from fairgate.gate.group_metrics import GroupMetrics, to_json_bounds
from fairgate.metrics.arrays import Integers, cross_sums
from fairgate.metrics.catalogue import METRICS, PREDICTION, RESIDUAL, SENSITIVITY, THEIL
from fairgate.metrics.evaluation import evaluate
from fairgate.metrics.intervals import Interval, mean
from fairgate.metrics.means import mean_interval
from fairgate.metrics.metric import Metric, Scope
from fairgate.metrics.outcomes import FN, FP, JUDGED, SELECTED, TN, TP
from fairgate.metrics.statistics import Statistic

MAX_GROUPS_IN_REPORTED_PAIRS = 6
_EVERYONE = np.array([[EVERYONE]])


def _measurable(measured: GroupMetrics, *scopes: Scope) -> list[Metric]:
    metrics = (measured.policy.metric(name) for name in METRICS if name != "rows")
    return [metric for metric in metrics if metric.scope in scopes and _applies(metric, measured)]


def _applies(metric: Metric, measured: GroupMetrics) -> bool:
    lacks_side = metric.name == "quantile_disparate_impact" and measured.policy.favourable is None
    return measured.policy.task in metric.tasks and not measured.lacks(metric) and not lacks_side


def _estimates(interval: Interval) -> list[Estimate]:
    return [Estimate(value=value, low=low, high=high) for value, low, high in to_json_bounds(interval)]


def _over_all_rows(measured: GroupMetrics) -> dict[str, Estimate]:
    return {
        metric.name: _estimates(evaluate(metric, measured.measures, _EVERYONE, measured.alpha))[0]
        for metric in _measurable(measured, "group", "overall")
    }


def overall(by_class: Sequence[GroupMetrics]) -> dict[str, Estimate]:
    """With more than two classes: the mean sensitivity of the classes, and the mean of their Theil indices."""
    if by_class[0].amounts:
        return {"r_squared": Estimate()} | _over_all_rows(by_class[0])
    promised = {"balanced_accuracy": Estimate(), "theil_index": Estimate()}
    if len(by_class) == 1:
        return promised | _over_all_rows(by_class[0])

    def of_classes(statistic: Statistic) -> Interval:
        each = np.array([measured.measures.interval(statistic, measured.alpha) for measured in by_class])[
            :, :, EVERYONE
        ]
        return Interval(*each[np.isfinite(each[:, 0])].T)

    sensitivity, theil = of_classes(SENSITIVITY), of_classes(THEIL)
    if len(sensitivity.value):
        promised["balanced_accuracy"] = _estimates(mean(sensitivity))[0]
    if len(theil.value):  # the classes share their rows, so the bounds are averaged whole
        promised["theil_index"] = _estimates(Interval(*(part.mean(keepdims=True) for part in theil)))[0]
    return promised


def group_results(measured: GroupMetrics) -> Iterator[GroupResult]:
    measures, rows = measured.measures, measured.counts.rows.astype(np.int64)
    figures = {
        m.name: _estimates(measures.interval(m.parts[0], measured.alpha)) for m in _measurable(measured, "group")
    }
    totals, selected, people = (
        rows.sum(axis=1).tolist(),
        rows[:, SELECTED].sum(axis=1).tolist(),
        measured.people.tolist(),
    )
    curves, bands, labelled = _calibration_curves(measured), _bands(measured), rows[:, JUDGED].sum(axis=1).tolist()
    counts = (rows * (measured.amounts is None)).tolist()
    for partition in measured.group_index.partitions:
        for place, group in enumerate(partition.groups, partition.start):
            yield GroupResult(
                attribute=partition.name,
                group=group.name,
                columns=partition.columns,
                values=group.values,
                class_=measured.class_,
                rows=totals[place],
                people=people[place],
                selected=selected[place],
                tp=counts[place][TP],
                fn=counts[place][FN],
                fp=counts[place][FP],
                tn=counts[place][TN],
                metrics={name: estimates[place] for name, estimates in figures.items()},
                calibration=tuple(curves.get(place, ())),
                excluded=group.excluded,
                labelled=labelled[place] if measured.amounts else None,
                bands=tuple(bands.get(place, ())),
                is_probable=any(each.partition is partition and each.is_estimated.any() for each in measured.estimated),
            )


def _calibration_curves(measured: GroupMetrics) -> dict[int, list[CalibrationBin]]:
    calibration = measured.measures.calibration
    curves: dict[int, list[CalibrationBin]] = {}
    if calibration is not None:
        filled = calibration.rows > 0
        observed = _estimates(calibration.bounds(measured.alpha).at(filled))
        parts = (
            np.nonzero(filled)[0].tolist(),
            calibration.rows[filled].tolist(),
            calibration.mean_score[filled].tolist(),
        )
        for place, rows, score, estimate in zip(*parts, observed, strict=True):
            curves.setdefault(place, []).append(CalibrationBin(rows=int(rows), mean_score=score, observed=estimate))
    return curves


def _bands(measured: GroupMetrics) -> dict[int, list[Band]]:
    """For the groups of single attributes."""
    found: dict[int, list[Band]] = {}
    if (amounts := measured.amounts) is None:
        return found
    evidence, band, has_label = measured.evidence, amounts.bands[0], amounts.has(RESIDUAL)
    for partition in (each for each in measured.group_index.partitions if len(each.columns) == 1):
        rows, labelled, weight = (
            cross_sums(
                partition.of_cell[evidence.cell], band.clip(min=0), each * (band >= 0), len(partition.groups), BANDS
            )
            for each in (evidence.rows, evidence.rows * has_label, evidence.weights)
        )
        means = amounts.by_band(partition, PREDICTION).value
        residuals = _estimates(mean_interval(amounts.by_band(partition, RESIDUAL), measured.alpha))
        for group, at in np.argwhere(rows).tolist():
            found.setdefault(partition.start + group, []).append(
                Band(
                    first=at,
                    last=at,
                    rows=int(rows[group, at]),
                    labelled=int(labelled[group, at]),
                    share=weight[group, at] / weight[group].sum(),
                    mean_prediction=means[group * BANDS + at],
                    residual=residuals[group * BANDS + at],
                )
            )
    return found


def comparisons(measured: GroupMetrics) -> Iterator[Comparison]:
    partitions = measured.group_index.partitions
    paired = [pairs(part.known, part.unknown, _shown_reference(measured, part)) for part in partitions]
    attributes = [part.name for part, members in zip(partitions, paired, strict=True) for _ in members]
    every_pair = np.concatenate(paired)
    for metric in _measurable(measured, "pair"):
        yield from _compare(measured, metric, every_pair, attributes)
    for metric in _measurable(measured, "attribute"):
        for partition in partitions:
            members = lineups(partition.gated, partition.reference or _largest(measured, partition))
            if len(partition.columns) == 1 and len(members):
                yield from _compare(measured, metric, members, [partition.name])
    if measured.class_ is not None:
        for name, estimate in _over_all_rows(measured).items():
            yield Comparison(metric=name, scope="overall", class_=measured.class_, **estimate.model_dump())


def _largest(measured: GroupMetrics, partition: Partition) -> int | None:
    return max(partition.gated or partition.known, key=measured.measures.rows.__getitem__, default=None)


def _shown_reference(measured: GroupMetrics, partition: Partition) -> int | None:
    if partition.reference is None and len(partition.known) > MAX_GROUPS_IN_REPORTED_PAIRS:
        return _largest(measured, partition)
    return partition.reference


def _compare(measured: GroupMetrics, metric: Metric, members: Integers, attributes: list[str]) -> Iterator[Comparison]:
    groups, scope = measured.group_index.groups, metric.scope
    figures = to_json_bounds(evaluate(metric, measured.measures, members, measured.alpha))
    for attribute, places, (value, low, high) in zip(attributes, members.tolist(), figures, strict=True):
        yield Comparison(
            metric=metric.name,
            scope=scope,
            attribute=attribute,
            group=groups[places[0]].name if scope == "pair" else None,
            reference=groups[places[-1]].name,
            class_=measured.class_,
            value=value,
            low=low,
            high=high,
        )
