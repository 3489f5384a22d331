"""Each check of the policy as a figure over time, and its limits as claims about rates."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from itertools import combinations

import numpy as np
from scipy.special import ndtri

from fairgate.errors import InputError
from fairgate.gate import MISSING, Evidence
from fairgate.gate.bound_rules import BoundRule, bind_rules
from fairgate.gate.decision import Estimate, GroupResult
from fairgate.gate.evidence import Cell
from fairgate.gate.group_index import GroupIndex, Partition
from fairgate.gate.group_metrics import Bounded, classes_judged, to_json_bounds
from fairgate.gate.power.pass_probability import expected_confusion
from fairgate.gate.wording import metric_title
from fairgate.metrics import rates
from fairgate.metrics.arrays import Floats, divide
from fairgate.metrics.evaluation import evaluate
from fairgate.metrics.intervals import Interval
from fairgate.metrics.measures import Measures
from fairgate.metrics.metric import Metric
from fairgate.metrics.outcomes import FN, JUDGED, OUTCOMES, TN, UNLABELLED_PASSED_OVER, UNLABELLED_SELECTED
from fairgate.metrics.rates import Counts
from fairgate.metrics.scores import CALIBRATION_BINS, tenth_of
from fairgate.metrics.statistics import SELECTION_RATE, Proportion
from fairgate.monitoring.detectors.context import DetectorContext
from fairgate.monitoring.detectors.e_process import NullHypothesis, Series, first_slot
from fairgate.monitoring.detectors.spans import Check, Spans
from fairgate.values import value_key

MAX_CHECKS = 20_000
_ROWS_TO_HALF_TRUST_A_CALIBRATION_BIN = 20


@dataclass(frozen=True, eq=False)
class GroupSeries:
    """One group's rows, by window and outcome."""

    name: str | None
    outcomes: Floats
    estimated: Floats | None  # with the labels that its scores lead one to expect
    promoted: Floats  # the held-out rows, as so many independent ones
    _series: dict[Proportion, Series] = field(default_factory=dict)

    def series(self, rate: Proportion) -> Series:
        if rate not in self._series:
            self._series[rate] = Series(*(self.outcomes[:, among].sum(axis=1) for among in (rate.hits, rate.among)))
        return self._series[rate]

    @cached_property
    def rows(self) -> Floats:
        return np.asarray(self.outcomes.sum(axis=1))

    @cached_property
    def running(self) -> Floats:
        """The outcomes before each window, and last of all in every one."""
        return np.concatenate([self.outcomes[:1] * 0, self.outcomes.cumsum(axis=0)])

    @cached_property
    def opens(self) -> int:
        return first_slot(self.rows)


@dataclass(frozen=True, eq=False)
class MetricSeries:
    bound_rule: BoundRule
    sides: tuple[GroupSeries, ...]  # a group, and its reference if it has one
    class_: str | None
    positive_is_favourable: bool
    fewest: int  # rows, for a figure to be shown
    peers: tuple[list[GroupSeries], ...] = ()  # the groups among which its labels could be uneven
    spans: Spans | None = None  # for a figure that is no sum of rates, with its place there
    check: Check | None = None

    @property
    def metric(self) -> Metric:
        return self.bound_rule.metric

    @property
    def attribute(self) -> str | None:
        return self.bound_rule.partition.name or None

    @property
    def opens(self) -> int:
        return max(side.opens for side in self.sides)

    @property
    def is_reversible(self) -> bool:
        """Whether either group of the pair could as well be the reference."""
        named = len(self.sides) == 2 and self.sides[0].name is not None
        return (
            named
            and not self.spans
            and self.bound_rule.partition.reference is None
            and self.bound_rule.rule.is_symmetric
        )

    def measure(self, outcomes: Sequence[Floats], alpha: float = 0.025) -> Interval:
        """The figure for each row of the sides' `outcomes`."""
        rows = np.concatenate(outcomes).reshape(-1, OUTCOMES)
        measures = Measures.of(Counts.plain(rows), self.positive_is_favourable)
        return evaluate(self.metric, measures, np.arange(len(rows)).reshape(len(outcomes), -1).T, alpha)

    def over(self, spans: Sequence[tuple[int, int]]) -> list[Bounded]:
        """The figure from each first window up to each stop, where it rests on enough rows to be shown."""
        first, stop = np.array(spans).T
        outcomes = [side.running[stop] - side.running[first] for side in self.sides]
        if self.spans and self.check:
            figures = [self.spans.figure(self.check, start, end - 1) for start, end in spans]
            return self.shown(outcomes, Interval(*map(np.concatenate, zip(*figures, strict=True))))
        return self.shown(outcomes, self.measure(outcomes))

    def shown(self, outcomes: Sequence[Floats], figures: Interval) -> list[Bounded]:
        enough = self.fewest_rows(outcomes) >= self.fewest
        return [
            each if shown else (None, None, None) for each, shown in zip(to_json_bounds(figures), enough, strict=True)
        ]

    def fewest_rows(self, outcomes: Sequence[Floats]) -> Floats:
        """The smallest number of rows that any rate behind the figure rests on."""
        among = [rate.among for rate in _proportions(self.metric)]
        among = among or [JUDGED if "labels" in self.metric.needs else SELECTION_RATE.among]
        return np.asarray(np.min([rows[..., each].sum(axis=-1) for rows in outcomes for each in among], axis=0))

    def hypotheses(self, low: float | None, high: float | None) -> Iterator[NullHypothesis]:
        """That the figure is at least `low` and at most `high`. Each is about this gauge and 1 or -1, for which."""
        if self.spans:  # its claims have no terms to bet on, and only take their part of the budget
            ends = ((1, low), (-1, high))
            yield from (NullHypothesis((self, sign), (), 0, self.opens) for sign, end in ends if end is not None)
            return
        for form, sign in self.metric.constraints(low, high, self.positive_is_favourable):
            terms = tuple((weight, self.sides[side].series(rate)) for (side, rate), weight in form.terms.items())
            yield NullHypothesis((self, sign), terms, -form.constant, self.opens)


@cache
def _proportions(metric: Metric) -> set[Proportion]:
    """Those behind a metric. None unless its limits are linear in proportions of separate rows, as a bet needs."""
    if "classification" not in metric.tasks:
        return set()
    forms = metric.constraints(None, min(metric.range[1], 1) - 1e-3, True)
    found = {rate for form, _ in forms for _, rate in form.terms}
    return found if all(set(one.among).isdisjoint(other.among) for one, other in combinations(found, 2)) else set()


def build_series(context: DetectorContext) -> tuple[list[MetricSeries], list[str]]:
    """A gauge for each check that the gate would make, and a note on any rule that the logs lack a column for."""
    history, policy = context.history, context.policy
    evidence = _every_group(context)
    index, classes = GroupIndex(evidence, policy), classes_judged(evidence, policy)
    single, detailed = [index.partition([name]) for name in index.attributes], history.detailed
    assert detailed is not None
    planned = [each for each in bind_rules(policy, index) if each.metric.name != "rows"]
    unscored = [each for each in planned if "scores" in each.metric.needs and detailed.score_bin is None]
    followed = [each for each in planned if each not in unscored]
    if sum(len(bound_rule.members) for bound_rule in followed) * len(classes) > MAX_CHECKS:
        raise InputError(
            f"The rules make more than {MAX_CHECKS:,} checks, the limit. Name a reference, or merge groups."
        )
    in_spans = [r for r in followed if not _proportions(r.metric) or r.rule.within or index.is_probable(r.partition)]
    spans = Spans(context, replace(detailed, cells=evidence.cells), index) if in_spans else None
    all_series = []
    for class_place, (positive, class_, is_favourable) in enumerate(classes):
        sides = {part: _sides(context, part, positive, class_) for part in {*single, *(t.partition for t in followed)}}
        for bound_rule in followed:
            peers = tuple(sides[part] for part in ([bound_rule.partition] if bound_rule.partition.columns else single))
            for row, members in enumerate((bound_rule.members - bound_rule.partition.start).tolist()):
                chosen = tuple(sides[bound_rule.partition][place] for place in members)
                series = MetricSeries(bound_rule, chosen, class_, is_favourable, context.fewest, peers)
                if bound_rule in in_spans:
                    series = replace(series, spans=spans, check=Check(bound_rule, row, class_place))
                all_series.append(series)
    titles = dict.fromkeys(metric_title(each.metric.name) for each in unscored)
    notes = [f"Not monitored, since no column of scores is named: {title}." for title in titles]
    return all_series, notes + (spans.notes(in_spans) if spans else [])


def _every_group(context: DetectorContext) -> Evidence:
    """The groups of the logs, and those at promotion, which the policy may name before the logs have any."""
    history = context.history
    cells: list[Cell] = []
    for place, attribute in enumerate(history.evidence.attributes):
        blank = (None,) * len(history.evidence.attributes)
        logged = {value_key(cell[place]) for cell in history.evidence.cells}
        absent = (group for group in context.baseline.groups.get(attribute, ()) if value_key(group) not in logged)
        cells += [(*blank[:place], group, *blank[place + 1 :]) for group in absent]
    return history.groups(cells)


def _sides(context: DetectorContext, partition: Partition, positive: int, class_: str | None) -> list[GroupSeries]:
    history, decision = context.history, context.baseline.decision
    results = {
        value_key(result.group): result
        for result in (decision.groups if decision else ())
        if (result.attribute, result.class_) == (partition.name, class_)
    }
    promoted = [results.get(value_key(group.name)) for group in partition.groups]
    held_out = [_held_out(result) for result in promoted]
    if decision and not partition.columns:
        first = [g for g in decision.groups if (g.attribute, g.class_) == (decision.groups[0].attribute, class_)]
        held_out = [np.sum([_held_out(result) for result in first], axis=0)]
    if decision and context.baseline.is_weighted:
        figures = [result.metrics if result else {} for result in promoted] if partition.columns else [decision.overall]
        held_out = [_weighted(metrics, decision.confidence) for metrics in figures]
    outcome = rates.outcomes(history.evidence.label, history.evidence.prediction, positive)
    outcomes = history.sums(partition.of_cell, outcome, OUTCOMES, history.evidence.rows)
    estimated = None if class_ or context.policy.is_regression else _estimated(context, partition, promoted)
    return [
        GroupSeries(group.name, outcomes[place], None if estimated is None else estimated[place], held_out[place])
        for place, group in enumerate(partition.groups)
    ]


def _held_out(result: GroupResult | None) -> Floats:
    if result is None or not result.rows or result.labelled is not None:
        return np.zeros(OUTCOMES)
    rows = Counts.from_confusion(np.array([[result.tp, result.fn, result.fp, result.tn]])).rows[0]
    rows[UNLABELLED_SELECTED] = result.selected - result.tp - result.fp
    rows[UNLABELLED_PASSED_OVER] = result.rows - rows.sum()
    return np.asarray(rows * result.people / result.rows)  # as if a subject's rows all said the same


def _weighted(metrics: Mapping[str, Estimate], confidence: float) -> Floats:
    """Plain rows with the group's weighted rates, and no more of them than any of their intervals allows."""
    names = ("prevalence", "sensitivity", "false_positive_rate", "selection_rate")
    found = np.array([[e.value, e.low, e.high] for e in (metrics.get(n, Estimate()) for n in names)], float)
    if np.isnan(found).any():
        return np.zeros(OUTCOMES)
    (prevalence, sensitivity, false_alarms, _), low, high = found.T
    spread = np.maximum(found[:, 0] * (1 - found[:, 0]), (high - low) / 4)
    size = (spread * (2 * ndtri(confidence) / (high - low)) ** 2 / [1, prevalence, 1 - prevalence, 1]).min()
    confusion = expected_confusion(np.array([size]), np.array([prevalence]), sensitivity, 1 - false_alarms)
    return np.asarray(Counts.from_confusion(confusion).rows[0])


def _estimated(context: DetectorContext, partition: Partition, promoted: Sequence[GroupResult | None]) -> Floats | None:
    """Each row counts as positive by its score, corrected by how such scores turned out in its group at promotion."""
    history = context.history
    score_bin, score_sum = np.asarray(history.evidence.score_bin), np.asarray(history.evidence.score_sum)
    scored = (score_bin >= 0) & (score_bin < CALIBRATION_BINS) & (history.evidence.prediction != MISSING)
    if not scored.any() or (score_bin < 0).any():
        return None
    errors = np.zeros((len(promoted), CALIBRATION_BINS + 1))
    for place, result in enumerate(promoted):
        for tenth in result.calibration if result else ():
            trust = tenth.rows / (tenth.rows + _ROWS_TO_HALF_TRUST_A_CALIBRATION_BIN)
            errors[place, tenth_of(tenth.mean_score)] = trust * ((tenth.observed.value or 0) - tenth.mean_score)
    mean_score = np.nan_to_num(divide(score_sum, history.evidence.rows))
    chance = np.clip(mean_score + errors[partition.of_cell[history.evidence.cell], score_bin], 0, 1)
    negative, positive = (
        history.sums(
            partition.of_cell,
            first + (history.evidence.prediction == 1),
            OUTCOMES,
            history.evidence.rows * scored * share,
        )
        for first, share in ((TN, 1 - chance), (FN, chance))
    )
    return negative + positive
