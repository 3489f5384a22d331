"""The code that a saved model carries is enough for any learner and mitigation. All data is synthetic."""

import shutil
from itertools import product

import mlflow.pyfunc
import pytest

from fairgate.models import mitigations
from fairgate.models.learners.catalogue import build
from fairgate.models.preprocessing import Encoder
from fairgate.registry.packaging.folders import write_model
from fairgate.tasks import task_of
from fairgate.training.dataset import TrainingRows
from tests.conftest import require_module
from tests.models.conftest import people, rules, settings

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("name", "learner"),
    [pair for pair in product(mitigations.names(), ["svc", "xgboost"]) if pair != ("fair_boosting", "svc")],
)
def test_it_answers_as_the_trained_model_even_after_an_earlier_copy_has_gone(tmp_path, name, learner):
    frame, kind = people(600), mitigations.find(name)
    require_module(kind.library or "fairgate")
    rows = TrainingRows.of(frame, task_of(settings(), rules()))
    estimator = kind(build(learner, 0)) if "estimator" in kind().get_params() else kind()
    encoder = Encoder().fit(rows.features)
    model = rows.model(encoder, estimator.fit(encoder.transform(rows.features), rows.y, sensitive_features=rows.groups))
    for folder in (tmp_path / "first", tmp_path / "second"):
        write_model(model, folder)
        loaded = mlflow.pyfunc.load_model(folder)
        assert type(loaded.get_raw_model()) is not type(model)
        assert (loaded.predict(frame) == model.predict(frame)).all()
        shutil.rmtree(folder)
