"""`estimator = "ours.py:make"`: the team's unfitted estimator, with the project's code bound into it."""

import ast
import hashlib
import sys
import sysconfig
import traceback
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from importlib import import_module, invalidate_caches
from pathlib import Path
from threading import RLock
from types import ModuleType
from typing import Any

import cloudpickle
from sklearn.base import clone, is_regressor

from fairgate.errors import InputError, unknown_name
from fairgate.models.foreign_names import LIBRARIES, mitigation_for
from fairgate.models.introspection import library_of, parts
from fairgate.models.learners.catalogue import with_settings
from fairgate.models.learners.own import OwnLearner

_importing = RLock()
_INSTALLED = {"site-packages", "dist-packages"}


@dataclass(frozen=True)
class OwnEstimator:
    name: str
    estimator: Any
    digest: str  # of the project's files that it came from

    def build(self, seed: int, settings: Mapping[str, Any], imbalance: str) -> OwnLearner:
        """Settings that the team left open are made repeatable and quiet. The search runs fits side by side."""
        estimator = with_settings(self.estimator, settings, f"the estimator {self.name}")
        for part in (part for part in parts(estimator) if hasattr(part, "get_params")):
            own, usual = part.get_params(deep=False), {"random_state": seed}
            usual |= {"n_jobs": 1} if library_of(part) in ("lightgbm", "xgboost") else {}
            left_open = {name: value for name, value in usual.items() if name in own and own[name] is None}
            is_loud = library_of(part) == "lightgbm" and not own.keys() & {"verbose", "verbosity"}
            part.set_params(**left_open | ({"verbose": -1} if is_loud else {}))
        return OwnLearner(estimator, imbalance, seed, self.name)


def load_estimator(root: Path, name: str) -> OwnEstimator:
    file, _, function = name.rpartition(":")
    path = (root / file).resolve()
    if not (file.endswith(".py") and function.isidentifier()):
        raise InputError(f'search.estimator must name a file and a function in it, as in "ours.py:make", not {name!r}.')
    if not (path.is_relative_to(root.resolve()) and path.is_file()):
        raise InputError(f"search.estimator names {name}, but the project has no file {file}.")
    with _afresh(root.resolve(), path.parent) as modules:
        with _their_code(name, root):
            module = import_module(path.stem)
        if Path(module.__file__ or "").resolve() != path:
            raise InputError(f"search.estimator names {name}, but Python has a module {path.stem}. Rename the file.")
        if not callable(make := getattr(module, function, None)):
            defined = [key for key, value in vars(module).items() if getattr(value, "__module__", "") == path.stem]
            raise InputError(f"search.estimator names {name}. {unknown_name('function', function, defined, file)}")
        with _their_code(name, root):
            made = make()
    sources = {key: Path(each.__file__).read_bytes() for key, each in modules.items() if each.__file__}
    own = {each.stem for folder in (root, path.parent) for each in folder.iterdir() if _is_code(each)}
    _refuse_late_imports(sources, own, (path.stem, function), name)
    return OwnEstimator(name, _checked(made, name), hashlib.sha256(repr(sorted(sources.items())).encode()).hexdigest())


@contextmanager
def _afresh(root: Path, folder: Path) -> Iterator[dict[str, ModuleType]]:
    """Gathers the project's modules, and leaves none importable, so that a pickle holds their code and not a name."""

    def taken_out() -> dict[str, ModuleType]:
        return {key: sys.modules.pop(key) for key, module in list(sys.modules.items()) if _is_local(module, root)}

    modules: dict[str, ModuleType] = {}
    with _importing:
        earlier, search_path, writes = taken_out(), sys.path[:], sys.dont_write_bytecode
        sys.path[:0], sys.dont_write_bytecode = [str(folder), str(root)], True
        invalidate_caches()
        try:
            yield modules
        finally:
            modules |= taken_out()
            for key, module in modules.items():
                module.__name__ = f"{key} of the project"
            sys.modules.update(earlier)
            sys.path[:], sys.dont_write_bytecode = search_path, writes


def _is_local(module: Any, root: Path) -> bool:
    about = getattr(module, "__dict__", {})
    if str(about.get("__name__")).partition(".")[0] in ("fairgate", "__main__", "__mp_main__"):
        return False
    with suppress(KeyError, TypeError):  # a namespace package works out its path from its parent's
        place = Path(about.get("__file__") or next(iter(about["__path__"]), None))  # type: ignore[arg-type]
        is_installed = _INSTALLED & set(place.parts) or place.is_relative_to(sysconfig.get_path("stdlib"))
        return place.is_relative_to(root) and not is_installed
    return False


def _is_code(place: Path) -> bool:
    return any(place.glob("*.py")) if place.is_dir() else place.suffix == ".py"


@contextmanager
def _their_code(name: str, root: Path) -> Iterator[None]:
    try:
        yield
    except (Exception, SystemExit) as error:
        own = [f for f in traceback.extract_tb(error.__traceback__) if Path(f.filename).parent.is_relative_to(root)]
        own = [frame for frame in own if not _INSTALLED & set(Path(frame.filename).parts)]
        place = f" at line {own[-1].lineno} of {Path(own[-1].filename).name}" if own else ""
        cause = str(error).partition("\n")[0][:300]
        raise InputError(
            f"search.estimator names {name}, which raised {type(error).__name__}{place}: {cause}"
        ) from None


def _refuse_late_imports(sources: Mapping[str, bytes], own: set[str], maker: tuple[str, str], name: str) -> None:
    """One that runs in a prediction would load code from outside the saved model."""
    for key, source in sources.items():
        for function in (node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.FunctionDef)):
            for node in ast.walk(function) if (key, function.name) != maker else ():
                imported = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
                imported += ["." * node.level + (node.module or "")] if isinstance(node, ast.ImportFrom) else []
                if any(each[0] == "." or each.partition(".")[0] in own for each in imported):
                    raise InputError(
                        f"search.estimator names {name}, whose {function.name} imports the project's code inside "
                        f"itself, at line {getattr(node, 'lineno', 0)} of {key}. Move that import to the top of the "
                        "file, so that the code is saved with the model."
                    )


def _checked(made: Any, name: str) -> Any:
    lead = f"search.estimator names {name}, which returned"
    if isinstance(made, type) or not (hasattr(made, "fit") and hasattr(made, "get_params")):
        what = f"the class {made.__name__}" if isinstance(made, type) else f"a {type(made).__name__}"
        raise InputError(f"{lead} {'None' if made is None else what}, and not an unfitted scikit-learn estimator.")
    for part in (part for part in parts(made) if library_of(part) in LIBRARIES and hasattr(part, "fit")):
        path = f"{library_of(part)}.{type(part).__name__}"
        raise InputError(
            f"{lead} {path}. Return the plain estimator, and name {mitigation_for(path)} under mitigations."
        )
    is_for_numbers = hasattr(made, "__sklearn_tags__") and is_regressor(made)
    if is_for_numbers or not (hasattr(made, "predict_proba") or hasattr(made, "decision_function")):
        raise InputError(
            f"{lead} a {type(made).__name__}, which is no classifier with predict_proba or decision_function."
        )
    try:
        unfitted = cloudpickle.loads(cloudpickle.dumps(clone(made)))
    except Exception as error:  # their code can fail in any way
        raise InputError(f"{lead} an estimator that cannot be copied and saved: {error}") from None
    if any(hasattr(part, "get_params") and hasattr(part, "n_features_in_") for part in parts(unfitted)):
        raise InputError(
            f"{lead} an estimator with a part that stays fitted, as a FrozenEstimator does. It may have seen the "
            "held-out rows. Return it unfitted, or judge the fitted model on new rows with `fairgate gate`."
        )
    return unfitted
