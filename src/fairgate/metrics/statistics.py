"""What can be measured in a single group: proportions of its rows, and expressions made of those."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from fairgate.metrics.outcomes import FN, JUDGED, NEGATIVE, POSITIVE, SELECTED, TN, UNLABELLED_PASSED_OVER

Input = Literal["labels", "predictions", "scores", "probabilities"]


@dataclass(frozen=True, eq=False)
class Statistic:
    meaning: str  # for a reader who is no statistician

    @property
    def needs(self) -> tuple[Input, ...]:
        raise NotImplementedError

    def value(self, group: "Proportions") -> Any:
        """In whatever numbers the proportions are: fractions, or linear forms. TypeError if it is not made of them."""
        raise TypeError


@dataclass(frozen=True, eq=False)
class Proportion(Statistic):
    """The share of `hits` in the rows whose outcome is `among` these."""

    hits: tuple[int, ...]
    among: tuple[int, ...]

    @property
    def needs(self) -> tuple[Input, ...]:
        return ("labels", "predictions") if set(self.among) <= set(JUDGED) else _ONE_SIDED[self.hits]

    def value(self, group: "Proportions") -> Any:
        return group.of(self)


_ONE_SIDED: dict[tuple[int, ...], tuple[Input, ...]] = {POSITIVE: ("labels",), SELECTED: ("predictions",)}
PREVALENCE = Proportion("the share of rows that are cases", POSITIVE, POSITIVE + NEGATIVE)
SELECTION_RATE = Proportion(
    "the share of rows that the model flags", SELECTED, (*SELECTED, TN, FN, UNLABELLED_PASSED_OVER)
)


class Proportions(NamedTuple):
    """One group's."""

    of: Callable[[Proportion], Any]
    positive_is_favourable: bool = True
    outcome: Proportion = SELECTION_RATE  # what disparate impact is taken on: the prevalence, with labels alone


@dataclass(frozen=True, eq=False)
class Complement(Statistic):
    of: Proportion

    @property
    def needs(self) -> tuple[Input, ...]:
        return self.of.needs

    def value(self, group: Proportions) -> Any:
        return 1 - group.of(self.of)


@dataclass(frozen=True, eq=False)
class Favourable(Statistic):
    """The share on the side that people want: of `of`, or else of the outcomes."""

    of: Proportion | None = None

    @property
    def needs(self) -> tuple[Input, ...]:
        return self.of.needs if self.of else ()

    def value(self, group: Proportions) -> Any:
        positive = group.of(self.of or group.outcome)
        return positive if group.positive_is_favourable else 1 - positive


@dataclass(frozen=True, eq=False)
class Mean(Statistic):
    first: Proportion
    second: Proportion | Complement

    @property
    def needs(self) -> tuple[Input, ...]:
        return tuple(dict.fromkeys(self.first.needs + self.second.needs))

    def value(self, group: Proportions) -> Any:
        return (self.first.value(group) + self.second.value(group)) / 2


@dataclass(frozen=True, eq=False)
class Quotient(Statistic):
    """Of two proportions of the same rows, each of which is a hit of one or both."""

    top: Proportion
    bottom: Proportion

    @property
    def needs(self) -> tuple[Input, ...]:
        return self.top.needs

    def value(self, group: Proportions) -> Any:
        return group.of(self.top) / group.of(self.bottom)


@dataclass(frozen=True, eq=False)
class Special(Statistic):
    """One with a method of its own in `Measures`, such as those of scores. It has no exact value or linear form."""

    inputs: tuple[Input, ...]

    @property
    def needs(self) -> tuple[Input, ...]:
        return self.inputs


@dataclass(frozen=True, eq=False)
class Amount(Special):
    """A regression's: the mean of something that each row has, such as its error."""

    is_signed: bool = False
    is_root: bool = False  # the square root of that mean
    is_pooled: bool = False  # the figure of all rows, whichever group is asked about
