import numpy as np
import pandas as pd
import pytest

from fairgate.policy import Attribute, Policy
from fairgate.project.config import Config
from fairgate.tasks import task_of
from fairgate.training.baseline_comparison import decision_on
from fairgate.training.task import TrainingContext
from tests.studies.conftest import records, torch  # noqa: F401


def people(rows, seed=0):
    """Synthetic: the test reads lower for women at the same state of disease, and height hints at sex."""
    random = np.random.default_rng(seed)
    woman = random.random(rows) < 0.5
    ill = random.random(rows) < np.where(woman, 0.33, 0.37)
    return pd.DataFrame(
        {
            "sex": np.where(woman, "F", "M"),
            "test": np.where(random.random(rows) < 0.03, np.nan, 2 * ill - 0.9 * woman + random.normal(size=rows)),
            "height": (178 - 14 * woman + random.normal(0, 8, rows)).round(),
            "visits": random.poisson(2 + 0.5 * ill),
            "site": random.choice(["north", "south", "7"], rows),
            "seen": pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(0, 700, rows), unit="D"),
            "state": np.where(ill, "ill", "well"),
        }
    )


def settings(data=(), **search):
    search = {"learners": ["logistic_regression"], "mitigations": ["cutoffs"]} | search
    return Config(name="clinic", data={"label": "state", "positive": "ill", **dict(data)}, search=search)


def rules(at_decision="allow", attributes=("sex",), **others):
    declared = [Attribute(name=one) if isinstance(one, str) else one for one in attributes]
    return Policy(attributes=declared, protected_attributes_at_decision=at_decision, **others)


def train(frame, config=None, policy=None, **options):
    options = {"seed": 0, "held_out_rows": len(frame) * 3 // 7} | options
    return task_of(config or settings(), policy or rules()).train(frame, TrainingContext(**options))


def verdict(model, frame, config=None, policy=None):
    config, policy = config or settings(), policy or rules()
    return decision_on(model, task_of(config, policy).evaluation_set(frame), task_of(config, policy))


def chosen(trained):
    return next(one for one in trained.report.candidates if one.name == trained.report.chosen)


@pytest.fixture(scope="session")
def allowed():
    return train(people(9000))


@pytest.fixture(scope="session")
def inferring():
    return train(people(9000), policy=rules("infer"))
