"""A metric: statistics of single groups, and how they are contrasted. All else about it follows from those."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from math import inf, isclose, isfinite
from operator import sub, truediv
from typing import Any, Literal

from fairgate.metrics.linear import Constraint, Fractional, Linear, constraint
from fairgate.metrics.statistics import Amount, Favourable, Input, Proportion, Proportions, Statistic

Scope = Literal["pair", "group", "attribute", "overall"]
TaskName = Literal["classification", "regression"]


@dataclass(frozen=True)
class Contrast:
    """How a group's statistic is set against the reference's."""

    formula: Callable[[Any, Any], Any]  # in plain arithmetic, and monotone in each argument
    range: tuple[float, float]
    meaning: str  # with a {} for each statistic
    pool: Callable[[Iterable[Any]], Any] | None = None  # `max` or `sum`, of several gaps without their signs

    @property
    def is_ratio(self) -> bool:
        return self.formula is truediv

    def mirrors(self, least: float, most: float) -> bool:
        """Whether a pair meets these limits whichever of the two is the reference."""
        if self.is_ratio:
            return isclose(least * most, 1, rel_tol=1e-12)
        return least == -most and isclose(self.formula(0.3, 0.6), -self.formula(0.6, 0.3))


RATIO = Contrast(truediv, (0, inf), "For one group divided by the other: {}. At 1 they are alike.")
DIFFERENCE = Contrast(sub, (-1, 1), "For one group minus the other: {}. At 0 they are alike.")


@dataclass(frozen=True)
class Metric:
    name: str
    parts: tuple[Statistic, ...]  # several only where the contrast pools them
    contrast: Contrast | None  # None for a metric of single groups
    scope: Scope
    ideal: float | None  # None where no value makes one model better than another
    range: tuple[float, float]
    title: str
    unit: Statistic | None = None  # what the figure is divided by
    tasks: tuple[TaskName, ...] = ("classification",)

    @cached_property
    def needs(self) -> tuple[Input, ...]:
        return tuple(dict.fromkeys(need for part in self.parts for need in part.needs))

    @property
    def parity(self) -> float:
        """Its value where groups are alike."""
        return float(self.contrast.formula(0.5, 0.5)) if self.contrast else 0.0

    @property
    def follows_decisions(self) -> bool:
        """Whether another cut-off would move it."""
        return "predictions" in self.needs or any(isinstance(p, Favourable) and not p.of for p in self.parts)

    @property
    def is_ratio(self) -> bool:
        return self.contrast is not None and self.contrast.is_ratio

    @property
    def is_amount(self) -> bool:
        """Whether it is in the label's own units."""
        return isinstance(self.parts[0], Amount) and not (self.unit or self.is_ratio)

    @property
    def pool(self) -> Callable[[Iterable[Any]], Any] | None:
        return self.contrast.pool if self.contrast else None

    @property
    def meaning(self) -> str:
        return (self.contrast.meaning if self.contrast else "This is {}.").format(*(p.meaning for p in self.parts))

    def value(self, members: Sequence[Proportions]) -> Any:
        """For a group, or for groups and last their reference. TypeError if it is not made of proportions."""
        values = [[part.value(member) for member in members] for part in self.parts]
        if self.contrast is None:
            return values[0][0]
        gaps = [self.contrast.formula(value, of_part[-1]) for of_part in values for value in of_part[:-1]]
        return self.pool(map(abs, gaps)) if self.pool else gaps[0]

    def terms(self, least: float | None, most: float | None) -> Iterator[tuple["Metric", float | None, float | None]]:
        """Metrics and limits that together say the same. The largest of some gaps is in bounds when each gap is."""
        if self.pool is max and most is not None and len(self.parts) > 1:
            yield from ((between(self.name, DIFFERENCE, part), -most, most) for part in self.parts)
        else:
            yield self, least, most

    def constraints(self, least: float | None, most: float | None, positive_is_favourable: bool) -> list[Constraint]:
        """The limits as forms in each (member, proportion). Empty where they are not linear in those."""
        members = [Proportions(partial(_term, at), positive_is_favourable) for at in range(1 + bool(self.contrast))]
        found = []
        for sign in (1, -1):
            for metric, *limits in self.terms(least, most):
                limit, end = limits[sign < 0], metric.range[sign < 0]
                if limit is not None and isfinite(limit) and sign * limit > sign * end:
                    try:
                        form: Linear | Fractional = metric.value(members)
                    except TypeError:
                        return []
                    found.append(constraint(form, limit, sign))
        return found

    def on(self, *parts: Statistic) -> "Metric":
        return replace(self, parts=parts)


def _term(member: int, proportion: Proportion) -> Linear:
    return Linear({(member, proportion): 1})


def single(
    name: str, part: Statistic, ideal: float | None, title: str = "", span: tuple[float, float] = (0, 1)
) -> Metric:
    return Metric(name, (part,), None, "group", ideal, span, title or name.replace("_", " "))


def between(name: str, contrast: Contrast, *parts: Statistic, title: str = "") -> Metric:
    scope: Scope = "attribute" if contrast.pool is sum else "pair"
    metric = Metric(name, parts, contrast, scope, None, contrast.range, title or name.replace("_", " "))
    return metric if metric.needs == ("labels",) else replace(metric, ideal=metric.parity)
