"""The learners, and the settings that the grid search tries for each."""

from collections.abc import Mapping, Sequence
from importlib import import_module
from typing import Any

from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import ParameterGrid
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter
from xgboost import XGBClassifier

from fairgate.errors import InputError, unknown_name
from fairgate.models.foreign_names import is_foreign
from fairgate.models.learners.adapter import Adapter
from fairgate.models.learners.svc import KernelSVC
from fairgate.models.preprocessing import Encoder
from fairgate.project.search_settings import SearchSettings

Grid = Mapping[str, Sequence[Any]]

# Each fit has one thread, and the search runs fits side by side: the result is then the same on any machine.
_BUILT_IN: dict[str, tuple[type, dict[str, Any]]] = {
    "logistic_regression": (LogisticRegression, {"max_iter": 1000}),
    "svc": (KernelSVC, {}),
    "random_forest": (
        RandomForestClassifier,
        {"n_estimators": 100, "min_samples_leaf": 10, "max_samples": 0.5, "max_leaf_nodes": 1024},
    ),
    "xgboost": (
        XGBClassifier,
        {
            "n_estimators": 120,
            "max_depth": 4,
            "learning_rate": 0.1,
            "colsample_bytree": 0.5,
            "reg_lambda": 5,
            "n_jobs": 1,
        },
    ),
}
_QUICK_LEARNERS = ("logistic_regression", "xgboost")
GRIDS: dict[str, dict[str, Grid]] = {
    "quick": {
        "logistic_regression": {"C": (0.03, 1.0)},
        "xgboost": {"max_depth": (3, 5), "n_estimators": (50, 100, 200)},
    },
    "full": {
        "logistic_regression": {"C": (0.01, 0.1, 1.0, 10.0)},
        "svc": {"C": (0.3, 3.0), "gamma": (0.1, 0.5)},
        "random_forest": {"min_samples_leaf": (5, 20), "max_features": ("sqrt", 0.3)},
        "xgboost": {"max_depth": (3, 4, 6), "learning_rate": (0.05, 0.1), "n_estimators": (50, 100, 200, 400)},
    },
    # The study names only the settings that won, so each grid is drawn round those.
    "alzheimer_study": {
        "logistic_regression": {"C": (0.01, 0.1, 1.0, 10.0)},
        "svc": {"kernel": ("poly", "rbf"), "C": (0.1, 1.0), "gamma": (0.01, 0.1), "relative": (False,)},
        "random_forest": {
            "n_estimators": (200,),
            "max_depth": (4, 6),
            "min_samples_leaf": (5, 10),
            "max_samples": (1.0,),
        },
        "xgboost": {
            "n_estimators": (100, 200),
            "max_depth": (3, 4),
            "subsample": (0.8, 1.0),
            "colsample_bytree": (1.0,),
            "reg_lambda": (1,),
        },
    },
}


def chosen_learners(search: SearchSettings) -> tuple[str, ...]:
    """Fairlearn's and AIF360's estimators are mitigations, wherever they are named."""
    named = [name for name in search.learners or () if not is_foreign(name)]
    return tuple(dict.fromkeys(named or (_QUICK_LEARNERS if search.preset == "quick" else _BUILT_IN)))


def settings_to_try(name: str, search: SearchSettings) -> list[dict[str, Any]]:
    return combinations_of(search.grid.get(name, GRIDS[search.preset].get(name, {})))


def combinations_of(grid: Grid) -> list[dict[str, Any]]:
    return list(ParameterGrid({setting: list(values) for setting, values in grid.items()}))


def with_settings(estimator: Any, settings: Mapping[str, Any], place: str) -> Any:
    """A copy."""
    known = estimator.get_params()
    for setting in settings:
        if setting not in known:
            raise unknown_name("setting", setting, known, place)
    return clone(estimator).set_params(**settings)


def build(
    name: str,
    seed: int,
    settings: Mapping[str, Any] | None = None,
    *,
    imbalance: str = "cutoff",
    keep_rows: bool = False,
) -> Any:
    """An unfitted classifier of numeric rows, which takes sample weights and gives probabilities."""
    kind, defaults = _BUILT_IN.get(name) or (_scikit_learn_class(name), {})
    try:
        estimator = kind(**defaults)
    except TypeError:
        raise InputError(f"The learner {name!r} is built from other estimators, so it cannot be named alone.") from None
    seeded = {"random_state": seed} if "random_state" in estimator.get_params() else {}
    estimator = with_settings(estimator, seeded | dict(settings or {}), f"the learner {name!r}")
    if kind is KernelSVC:
        estimator.exact = keep_rows
    complete = hasattr(estimator, "predict_proba") and has_fit_parameter(estimator, "sample_weight")
    return estimator if complete and imbalance == "cutoff" else Adapter(estimator, imbalance, seed)


def make_learner(name: str, seed: int) -> Any:
    """An unfitted pipeline from a raw frame of features to class codes."""
    return Pipeline([("encoder", Encoder()), ("learner", build(name, seed))])


def _scikit_learn_class(name: str) -> type:
    """Only scikit-learn's own: a configuration file must not be a way to run other code."""
    module, _, member = name.rpartition(".")
    if module.partition(".")[0] != "sklearn":
        raise unknown_name("learner", name, [*_BUILT_IN, "sklearn.naive_bayes.GaussianNB"])
    try:
        found = getattr(import_module(module), member)
    except (ImportError, AttributeError):
        found = None
    if not (isinstance(found, type) and issubclass(found, ClassifierMixin) and issubclass(found, BaseEstimator)):
        raise InputError(f"The learner {name!r} is not a scikit-learn classifier.")
    return found
