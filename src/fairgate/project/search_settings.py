"""`[search]` in fairgate.toml: the candidates to try, and the operating point that binds them all."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from fairgate.records.operating_point import Costs, OperatingPoint
from fairgate.schema import Record

Setting = bool | int | float | str
Share = Annotated[float, Field(gt=0, lt=1)]


class SearchSettings(Record):
    preset: Literal["quick", "full", "alzheimer_study"] = "quick"  # decides whatever is left unset below
    learners: tuple[str, ...] | None = Field(None, min_length=1)
    estimator: str | None = None  # FILE.py:FUNCTION, in place of the learners
    mitigations: tuple[str, ...] | None = None
    grid: dict[str, dict[str, Annotated[tuple[Setting, ...], Field(min_length=1)]]] = Field(default_factory=dict)
    restarts: int | None = Field(None, ge=1, le=1000)  # seeds, for each setting of adversarial debiasing
    drop_hopeless: bool | None = None
    objective: Literal["balanced_accuracy", "accuracy"] = "balanced_accuracy"
    selection_rate: Share | None = None
    threshold: Share | None = None
    costs: Costs | None = None
    imbalance: Literal["cutoff", "class_weight", "smote"] = "cutoff"
    folds: int = Field(5, ge=2, le=20)
    unseen_group: Literal["error", "pooled"] = "error"

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if sum(each is not None for each in (self.selection_rate, self.threshold, self.costs)) > 1:
            raise ValueError("give only one of selection_rate, threshold and costs")
        if self.estimator and self.learners:
            raise ValueError("give estimator or learners, not both. Other methods go under mitigations")
        if self.estimator and self.balancing == "smote":
            raise ValueError("SMOTE cannot blend raw columns. Put it in the estimator's own pipeline")
        return self

    @property
    def balancing(self) -> str:
        is_preset = self.preset == "alzheimer_study" and "imbalance" not in self.model_fields_set
        return "smote" if is_preset else self.imbalance

    @property
    def operating_point(self) -> OperatingPoint:
        return OperatingPoint(selection_rate=self.selection_rate, threshold=self.threshold, costs=self.costs)
