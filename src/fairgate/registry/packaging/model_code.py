"""The code that a model from `fairgate run` carries: what its predictions import, under a name of its own.

A saved model therefore needs no fairgate, and does not change when fairgate does.
"""

import ast
import hashlib
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

import fairgate

PREFIX = "fairgate_model_"
_SOURCES = Path(fairgate.__file__).parents[1]
_LOADER = """{imports}

fairgate.models.storage.HOMES.update({homes!r})


class Served:
    def __init__(self, model):
        self.predict = lambda model_input, params=None: model.predict(model_input)
        self.get_raw_model = lambda: model


def _load_pyfunc(folder):
    return Served(fairgate.models.storage.load(folder, runs_code=True))
"""


def write_code(folder: Path, classes: Mapping[str, str]) -> str:
    """For a model that holds these classes, by module. Returns the name of MLflow's loader."""
    sources: dict[str, str] = {}
    waiting = sorted({*classes.values(), "fairgate.models.storage"})
    while waiting:
        if (module := waiting.pop()) not in sources:
            sources[module] = _file(module).read_text(encoding="utf-8")
            waiting += _imports(ast.parse(sources[module]))
    # All are imported at once, since Python keeps a package after the folder that it came from has gone.
    loader = _LOADER.format(imports="\n".join(f"import {name}" for name in sorted(sources)), homes=dict(classes))
    files = {_file(name).relative_to(_SOURCES / "fairgate"): text for name, text in sorted(sources.items())}
    files = (
        {parent / "__init__.py": "" for file in files for parent in file.parents} | files | {Path("loader.py"): loader}
    )
    package = PREFIX + hashlib.sha256(repr(list(files.values())).encode()).hexdigest()[:12]
    for file, text in files.items():
        (folder / package / file).parent.mkdir(parents=True, exist_ok=True)
        (folder / package / file).write_text(re.sub(r"\bfairgate(?=\.[a-z\"])", package, text), encoding="utf-8")
    return f"{package}.loader"


def _file(module: str) -> Path:
    path = _SOURCES.joinpath(*module.split("."))
    return path / "__init__.py" if path.is_dir() else path.with_suffix(".py")


def _imports(node: ast.AST) -> Iterator[str]:
    """Of our modules, but not those that only fitting or a type checker needs."""
    if isinstance(node, ast.ImportFrom) and (module := node.module or "").startswith("fairgate."):
        for name in (f"{module}.{alias.name}" for alias in node.names):
            yield name if _file(name).exists() else module
    is_for_fitting = isinstance(node, ast.FunctionDef) and node.name in ("fit", "_fit")
    if not is_for_fitting and not (isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"):
        for child in ast.iter_child_nodes(node):
            yield from _imports(child)
