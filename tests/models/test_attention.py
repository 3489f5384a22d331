import subprocess
import sys

import numpy as np
import pytest
from sklearn.base import clone

from benchmarks.attention import rare_instance_bags
from fairgate.errors import InputError
from fairgate.models import AttentionMILClassifier, storage

pytestmark = pytest.mark.usefixtures("torch")


@pytest.fixture(scope="module")
def small(torch):
    bags, labels = rare_instance_bags(60, 6, 2, 6, seed=0, most=120)
    return bags, AttentionMILClassifier(networks=2, max_epochs=20).fit(bags, np.array(["well", "ill"])[labels])


@pytest.mark.slow
@pytest.mark.parametrize(("features", "classes"), [(10, 2), (48, 5)])
def test_defaults_learn_classes_that_differ_in_three_percent_of_instances(features, classes):
    bags, labels = rare_instance_bags(500, features, classes, 5, seed=classes, most=200)
    model = AttentionMILClassifier().fit(bags[:300], labels[:300])
    assert model.score(bags[300:], labels[300:]) >= 0.9


def test_attention_falls_on_the_rare_instances(small):
    bags, model = small
    weights = model.attention(bags[1::2])
    assert all(np.allclose(own.sum(axis=0), 1, atol=1e-5) for own in weights)
    assert np.mean([own[:3, list(model.classes_).index("ill")].sum() for own in weights]) > 0.3


def test_an_answer_depends_on_neither_the_other_bags_nor_the_order_of_instances(small):
    bags, model = small
    together = model.predict_proba(bags)
    assert np.array_equal(together[7], model.predict_proba([bags[7]])[0])
    assert np.allclose(together, model.predict_proba([bag[::-1] for bag in bags]), atol=1e-5)
    assert set(model.predict([bags[0][:1], *bags])) == {"well", "ill"}


def test_fitting_is_repeatable_and_leaves_global_state_alone(small, torch):
    bags, model = small
    before = torch.get_rng_state(), np.random.get_state()[1].copy(), torch.get_num_threads()  # noqa: NPY002
    again = clone(model).fit(bags, ["well", "ill"] * 30)
    assert np.array_equal(again.predict_proba(bags), model.predict_proba(bags))
    assert torch.equal(before[0], torch.get_rng_state())
    assert np.array_equal(before[1], np.random.get_state()[1])  # noqa: NPY002
    assert before[2] == torch.get_num_threads()


def test_it_is_saved_without_pickle(small):
    bags, model = small
    assert np.array_equal(storage.from_bytes(storage.to_bytes(model)).predict_proba(bags), model.predict_proba(bags))


@pytest.mark.parametrize(
    ("bags", "labels", "cause"),
    [
        ([np.ones((2, 3)), np.ones((0, 3))], [0, 1], "Bag 2 has the shape"),
        ([np.ones((2, 3)), np.ones((2, 4))], [0, 1], "4 features"),
        ([np.ones((2, 3)), np.full((2, 3), np.nan)], [0, 1], "missing, infinite"),
        ([np.ones((2, 3))] * 2, [0], "exactly one label"),
        ([np.ones((2, 3))] * 2, [1, 1], "two classes"),
    ],
)
def test_bad_bags_are_named(bags, labels, cause):
    with pytest.raises(InputError, match=cause):
        AttentionMILClassifier().fit(bags, labels)


@pytest.mark.slow
def test_pytorch_is_imported_only_on_use_and_its_absence_names_the_extra():
    script = """
import sys
from fairgate.errors import MissingExtraError
from fairgate.models import AttentionMILClassifier, Model
model = AttentionMILClassifier()
assert "torch" not in sys.modules
sys.modules["torch"] = None
try:
    model.fit([[[0.0]], [[1.0]]], [0, 1])
except MissingExtraError as error:
    print(error)
"""
    assert "'mil' extra" in subprocess.check_output([sys.executable, "-c", script], text=True)
