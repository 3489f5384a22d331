"""What a fitted model remembers of its training columns: their names, and the categories of each."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from mlflow.exceptions import MlflowException

from fairgate.models.introspection import parts


def feature_names(model: Any) -> list[str]:
    """Empty for a model that was trained on an array."""
    for attribute in ("feature_names_in_", "feature_name_", "feature_name", "feature_names", "feature_names_"):
        with suppress(AttributeError, TypeError, ValueError):
            found = getattr(model, attribute)
            names = list(map(str, found() if callable(found) else found))
            return [] if names == [f"Column_{place}" for place in range(len(names))] else names
    return []


def feature_count(model: Any) -> int | None:
    for attribute in ("n_features_in_", "num_feature", "num_features"):
        with suppress(AttributeError):
            found = getattr(model, attribute)
            return int(found() if callable(found) else found)
    return None


def innermost(pyfunc: Any) -> Any:
    """The estimator inside an MLflow model, or the object of a PythonModel."""
    with suppress(NotImplementedError):
        return pyfunc.get_raw_model()
    with suppress(MlflowException):
        return pyfunc.unwrap_python_model()
    return None


def categories(model: Any) -> dict[str, list[Any]]:
    """By column, from scikit-learn's encoders and from LightGBM's and XGBoost's boosters."""
    found: dict[str, list[Any]] = {}
    for part in parts(model):
        for name, values in (*_encoded(part), *_of_lightgbm(part), *_of_xgboost(part)):
            found.setdefault(name, np.asarray(values, dtype=object).tolist())
    return found


def _encoded(part: Any) -> Iterator[tuple[str, Sequence[Any]]]:
    """An imputer before the encoder hands it the same columns without their names."""
    steps = [step for _, step in getattr(part, "steps", [("", part)])]
    encoder = next((step for step in steps if not hasattr(step, "statistics_")), None)
    names, known = list(getattr(steps[0], "feature_names_in_", ())), getattr(encoder, "categories_", ())
    return zip(names, known, strict=True) if len(names) == len(known) else iter(())


def _of_lightgbm(booster: Any) -> Iterator[tuple[str, Sequence[Any]]]:
    """It lists the categories of each pandas column in turn, and apart from them which columns it split as such."""
    if not (known := getattr(booster, "pandas_categorical", None)):
        return iter(())
    places = booster.params.get("categorical_feature") or booster.params.get("categorical_column") or ()
    names = [booster.feature_name()[place] for place in sorted(places) if isinstance(place, int)]
    return zip(names, known, strict=True) if len(names) == len(known) else iter(())


def _of_xgboost(booster: Any) -> Iterator[tuple[str, Sequence[Any]]]:
    """Only XGBoost 3.1 and later keep them."""
    if hasattr(booster, "get_categories") and "c" in (booster.feature_types or ()):
        with suppress(ValueError):
            for name, values in booster.get_categories(export_to_arrow=True).to_arrow() or ():
                yield from [(name, values.to_pylist())] if values is not None else ()
