"""From a trial to its checks: the status of each, why, and what would settle it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy.special import ndtr, ndtri

from fairgate.gate.bound_rules import BoundRule
from fairgate.gate.checks.champion import lag
from fairgate.gate.checks.exact import judge_point
from fairgate.gate.checks.strata import MOST_UNMATCHED, Stratified
from fairgate.gate.decision import Bracket, Check, Estimate, Strata
from fairgate.gate.group_index import EVERYONE
from fairgate.gate.group_metrics import GroupMetrics, to_json_bounds
from fairgate.gate.sample_size import MOST_ROWS, about, fewest_rows
from fairgate.gate.status import FAIL, INCONCLUSIVE, STATUSES, judge
from fairgate.gate.wording import UNKNOWN
from fairgate.metrics.arrays import Flags, Floats, Integers
from fairgate.metrics.catalogue import PREDICTION_SPREAD
from fairgate.metrics.evaluation import evaluate
from fairgate.metrics.intervals import Interval
from fairgate.metrics.measures import Bounds, Measures
from fairgate.metrics.statistics import Input

MAX_GROUPS_IN_LISTED_PAIRS = 20
_ROWS_TO_TRUST_A_RATE = 30
_TO_SPARE = 2.5  # standard errors: rows are enough when a group that is treated like everyone would pass by so many

# Reasons reach cards, so none holds a figure.
_LACKING: dict[Input, str] = {
    "labels": "The data has no labels.",
    "predictions": "The data has no predictions.",
    "scores": "The data has no scores of a two-class model.",
    "probabilities": "The scores are not probabilities between 0 and 1.",
}
_ALONE = "There are not two groups to compare."
_CONSTANT = "The model gives every row the same prediction."
_CONSTANT_CLASS = "The model predicts this class for every row, or for none."
_SMALL = "There are too few rows to judge."
_UNDEFINED = "The figure is undefined: a rate behind it has no rows to count, or it is 0/0."
_NO_CHAMPION_FIGURE = "The figure is undefined for this model or for the champion."
_WIDE = "The interval reaches both sides of a limit."
_NEAR = "The value is so near a limit that more rows are unlikely to settle it."
_STRADDLES = (
    "The probabilities leave the figure in a range that reaches a limit, and more such rows will not narrow it. "
    "Collect the group itself for more people."
)
_NO_STRATA = "The data has no column of the strata."
_UNMATCHED = (
    "Most of the smaller group is in strata that lack the other, so a pooled figure would speak for few of them."
)
_SETTLED = "The strata nearly settle the outcome, so any model would look fair within them. Use another column."
_MANY = "The interval is outside the limits, but not by enough to rule out chance among so many checks."


def check_id(*parts: str | None) -> str:
    return ":".join(part.replace("%", "%25").replace(":", "%3A") for part in parts if part)


@dataclass(frozen=True, eq=False)
class RuleEvaluator:
    bound_rule: BoundRule
    measured: GroupMetrics
    champion: Bounds | None
    tests: int  # in the whole decision

    def checks(self) -> list[Check]:
        """The worst comes first."""
        bound_rule = self.bound_rule
        checks = [self._nothing_to_compare()] if bound_rule.lacks_groups and not bound_rule.guard else []
        if not len(bound_rule.members):
            return checks
        return checks + (self._failed_strata() if self._strata and not bound_rule.guard else []) + self._judged()

    def notes(self) -> Iterator[str]:
        yield from self._strata.notes() if self._strata else ()

    @cached_property
    def _strata(self) -> Stratified | None:
        return Stratified.of(self.measured, self.bound_rule) if self.bound_rule.rule.within else None

    @cached_property
    def _figures(self) -> tuple[Measures, Integers]:
        """The measures that the checks are made from, and each check's places in them."""
        members = self.bound_rule.members
        if not self._strata:
            return self.measured.measures, members
        return self._strata.pooled(members), np.arange(members.size).reshape(members.shape)

    def by_stratum(self) -> tuple[Integers, list[str], Callable[[float], Interval]]:
        """Of each comparison in a stratum that is large enough: its row of the members, its stratum, its bounds."""
        assert self._strata
        pair, stratum, measures = self._strata.apart(self.bound_rule.members)
        bounds = partial(evaluate, self.bound_rule.metric, measures, np.arange(2 * len(pair)).reshape(-1, 2))
        return pair, [self._strata.names[place] for place in stratum], bounds

    def _failed_strata(self) -> list[Check]:
        """A pooled figure can hide a stratum, or let two cancel. These have their own budget of false failures."""
        bound_rule, measured = self.bound_rule, self.measured
        assert self._strata
        pair, names, bounds = self.by_stratum()
        interval, status = judge(bounds, bound_rule.limits, measured.alpha, self.tests * len(self._strata.names))
        failed = np.flatnonzero(status == FAIL)
        failed = failed[np.argsort(bound_rule.limits.room(interval.value[failed]))]
        checks = []
        for row, (value, low, high) in zip(failed, to_json_bounds(interval.at(failed)), strict=True):
            places, name = bound_rule.members[pair[row]].tolist(), names[row]
            group, reference = (measured.group_index.groups[place].name for place in places)
            about = {"group": group, "reference": reference, "stratum": name, "value": value, "low": low, "high": high}
            identity = f"{self._id(self._named(places, None))}:{check_id(name)}"
            checks.append(Check(id=identity, scope="pair", status="fail", **self._terms(), **about))
        return checks

    def _terms(self) -> dict[str, Any]:
        """What all of the rule's checks say alike."""
        bound_rule = self.bound_rule
        return {
            "metric": bound_rule.metric.name,
            "attribute": bound_rule.partition.name or None,
            "class_": self.measured.class_,
            "against_champion": bound_rule.against_champion,
            "within": bound_rule.rule.within,
            **bound_rule.limits._asdict(),
        }

    def _behind_pooled(self) -> list[Strata | None]:
        bound_rule, measured = self.bound_rule, self.measured
        if not self._strata:
            return [None] * len(bound_rule.members)
        crude = to_json_bounds(evaluate(bound_rule.metric, measured.measures, bound_rule.members, measured.alpha))
        return [
            Strata(
                crude=Estimate(value=value, low=low, high=high),
                compared=compared,
                thin=thin,
                is_few=bool(is_few),
                unmatched=round(share, 3),
                customary=customary,
            )
            for (value, low, high), customary, compared, thin, is_few, share in zip(
                crude,
                self._strata.customary(bound_rule.metric, bound_rule.members),
                *self._strata.coverage(bound_rule.members),
                strict=True,
            )
        ]

    def _judged(self) -> list[Check]:
        bound_rule, measured, members = self.bound_rule, self.measured, self.bound_rule.members
        interval, status = judge(self.bounds, bound_rule.limits, measured.alpha, self.tests)
        unknown = members[:, 0] == next(iter(bound_rule.partition.unknown), -1)
        # A handful of unknown rows must not fail a model by chance, so they are always judged by their interval.
        on_point = ~unknown & (bound_rule.rule.evidence == "point")
        if on_point.any():
            metric = None if bound_rule.against_champion else bound_rule.metric
            status = np.where(
                on_point, judge_point(metric, measured, members, interval.value, bound_rule.limits), status
            )
        strata = self._behind_pooled()
        is_settled = bool(self._strata and self._strata.settles_outcome and bound_rule.metric.follows_decisions)
        is_sliver = np.array([bool(each and each.unmatched > MOST_UNMATCHED) for each in strata]) | is_settled
        status = np.where(is_sliver & (status != FAIL), INCONCLUSIVE, status)
        provisional = self._provisional() & ~bound_rule.limits.shut_out(interval)  # which is no want of rows
        blocking = ~unknown & ~provisional & self._can_block()
        in_logs = bound_rule.metric.is_ratio and not bound_rule.against_champion
        room = np.nan_to_num(bound_rule.limits.room(interval.value, in_logs), nan=-np.inf)
        order: Integers = np.lexsort((room, ~blocking, -status))
        if bound_rule.guard and not bound_rule.against_champion and not len(order := order[status[order] == FAIL]):
            return []
        order, owners = self._listed(order, unknown)
        members, interval, status, blocking = members[order], interval.at(order), status[order], blocking[order]
        is_open = (status == INCONCLUSIVE) & (blocking | provisional[order]) & ~is_sliver[order]
        needed = self._rows_needed(order, interval.value, is_open)
        outside, brackets = bound_rule.limits.shut_out(interval), self._brackets(members)
        checks = []
        for row, (value, low, high) in enumerate(to_json_bounds(interval)):
            places = members[row].tolist()
            names = [measured.group_index.groups[place].name for place in places]
            undefined, reason = np.isnan(interval.value[row]), None
            if status[row] == INCONCLUSIVE:
                reason = self._reason(places, undefined, outside[row], settles=row in needed or not blocking[row])
                if is_sliver[order[row]] and reason != _SMALL:
                    reason = _SETTLED if is_settled else _UNMATCHED
                reason = _STRADDLES if reason == _NEAR and brackets[row] else reason
            checks.append(
                Check(
                    id=self._id(self._named(places, None if owners is None else owners[row])),
                    scope=bound_rule.scope,
                    group=names[0] if bound_rule.scope in ("pair", "group") else None,
                    reference=names[-1] if len(names) > 1 else None,
                    value=value,
                    low=None if undefined else low,
                    high=None if undefined else high,
                    evidence="point" if on_point[order[row]] else "interval",
                    strata=strata[order[row]],
                    bracket=brackets[row],
                    guard=bound_rule.guard,
                    provisional=bool(provisional[order[row]]),
                    status=STATUSES[status[row]],
                    blocking=bool(blocking[row]),
                    reason=reason,
                    rows_needed=needed.get(row, {}),
                    **self._terms(),
                )
            )
        return checks

    def bounds(self, alpha: float) -> Interval:
        bound_rule = self.bound_rule
        if self._lacks_strata:
            return Interval(*np.full((3, len(bound_rule.members)), np.nan))
        if bound_rule.against_champion and self.champion is not None:
            return lag(bound_rule.metric, self.measured, self.champion, bound_rule.members, alpha)
        return evaluate(bound_rule.metric, *self._figures, alpha)

    @property
    def _lacks_strata(self) -> bool:
        return bool(self.bound_rule.rule.within and not self._strata)

    def _provisional(self) -> Flags:
        """The mark excuses only a want of rows: a group that is large enough must pass like any other."""
        bound_rule, measured = self.bound_rule, self.measured
        marked = np.asarray(np.isin(bound_rule.members, bound_rule.partition.provisional).any(axis=1))
        if marked.any() and not bound_rule.against_champion:
            alike, alpha = measured.measures.like(EVERYONE), float(ndtr(ndtri(measured.alpha) - _TO_SPARE))
            marked[marked] = ~bound_rule.limits.hold(
                evaluate(bound_rule.metric, alike, bound_rule.members[marked], alpha)
            )
        return marked & (not bound_rule.guard)

    def _listed(self, order: Integers, unknown: Flags) -> tuple[Integers, Integers | None]:
        """Where there are too many pairs to list, each is charged to its smaller group, whose worst stands for all."""
        bound_rule = self.bound_rule
        if bound_rule.partition.reference is not None:
            return order, None
        if bound_rule.scope == "attribute":
            return order[:1], None
        if bound_rule.scope != "pair" or len(bound_rule.partition.gated) <= MAX_GROUPS_IN_LISTED_PAIRS:
            return order, None
        first, second = bound_rule.members[order].T
        rows = self.measured.measures.rows
        smaller = (rows[first] < rows[second]) | ((rows[first] == rows[second]) & (first < second))
        owners = np.where(smaller | unknown[order], first, second)
        worst = np.sort(np.unique(owners, return_index=True)[1])
        return order[worst], owners[worst]

    def _named(self, places: list[int], owner: int | None) -> list[str]:
        if self.bound_rule.scope in ("overall", "attribute"):
            return []
        return [
            self.measured.group_index.groups[place].name or UNKNOWN for place in (places if owner is None else [owner])
        ]

    def _id(self, groups: list[str]) -> str:
        bound_rule = self.bound_rule
        name = "above_chance" if self._is_above_chance else bound_rule.metric.name
        champion = "champion" if bound_rule.against_champion else None
        return check_id(
            name,
            bound_rule.partition.name,
            *groups,
            self.measured.class_,
            champion,
            bound_rule.rule.within and f"within {bound_rule.rule.within}",
            "guard" if bound_rule.guard else None,
        )

    def _nothing_to_compare(self) -> Check:
        return Check(id=self._id([]), scope="attribute", status="inconclusive", reason=_ALONE, **self._terms())

    @property
    def _is_above_chance(self) -> bool:
        return self.bound_rule.rule == self.measured.policy.above_chance

    def _brackets(self, members: Integers) -> list[Bracket | None]:
        bound_rule, measured = self.bound_rule, self.measured
        if bound_rule.against_champion or not measured.group_index.is_probable(bound_rule.partition):
            return [None] * len(members)
        ends = (
            to_json_bounds(evaluate(bound_rule.metric, end, members, measured.alpha)) for end in measured.measures.ends
        )
        return [Bracket(linear=linear[0], weighted=weighted[0]) for linear, weighted in zip(*ends, strict=True)]

    def _is_constant(self) -> bool:
        measures = self.measured.measures
        if measures.moments:
            return not measures.moments(PREDICTION_SPREAD).value[EVERYONE]
        return float(measures.rate(measures.outcome).value[EVERYONE]) in (0.0, 1.0)

    def _can_block(self) -> bool:
        """Accuracy is excused only when it cannot be measured, no rule asks for what is missing, and outcomes vary."""
        measured = self.measured
        if self.bound_rule.guard:
            return False
        if not self._is_above_chance or not measured.lacks(self.bound_rule.metric) or self._is_constant():
            return True
        return any(measured.lacks(measured.policy.metric(rule.metric)) for rule in measured.policy.rules)

    def _reason(self, places: list[int], undefined: bool, outside: bool, settles: bool) -> str:
        measured = self.measured
        if self._is_constant() and "predictions" in measured.inputs and (undefined or self._is_above_chance):
            return _CONSTANT if measured.class_ is None else _CONSTANT_CLASS
        if self._lacks_strata:
            return _NO_STRATA
        if lacking := measured.lacks(self.bound_rule.metric):
            return _LACKING[lacking]
        # Even "it has no positives" would say too much about a group that cards hide.
        if measured.people[places].min() < measured.policy.card.min_group_size or self.bound_rule.metric.name == "rows":
            return _SMALL
        if undefined:
            return _NO_CHAMPION_FIGURE if self.bound_rule.against_champion else _UNDEFINED
        if outside:
            return _MANY
        return _WIDE if settles or self.bound_rule.against_champion else _NEAR

    def _rows_needed(self, order: Integers, value: Floats, open_: Flags) -> dict[int, dict[str, int]]:
        """The smaller groups are topped up to one size, with their rates held as they are."""
        bound_rule, measured = self.bound_rule, self.measured
        if not open_.any() or bound_rule.against_champion or measured.lacks(bound_rule.metric) or self._lacks_strata:
            return {}
        measures, own = self._figures
        members, own = bound_rule.members[order[open_]], own[order[open_]]
        rows = measures.rows[own]
        # A tiny group's own rates are noise, so its check is sized for groups that resemble the rows as a whole.
        guessed = np.isnan(value[open_]) | (rows.min(axis=1) < _ROWS_TO_TRUST_A_RATE)
        like = (own if self._strata else np.where(guessed[:, None], EVERYONE, own)).ravel()
        places = np.arange(members.size).reshape(members.shape)

        def settled(size: Floats) -> Flags:
            grown = measures.resized(like, np.maximum(rows, size[:, None]).ravel())
            _, status = judge(
                lambda alpha: evaluate(bound_rule.metric, grown, places, alpha),
                bound_rule.limits,
                measured.alpha,
                self.tests,
            )
            return np.asarray(status != INCONCLUSIVE)

        most = np.minimum(np.maximum(1000 * rows.max(axis=1), 1e6), MOST_ROWS)
        extra = fewest_rows(settled, rows.min(axis=1), most)[:, None] - rows
        names = [group.name or UNKNOWN for group in measured.group_index.groups]
        needed = {
            int(row): {names[place]: about(more) for place, more in zip(groups, extras, strict=True) if more > 0}
            for row, groups, extras in zip(np.flatnonzero(open_), members.tolist(), extra.tolist(), strict=True)
        }
        return {row: by_group for row, by_group in needed.items() if by_group}
