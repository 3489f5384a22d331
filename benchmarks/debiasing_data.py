"""The public data sets as the debiasing benchmarks use them, split as `fairgate run --seed` splits them."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from fairgate import tables
from fairgate.policy import Attribute, Policy, Rule
from fairgate.project.config import Config
from fairgate.validation.holdout import choose_held_out, unit_keys

NHANES, ADULT = "nhanes_diabetes.csv.gz", "adult.csv.gz"


@dataclass(frozen=True)
class Task:
    frame: pd.DataFrame
    config: Config
    policy: Policy

    @property
    def attribute(self) -> Attribute:
        return self.policy.attributes[0]

    def labels(self, frame: pd.DataFrame) -> np.ndarray:
        return tables.encode_labels(frame[self.config.data.label], self.config.data.positive)[0]

    def split(self, seed: int) -> tuple[pd.DataFrame, pd.DataFrame]:
        frame, none = self.frame, np.empty(0, np.uint64)
        strata = frame.groupby([self.labels(frame), self.attribute.name]).ngroup().to_numpy()
        held = choose_held_out(unit_keys(frame, sorted(frame), None), strata, 0.3, seed, none, none)
        return frame[~held].reset_index(drop=True), frame[held].reset_index(drop=True)


def nhanes(path: Path, preset: str = "quick") -> Task:
    """By race, under the default rules, with the attribute allowed at decision time."""
    frame = tables.read(path)
    data = {"label": "diabetes_true", "features": ["age", *frame.loc[:, "education":"phq9"]]}
    policy = Policy(attributes=[Attribute(name="race", reference="NH White")], protected_attributes_at_decision="allow")
    return Task(frame, Config(name="nhanes", data=data, search={"preset": preset}), policy)


def adult(path: Path) -> Task:
    """By sex, under the four-fifths rule alone, with the attribute forbidden and accuracy as the objective."""
    config = Config(name="adult", data={"label": "income", "positive": ">50K"}, search={"objective": "accuracy"})
    rule = Rule(metric="disparate_impact", min=0.8, max=1.25)
    return Task(
        tables.read(path),
        config,
        Policy(
            attributes=[Attribute(name="sex", reference="Male")], rules=[rule], protected_attributes_at_decision="infer"
        ),
    )
