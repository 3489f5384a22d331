"""A decision as it may be shared: small groups lose their figures, and rare names are replaced."""

import hashlib
import math
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Literal

from pydantic import Field

from fairgate.gate.decision import CalibrationBin, Check, Comparison, Decision, Estimate, GroupResult
from fairgate.gate.policy import Attribute, name_key
from fairgate.gate.redaction import Name, Redactor
from fairgate.gate.suppression import TOTAL, Key, complements
from fairgate.schema import Record

# Each further rounded figure narrows down the counts behind it, so only these are given.
_ROUNDED_METRICS = ("selection_rate", "true_positive_rate", "false_positive_rate", "balanced_accuracy")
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
    """`groups` holds only the groups whose figures are exact."""

    checks: tuple[SharedCheck, ...]
    concealed: tuple[ConcealedGroup, ...] = ()
    min_group_size: int
    exact_totals: bool = True  # if not, `rows` and `overall` are rounded


def conceal(decision: Decision, min_group_size: int, named: Sequence[Attribute] = ()) -> SharedDecision:
    """A small group keeps its name only if one of the policy's attributes, `named`, mentions it."""
    return Disclosure(decision, min_group_size, named).share(decision)


class Disclosure:
    """What may be said about the groups of one set of rows. `round_all` leaves no figure exact."""

    def __init__(self, decision: Decision, fewest: int, named: Sequence[Attribute] = (), round_all: bool = False):
        self.fewest = fewest
        self._named = {(name_key(attribute.name), name_key(name)) for attribute in named for name in _names(attribute)}
        self._groups = {_key(group): group for group in decision.groups}
        self._keys: dict[tuple[str | None, str | None], list[Key]] = {}
        for key, group in self._groups.items():
            self._keys.setdefault((group.attribute, group.group), []).append(key)

        people = {key: group.people for key, group in self._groups.items()}
        people[TOTAL] = sum(group.people for group in self._first_table(decision))
        checked = {(check.attribute, name) for check in decision.checks for name in (check.group, check.reference)}
        gated = {key for label in checked for key in self._keys.get(label, ())}
        # Round what matters least to a verdict: reported intersections, then the total, then judged groups.
        order = sorted(
            people, key=lambda key: (len(key) == 1, key in gated, not key, people[key], str(sorted(map(str, key))))
        )
        self._small = {key for key in people if people[key] < fewest}
        self._inexact = self._small | (set(people) if round_all else complements(people, fewest, order))

        rare = [pair for key in self._small if len(key) == 1 for pair in key if not self._policy_names(*pair)]
        # Numbered in an order that says nothing of a name's spelling or a group's size.
        rare.sort(key=lambda pair: hashlib.sha256(str(pair).encode()).digest())
        self._aliases = {pair: f"rare group {number}" for number, pair in enumerate(rare, 1)}

    @property
    def exact_totals(self) -> bool:
        return TOTAL not in self._inexact

    @property
    def conceals_any(self) -> bool:
        return bool(self._inexact)

    def is_exact(self, attribute: str | None, group: str | None) -> bool:
        """False for a group that these rows do not hold, since it may be a small one."""
        return (attribute, group) in self._keys and self._inexact.isdisjoint(self._keys[attribute, group])

    def is_small(self, attribute: str | None, group: str | None) -> bool:
        return (attribute, group) not in self._keys or not self._small.isdisjoint(self._keys[attribute, group])

    def name(self, attribute: str | None, group: str | None) -> str | None:
        if (attribute, group) in self._keys:
            return self._renamed(self._groups[self._keys[attribute, group][0]])[0]
        return group if group is None or self._policy_names(attribute or "", group) else "a rare group"

    def about(self, count: int) -> int:
        """A count, to a step that is several times the largest small group."""
        step = 5 * max(self.fewest - 1, 1)
        return round(count / step) * step

    def total(self, count: int) -> int:
        """A count over all rows."""
        return count if self.exact_totals else self.about(count)

    @cached_property
    def redactor(self) -> Redactor:
        names = [
            Name(
                group.group or "unknown", self._renamed(group)[0] or "unknown", key in self._small, key in self._inexact
            )
            for key, group in self._groups.items()
        ]
        return Redactor(names, self.exact_totals)

    def share(self, decision: Decision) -> SharedDecision:
        """`decision` is the one that this was built from, or another on the same rows."""
        exact = [group for group in decision.groups if self.is_exact(group.attribute, group.group)]
        others = [group for group in decision.groups if not self.is_exact(group.attribute, group.group)]
        steps = self._steps(decision)
        checks = [self._check(check, steps) for check in decision.checks]
        return SharedDecision(
            verdict=decision.verdict,
            rows=self.total(decision.rows),
            confidence=decision.confidence,
            attempt=decision.attempt,
            classes=decision.classes,
            positive=decision.positive,
            favourable=decision.favourable,
            overall=decision.overall if self.exact_totals else _rounded_metrics(decision.overall, steps[TOTAL]),
            groups=tuple(group.model_copy(update={"calibration": self._bins(group)}) for group in exact),
            concealed=tuple(sorted((self._concealed(group, steps) for group in others), key=_display_order)),
            comparisons=tuple(item for item in decision.comparisons if self._inexact.isdisjoint(self._behind(item))),
            # The gate's order may follow a group's size or spelling.
            checks=tuple(sorted(checks, key=lambda check: check.id if check.figures == "withheld" else "")),
            notes=tuple(map(self.redactor.redact, decision.notes)),
            min_group_size=self.fewest,
            exact_totals=self.exact_totals,
        )

    def check_id(self, check: Check) -> str:
        names = [self.name(check.attribute, name) for name in (check.group, check.reference)]
        if names == [check.group, check.reference]:
            return check.id
        return ":".join(filter(None, [check.metric, check.attribute, *names, check.class_]))

    def _policy_names(self, attribute: str, group: str | None) -> bool:
        return group is None or (name_key(attribute), name_key(group)) in self._named

    @staticmethod
    def _first_table(decision: Decision) -> list[GroupResult]:
        first = decision.groups[:1]
        return [g for g in decision.groups if (g.attribute, g.class_) == (first[0].attribute, first[0].class_)]

    def _renamed(self, group: GroupResult) -> tuple[str | None, tuple[str | None, ...]]:
        values = tuple(self._aliases.get(pair, pair[1]) for pair in zip(group.columns, group.values, strict=True))
        return group.group if values == group.values else " & ".join(value or "unknown" for value in values), values

    def _steps(self, decision: Decision) -> dict[Key, float]:
        """For each group, the finest step that a whole small group cannot cross. Infinite where none will do."""
        members: dict[Key, list[list[GroupResult]]] = {TOTAL: []}
        for group in decision.groups:
            members.setdefault(_key(group), []).append([group])
        attribute = decision.groups[0].attribute if decision.groups else None
        for class_ in {group.class_ for group in decision.groups}:
            members[TOTAL].append([g for g in decision.groups if (g.attribute, g.class_) == (attribute, class_)])
        bases = {key: min(map(_smallest_base, by_class), default=0) for key, by_class in members.items()}
        return {key: next((s for s in _STEPS if s * base >= self.fewest), math.inf) for key, base in bases.items()}

    def _behind(self, item: Comparison) -> list[Key]:
        """The groups whose counts a figure is made from."""
        if item.reference is not None:
            return [key for name in (item.group, item.reference) for key in self._keys.get((item.attribute, name), ())]
        if item.attribute is None:
            return [TOTAL]
        if item.group is not None or item.metric == "unknown_share":
            return [TOTAL, *self._keys.get((item.attribute, item.group), ())]
        return [TOTAL, *(key for key, group in self._groups.items() if group.attribute == item.attribute)]

    def _check(self, check: Check, steps: Mapping[Key, float]) -> SharedCheck:
        inexact = self._inexact.intersection(self._behind(check))
        if not inexact:
            return SharedCheck(**dict(check) | {"reason": check.reason and self.redactor.redact(check.reason)})
        step = math.inf if inexact & self._small else max(steps[key] for key in inexact)
        few = f"A group here has fewer than {self.fewest} people."
        return SharedCheck(
            **dict(_rounded(check, step)),
            id=self.check_id(check),
            metric=check.metric,
            attribute=check.attribute,
            group=self.name(check.attribute, check.group),
            reference=self.name(check.attribute, check.reference),
            class_=check.class_,
            min=check.min,
            max=check.max,
            status=check.status,
            blocking=check.blocking,
            reason=few if inexact & self._small else None,
            figures="withheld" if math.isinf(step) else "rounded",
        )

    def _concealed(self, group: GroupResult, steps: Mapping[Key, float]) -> ConcealedGroup:
        small = self.is_small(group.attribute, group.group)
        name, values = self._renamed(group)
        return ConcealedGroup(
            attribute=group.attribute,
            group=name,
            columns=group.columns,
            values=values,
            class_=group.class_,
            small=small,
            about_rows=None if small else self.about(group.rows) or None,
            metrics={} if small else _rounded_metrics(group.metrics, steps[_key(group)]),
            excluded=group.excluded,
        )

    def _bins(self, group: GroupResult) -> tuple[CalibrationBin, ...]:
        """Thin bins are joined to their neighbours: one dropped instead would follow by subtraction."""
        if len(group.columns) > 1:
            return ()
        needed = self.fewest * group.rows / group.people
        runs: list[list[CalibrationBin]] = [[]]
        for item in group.calibration:
            runs[-1].append(item)
            if sum(member.rows for member in runs[-1]) >= needed:
                runs.append([])
        rest = runs.pop()
        if runs:
            runs[-1] += rest
        return tuple(map(_joined, runs))


def _key(group: GroupResult) -> Key:
    return frozenset(zip(group.columns, group.values, strict=True))


def _display_order(group: ConcealedGroup) -> tuple[str, bool, str]:
    return group.attribute, group.small, group.group or ""


def _names(attribute: Attribute) -> Iterable[str]:
    yield from (*attribute.expected, *attribute.bin_names(), *(entry.group for entry in attribute.exclude))
    yield from (name for merge in attribute.merge for name in (*merge.groups, merge.into))
    if attribute.reference is not None:
        yield attribute.reference


def _smallest_base(groups: Sequence[GroupResult]) -> int:
    """The fewest rows that any rounded rate or ratio of these groups, taken together, rests on."""
    rows, selected = sum(g.rows for g in groups), sum(g.selected for g in groups)
    labelled = [sum(g.tp + g.fn for g in groups), sum(g.fp + g.tn for g in groups)]
    return min(selected, rows - selected, *(labelled if any(labelled) else [rows]))


def _rounded(estimate: Estimate, step: float) -> Estimate:
    """The interval is rounded outwards, so it holds the exact one."""
    if math.isinf(step):
        return Estimate()
    ways = {"value": round, "low": math.floor, "high": math.ceil}
    figures = {name: getattr(estimate, name) for name in ways}
    return Estimate(
        **{name: None if x is None else round(ways[name](x / step) * step, 2) for name, x in figures.items()}
    )


def _rounded_metrics(metrics: Mapping[str, Estimate], step: float) -> dict[str, Estimate]:
    return {name: _rounded(metrics[name], step) for name in _ROUNDED_METRICS if name in metrics and step < math.inf}


def _joined(bins: Sequence[CalibrationBin]) -> CalibrationBin:
    rows = sum(item.rows for item in bins)
    score = round(sum(item.rows * item.mean_score for item in bins) / rows, 2)
    if len(bins) == 1:
        return CalibrationBin(rows=rows, mean_score=score, observed=bins[0].observed)
    observed = sum(item.rows * (item.observed.value or 0) for item in bins) / rows
    return CalibrationBin(rows=rows, mean_score=score, observed=Estimate(value=observed))
