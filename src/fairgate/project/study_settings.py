"""`[underdiagnosis]`, `[bags]` and `[composition]` in fairgate.toml."""

from typing import Annotated, Literal

from pydantic import Field

from fairgate.policy.sections import Proxies
from fairgate.schema import Record, Value

ParityMetric = Literal["sensitivity", "specificity", "precision", "aucpr", "balanced_accuracy", "brier"]


class UnderdiagnosisSettings(Record):
    """How to train. What the model is judged against is in the policy."""

    attribute: str | None = None  # default: the policy's first
    prevalence: dict[str, Annotated[float, Field(gt=0, lt=1)]] = Field(default_factory=dict)
    proxies: Proxies | None = None  # default: the policy's
    negative_quantile: float = Field(0.1, ge=0, lt=1)
    pseudo_label_weight: float = Field(0.25, ge=0, le=1)
    marker: str | None = None  # an outside measure of risk, for the study alone
    parity_metrics: tuple[ParityMetric, ...] = Field(("sensitivity", "specificity", "aucpr"), min_length=1)


class BagSettings(Record):
    id: str
    width: int = Field(32, ge=1, le=1024)
    max_epochs: int = Field(150, ge=1)
    networks: int = Field(4, ge=1, le=32)


class CompositionSettings(Record):
    attribute: str | None = None  # default: the policy's first
    experiment: Literal["shares", "leave-out"] | None = None  # default: leave-out for bands of a number
    group: Value | None = None  # whose share is varied; default: the smallest
    shares: tuple[Annotated[float, Field(ge=0, le=1)], ...] = Field(
        (0, 0.25, 0.5, 0.75, 1), min_length=2, max_length=21
    )
    bands: int = Field(5, ge=2, le=20)  # of a number that the policy does not bin
    thinned: float = Field(0.5, gt=0, lt=1)
    learner: str | None = None  # default: the search's first, or the attention model for bags
    parameters: dict[str, str | bool | int | float] = Field(default_factory=dict)  # of the learner
    training_size: int | None = Field(None, ge=10)  # default: the most that every arm can be given
    test_share: float = Field(0.3, gt=0, lt=1)
    repeats: int = Field(5, ge=3, le=100)
    placebos: int = Field(10, ge=5, le=200)
