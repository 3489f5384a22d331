"""Keeps the libraries' chatter from the user, in this thread only, and leaves the host's logging as it is."""

import logging
import os
import re
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from importlib import import_module
from threading import RLock
from typing import Any, cast

_is_quiet = ContextVar("fairgate_quiet", default=False)
_importing = RLock()
_NOT_OURS = r"(?!fairgate\.)"
_SELF_PRINTING = ("mlflow", "dvc", "prefect")  # these give themselves a handler, whatever the host has set up


@dataclass(frozen=True)
class _WhileQuiet:
    """A warning filter's pattern that matches only here. `warnings.catch_warnings` would reach into other threads."""

    text: str

    @property
    def pattern(self) -> str:
        return self.text if _is_quiet.get() else "(?!)"

    def match(self, subject: str) -> object:
        return re.match(self.pattern, subject)


_FILTERS: list[Any] = [
    ("ignore", None, Warning, _WhileQuiet(_NOT_OURS), 0),
    ("ignore", _WhileQuiet(".*Model registry stages"), FutureWarning, None, 0),  # teams still serve from them
]


def _is_wanted(record: logging.LogRecord) -> bool:
    return not _is_quiet.get()


@contextmanager
def quiet_libraries() -> Iterator[None]:
    """FAIRGATE_DEBUG=1 lets everything through."""
    os.environ.setdefault("MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR", "false")
    _filter_handlers()
    token = _is_quiet.set(not os.environ.get("FAIRGATE_DEBUG"))
    cast(list[Any], warnings.filters)[:0] = _FILTERS
    try:
        yield
    finally:
        with suppress(ValueError):  # the host has reset its filters
            for each in _FILTERS:
                cast(list[Any], warnings.filters).remove(each)
        _is_quiet.reset(token)
        # scikit-learn copies the filters as text, and the copies outlast it if two threads do so at once.
        for copy in [f for f in warnings.filters if isinstance(f[3], re.Pattern) and f[3].pattern == _NOT_OURS]:
            with suppress(ValueError):
                cast(list[Any], warnings.filters).remove(copy)


def import_libraries(*names: str) -> None:
    """MLflow and Prefect set up logging as they are imported, which closes the host's handlers and takes the root's."""
    root = logging.getLogger()
    with _importing:
        for name in (name for name in names if name not in sys.modules):
            level, handlers, shutdown = root.level, root.handlers[:], logging.shutdown
            showing = warnings.showwarning
            logging.shutdown = lambda *_: None
            try:
                with quiet_libraries():
                    import_module(name)
            finally:
                logging.getLogger(name.partition(".")[0]).handlers += [h for h in root.handlers if h not in handlers]
                logging.shutdown, root.handlers = shutdown, handlers
                root.setLevel(level)
                if warnings.showwarning is not showing:
                    logging.captureWarnings(False)
    _filter_handlers()


def _filter_handlers() -> None:
    for handler in (handler for name in _SELF_PRINTING for handler in logging.getLogger(name).handlers):
        handler.addFilter(_is_wanted)
    for name in ("prefect.flow_runs", "prefect.task_runs"):  # a line for each step, whatever the host's level
        logging.getLogger(name).addFilter(_is_wanted)
