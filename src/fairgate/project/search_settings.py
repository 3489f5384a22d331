"""`[search]` in fairgate.toml: the candidates to try."""

from typing import Annotated, Literal

from pydantic import Field

from fairgate.schema import Record

Setting = bool | int | float | str


class SearchSettings(Record):
    preset: Literal["quick", "full"] = "quick"  # decides whatever is left unset below
    learners: tuple[str, ...] | None = Field(None, min_length=1)
    mitigations: tuple[str, ...] | None = None
    grid: dict[str, dict[str, Annotated[tuple[Setting, ...], Field(min_length=1)]]] = Field(default_factory=dict)
    drop_hopeless: bool | None = None
    objective: Literal["balanced_accuracy", "accuracy"] = "balanced_accuracy"
    imbalance: Literal["cutoff", "class_weight", "smote"] = "cutoff"
    folds: int = Field(5, ge=2, le=20)
    unseen_group: Literal["error", "pooled"] = "error"
