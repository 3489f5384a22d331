"""What the gate concluded, and the figures behind it. An undefined number and an unknown group are None."""

from collections.abc import Iterable
from math import log
from typing import Any, Literal, Self

from pydantic import Field

from fairgate.metrics.catalogue import METRICS
from fairgate.metrics.metric import Scope, TaskName
from fairgate.schema import Record

Verdict = Literal["pass", "fail", "inconclusive"]
# Checks that are no metric's.
READS_GROUPS, INFERS_GROUPS, KEEPS_ROWS = "protected_attributes_at_decision", "inferred_groups", "support_vectors"
BLANK_INPUT, NEAR_PERFECT, LABEL_COVERAGE = "blank_input", "near_perfect", "label_coverage"
EARLIER_FAILURE, ALL_LIMITS, NEXT_LOOK, UNLIKE_ROWS = "earlier_failure", "all_limits", "next_look", "unlike_rows"
CALIBRATION, BRACKET = "probability_calibration", "bracket_assumption"


class Estimate(Record):
    value: float | None = None
    low: float | None = None
    high: float | None = None


class CalibrationBin(Record):
    rows: int
    mean_score: float
    observed: Estimate


class Band(Record):
    """A regression's rows whose predictions lie between two of the decision's `cut_points`, or beyond the outermost."""

    first: int  # the number of cut points below it
    last: int  # the same, unless thin bands were joined
    rows: int
    labelled: int
    share: float  # of the group's weight
    mean_prediction: float
    residual: Estimate


class GroupResult(Record):
    attribute: str  # "sex", or "sex & race" for an intersection
    group: str | None  # "F", or "F & Asian"
    columns: tuple[str, ...]
    values: tuple[str | None, ...]
    class_: str | None = Field(None, alias="class")  # with more than two classes only
    rows: int
    people: int  # distinct subjects, where rows repeat them
    selected: int  # predicted positive, labelled or not
    tp: int
    fn: int
    fp: int
    tn: int
    metrics: dict[str, Estimate]
    calibration: tuple[CalibrationBin, ...] = ()
    excluded: str | None = None  # the policy's reason
    labelled: int | None = None  # rows, in a regression, where the four counts are zero
    bands: tuple[Band, ...] = ()
    is_probable: bool = False  # its counts are then shared out by the rows' probabilities

    @property
    def judged(self) -> int:
        """The rows that have a label and a prediction."""
        return self.tp + self.fn + self.fp + self.tn if self.labelled is None else self.labelled

    @property
    def fewest_people(self) -> int:
        """Behind any of its figures. The mean of a few people's amounts comes close to each of them."""
        return min(self.people, -(-self.labelled * self.people // self.rows)) if self.labelled else self.people


class Comparison(Estimate):
    metric: str
    scope: Scope = "pair"  # `group` is None for the unknown group of a pair or a group, and for every wider scope
    attribute: str | None = None  # None for a figure over all rows
    group: str | None = None
    reference: str | None = None
    class_: str | None = Field(None, alias="class")
    within: str | None = None  # the column whose strata the figure is pooled over
    stratum: str | None = None  # or the one of them that it is for. Such a check is listed only if it fails


class Strata(Record):
    """What lies behind a figure that is pooled over strata."""

    crude: Estimate  # the same figure with the strata ignored
    compared: int  # strata that hold both groups
    thin: int  # those of them with few rows of either
    is_few: bool = False  # whether they hold too few people of either group for a card to show the figure
    unmatched: float  # the share of the smaller group's rows that are in the others
    customary: dict[str, float] = Field(default_factory=dict)  # see `metrics.contingency`


class Bracket(Record):
    """Two estimates of a figure on groups that are known only as probabilities. The check's interval takes in both."""

    linear: float | None  # which tends to overstate a gap
    weighted: float | None  # which tends to understate it


class Check(Comparison):
    id: str  # what a waiver names; the same for this check on any data
    min: float | None = None
    max: float | None = None
    evidence: Literal["interval", "point"] = "interval"
    against_champion: bool = False  # the figure is then how far the model is behind the champion
    guard: bool = False  # one of the policy's [guards]
    provisional: bool = False  # on a provisional group, while its rows are too few
    strata: Strata | None = None
    bracket: Bracket | None = None
    status: Verdict
    blocking: bool = True  # False where being inconclusive does not hold the verdict back
    reason: str | None = None
    rows_needed: dict[str, int] = Field(default_factory=dict)  # by group: about how many more would settle it

    @property
    def holds_back(self) -> bool:
        return self.status == "fail" or (self.status == "inconclusive" and self.blocking)

    @property
    def is_excused(self) -> bool:
        return self.status == "inconclusive" and not self.blocking

    @property
    def margin(self) -> float:
        """How far inside its nearer limit the value lies, in logs for a ratio: negative outside, 0 if unknown."""
        if self.value is None:
            return 0
        is_ratio = self.metric in METRICS and METRICS[self.metric].is_ratio and not self.against_champion
        scaled = (lambda ratio: log(max(ratio, 1e-9))) if is_ratio else float
        above = [] if self.min is None else [scaled(self.value) - scaled(self.min)]
        below = [] if self.max is None else [scaled(self.max) - scaled(self.value)]
        return min(above + below, default=0)


def verdict_of(checks: Iterable[Check]) -> Verdict:
    statuses = {check.status for check in checks if check.holds_back}
    if "fail" in statuses:
        return "fail"
    return "inconclusive" if statuses else "pass"


class Look(Record):
    """Where a run of looks at growing evidence stands. Shares are of the attempt's chance of a false pass."""

    information: float  # at the last look; at 1 the widest interval just fits its limits
    left: float  # the share that no look has spent
    share: float  # that the decision is made at
    progress: float = 1  # towards the next look; under 1, this was none and cannot pass
    has_passed: bool = False


class Conflict(Record):
    """Base rates so far apart that a model which is always right would break the rules."""

    attribute: str
    class_: str | None = Field(None, alias="class")
    metrics: tuple[str, ...]
    best_accuracy: float | None  # None if no model at all can meet the rules
    best_balanced_accuracy: float | None


class Decision(Record):
    format: Literal[1] = 1
    verdict: Verdict
    rows: int
    confidence: float  # after the charge for earlier attempts
    attempt: int = 1
    task: TaskName = "classification"
    classes: tuple[str, ...]
    positive: str | None
    favourable: str | None  # None unless the policy names it
    has_labels: bool = True
    has_predictions: bool = True
    overall: dict[str, Estimate]
    groups: tuple[GroupResult, ...]
    comparisons: tuple[Comparison, ...] = ()  # measured, whether or not a rule names them
    checks: tuple[Check, ...]
    conflicts: tuple[Conflict, ...] = ()
    cut_points: tuple[float, ...] = ()  # near the deciles of a regression's predictions
    notes: tuple[str, ...] = ()

    @property
    def open_checks(self) -> tuple[Check, ...]:
        """The checks that stand between the model and a pass."""
        return tuple(check for check in self.checks if check.holds_back)

    @property
    def positive_is_favourable(self) -> bool:
        """Whether disparate impact is taken on the positive class. With more than two, each in turn is that."""
        return self.favourable in (None, "higher" if self.is_regression else self.positive)

    @property
    def is_regression(self) -> bool:
        return self.task == "regression"

    def with_checks(self, checks: Iterable[Check]) -> Self:
        """With these checks in place of its own, and the verdict that follows from them."""
        checks = tuple(checks)
        return self.model_copy(update={"checks": checks, "verdict": verdict_of(checks)})

    def to_dict(self) -> dict[str, Any]:
        """Strict JSON. `overall` holds plain numbers, and `class` appears only with more than two classes."""
        content = self.model_dump(mode="json")
        content["overall_intervals"] = content["overall"]
        content["overall"] = {name: estimate.value for name, estimate in self.overall.items()}
        if len(self.classes) <= 2:
            for part in ("groups", "comparisons", "checks", "conflicts"):
                for entry in content[part]:
                    del entry["class"]
        return content
