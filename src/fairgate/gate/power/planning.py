"""How many rows a verdict will need, before any are collected."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field, model_validator

from fairgate.errors import InputError
from fairgate.gate.bound_rules import BoundRule, bind_rules
from fairgate.gate.evidence import Evidence
from fairgate.gate.group_metrics import GroupMetrics, measure
from fairgate.gate.power.feasibility import conflicts
from fairgate.gate.power.imagined_amounts import TYPICAL_R_SQUARED, imagined_amounts
from fairgate.gate.power.pass_probability import (
    TYPICAL_SENSITIVITY,
    TYPICAL_SPECIFICITY,
    chance_of_passing,
    expected_confusion,
    is_plannable,
    joint_share,
)
from fairgate.gate.sample_size import MOST_ROWS, about, fewest_rows
from fairgate.gate.wording import describe_conflict, metric_title
from fairgate.metrics.arrays import Flags, Floats
from fairgate.metrics.metric import TaskName
from fairgate.policy.attribute import Attribute
from fairgate.policy.model import HELD_OUT, Policy
from fairgate.schema import Record
from fairgate.values import value_key

MAX_PLANNED_GROUPS = 200
_USUAL_PREVALENCE = 0.15
_WITHIN_REACH = 0.25  # of the rows that a group needs
_POPULATION = 1e13  # so many rows that rounding the counts leaves the rates as they were given

OpenUnit = Annotated[float, Field(gt=0, lt=1)]


class Assumptions(Record):
    shares: dict[str, Annotated[float, Field(gt=0)]]
    prevalence: dict[str, OpenUnit]
    sensitivity: float = Field(ge=0, le=1)
    specificity: float = Field(ge=0, le=1)
    reference: str | None
    positive_is_favourable: bool
    power: OpenUnit
    attempt: int = Field(ge=1)
    task: TaskName = "classification"
    r_squared: OpenUnit = TYPICAL_R_SQUARED
    skewness: float = Field(0, ge=-1000, le=1000)

    @model_validator(mode="after")
    def _sound_groups(self) -> Self:
        if not 2 <= len(self.shares) <= MAX_PLANNED_GROUPS:
            raise ValueError(f"there must be from 2 to {MAX_PLANNED_GROUPS} groups")
        if self.prevalence.keys() != self.shares.keys():
            raise ValueError(f"give one prevalence, or one for each of {', '.join(self.shares)}")
        return self


class Need(Record):
    metric: str
    rows: int | None  # over all groups; None if the assumed model breaks the rule, whatever the size


class Plan(Record):
    rows: int | None  # to be judged, so held out from training; None if no size is enough
    rows_with_hold_out: int | None  # in all, to train on as well
    rows_cross_fitted: int | None
    by_group: dict[str, int]
    by_rule: tuple[Need, ...]  # were each the only rule
    assumptions: Assumptions
    notes: tuple[str, ...]

    def to_dict(self) -> dict[str, Any]:
        return self.model_dump(mode="json")


def plan(
    groups: int | Mapping[str, float] = 2,
    *,
    prevalence: float | Mapping[str, float] = 0.25,
    sensitivity: float = TYPICAL_SENSITIVITY,
    specificity: float = TYPICAL_SPECIFICITY,
    reference: str | None = None,
    positive_is_favourable: bool = True,
    power: float = 0.9,
    policy: Policy | Path | str | None = None,
    attempt: int = 1,
    task: str | None = None,
    r_squared: float = TYPICAL_R_SQUARED,
    skewness: float = 0,
) -> Plan:
    """The rows at which a model with the same error rates in every group passes with probability `power`.

    Args:
        groups: A number of equal groups, or each group's share of the rows.
        prevalence: The share of positives, in all groups or in each.
        sensitivity, specificity: Of the model, in every group.
        reference: The group that the others are compared with. By default the policy's, or else every pair.
        positive_is_favourable: False where a positive is the unwanted outcome.
        policy: A policy or its file. By default, the default policy.
        attempt: Plan for a later, stricter try on the same data.
        task: "regression" for its default policy, if none is given.
        r_squared, skewness: For a regression: the model's fit, and the label's skewness, which is 10 or more for costs.

    >>> fairgate.plan({"F": 0.6, "M": 0.4}, prevalence=0.1).rows
    6500
    """
    if isinstance(groups, int):
        groups = {f"group {number + 1}": 1.0 for number in range(min(groups, MAX_PLANNED_GROUPS + 1))}
    policy = Policy.parse({"task": task}, "The plan") if task and policy is None else Policy.of(policy)
    if task not in (None, policy.task):
        raise InputError(f"The policy's task is {policy.task}, and an argument cannot change that.")
    given = {
        "shares": dict(groups),
        "prevalence": dict(prevalence) if isinstance(prevalence, Mapping) else dict.fromkeys(groups, prevalence),
        "sensitivity": sensitivity,
        "specificity": specificity,
        "reference": reference or _declared_reference(policy, groups),
        "positive_is_favourable": positive_is_favourable,
        "power": power,
        "attempt": attempt,
        "task": policy.task,
        "r_squared": r_squared,
        "skewness": skewness,
    }
    assumptions = Assumptions.parse(given, "The plan")
    measured = _imagine(assumptions, policy)
    every = list(bind_rules(measured.policy, measured.group_index))
    planned = [bound_rule for bound_rule in every if is_plannable(bound_rule)]
    total, whole = _rows_for(planned, measured, power), sum(groups.values())
    by_group = {name: about(total * share / whole) for name, share in groups.items() if total is not None}
    by_rule = tuple(
        Need(metric=bound_rule.metric.name, rows=_rows_for([bound_rule], measured, power)) for bound_rule in planned
    )
    lacking = "units" if policy.is_regression else "scores"
    notes = [
        f"The rule on {metric_title(bound_rule.metric.name)} is left out, as it depends on the model's {lacking}."
        for bound_rule in every
        if not is_plannable(bound_rule)
    ]
    if policy.probable:
        notes.append("This takes each row's group to be known. Probabilities need several times the rows, or more.")
    if policy.favourable is not None and positive_is_favourable and not policy.is_regression:
        notes.append(f"The policy's favourable outcome, {policy.favourable}, is taken to be the positive one.")
    notes += map(describe_conflict, conflicts(measured, planned))
    rows, together = sum(by_group.values()), joint_share(measured.alpha, sum(each.tests for each in planned))
    return Plan(
        rows=rows or None,
        rows_with_hold_out=about(rows / HELD_OUT) if rows else None,
        rows_cross_fitted=None
        if policy.is_regression
        else _rows_for(planned, replace(measured, alpha=together), power),
        by_group=by_group,
        by_rule=by_rule,
        assumptions=assumptions,
        notes=tuple(notes),
    )


def needs_cross_fitting(sizes: Iterable[Sequence[int]], held_out: float) -> bool:
    """Whether holding rows out would leave a group too few. `sizes` has the people in each group of each attribute."""
    needed = plan(2, prevalence=_USUAL_PREVALENCE).by_group["group 1"]
    for people in sizes:
        # A group that is far too small either way is no reason, unless it is all that there is to compare.
        within_reach = [
            size for place, size in enumerate(sorted(people)[::-1]) if place < 2 or size >= _WITHIN_REACH * needed
        ]
        if within_reach and within_reach[-1] * held_out < needed:
            return True
    return False


def _declared_reference(policy: Policy, groups: Mapping[str, float]) -> str | None:
    declared = {value_key(attribute.reference) for attribute in policy.attributes if attribute.reference}
    return next((name for name in groups if value_key(name) in declared), None)


def _imagine(assumed: Assumptions, policy: Policy) -> GroupMetrics:
    """The findings on a whole population, with every rule applied to the planned groups."""
    shares = np.array(list(assumed.shares.values()))
    prevalence = np.array([assumed.prevalence[name] for name in assumed.shares])
    confusion = expected_confusion(
        _POPULATION * shares / shares.sum(), prevalence, assumed.sensitivity, assumed.specificity
    )
    rules = tuple(rule.model_copy(update={"attributes": None, "groups": (), "within": None}) for rule in policy.rules)
    attribute = Attribute(name="group", reference=assumed.reference)
    favourable = policy.favourable if policy.is_regression else str(int(assumed.positive_is_favourable))
    policy = policy.model_copy(update={"rules": rules, "attributes": (attribute,), "favourable": favourable})
    evidence = Evidence.from_confusion("group", dict(zip(assumed.shares, confusion.round().tolist(), strict=True)))
    if policy.is_regression:
        rows = dict(zip(assumed.shares, confusion.sum(axis=1).tolist(), strict=True))
        evidence = imagined_amounts(rows, assumed.r_squared, assumed.skewness)
    return measure(evidence, policy, assumed.attempt)[0]


def _rows_for(planned: Sequence[BoundRule], measured: GroupMetrics, power: float) -> int | None:
    measures = measured.measures
    everyone, shares = np.arange(len(measures.rows)), measures.rows / measures.rows.max()

    def enough(total: Floats) -> Flags:
        sample = measures.resized(everyone, shares * total)
        chances = (
            chance_of_passing(bound_rule, sample, bound_rule.members, measured.alpha).prod() for bound_rule in planned
        )
        return np.array([np.prod(list(chances)) >= power])

    (rows,) = fewest_rows(enough, np.array([1.0]), np.array([MOST_ROWS]))
    return None if np.isnan(rows) else about(rows)
