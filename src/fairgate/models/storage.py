"""Saving and loading estimators without pickle. What may be loaded is decided here, never by the file."""

import json
from importlib import import_module
from pathlib import Path
from typing import Any
from zipfile import ZIP_DEFLATED, BadZipFile

from sklearn.base import BaseEstimator

from fairgate.errors import InputError
from fairgate.files import write_whole

FORMAT = 1
_MANIFEST, _CONTENT = "model.json", "model.skops"

# Beyond what skops trusts by itself: NumPy, and scikit-learn's public estimators.
_TRUSTED = {
    "xgboost.core.Booster",
    "xgboost.sklearn.XGBClassifier",
    "sklearn.tree._tree.Tree",
    "sklearn.calibration._CalibratedClassifier",
    "sklearn.calibration._SigmoidCalibration",
    "sklearn.ensemble._hist_gradient_boosting.binning._BinMapper",
    "sklearn.ensemble._hist_gradient_boosting.predictor.TreePredictor",
    "sklearn.metrics._dist_metrics.EuclideanDistance64",
    "sklearn.neighbors._kd_tree.KDTree",
    "sklearn.neural_network._stochastic_optimizers.AdamOptimizer",
    "sklearn.neural_network._stochastic_optimizers.SGDOptimizer",
}
_TRUSTED_MODULES = ("sklearn._loss.", "sklearn.linear_model._sgd_fast.")


def save(estimator: Any, folder: Path | str) -> Path:
    write_whole(Path(folder) / _CONTENT, to_bytes(estimator))
    write_whole(Path(folder) / _MANIFEST, json.dumps({"format": FORMAT}))
    return Path(folder)


def load(folder: Path | str) -> Any:
    try:
        version = json.loads((Path(folder) / _MANIFEST).read_bytes())["format"]
        content = (Path(folder) / _CONTENT).read_bytes()
    except (OSError, ValueError, KeyError, TypeError):
        raise InputError(f"{folder} does not hold a saved fairgate model.") from None
    if version != FORMAT:
        raise InputError(f"The model in {folder} has format {version}; this version of fairgate reads format {FORMAT}.")
    return from_bytes(content)


def to_bytes(estimator: Any) -> bytes:
    import skops.io

    content: bytes = skops.io.dumps(estimator, compression=ZIP_DEFLATED, compresslevel=1)
    return content


def from_bytes(content: bytes) -> Any:
    import skops.io

    try:
        needed = skops.io.get_untrusted_types(data=content)
    except (BadZipFile, KeyError, ValueError):
        raise InputError("The saved model is damaged.") from None
    if refused := [name for name in needed if not _is_trusted(name)]:
        raise InputError(f"The model needs types that fairgate does not load: {', '.join(refused)}.")
    return skops.io.loads(content, trusted=needed)


def _is_trusted(name: str) -> bool:
    module, _, member = name.rpartition(".")
    if name in _TRUSTED:
        return True
    if not module.startswith(("fairgate.models.", *_TRUSTED_MODULES)):
        return False
    try:
        found = getattr(import_module(module), member)
    except (ImportError, AttributeError):
        return False
    if not isinstance(found, type) or found.__module__ != module:
        return False
    return issubclass(found, BaseEstimator) or module.startswith(_TRUSTED_MODULES)
