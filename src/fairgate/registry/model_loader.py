"""Copied into every saved model, so that MLflow can load it where fairgate is not installed."""

import sys
from importlib.util import find_spec
from pathlib import Path
from typing import Any


class Served:
    def __init__(self, model: Any) -> None:
        self._model = model

    def predict(self, model_input: Any, params: Any = None) -> Any:
        return self._model.predict(model_input)

    def get_raw_model(self) -> Any:
        return self._model


def _load_pyfunc(folder: str) -> Served:
    if find_spec("fairgate") is None:
        sys.path.append(str(Path(folder).with_name("code") / "fairgate.zip"))
    from fairgate.models import Model

    return Served(Model.load(folder))
