"""Saves a fitted estimator as an MLflow model, so that what is judged is what will be loaded."""

import sys
from contextlib import suppress
from importlib import import_module
from importlib.metadata import packages_distributions
from pathlib import Path
from pickle import PicklingError
from typing import Any

import mlflow
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

from fairgate.errors import InputError
from fairgate.models.introspection import library_of, parts
from fairgate.quiet import quiet_libraries
from fairgate.registry.packaging.folders import installed_versions, write_model


def save_estimator(estimator: Any, folder: Path, *, gives_scores: bool) -> None:
    library = type(estimator).__module__.partition(".")[0]
    if isinstance(estimator, mlflow.pyfunc.PyFuncModel):
        raise InputError("That model is saved already. Give its URI or its folder.")
    if isinstance(estimator, type) or not hasattr(estimator, "predict"):
        raise InputError(f"A {type(estimator).__name__} is no model. Give a fitted estimator, a URI or a version.")
    if library == "fairgate" and hasattr(estimator, "encoder"):
        write_model(estimator, folder)
        return
    try:
        with suppress(TypeError, AttributeError):  # not one of scikit-learn's kind
            _require_fitted(estimator)
        options: dict[str, Any] = {"pip_requirements": _requirements(estimator)}
        with quiet_libraries():
            if isinstance(estimator, mlflow.pyfunc.PythonModel):
                mlflow.pyfunc.save_model(str(folder), python_model=estimator, **options)
            elif type(estimator).__name__ == "Booster":
                import_module(f"mlflow.{library}").save_model(estimator, str(folder), **options)
            else:
                method = "predict_proba" if gives_scores and hasattr(estimator, "predict_proba") else "predict"
                options |= {"serialization_format": "cloudpickle", "pyfunc_predict_fn": method}
                import_module("mlflow.sklearn").save_model(estimator, str(folder), **options)
    except (mlflow.MlflowException, TypeError, PicklingError) as error:
        raise InputError(f"MLflow cannot save the model ({type(error).__name__}). Log it, and give its URI.") from None


def _require_fitted(estimator: Any) -> None:
    try:
        check_is_fitted(estimator)
    except NotFittedError:
        raise InputError(f"The {type(estimator).__name__} is not fitted yet.") from None


def _requirements(estimator: Any) -> list[str]:
    """MLflow would find them by loading the model in another process, which takes seconds."""
    libraries = set(map(library_of, parts(estimator)))
    homes = packages_distributions()
    names = {name for library in libraries - set(sys.stdlib_module_names) for name in homes.get(library, ())}
    pinned = installed_versions(" ".join(sorted(names | {"mlflow", "cloudpickle", "numpy", "pandas"})))
    return [f"{name}=={number}" for name, number in pinned.items()]
