"""Linear forms as numbers, so that a metric's own formula gives its limits as constraints on proportions."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple


@dataclass(frozen=True, eq=False)
class Linear:
    """A constant plus weighted terms. An operation that would leave the linear forms raises TypeError."""

    terms: Mapping[Any, float]
    constant: float = 0

    def __add__(self, other: "Linear | float") -> "Linear":
        if not isinstance(other, Linear):
            return Linear(self.terms, self.constant + other)
        terms = {key: self.terms.get(key, 0) + other.terms.get(key, 0) for key in {**self.terms, **other.terms}}
        return Linear(terms, self.constant + other.constant)

    def __mul__(self, factor: float) -> "Linear":
        factor = float(factor)
        return Linear({key: factor * weight for key, weight in self.terms.items()}, factor * self.constant)

    def __sub__(self, other: "Linear | float") -> "Linear":
        return self + other * -1

    def __rsub__(self, other: float) -> "Linear":
        return self * -1 + other

    def __truediv__(self, other: "Linear | float") -> "Linear | Fractional":
        return Fractional(self, other) if isinstance(other, Linear) else self * (1 / other)

    __radd__, __rmul__ = __add__, __mul__


@dataclass(frozen=True)
class Fractional:
    top: Linear
    bottom: Linear  # never negative


class Constraint(NamedTuple):
    """`form` is at least zero while a limit holds."""

    form: Linear
    sign: int  # 1 for a lower limit, and -1 for an upper one


def constraint(value: Linear | Fractional, limit: float, sign: int) -> Constraint:
    excess = value - limit if isinstance(value, Linear) else value.top - value.bottom * limit
    return Constraint(excess * sign, sign)
