"""A decision as it may be shared: small groups lose their figures, and rare names are replaced."""

import hashlib
import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property
from urllib.parse import unquote

from fairgate.gate.decision import Check, Comparison, Decision, Estimate, GroupResult
from fairgate.gate.wording import describe_conflict
from fairgate.metrics.catalogue import METRICS
from fairgate.policy.attribute import Attribute
from fairgate.privacy.cell_sums import TOTAL, Key, Size
from fairgate.privacy.cell_suppression import complements
from fairgate.privacy.names import RARE, is_named_by
from fairgate.privacy.public_records import (
    ConcealedGroup,
    SharedCheck,
    SharedDecision,
    amount_unit,
    joined_bands,
    joined_bins,
    rounded,
    rounded_metrics,
    rounding_step,
)
from fairgate.privacy.redaction import Name, Redactor
from fairgate.values import name_key

# What a check keeps when its figures go. A field that is not listed here is dropped.
_SAFE_CHECK_FIELDS = (
    "metric",
    "scope",
    "attribute",
    "class_",
    "min",
    "max",
    "evidence",
    "against_champion",
    "guard",
    "provisional",
    "within",
    "stratum",
)


def conceal(decision: Decision, min_group_size: int, named: Sequence[Attribute] = ()) -> SharedDecision:
    """A small group keeps its name only if one of the policy's attributes, `named`, mentions it."""
    return Disclosure(decision, min_group_size, named).share(decision)


class Disclosure:
    """What may be said about the groups of one set of rows. `round_all` leaves no figure exact."""

    def __init__(self, decision: Decision, fewest: int, named: Sequence[Attribute] = (), round_all: bool = False):
        self.fewest = fewest
        self._named = named
        self._groups = {_key(group): group for group in decision.groups}
        self._keys: dict[tuple[str | None, str | None], list[Key]] = {}
        for key, group in self._groups.items():
            self._keys.setdefault((group.attribute, group.group), []).append(key)

        sizes = {key: Size(group.rows, group.fewest_people) for key, group in self._groups.items()}
        one_table = [g for g in self._groups.values() if g.attribute == decision.groups[0].attribute]
        sizes[TOTAL] = Size(decision.rows, sum(group.fewest_people for group in one_table))
        self._small = {key for key, size in sizes.items() if size.people < fewest}
        judged = {key for check in decision.checks if check.scope in ("pair", "group") for key in self._behind(check)}

        def cost(key: Key) -> tuple[bool, bool, bool, int]:
            """Rounded first: intersections that no rule judges, then the total, and single attributes last."""
            return len(key) == 1, key in judged, key == TOTAL, sizes[key].people

        cheapest_first = {key: sizes[key] for key in sorted(sizes, key=cost)}
        self._inexact = self._small | (set(sizes) if round_all else complements(cheapest_first, fewest))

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

    @cached_property
    def redactor(self) -> Redactor:
        names = [
            Name(
                group.group or "unknown", self._renamed(group)[0] or "unknown", key in self._small, key in self._inexact
            )
            for key, group in self._groups.items()
        ]
        return Redactor(names, self.exact_totals)

    def is_exact(self, attribute: str | None, group: str | None) -> bool:
        return (attribute, group) in self._keys and self._inexact.isdisjoint(self._keys[attribute, group])

    def is_small(self, attribute: str | None, group: str | None) -> bool:
        """True also of a group that these rows do not hold."""
        return (attribute, group) not in self._keys or not self._small.isdisjoint(self._keys[attribute, group])

    def is_on_small(self, check: Check) -> bool:
        return not self._small.isdisjoint(self._behind(check))

    def name(self, attribute: str | None, group: str | None) -> str | None:
        if (attribute, group) in self._keys:
            return self._renamed(self._groups[self._keys[attribute, group][0]])[0]
        return group if self._policy_names(attribute or "", group) else RARE

    def about(self, count: int) -> int:
        """A count, to a step that is several times the largest small group."""
        step = 5 * max(self.fewest - 1, 1)
        return round(count / step) * step

    def total(self, count: int) -> int:
        """A count over all rows."""
        return count if self.exact_totals else self.about(count)

    def check_id(self, check: Check) -> str:
        actual = (check.group, check.reference)
        if self._pair(check) == actual:
            return check.id
        parts = check.id.split(":")
        places = [place for place, part in enumerate(parts) if unquote(part) in actual]
        names = [self.name(check.attribute, unquote(parts[place])) for place in places]
        for place, name in zip(places, self._pair(check) if len(places) == 2 else names, strict=True):
            parts[place] = name or ""
        return ":".join(parts)

    def share(self, decision: Decision, with_champion: bool = True) -> SharedDecision:
        """`decision` is the one that this was built from, or another on the same rows.

        Without `with_champion`, a lag behind the champion is withheld, since it gives the champion's figure away.
        """
        steps, unit = self._steps(decision), amount_unit(decision.cut_points)
        exact = [group for group in decision.groups if self.is_exact(group.attribute, group.group)]
        concealed = [self._concealed(g, steps) for g in decision.groups if not self.is_exact(g.attribute, g.group)]
        checks = [self._check(check, steps, check.against_champion and not with_champion) for check in decision.checks]
        # A conflict's figures are made from every group's base rate.
        touched = {group.attribute for group in concealed}
        dropped = {describe_conflict(conflict) for conflict in decision.conflicts if conflict.attribute in touched}
        return SharedDecision(
            verdict=decision.verdict,
            rows=self.total(decision.rows),
            confidence=decision.confidence,
            attempt=decision.attempt,
            task=decision.task,
            classes=decision.classes,
            cut_points=()
            if TOTAL in self._small
            else tuple(rounded(Estimate(value=cut), unit).value or 0 for cut in decision.cut_points),
            positive=decision.positive,
            favourable=decision.favourable,
            has_labels=decision.has_labels,
            has_predictions=decision.has_predictions,
            overall=decision.overall if self.exact_totals else rounded_metrics(decision.overall, steps[TOTAL]),
            groups=tuple(self._exact(group, unit) for group in exact),
            comparisons=tuple(item for item in decision.comparisons if self._inexact.isdisjoint(self._behind(item))),
            conflicts=tuple(conflict for conflict in decision.conflicts if conflict.attribute not in touched),
            notes=tuple(self.redactor.redact(note) for note in decision.notes if note not in dropped),
            # The gate's order would rank the small groups, by their figures or by their names.
            checks=tuple(sorted(checks, key=lambda check: check.id if check.figures == "withheld" else "")),
            concealed=tuple(sorted(concealed, key=lambda group: (group.group or "") if group.small else "")),
            min_group_size=self.fewest,
            exact_totals=self.exact_totals,
        )

    def _pair(self, check: Check) -> tuple[str | None, str | None]:
        """A rare group comes first, since the gate's order would show where its name falls in the alphabet."""
        group, reference = (self.name(check.attribute, name) for name in (check.group, check.reference))
        if reference != check.reference and group is not None and (group == check.group or str(reference) < group):
            return reference, group
        return group, reference

    def _policy_names(self, attribute: str, group: str | None) -> bool:
        return group is None or any(
            name_key(a.name) == name_key(attribute) and is_named_by(a, group) for a in self._named
        )

    def _renamed(self, group: GroupResult) -> tuple[str | None, tuple[str | None, ...]]:
        values = tuple(self._aliases.get(pair, pair[1]) for pair in zip(group.columns, group.values, strict=True))
        return group.group if values == group.values else " & ".join(filter(None, values)), values

    def _steps(self, decision: Decision) -> dict[Key, float]:
        members: dict[tuple[Key, str | None], list[GroupResult]] = defaultdict(list)
        for group in decision.groups:
            members[_key(group), group.class_].append(group)
            if group.attribute == decision.groups[0].attribute:
                members[TOTAL, group.class_].append(group)
        steps: dict[Key, float] = {}
        for (key, _), groups in members.items():
            step = math.inf if key in self._small else rounding_step(groups, self.fewest)
            steps[key] = max(step, steps.get(key, 0))
        return steps

    def _behind(self, item: Comparison) -> list[Key]:
        """The groups whose counts a figure is made from."""
        if item.scope == "overall":
            return [TOTAL]
        own = self._keys.get((item.attribute, item.group), [])
        if item.metric == "unknown_share":
            return own and [TOTAL, *own]
        if item.scope == "attribute":
            return [key for key, group in self._groups.items() if group.attribute == item.attribute]
        return own if item.reference is None else own + self._keys.get((item.attribute, item.reference), [])

    def _check(self, check: Check, steps: Mapping[Key, float], withhold: bool) -> SharedCheck:
        inexact = self._inexact.intersection(self._behind(check))
        withhold = withhold or bool(check.strata and check.strata.is_few)
        if not inexact and not withhold:
            return SharedCheck(**dict(check))
        step = math.inf if withhold or _is_in_own_units(check.metric) else max(steps[key] for key in inexact)
        group, reference = self._pair(check)
        strata = None
        if check.strata and math.isfinite(step):
            blurred = {
                "crude": rounded(check.strata.crude, step),
                "unmatched": round(check.strata.unmatched, 1),
                "customary": {},
            }
            strata = check.strata.model_copy(update=blurred)
        few = f"A group here has fewer than {self.fewest} people."
        return SharedCheck(
            **dict(rounded(check, step)),
            **{name: getattr(check, name) for name in _SAFE_CHECK_FIELDS},
            id=self.check_id(check),
            group=group,
            reference=reference,
            status=check.status,
            strata=strata,
            blocking=check.blocking,
            reason=few if inexact & self._small else check.reason,
            figures="withheld" if math.isinf(step) else "rounded",
        )

    def _exact(self, group: GroupResult, unit: float) -> GroupResult:
        # An intersection's bins are thin, and would give away those of its parents' other cells.
        bins = group.calibration if len(group.columns) == 1 else ()
        fewest = self.fewest * group.rows / group.people
        joined = {
            "calibration": joined_bins(bins, fewest, group.rows / group.people),
            "bands": joined_bands(group.bands, fewest, unit),
        }
        return group.model_copy(update=joined)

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
            metrics={} if small else rounded_metrics(group.metrics, steps[_key(group)]),
            excluded=group.excluded,
        )


def _is_in_own_units(metric: str) -> bool:
    """A count, or an amount such as dollars, which a step for rates would hardly round."""
    return metric == "rows" or (metric in METRICS and METRICS[metric].is_amount)


def _key(group: GroupResult) -> Key:
    return frozenset(zip(group.columns, group.values, strict=True))
