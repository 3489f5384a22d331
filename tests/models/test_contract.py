"""What every mitigation promises. A new file under mitigations/ is tested here without being named."""

import subprocess
import sys
from importlib.util import find_spec

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.metrics import roc_auc_score

from fairgate.errors import InputError
from fairgate.models import mitigations, storage
from fairgate.models.learners.memorization import holds_rows

VARIANTS = {
    "-".join([name, *map(str, variant.values())]): mitigations.find(name)(**variant)
    for name in mitigations.names()
    for variant in mitigations.find(name).variants
    if find_spec(mitigations.find(name).library or "fairgate")
}


def sample(rows, seed):
    random = np.random.default_rng(seed)
    groups = pd.DataFrame({"race": random.choice(["a", "b", "c"], rows), "sex": random.choice(["F", "M"], rows)})
    y = random.random(rows) < 0.4
    X = random.normal(size=(rows, 4))
    X[:, 0] += 2 * y - 0.7 * (groups["race"] == "a")
    X[:, 1] += 2 * (groups["race"] == "a")
    groups.loc[::50, "race"] = None
    return X, np.where(y, "yes", "no"), groups


X, Y, GROUPS = sample(900, 0)
NEW_X, NEW_Y, NEW_GROUPS = sample(300, 1)


@pytest.fixture(scope="module")
def all_fitted():
    return {name: clone(one).fit(X, Y, sensitive_features=GROUPS) for name, one in VARIANTS.items()}


@pytest.fixture(params=VARIANTS)
def fitted(request, all_fitted):
    return all_fitted[request.param]


def test_it_learns_and_answers_in_the_given_labels(fitted):
    scores = fitted.predict_proba(NEW_X, sensitive_features=NEW_GROUPS)
    assert scores.sum(axis=1) == pytest.approx(1, abs=1e-6)
    assert roc_auc_score(NEW_Y == "yes", scores[:, 1]) > 0.75
    assert set(fitted.predict(NEW_X, sensitive_features=NEW_GROUPS)) == {"no", "yes"}


def test_a_second_fit_is_the_same_and_leaves_its_inputs_and_the_global_generator_alone(fitted):
    inputs, groups, state = X.copy(), GROUPS.copy(), np.random.get_state()[1].copy()  # noqa: NPY002
    again = clone(fitted).fit(inputs, Y, sensitive_features=groups)
    for method in ("predict", "predict_proba"):
        first, second = (getattr(one, method)(NEW_X, sensitive_features=NEW_GROUPS) for one in (fitted, again))
        assert np.array_equal(first, second)
    assert np.array_equal(inputs, X) and groups.equals(GROUPS)
    assert np.array_equal(state, np.random.get_state()[1])  # noqa: NPY002


def test_one_row_gets_the_answer_it_gets_in_a_batch(fitted):
    decisions = fitted.predict(NEW_X, sensitive_features=NEW_GROUPS)
    scores = fitted.predict_proba(NEW_X, sensitive_features=NEW_GROUPS)
    for row in range(0, 300, 25):
        alone = {"X": NEW_X[[row]], "sensitive_features": NEW_GROUPS.iloc[[row]]}
        assert fitted.predict(**alone) == decisions[row]
        assert fitted.predict_proba(**alone)[0] == pytest.approx(scores[row], abs=1e-12)


def test_it_reads_the_group_only_if_it_says_so(fitted):
    if fitted.reads_groups:
        with pytest.raises(InputError, match="needs sensitive_features"):
            fitted.predict(NEW_X)
        with pytest.raises(InputError, match="'Martian'"):
            fitted.predict(NEW_X, sensitive_features=NEW_GROUPS.assign(race="Martian"))
    else:
        changed = fitted.predict(NEW_X, sensitive_features=NEW_GROUPS.assign(race="b"))
        assert np.array_equal(fitted.predict(NEW_X), changed)


def test_it_keeps_no_rows(fitted):
    assert not holds_rows(fitted, X)


def test_more_classes_work_or_are_refused(fitted):
    y = np.where(X[:, 2] > 0.5, "maybe", Y)
    if fitted.binary_only:
        with pytest.raises(InputError, match="binary labels only"):
            clone(fitted).fit(X, y, sensitive_features=GROUPS)
    else:
        model = clone(fitted).fit(X, y, sensitive_features=GROUPS)
        assert (model.predict(X, sensitive_features=GROUPS) == y).mean() > 0.6


def test_it_takes_one_plain_attribute_and_weights(fitted):
    sex, weight = GROUPS["sex"].to_numpy(), np.where(X[:, 3] > 0, 3.0, 1.0)
    model = clone(fitted).fit(X, Y, sensitive_features=sex, sample_weight=weight)
    assert (model.predict(X, sensitive_features=list(sex)) == Y).mean() > 0.65


def test_misuse_is_named(fitted):
    with pytest.raises(NotFittedError):
        clone(fitted).predict(X, sensitive_features=GROUPS)
    with pytest.raises(InputError, match="has 300 rows"):
        clone(fitted).fit(X, Y, sensitive_features=NEW_GROUPS)


@pytest.mark.slow
def test_each_loads_in_a_new_process_without_aif360(all_fitted, tmp_path):
    storage.save([list(all_fitted.values()), NEW_X, NEW_GROUPS.replace({np.nan: None}).to_dict("list")], tmp_path)
    script = (
        "import sys; from fairgate.models import storage\n"
        "fitted, X, groups = storage.load(sys.argv[1])\n"
        "for one in fitted: print(*one.predict(X, sensitive_features=groups))\n"
        "assert not {'aif360', 'fairlearn', 'imblearn'} & set(sys.modules)"
    )
    done = subprocess.run([sys.executable, "-c", script, tmp_path], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    expected = [" ".join(one.predict(NEW_X, sensitive_features=NEW_GROUPS)) for one in all_fitted.values()]
    assert done.stdout.splitlines() == expected
