from functools import cache

import pytest

from fairgate import models
from fairgate.gate.policy import Policy
from fairgate.models import learners
from fairgate.models.encoding import Encoder
from fairgate.models.mitigations.cutoffs import Cutoffs
from fairgate.models.rows import TrainingRows
from fairgate.project.config import Config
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
    return learners.build(name, 0, _SMALL.get(name))


def fitted(estimator, frame=None, config=CONFIG, policy=POLICY):
    """A model of one learner or mitigation, with no search."""
    rows = TrainingRows.of(clinic(1200) if frame is None else frame, config, policy)
    encoder = Encoder().fit(rows.features)
    if isinstance(estimator, str):
        estimator = Cutoffs(learner(estimator), by="nobody")
    return rows.model(encoder, estimator.fit(encoder.transform(rows.features), rows.y, sensitive_features=rows.groups))


plain = cache(fitted)


@pytest.fixture(scope="session")
def trained():
    return models.train(clinic(), CONFIG, POLICY, seed=0, held_out_rows=3000)
