"""What differs between learning problems: the unit that is decided, the labels that it is judged on, the training."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple

import numpy as np
import pandas as pd

from fairgate.errors import InputError
from fairgate.metrics.arrays import Floats, Integers
from fairgate.policy.model import Policy
from fairgate.policy.sections import Proxies
from fairgate.project import Config
from fairgate.records.explanations import Explanations
from fairgate.records.training import TrainingReport
from fairgate.tables import encode_labels, find_column
from fairgate.training.proxy_labels import validated

if TYPE_CHECKING:
    from fairgate.models.model import Model
    from fairgate.training.own_estimator import OwnEstimator


@dataclass(frozen=True)
class EvaluationSet:
    """Give `inputs` to the model, take its answers at `positions`, and compare them with `label` in `rows`."""

    inputs: pd.DataFrame
    positions: Integers
    rows: pd.DataFrame
    label: str | None
    basis: Literal["recorded", "proxy-validated", "none"] = "recorded"
    note: str | None = None


@dataclass(frozen=True)
class Trained:
    model: "Model"
    baseline: "Model"  # the same learner with no mitigation
    report: TrainingReport


@dataclass(frozen=True)
class TrainingContext:
    """Of the held-out rows, training is told only how many there are, and the names of their groups."""

    seed: int
    held_out_rows: int
    attempt: int = 1
    all_groups: pd.DataFrame | None = None  # the model takes these groups without an error, even if it saw none
    progress: Callable[[str], None] = lambda _: None
    checkpoint: Callable[[str, Callable[[], Any]], Any] = lambda _, work: work()  # may recall a named result
    cross_fitted: bool = False  # `held_out_rows` then counts all the rows
    reports: bool = True  # screens the features and compares the alternatives, neither of which chooses anything
    estimator: "OwnEstimator | None" = None


@dataclass(frozen=True)
class Task(ABC):
    """By default each row is decided by itself, and judged against its recorded label."""

    config: Config
    policy: Policy

    rows_stand_alone: ClassVar[bool] = True

    @abstractmethod
    def train(self, frame: pd.DataFrame, context: TrainingContext) -> Trained: ...

    @abstractmethod
    def explain(self, trained: Trained, frame: pd.DataFrame, seed: int) -> Explanations:
        """As aggregates, for the card."""

    @abstractmethod
    def explain_rows(
        self, model: "Model", frame: pd.DataFrame, background: pd.DataFrame, positions: Integers
    ) -> Any: ...

    @abstractmethod
    def plain_learner(self, name: str | None, parameters: Mapping[str, Any]) -> "PlainLearner":
        """For a study, which fits many times and searches nothing."""

    def require_trainable(self) -> None:
        if self.policy.is_regression or self.policy.probable:
            kind = "regression" if self.policy.is_regression else "groups that are known only as probabilities"
            raise InputError(f"fairgate trains no model for {kind}. Train it elsewhere, and use `fairgate gate`.")

    def bar_to_cross_fitting(self) -> str | None:
        """Why rows must be held out although the policy says otherwise, if they must."""
        return "its error rates are known only for plain classification"

    @property
    def trusts_labels(self) -> bool:
        """Either side can distrust them. Leaving the table out of fairgate.toml does not restore them."""
        return self.policy.underdiagnosis is None

    @property
    def trusted_proxies(self) -> Proxies:
        """Only the policy says what counts as a case: whoever picks the proxies could pick ones that the model fits."""
        return self.policy.underdiagnosis.proxies if self.policy.underdiagnosis else ()

    @property
    def hidden_columns(self) -> list[str]:
        """Signs of the label, which no model is given."""
        return list(dict.fromkeys(proxy.column for proxy in self.trusted_proxies))

    @property
    def reserved_columns(self) -> list[str]:
        """Never features."""
        return self.hidden_columns

    def units(self, frame: pd.DataFrame) -> Integers:
        """For each row, what it is decided with, numbered in order of appearance."""
        return np.arange(len(frame))

    def first_rows(self, frame: pd.DataFrame) -> Integers:
        """One to stand for each unit."""
        return np.unique(self.units(frame), return_index=True)[1]

    def evaluation_set(self, frame: pd.DataFrame) -> EvaluationSet:
        label = find_column(frame.columns, self.config.data.label)
        hidden = [find_column(frame.columns, name) for name in self.hidden_columns]
        cases = self._one_for_each_unit(EvaluationSet(frame.drop(columns=hidden), np.arange(len(frame)), frame, label))
        return (
            cases if self.trusts_labels else _unrecorded(cases, label, self.config.data.positive, self.trusted_proxies)
        )

    def _one_for_each_unit(self, cases: EvaluationSet) -> EvaluationSet:
        return cases


Units = tuple[pd.DataFrame, Integers]  # features, and each row's unit


class PlainLearner(NamedTuple):
    name: str
    scores: Callable[[Units, Integers, Units, int], Floats]  # from training rows, their labels, test rows and a seed


def _unrecorded(cases: EvaluationSet, label: str, positive: str | None, proxies: Proxies) -> EvaluationSet:
    """Recorded cases need no finding, and counting them would hide how many of the others a model misses."""
    codes, classes = encode_labels(cases.rows[label], positive)
    if len(classes) != 2:
        raise InputError(f"With [underdiagnosis], {label!r} must have two classes. Set `positive` under [data].")
    kept = np.flatnonzero(codes != 1)
    if not len(kept):
        raise InputError("Everyone has a recorded diagnosis, so there is nobody to judge the model on.")
    rows, positions = cases.rows.iloc[kept].reset_index(drop=True), cases.positions[kept]
    if not proxies:
        note = (
            "Recorded labels are not trusted, and the policy names no proxies, so error rates cannot be measured. "
            "Reviewers can name them in governance/policy.toml, as `proxies` under [underdiagnosis]."
        )
        return EvaluationSet(cases.inputs, positions, rows.drop(columns=label), None, "none", note)
    found = validated(rows, proxies)
    rows[label] = np.array([*classes, None], dtype=object)[found]
    columns = ", ".join(dict.fromkeys(proxy.column for proxy in proxies))
    note = f"Judged on people with no recorded diagnosis, against labels validated by proxy ({columns})."
    return EvaluationSet(cases.inputs, positions, rows, label, "proxy-validated", note)
