"""AIF360's adversarial debiasing on the synthetic people that the tests use; they record what this prints.

It needs an environment with `aif360` and `tensorflow-cpu`, and not fairgate, so `make bench` leaves it out.
"""

import contextlib
import io

import numpy as np
import pandas as pd

from tests.explain.people import biased, gap

TRAINING_ROWS = 4000


def measure(weight: float, seed: int) -> tuple[float, float]:
    import tensorflow.compat.v1 as tf
    from aif360.algorithms.inprocessing import AdversarialDebiasing
    from aif360.datasets import BinaryLabelDataset

    X, y, group = biased(24_000)
    frame = pd.DataFrame(X).add_prefix("x").assign(group=group, y=y)
    people = BinaryLabelDataset(df=frame, label_names=["y"], protected_attribute_names=["group"])
    training, held_out = people.split([TRAINING_ROWS])
    for part in (training, held_out):
        part.features = part.features[:, :-1]  # the classifier must not read the group
    tf.disable_eager_execution()
    tf.reset_default_graph()
    with tf.Session() as session, contextlib.redirect_stdout(io.StringIO()):
        model = AdversarialDebiasing([{"group": 0}], [{"group": 1}], "model", session, seed, weight, debias=weight > 0)
        decisions = model.fit(training).predict(held_out).labels.ravel()
    y, group = y[TRAINING_ROWS:], group[TRAINING_ROWS:]
    return (decisions == y).mean(), max(gap(decisions, group, y == label) for label in (0, 1))


if __name__ == "__main__":
    for weight in (0, 0.1, 1):
        accuracy, widest = np.median([measure(weight, seed) for seed in range(3)], axis=0)
        print(f"adversary weight {weight}: accuracy {accuracy:.3f}, wider error-rate gap {widest:.3f}")
