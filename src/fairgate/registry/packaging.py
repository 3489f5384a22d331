"""Writes a trained model as an ordinary MLflow pyfunc."""

import platform
import shutil
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import TYPE_CHECKING
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

import mlflow.models
import mlflow.pyfunc
import yaml

import fairgate
from fairgate.errors import InputError

if TYPE_CHECKING:
    from fairgate.models import Model

LOADER = "fairgate_model_loader"
# What a prediction imports. fairgate itself travels inside the model: no index holds it, so its name is anyone's.
_NEEDED = "mlflow numpy pandas pyarrow scipy scikit-learn skops xgboost xgboost-cpu duckdb fsspec pydantic"
_PATH_KEYS = ("data", "code", "model_path", "pickled_model", "python_model", "path", "model_data")


def installed_versions() -> dict[str, str]:
    found = {}
    for name in _NEEDED.split():
        with suppress(PackageNotFoundError):  # xgboost goes by two names
            found[name] = version(name)
    return found


def write_model(model: "Model", folder: Path) -> None:
    """With no signature: MLflow's would refuse gaps and whole numbers, and quote rows when it did."""
    model.save(folder / "model")
    _write_code(folder / "code")
    requirements = [f"{name}=={number}" for name, number in installed_versions().items()]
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
        description, LOADER, data="model", code="code", conda_env="conda.yaml", python_env="python_env.yaml"
    )
    description.save(folder / "MLmodel")


def text_inputs(folder: Path) -> list[str]:
    """The inputs that a model's signature calls text. Read as a number, the postcode 02134 would reach it as 2134."""
    require_self_contained(folder)
    schema = mlflow.models.Model.load(folder).get_input_schema()
    return [spec.name for spec in schema or () if spec.name and getattr(spec.type, "name", "") == "string"]


def require_self_contained(folder: Path) -> None:
    """A digest says nothing of files that a model reads from elsewhere."""

    def paths(node: object) -> list[str]:
        if not isinstance(node, dict):
            return []
        own = [value for key, value in node.items() if key in _PATH_KEYS and isinstance(value, str)]
        return own + [path for value in node.values() for path in paths(value)]

    try:
        flavors = yaml.safe_load((folder / "MLmodel").read_bytes())["flavors"]
    except (OSError, yaml.YAMLError, KeyError, TypeError):
        raise InputError("That is not an MLflow model: it has no MLmodel file that can be read.") from None
    for path in paths(flavors):
        if not (folder / path).resolve().is_relative_to(folder.resolve()):
            raise InputError(f"The model reads {path}, which is outside its folder. Save it with all of its files.")


def _write_code(folder: Path) -> None:
    folder.mkdir()
    shutil.copyfile(Path(__file__).with_name("model_loader.py"), folder / f"{LOADER}.py")
    package = Path(fairgate.__file__).parent
    with ZipFile(folder / "fairgate.zip", "w") as archive:
        for source in sorted(package.rglob("*.py")):
            archive.writestr(ZipInfo(source.relative_to(package.parent).as_posix()), source.read_bytes(), ZIP_DEFLATED)
