"""The policy: everything that can change a verdict."""

from collections.abc import Iterable, Iterator, Sequence
from fractions import Fraction
from itertools import combinations
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from fairgate.errors import InputError, unknown_name
from fairgate.metrics.catalogue import DISTRIBUTION, METRICS, PARITY_LOSS_PARTS
from fairgate.metrics.metric import Metric, TaskName
from fairgate.policy.attribute import Attribute, Number, Text, refuse_repeats
from fairgate.policy.sections import ApprovalPolicy, CardPolicy, LabelPolicy, MonitorPolicy
from fairgate.schema import Record, Terms, Value
from fairgate.values import name_key

HELD_OUT = 0.3  # the usual share of the rows


def as_written(limit: float) -> Fraction:
    """The decimal that the policy's author typed, which a float only comes near."""
    return Fraction(str(limit))


class Rule(Record):
    metric: str
    min: Number | None = None
    max: Number | None = None
    attributes: tuple[str | tuple[str, ...], ...] | None = None
    groups: tuple[Value, ...] = ()  # the only groups that a floor or a ceiling is for
    overall: bool = False  # a group's metric, taken over all rows instead
    evidence: Literal["interval", "point"] = "interval"
    max_behind_champion: Number | None = Field(None, ge=0)
    within: Text | None = None  # a column: groups are compared inside each of its values, and the results pooled

    @field_validator("metric")
    @classmethod
    def _known(cls, name: str) -> str:
        if name_key(name) == "eod":
            raise ValueError(
                "'eod' is ambiguous: write 'equal_opportunity_difference' (the gap in sensitivity) or "
                "'equalized_odds_difference' (the larger of that and the gap in false positive rate)"
            )
        if name not in METRICS:
            raise unknown_name("metric", name, METRICS)
        return name

    @model_validator(mode="after")
    def _sound_limits(self) -> Self:
        metric = METRICS[self.metric]
        least, most = metric.range
        if not self.limits and self.max_behind_champion is None:
            raise ValueError(f"the rule on {self.metric} has no limit: give min, max or max_behind_champion")
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError(f"min ({self.min:g}) is above max ({self.max:g})")
        if any(not least <= limit <= most for limit in self.limits):
            raise ValueError(f"{self.metric} lies between {least:g} and {most:g}, so its limits must too")
        low, high = least if self.min is None else self.min, most if self.max is None else self.max
        if self.limits and (low, high) == metric.range:
            raise ValueError(f"no value of {self.metric} can break these limits")
        if metric.scope != "group" and self.metric != "r_squared" and not low <= metric.parity <= high:
            raise ValueError(f"the limits shut out {metric.parity:g}, the {self.metric} of groups that are alike")
        if self.metric == "rows" and self.max is not None:
            raise ValueError("rows takes a min only")
        if self.max_behind_champion is not None and metric.ideal is None:
            raise ValueError(f"no value of {self.metric} is better than another, so it cannot fall behind a champion")
        if self.max_behind_champion is not None and metric.parts == (DISTRIBUTION,):
            raise ValueError(f"{self.metric} takes no max_behind_champion")
        return self

    @model_validator(mode="after")
    def _sound_reach(self) -> Self:
        scope = METRICS[self.metric].scope
        if self.attributes is not None and not (self.attributes and all(self.attributes)):
            raise ValueError("attributes is empty: name some, or leave it out to mean each attribute")
        for columns in self.column_sets(()):
            refuse_repeats(columns, "one intersection")
        if self.overall and scope not in ("group", "overall"):
            raise ValueError(f"{self.metric} compares groups, so it cannot be taken overall")
        if self.is_overall and (self.attributes or self.groups):
            raise ValueError("a rule over all rows takes no attributes or groups")
        if self.groups and (scope != "group" or len(self.attributes or ()) != 1):
            raise ValueError("groups goes with a metric of single groups, and with exactly one entry in attributes")
        return self

    @model_validator(mode="after")
    def _sound_strata(self) -> Self:
        metric = METRICS[self.metric]
        if self.within and (metric.scope != "pair" or "scores" in metric.needs or DISTRIBUTION in metric.parts):
            raise ValueError(f"within goes with a metric that compares two groups' rates or means, not {self.metric}")
        if self.within and (self.evidence == "point" or self.max_behind_champion is not None):
            raise ValueError('within takes neither evidence = "point" nor max_behind_champion')
        return self

    @property
    def limits(self) -> tuple[float, ...]:
        return tuple(limit for limit in (self.min, self.max) if limit is not None)

    @property
    def is_overall(self) -> bool:
        return self.overall or METRICS[self.metric].scope == "overall"

    @property
    def is_symmetric(self) -> bool:
        """Whether a pair gets the same answer whichever of the two is the reference."""
        contrast = METRICS[self.metric].contrast
        if contrast is None or contrast.pool is max or not self.limits:
            return True
        return self.min is not None and self.max is not None and contrast.mirrors(self.min, self.max)

    def column_sets(self, attributes: Iterable[str]) -> tuple[tuple[str, ...], ...]:
        """The attributes and intersections that the rule gates, when the data is grouped by `attributes`."""
        if self.is_overall:
            return ()
        return tuple((entry,) if isinstance(entry, str) else entry for entry in self.attributes or attributes)


DEFAULT_RULES = (
    Rule(metric="disparate_impact", min=0.8, max=1.25),
    Rule(metric="equal_opportunity_difference", min=-0.1, max=0.1),
    Rule(metric="false_positive_rate_difference", min=-0.1, max=0.1),
)
REGRESSION_RULES = (
    Rule(metric="standardized_residual_difference", min=-0.1, max=0.1),
    Rule(metric="mean_absolute_error_ratio", min=0.8, max=1.25),
)
# A constant model is perfectly fair, so one of these rules is part of every policy.
ABOVE_CHANCE: dict[TaskName, Rule] = {
    "classification": Rule(metric="balanced_accuracy", min=0.5, overall=True),
    "regression": Rule(metric="r_squared", min=0),
}
SIDES = ("higher", "lower")  # what `favourable` may be in a regression


class Guards(Record):
    """Checks that can fail a model, and never hold one back for want of rows. `false` switches one off."""

    intersections: Annotated[Number, Field(ge=1)] | Literal[False] = 2.0  # times each limit on error rates
    max_behind_champion: Annotated[Number, Field(gt=0, lt=1)] | Literal[False] = 0.05  # in balanced accuracy, or R²
    rare_harm_ratio: Annotated[Number, Field(gt=1)] | Literal[False] = 3.0


class Roles(Record):
    """What the rows are judged against. They are written in fairgate.toml, and entered with the policy."""

    label: str
    positive: str | None = None
    weight: str | None = None
    subject: str | None = None
    bag: str | None = None


class Policy(Terms):
    format: Literal[1] = 1
    task: TaskName = "classification"
    confidence: Number = Field(0.95, gt=0.5, lt=1)
    judged_on: Literal["held_out", "cross_fitted"] = "held_out"  # for the models that are trained here
    protected_attributes_at_decision: Literal["forbid", "infer", "allow"] = "forbid"
    support_vectors: Literal["forbid", "allow"] = "forbid"
    favourable: Value | None = None
    quantile: Number = Field(0.5, gt=0, lt=1)  # of all predictions, for quantile_disparate_impact
    max_unknown_share: Number = Field(0.05, ge=0, le=1)
    max_missing_label_effect: Number = Field(0.01, ge=0, le=1)
    accept_near_perfect: bool = Field(False, strict=True)
    parity_loss_metrics: tuple[str, ...] = Field(PARITY_LOSS_PARTS, min_length=1)
    attributes: tuple[Attribute, ...] = Field((), alias="attribute")
    rules: tuple[Rule, ...] = Field(DEFAULT_RULES, alias="rule")
    approval: ApprovalPolicy = ApprovalPolicy()
    card: CardPolicy = CardPolicy()
    monitor: MonitorPolicy = MonitorPolicy()
    underdiagnosis: LabelPolicy | None = None
    guards: Guards | None = None
    data: Roles | None = None

    @model_validator(mode="before")
    @classmethod
    def _default_guards(cls, content: Any) -> Any:
        """The default rules come with the guards. A policy that lists rules gets only what it lists."""
        has_own_rules = not isinstance(content, dict) or content.keys() & {"rule", "rules"}
        if has_own_rules:
            return content
        return (
            {"guards": Guards()} | content | ({"rule": REGRESSION_RULES} if content.get("task") == "regression" else {})
        )

    @model_validator(mode="after")
    def _suits_the_task(self) -> Self:
        for rule in self.rules:
            if self.task not in (tasks := METRICS[rule.metric].tasks):
                raise ValueError(f'{rule.metric} is a metric for task = "{tasks[0]}", and the task is {self.task}')
        if not self.is_regression:
            return self
        if self.favourable not in (None, *SIDES):
            raise ValueError('in a regression, favourable says which predictions people want: "higher" or "lower"')
        if self.favourable is None and any(rule.metric == "quantile_disparate_impact" for rule in self.rules):
            raise ValueError('quantile_disparate_impact needs favourable = "higher" or "lower"')
        if self.underdiagnosis or self.probable:
            raise ValueError(f"{'probabilities of groups' if self.probable else 'proxies'} go with classification only")
        return self

    @model_validator(mode="after")
    def _can_be_estimated(self) -> Self:
        probable = {name_key(attribute.name) for attribute in self.probable}
        for rule in self.rules if probable else ():
            sets = rule.column_sets(attribute.name for attribute in self.attributes)
            most = max((len(probable.intersection(map(name_key, columns))) for columns in sets), default=0)
            is_plain = not (rule.within or rule.evidence == "point" or "scores" in METRICS[rule.metric].needs)
            if most > 1 or (most and not is_plain) or name_key(rule.within or "") in probable:
                raise ValueError(
                    f"the rule on {rule.metric} cannot be judged from probabilities of groups. That needs a rule on "
                    'rates, with one such attribute at a time, and without within or evidence = "point". Name the '
                    "attributes that it is for"
                )
        return self

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if not self.rules:
            raise ValueError("the rule list is empty: add a [[rule]], or leave the list out to get the default rules")
        if not any(rule.limits for rule in self.rules):
            raise ValueError("no rule has a min or a max, so the first model would meet no test of fairness")
        refuse_repeats((attribute.name for attribute in self.attributes), "the attributes")
        refuse_repeats(self.parity_loss_metrics, "parity_loss_metrics")
        figures = [
            name for name, metric in METRICS.items() if metric.scope == "group" and "regression" not in metric.tasks
        ]
        for name in self.parity_loss_metrics:
            if name not in figures:
                raise unknown_name("metric of single groups", name, figures, "parity_loss_metrics")
        return self

    @classmethod
    def from_toml(cls, path: Path | str) -> Self:
        policy = super().from_toml(path)
        if policy.data:
            raise InputError(f"{path}: [data] belongs in fairgate.toml. The ledger enters it with the policy.")
        return policy

    @classmethod
    def of(cls, policy: "Policy | Path | str | None") -> "Policy":
        """A policy itself, the one in a file, or the default one."""
        if policy is None:
            return cls()
        return policy if isinstance(policy, Policy) else cls.from_toml(policy)

    @property
    def rules_in_force(self) -> tuple[Rule, ...]:
        return tuple(dict.fromkeys((*self.rules, self.above_chance)))

    @property
    def above_chance(self) -> Rule:
        return ABOVE_CHANCE[self.task]

    @property
    def is_regression(self) -> bool:
        return self.task == "regression"

    @property
    def probable(self) -> tuple[Attribute, ...]:
        """The attributes that have probabilities."""
        return tuple(attribute for attribute in self.attributes if attribute.probabilities)

    @property
    def strata(self) -> tuple[Attribute, ...]:
        """The columns that rules compare groups within. One that is an attribute too keeps its bins."""
        columns = {name_key(rule.within): self.settings_for(rule.within) for rule in self.rules if rule.within}
        return tuple(columns.values())

    @property
    def group_columns(self) -> tuple[str, ...]:
        """Those that tell the rows' groups."""
        return tuple(name for attribute in self.attributes for name in attribute.columns)

    def settings_for(self, name: str) -> Attribute:
        """The settings for a column, which are the defaults if the policy does not mention it."""
        declared = (attribute for attribute in self.attributes if name_key(attribute.name) == name_key(name))
        return next(declared, None) or Attribute(name=name)

    def attribute(self, name: str | None) -> Attribute:
        """The declared attribute of that name, or the first."""
        if name is not None and self.settings_for(name) not in self.attributes:
            raise unknown_name("attribute", name, [attribute.name for attribute in self.attributes], "the policy")
        return self.attributes[0] if name is None else self.settings_for(name)

    def metric(self, name: str) -> Metric:
        if name != "cumulative_parity_loss":
            return METRICS[name]
        return METRICS[name].on(*(METRICS[part].parts[0] for part in self.parity_loss_metrics))

    def alpha(self, attempt: int = 1) -> float:
        """The chance of a false pass that this attempt may spend. Over all attempts it sums to 1.65 times the first."""
        return float(1 - as_written(self.confidence)) / attempt**2


def guard_rules(policy: Policy, attributes: Sequence[str], positive_is_favourable: bool) -> Iterator[Rule]:
    """The policy's guards, written as rules."""
    if (guards := policy.guards) is None:
        return
    for rule in policy.rules if guards.intersections else ():
        metric = METRICS[rule.metric]
        single = [columns[0] for columns in rule.column_sets(attributes) if len(columns) == 1]
        is_gap = metric.scope == "pair" and metric.parity == 0
        if rule.limits and len(single) > 1 and is_gap and {"labels", "predictions"} <= set(metric.needs):
            least, most = (limit and limit * guards.intersections for limit in (rule.min, rule.max))
            crossed = tuple(dict.fromkeys([*combinations(single, 2), tuple(single)]))
            yield Rule.model_construct(metric=rule.metric, min=least, max=most, attributes=crossed, within=rule.within)
    if guards.max_behind_champion:
        yield Rule(metric=policy.above_chance.metric, overall=True, max_behind_champion=guards.max_behind_champion)
    if (most := guards.rare_harm_ratio) and policy.favourable is not None and not policy.is_regression:
        name = "false_negative_rate_ratio" if positive_is_favourable else "false_positive_rate_ratio"
        yield Rule(metric=name, min=1 / most, max=most)
