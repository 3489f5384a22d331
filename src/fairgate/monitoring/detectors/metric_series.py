"""Each check of the policy as a figure over time, and its limits as claims about rates."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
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
from fairgate.gate.group_metrics import favourable_class
from fairgate.gate.power.pass_probability import expected_confusion
from fairgate.gate.wording import metric_title
from fairgate.metrics import rates
from fairgate.metrics.arrays import Floats, divide
from fairgate.metrics.evaluation import evaluate
from fairgate.metrics.intervals import Interval
from fairgate.metrics.measures import Measures
from fairgate.metrics.metric import Metric
from fairgate.metrics.outcomes import FN, OUTCOMES, TN, UNLABELLED_PASSED_OVER, UNLABELLED_SELECTED
from fairgate.metrics.rates import Counts
from fairgate.metrics.scores import CALIBRATION_BINS, tenth_of
from fairgate.metrics.statistics import Proportion
from fairgate.monitoring.detectors.context import DetectorContext
from fairgate.monitoring.detectors.e_process import NullHypothesis, Series, first_slot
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
    def opens(self) -> int:
        return first_slot(self.rows)


@dataclass(frozen=True, eq=False)
class MetricSeries:
    bound_rule: BoundRule
    sides: tuple[GroupSeries, ...]  # a group, and its reference if it has one
    class_: str | None
    positive_is_favourable: bool
    peers: tuple[list[GroupSeries], ...] = ()  # the groups among which its labels could be uneven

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
        return named and self.bound_rule.partition.reference is None and self.bound_rule.rule.is_symmetric

    def measure(self, outcomes: Sequence[Floats], alpha: float = 0.025) -> Interval:
        """The figure for each row of the sides' `outcomes`."""
        rows = np.concatenate(outcomes).reshape(-1, OUTCOMES)
        measures = Measures.of(Counts.plain(rows), self.positive_is_favourable)
        return evaluate(self.metric, measures, np.arange(len(rows)).reshape(len(outcomes), -1).T, alpha)

    def fewest_rows(self, outcomes: Sequence[Floats]) -> Floats:
        """The smallest number of rows that any rate behind the figure rests on."""
        among = [rate.among for rate in _proportions(self.metric)]
        return np.asarray(np.min([rows[..., each].sum(axis=-1) for rows in outcomes for each in among], axis=0))

    def hypotheses(self, low: float | None, high: float | None) -> Iterator[NullHypothesis]:
        """That the figure is at least `low` and at most `high`. Each is about this gauge and 1 or -1, for which."""
        for form, sign in self.metric.constraints(low, high, self.positive_is_favourable):
            terms = tuple((weight, self.sides[side].series(rate)) for (side, rate), weight in form.terms.items())
            yield NullHypothesis((self, sign), terms, -form.constant, self.opens)


@cache
def _proportions(metric: Metric) -> set[Proportion]:
    """Those behind a metric. None unless its limits are linear in proportions of separate rows, as a bet needs."""
    forms = metric.constraints(None, min(metric.range[1], 1) - 1e-3, True)
    found = {rate for form, _ in forms for _, rate in form.terms}
    return found if all(set(one.among).isdisjoint(other.among) for one, other in combinations(found, 2)) else set()


def build_series(context: DetectorContext) -> tuple[list[MetricSeries], list[str]]:
    """A gauge for each check that the gate would make, and a note on any rule that cannot be followed."""
    history = context.history
    evidence = _every_group(context)
    group_index = GroupIndex(evidence, context.policy)
    planned, single = (
        list(bind_rules(context.policy, group_index)),
        [group_index.partition([name]) for name in group_index.attributes],
    )
    followed = [bound_rule for bound_rule in planned if _proportions(bound_rule.metric) and not bound_rule.rule.within]
    favoured, binary = favourable_class(evidence, context.policy), len(history.evidence.classes) == 2
    if (
        sum(len(bound_rule.members) for bound_rule in followed) * (1 if binary else len(history.evidence.classes))
        > MAX_CHECKS
    ):
        raise InputError(
            f"The rules make more than {MAX_CHECKS:,} checks, the limit. Name a reference, or merge groups."
        )
    all_series = []
    for positive in [1] if binary else range(len(history.evidence.classes)):
        class_ = None if binary else history.evidence.classes[positive]
        sides = {part: _sides(context, part, positive, class_) for part in {*single, *(t.partition for t in followed)}}
        for bound_rule in followed:
            peers = tuple(sides[part] for part in ([bound_rule.partition] if bound_rule.partition.columns else single))
            for members in (bound_rule.members - bound_rule.partition.start).tolist():
                chosen = tuple(sides[bound_rule.partition][place] for place in members)
                all_series.append(
                    MetricSeries(
                        bound_rule, chosen, class_, favoured in (None, history.evidence.classes[positive]), peers
                    )
                )
    others = dict.fromkeys(
        metric_title(each.metric.name) + f" within {each.rule.within}" * bool(each.rule.within)
        for each in planned
        if each not in followed
    )
    notes = [f"Not monitored, since it is no sum of rates: {title}. Audit it from time to time." for title in others]
    return all_series, notes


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
    estimated = None if class_ else _estimated(context, partition, promoted)
    return [
        GroupSeries(group.name, outcomes[place], None if estimated is None else estimated[place], held_out[place])
        for place, group in enumerate(partition.groups)
    ]


def _held_out(result: GroupResult | None) -> Floats:
    if result is None or not result.rows:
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
