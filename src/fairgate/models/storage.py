"""Saving and loading estimators. What may be loaded is decided here and by the caller, never by the file."""

import io
import json
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile

from sklearn.base import BaseEstimator

from fairgate.errors import InputError
from fairgate.files import write_whole
from fairgate.models import mitigations

FORMAT = 2
_MANIFEST, _CONTENT = "model.json", "model.skops"
# A file names our classes without their modules, so that they can move. Format 1 named the modules too.
_OURS = "component"
HOMES = {
    "Adapter": "fairgate.models.learners.adapter",
    "AttentionMILClassifier": "fairgate.models.multi_instance.attention",
    "BagModel": "fairgate.models.multi_instance.bag_model",
    "Encoder": "fairgate.models.preprocessing",
    "KernelSVC": "fairgate.models.learners.svc",
    "Model": "fairgate.models.model",
    "OwnLearner": "fairgate.models.learners.own",
    "RawEncoder": "fairgate.models.raw_columns",
    "PositiveUnlabeledClassifier": "fairgate.models.positive_unlabeled.classifier",
}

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


def load(folder: Path | str, *, runs_code: bool = False) -> Any:
    try:
        version = json.loads((Path(folder) / _MANIFEST).read_bytes())["format"]
        content = (Path(folder) / _CONTENT).read_bytes()
    except (OSError, ValueError, KeyError, TypeError):
        raise InputError(f"{folder} does not hold a saved fairgate model.") from None
    if version not in (1, FORMAT):
        raise InputError(f"The model in {folder} has format {version}; this version of fairgate reads up to {FORMAT}.")
    return from_bytes(content, runs_code=runs_code)


def to_bytes(estimator: Any) -> bytes:
    import skops.io

    return _renamed(skops.io.dumps(estimator), lambda _: _OURS, ZIP_DEFLATED)


def classes_in(folder: Path) -> dict[str, str]:
    """Ours that the saved model holds, each with its module."""
    found: dict[str, str] = {}
    _renamed((folder / _CONTENT).read_bytes(), lambda name: found.setdefault(name, _home(name)))
    return found


def from_bytes(content: bytes, *, runs_code: bool = False) -> Any:
    import skops.io

    try:
        content = _renamed(content, _home)
        needed = skops.io.get_untrusted_types(data=content)
    except (BadZipFile, KeyError, ValueError):
        raise InputError("The saved model is damaged.") from None
    if refused := [name for name in needed if not _is_trusted(name)]:
        raise InputError(f"The model needs types that fairgate does not load: {', '.join(refused)}.")
    if not runs_code and any(name.endswith(".OwnLearner") for name in needed):
        raise InputError(
            "The model holds a team's own estimator, so loading it runs their code. "
            "`fairgate.load` checks its digest first. If you trust this folder, give runs_code=True."
        )
    return skops.io.loads(content, trusted=needed)


def _renamed(content: bytes, module_of: Callable[[str], str], compression: int = ZIP_STORED) -> bytes:
    """The skops archive, with another module for each of our classes."""

    def rename(node: dict[str, Any]) -> dict[str, Any]:
        module = node.get("__module__")
        is_ours = isinstance(module, str) and (module == _OURS or module.startswith("fairgate."))
        return node | {"__module__": module_of(node["__class__"])} if is_ours else node

    written = io.BytesIO()
    with ZipFile(io.BytesIO(content)) as old, ZipFile(written, "w", compression, compresslevel=1) as new:
        for name in old.namelist():
            part = old.read(name)
            new.writestr(name, json.dumps(json.loads(part, object_hook=rename)) if name == "schema.json" else part)
    return written.getvalue()


def _home(name: str) -> str:
    """A mitigation's module is found by its name, or else by looking."""
    if name in HOMES:
        return HOMES[name]
    likeliest_first = sorted(mitigations.names(), key=lambda each: each.replace("_", "") != name.lower())
    return next((kind.__module__ for kind in map(mitigations.find, likeliest_first) if kind.__name__ == name), _OURS)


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
