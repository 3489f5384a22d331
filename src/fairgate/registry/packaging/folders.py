"""Writes a version's folder: an ordinary MLflow pyfunc that gives the gated decisions."""

import hashlib
import platform
import shutil
import sys
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, packages_distributions, version
from pathlib import Path
from pickletools import genops
from typing import TYPE_CHECKING, Any

import mlflow.models
import mlflow.pyfunc
import yaml

from fairgate.errors import InputError
from fairgate.models.introspection import parts
from fairgate.records.interface import Interface
from fairgate.registry.interface import gated_model
from fairgate.registry.interface.gated_model import INNER, INTERFACE
from fairgate.registry.packaging.model_code import PREFIX, write_code

if TYPE_CHECKING:
    from fairgate.models import Model

_WRAPPER = "fairgate_gated_"
_ENVIRONMENT = ("conda.yaml", "python_env.yaml", "requirements.txt")
# What a prediction imports. Never fairgate: no index holds it, so its name is anyone's.
_NEEDED = "mlflow numpy pandas pyarrow scipy scikit-learn skops xgboost xgboost-cpu pydantic"
_PATH_KEYS = ("data", "code", "model_path", "pickled_model", "python_model", "path", "model_data")


def installed_versions(names: str = _NEEDED) -> dict[str, str]:
    found = {}
    for name in names.split():
        with suppress(PackageNotFoundError):  # xgboost goes by two names
            found[name] = version(name)
    return found


def write_model(model: "Model", folder: Path) -> None:
    """With no signature: MLflow's would refuse gaps and whole numbers, and quote rows when it did."""
    model.save(folder / "model")
    from fairgate.models.storage import classes_in

    loader = write_code(folder / "code", classes_in(folder / "model"))
    needed = installed_versions(" ".join([_NEEDED, *_their_libraries(model)]))
    requirements = [f"{name}=={number}" for name, number in needed.items()]
    python = platform.python_version()
    environments = {
        "conda.yaml": {"channels": ["conda-forge"], "dependencies": [f"python={python}", "pip", {"pip": requirements}]},
        "python_env.yaml": {"python": python, "build_dependencies": ["pip"], "dependencies": ["-r requirements.txt"]},
    }
    for name, environment in environments.items():
        (folder / name).write_text(yaml.safe_dump(environment))
    (folder / "requirements.txt").write_text("".join(f"{line}\n" for line in requirements))
    inputs = list(dict.fromkeys((*model.features, *model.protected_inputs)))
    description = mlflow.models.Model(metadata={"inputs": inputs, "classes": list(map(str, model.classes))})
    mlflow.pyfunc.add_to_model(
        description, loader, data="model", code="code", conda_env="conda.yaml", python_env="python_env.yaml"
    )
    description.save(folder / "MLmodel")


def _their_libraries(model: "Model") -> list[str]:
    """The distributions whose modules the pickle of a team's own estimator names."""
    if not (own := next((part for part in parts(model) if type(part).__name__ == "OwnLearner"), None)):
        return []
    named = {text.partition(".")[0] for _, text, _ in genops(own.__getstate__()["pickled"]) if isinstance(text, str)}
    homes = packages_distributions()
    return sorted({home for name in named & sys.modules.keys() for home in homes.get(name, ())} - {"fairgate"})


def is_wrapped(folder: Path) -> bool:
    return str(_description(folder)["flavors"].get("python_function", {}).get("loader_module")).startswith(_WRAPPER)


def is_trained_here(model: Any) -> bool:
    return str(model.loader_module).startswith(PREFIX)


def is_packaged_here(model: Any) -> bool:
    return str(getattr(model, "loader_module", "")).startswith((_WRAPPER, PREFIX))


def original_in(folder: Path) -> Path:
    """The model as it came."""
    return folder / INNER if is_wrapped(folder) else folder


def copy_original(original: Path, folder: Path) -> None:
    """Without its input example, which holds people's rows."""
    description = _description(original)
    example = description.pop("saved_input_example_info", None) or {}
    left_out = [str(example.get(key)) for key in ("artifact_path", "serving_input_path")]
    shutil.copytree(original, folder / INNER, ignore=lambda place, _: left_out if Path(place) == original else ())
    if example:
        (folder / INNER / "MLmodel").write_text(yaml.safe_dump(description))


def wrap(folder: Path, interface: Interface) -> None:
    """Make `folder`, which holds the original, an MLflow model that answers with the gated decisions."""
    source = Path(gated_model.__file__).read_bytes()
    loader = f"{_WRAPPER}{hashlib.sha256(source).hexdigest()[:12]}"  # Python imports a name only once
    (folder / "code").mkdir()
    (folder / "code" / f"{loader}.py").write_bytes(source)
    (folder / INTERFACE).write_text(interface.model_dump_json())
    for name in _ENVIRONMENT:
        if (folder / INNER / name).is_file():
            shutil.copyfile(folder / INNER / name, folder / name)
    inner = mlflow.models.Model.load(folder / INNER)
    inputs = {"inputs": [each.name for each in interface.inputs]}
    description = mlflow.models.Model(metadata=(inner.metadata or {}) | inputs, signature=_signature(inner, interface))
    mlflow.pyfunc.add_to_model(description, loader, code="code", conda_env="conda.yaml", python_env="python_env.yaml")
    if not interface.labels and interface.output is None:  # the library's own flavour then decides alike
        for name, settings in inner.flavors.items():
            inside = {key: f"{INNER}/{value}" for key, value in settings.items() if key in _PATH_KEYS and value}
            description.flavors.setdefault(name, settings | inside)
    description.save(folder / "MLmodel")


def _signature(inner: Any, interface: Interface) -> Any:
    """The original's inputs, where they go by name. MLflow would turn a frame into a tensor by position."""
    schema = inner.get_input_schema()
    if schema is None or schema.is_tensor_spec() or any(each.kind == "category" for each in interface.inputs):
        return None
    is_plain = schema.has_input_names() and all(isinstance(name, str) for name in schema.input_names())
    return mlflow.models.ModelSignature(inputs=schema) if is_plain else None


def _description(folder: Path) -> Any:
    with suppress(OSError, yaml.YAMLError, KeyError, TypeError):
        description = yaml.safe_load((folder / "MLmodel").read_bytes())
        if isinstance(description["flavors"], dict):
            return description
    raise InputError("That is not an MLflow model: it has no MLmodel file that can be read.")


def require_self_contained(folder: Path) -> None:
    """A digest says nothing of files that a model reads from elsewhere."""

    def paths(node: object) -> list[str]:
        if not isinstance(node, dict):
            return []
        own = [value for key, value in node.items() if key in _PATH_KEYS and isinstance(value, str)]
        return own + [path for value in node.values() for path in paths(value)]

    for path in paths(_description(folder)["flavors"]):
        if not (folder / path).resolve().is_relative_to(folder.resolve()):
            raise InputError(f"The model reads {path}, which is outside its folder. Save it with all of its files.")
