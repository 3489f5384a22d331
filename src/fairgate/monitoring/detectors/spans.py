"""Checks that are no sum of rates, judged by the gate's own intervals on the latest day, four days, sixteen and so on.

Each look at a span has its own part of the false-alarm budget, so the bound holds however the looks overlap.
"""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from fairgate.gate import Evidence
from fairgate.gate.bound_rules import BoundRule
from fairgate.gate.checks.rules import RuleEvaluator
from fairgate.gate.group_index import GroupIndex
from fairgate.gate.group_metrics import GroupMetrics, measure
from fairgate.gate.notes import on_probabilities
from fairgate.metrics.intervals import Interval
from fairgate.monitoring.detectors.context import DetectorContext
from fairgate.monitoring.identity import key_of
from fairgate.monitoring.ingest.cache import Store
from fairgate.monitoring.ingest.windows import DAY, YEAR

_LEVELS = ((1, 1), (4, 2), (16, 4), (64, 8), (256, 32))  # a span's length, and how often it is looked at


class Look(NamedTuple):
    since: int
    until: int
    share: float  # of one window's budget


@dataclass(frozen=True, eq=False)
class Check:
    """A rule on one of its rows of members, for one of the classes that are judged."""

    bound_rule: BoundRule
    row: int
    class_place: int
    stratum: str | None = None


class Spans:
    def __init__(self, context: DetectorContext, evidence: Evidence, group_index: GroupIndex) -> None:
        self._context, self._group_index, self._pooled = context, group_index, evidence.by_window()
        self._measured = lru_cache(128)(self._measure)
        self._bounds = lru_cache(1024)(self._rule_bounds)

    def figure(self, check: Check, since: int, until: int, alpha: float = 0.025) -> Interval:
        """Over these windows, both included."""
        rows, bounds = self._bounds(check.bound_rule, check.class_place, since, until, alpha)
        key = check.row, check.stratum
        return bounds.at(np.array([rows[key]])) if key in rows else Interval(*np.full((3, 1), np.nan))

    def crude(self, check: Check, since: int, until: int) -> float:
        """The figure with its strata ignored."""
        plain = replace(check.bound_rule, rule=check.bound_rule.rule.model_copy(update={"within": None}))
        return float(self.figure(replace(check, bound_rule=plain), since, until).value[0])

    def notes(self, bound_rules: Sequence[BoundRule]) -> list[str]:
        """The gate's, on strata and on probabilities."""
        found: list[str] = []
        for measured in self._measured(0, len(self._context.history) - 1)[:1]:
            found += [note for each in bound_rules for note in RuleEvaluator(each, measured, None, 1).notes()]
            found += on_probabilities(measured)
        return list(dict.fromkeys(found))

    def looks(self) -> Iterator[Look]:
        history = self._context.history
        unit, numbers = max(int(DAY // history.window.seconds), 1), history.numbers
        levels = [each for each in _LEVELS if each[0] == 1 or each[0] * unit * history.window.seconds < 1.5 * YEAR]
        for slot in range(len(history)):
            shares: dict[int, float] = {}
            for length, stride in ((length * unit, stride * unit) for length, stride in levels):
                if not slot or numbers[slot] // stride > numbers[slot - 1] // stride:
                    since = int(np.searchsorted(numbers, numbers[slot] - length, side="right"))
                    shares[since] = shares.get(since, 0) + stride / len(levels)
            yield from (Look(since, slot, share) for since, share in shares.items())

    def outside(
        self, rules: Sequence[tuple[BoundRule, int]], look: Look, alpha: float, store: Store
    ) -> list[tuple[int, int, str | None, int]]:
        """What is shown to be past a limit: the rule's place, the row, any stratum, and 1 for a lower limit or -1."""
        evidence = self._pooled(look.since, look.until)
        content = hashlib.sha256(
            b"".join(np.asarray(each, np.float32).tobytes() for each in evidence.arrays().values())
        )
        terms = self._context.policy.digest(), evidence.cells, evidence.stratum_cells, len(rules), alpha
        if (found := store.get(key := key_of("span", terms, content.hexdigest()))) is None:
            found = []
            for place, (bound_rule, class_place) in enumerate(rules):
                rows, bounds = self._bounds(bound_rule, class_place, look.since, look.until, alpha)
                is_outside, least = bound_rule.limits.shut_out(bounds), bound_rule.limits.ends[0]
                found += [
                    (place, *each, 1 if bounds.high[at] < least else -1) for each, at in rows.items() if is_outside[at]
                ]
            store.put_later({key: found})
        return list(map(tuple, found))

    def _measure(self, since: int, until: int) -> list[GroupMetrics]:
        evidence = self._pooled(since, until)
        has_rows = evidence.has_predictions
        return measure(evidence, self._context.policy, group_index=self._group_index) if has_rows else []

    def _rule_bounds(
        self, bound_rule: BoundRule, class_place: int, since: int, until: int, alpha: float
    ) -> tuple[dict[tuple[int, str | None], int], Interval]:
        """With the place of each (row, stratum) in them. A rule's strata share half of its chance of a false alarm."""
        if not (measured := self._measured(since, until)):
            return {}, Interval(*np.zeros((3, 0)))
        evaluator = RuleEvaluator(bound_rule, measured[class_place], None, 1)
        keys: list[Any] = [(row, None) for row in range(len(bound_rule.members))]
        parts = [evaluator.bounds(alpha / (1 + bool(bound_rule.rule.within)))]
        if bound_rule.rule.within:
            rows, names, bounds = evaluator.by_stratum()
            keys += zip(rows.tolist(), names, strict=True)
            parts.append(bounds(alpha / 2 / max(len(set(names)), 1)))
        return {key: place for place, key in enumerate(keys)}, Interval(*map(np.concatenate, zip(*parts, strict=True)))
