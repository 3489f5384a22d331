from functools import cache

import pytest

from fairgate.models.learners import catalogue
from fairgate.models.mitigations.cutoffs import Cutoffs
from fairgate.models.preprocessing import Encoder
from fairgate.policy.model import Policy
from fairgate.project.config import Config
from fairgate.tasks import task_of
from fairgate.training.dataset import TrainingRows
from fairgate.training.task import TrainingContext
from tests.explain.people import clinic

# "ill" sorts first, so a mix-up of the classes' order would show.
CONFIG = Config(
    name="clinic",
    data={"label": "outcome", "positive": "ill"},
    search={"learners": ["logistic_regression"], "mitigations": ["cutoffs"]},
)
POLICY = Policy(attribute=[{"name": "sex"}], protected_attributes_at_decision="allow")
_SMALL = {"xgboost": {"n_estimators": 20}, "random_forest": {"n_estimators": 8}}


def learner(name):
    return catalogue.build(name, 0, _SMALL.get(name))


def fitted(estimator, frame=None, config=CONFIG, policy=POLICY):
    """A model of one learner or mitigation, with no search."""
    rows = TrainingRows.of(clinic(1200) if frame is None else frame, task_of(config, policy))
    encoder = Encoder().fit(rows.features)
    if isinstance(estimator, str):
        estimator = Cutoffs(learner(estimator), by="nobody")
    return rows.model(encoder, estimator.fit(encoder.transform(rows.features), rows.y, sensitive_features=rows.groups))


plain = cache(fitted)


@pytest.fixture(scope="session")
def trained():
    return task_of(CONFIG, POLICY).train(clinic(), TrainingContext(seed=0, held_out_rows=3000))
