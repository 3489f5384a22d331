"""`[search]` in fairgate.toml: the candidates to try."""

from typing import Literal

from fairgate.schema import Record


class SearchSettings(Record):
    learners: tuple[str, ...] = ("logistic_regression", "xgboost")
    mitigations: tuple[str, ...] = ("reweighing", "cutoffs")
    objective: Literal["balanced_accuracy", "accuracy"] = "balanced_accuracy"
