"""The incumbent and its alternatives side by side, on their out-of-fold decisions. Small groups are concealed."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri
from sklearn.metrics import roc_auc_score

from fairgate.gate import decide
from fairgate.gate.decision import Estimate
from fairgate.metrics.arrays import Flags, log_scores
from fairgate.policy import Rule
from fairgate.privacy.disclosure import conceal
from fairgate.records.alternatives import MATERIAL, Alternative, Alternatives, GroupMoves, GroupSignal, ImpactRatio
from fairgate.tables import find_column
from fairgate.training.baseline_comparison import Answers, evidence_of
from fairgate.training.candidates import CandidateFit
from fairgate.training.dataset import TrainingRows
from fairgate.training.task import EvaluationSet, Task

_MOST_SHOWN, _MOST_OF_A_METHOD = 20, 5
_FEWEST_PEOPLE = 100  # a smaller group's ratio is mostly noise, and would top every list
_MOST_GROUPS = 12
_FOUR_FIFTHS = Rule(metric="disparate_impact", min=0.8, max=1.25)


def compare_alternatives(
    candidates: Sequence[CandidateFit],
    incumbent: CandidateFit,
    chosen: CandidateFit,
    frame: pd.DataFrame,
    rows: TrainingRows,
    task: Task,
) -> Alternatives:
    """`rows` are those of `frame` that were scored out of fold."""
    task = replace(task, policy=task.policy.model_copy(update={"rules": (_FOUR_FIFTHS,), "guards": None}))
    data = task.config.data
    roles = [data.label, data.weight, data.subject, *(each.name for each in task.policy.attributes)]
    columns = list(dict.fromkeys(find_column(frame.columns, name) for name in roles if name))
    table = frame.loc[rows.kept, columns].reset_index(drop=True)
    scale = _Scale(EvaluationSet(table, np.arange(len(table)), table, columns[0]), rows, task, dict(_large(rows, task)))
    shown = _worth_showing(candidates, incumbent, chosen)
    measured = [scale.measure(one, incumbent) for one in shown]
    figures = [
        (each.disparate_impact.value or 0, one.assessment.objective)
        for each, one in zip(measured, shown, strict=True)
        if one.assessment
    ]
    bar = max(figures[0][0] + MATERIAL, measured[0].disparate_impact.high or 0)
    marked = (
        each.model_copy(
            update={
                "incumbent": one is incumbent,
                "chosen": one is chosen,
                "on_frontier": not any(other != own and min(np.subtract(other, own)) >= 0 for other in figures),
                "materially_fairer": own[0] >= bar and each.is_useful,
            }
        )
        for one, each, own in zip(shown, measured, figures, strict=True)
    )
    search = task.config.search
    return Alternatives(
        operating_point=search.operating_point,
        objective="cost" if search.costs else search.objective,
        alternatives=tuple(marked),
        signals=tuple(scale.signals(incumbent, chosen)),
    )


def _worth_showing(candidates: Sequence[CandidateFit], *first: CandidateFit) -> list[CandidateFit]:
    """A sweep of seeds would drown the rest, so each method shows only its best few."""
    ranked = sorted((one for one in candidates if not one.dropped), key=lambda one: -one.utility)
    places = {one.name: [o.mitigation for o in ranked[:at]].count(one.mitigation) for at, one in enumerate(ranked)}
    kept = {one.name for one in sorted(ranked, key=lambda one: places[one.name])[:_MOST_SHOWN]}
    others = (one for one in candidates if one.name in kept and places[one.name] < _MOST_OF_A_METHOD)
    return list({one.name: one for one in (*first, *others)}.values())


def _large(rows: TrainingRows, task: Task) -> Iterator[tuple[tuple[str, str], Flags]]:
    people = rows.groups if rows.subjects is None else rows.groups[~pd.Series(rows.subjects).duplicated()]
    for attribute, column in people.items():
        sizes = column.value_counts()
        for name in sorted(sizes.index[sizes >= max(_FEWEST_PEOPLE, task.policy.card.min_group_size)][:_MOST_GROUPS]):
            yield (str(attribute), name), rows.groups[attribute].isin([name]).to_numpy()


@dataclass(frozen=True)
class _Scale:
    cases: EvaluationSet
    rows: TrainingRows
    task: Task
    large: dict[tuple[str, str], Flags]

    def measure(self, one: CandidateFit, incumbent: CandidateFit) -> Alternative:
        assert one.assessment and one.decisions is not None and one.scores is not None
        assert incumbent.decisions is not None
        policy = self.task.policy
        evidence = evidence_of(self.rows.classes, Answers(one.decisions, one.scores[:, 1]), self.cases, self.task)
        decision = conceal(decide(evidence, policy), policy.card.min_group_size, policy.attributes)
        ratios = [
            ImpactRatio(attribute=c.attribute, group=c.group, reference=c.reference, **dict(_short(c)))
            for c in decision.checks
            if c.metric == _FOUR_FIFTHS.metric and c.attribute and c.group and c.reference and c.value is not None
        ]
        sound = [
            each for each in ratios if {(each.attribute, each.group), (each.attribute, each.reference)} <= {*self.large}
        ]
        ratios = sorted(sound or ratios, key=lambda each: _at_most_one(each).value or 0)[:_MOST_GROUPS]
        figures = ("selection_rate", "accuracy", "balanced_accuracy", "auroc")
        overall: dict[str, Any] = {name: _short(decision.overall.get(name, Estimate())) for name in figures}
        change = (one.decisions - incumbent.decisions) * (1 if decision.positive_is_favourable else -1)
        moves = [
            GroupMoves(
                attribute=attribute,
                group=group,
                gain=self._share(change > 0, inside),
                lose=self._share(change < 0, inside),
            )
            for (attribute, group), inside in self.large.items()
        ]
        return Alternative(
            name=one.name,
            mitigation=one.mitigation,
            is_useful=one.assessment.is_useful,
            disparate_impact=_at_most_one(ratios[0]) if ratios else Estimate(),
            cost=self._cost(one.decisions, 4 if decision.exact_totals else 2),
            impact_ratios=tuple(ratios),
            moves=() if one is incumbent else tuple(moves),
            without=one.without,
            pass_probability=round(one.assessment.pass_probability, 2),
            **overall,
        )

    def signals(self, incumbent: CandidateFit, chosen: CandidateFit) -> Iterator[GroupSignal]:
        assert incumbent.scores is not None and chosen.scores is not None
        if np.array_equal(incumbent.scores, chosen.scores):
            return
        before, after = (log_scores(scores) @ [-1, 1] for scores in (incumbent.scores, chosen.scores))
        for (attribute, group), inside in self.large.items():
            if not inside.all():
                found = (
                    roc_auc_score(inside, each, sample_weight=self.rows.weight)
                    for each in (before, after, after - before)
                )
                old, new, change = (round(max(each, 1 - each), 2) for each in found)
                yield GroupSignal(attribute=attribute, group=group, incumbent=old, chosen=new, change=change)

    def _share(self, moved: Flags, inside: Flags) -> float:
        weight = None if self.rows.weight is None else self.rows.weight[inside]
        return round(float(np.average(moved[inside], weights=weight)), 3 if inside.sum() > 10_000 else 2)

    def _cost(self, decisions: Any, decimals: int) -> Estimate:
        """By the normal approximation, with a subject's rows taken together."""
        rows, costs = self.rows, self.task.config.search.costs
        by_label = np.array([costs.false_positive, costs.false_negative] if costs else [1, 1])
        weight = np.ones(len(rows.y)) if rows.weight is None else rows.weight
        each = by_label[rows.y] * (decisions != rows.y)
        mean = float(np.average(each, weights=weight))
        strays = (each - mean) * weight / weight.sum()
        strays = strays if rows.subjects is None else pd.Series(strays).groupby(rows.subjects).sum().to_numpy()
        reach = float(ndtri(self.task.policy.confidence) * np.linalg.norm(strays))
        return _short(
            Estimate(value=mean, low=max(mean - reach, 0), high=mean + reach), decimals - int(np.log10(by_label.max()))
        )


def _short(found: Estimate, decimals: int = 4) -> Estimate:
    figures = {name: getattr(found, name) for name in Estimate.model_fields}
    return Estimate(**{name: round(value, decimals) for name, value in figures.items() if value is not None})


def _at_most_one(ratio: Estimate) -> Estimate:
    if (ratio.value or 0) <= 1:
        return _short(ratio)
    value, low, high = (1 / each if each else None for each in (ratio.value, ratio.high, ratio.low))
    return _short(Estimate(value=value, low=low or 0, high=high))
