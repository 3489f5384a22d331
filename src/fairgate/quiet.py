"""Keeps the libraries' log lines, progress bars and warnings from the user."""

import logging
import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def quiet_libraries() -> Iterator[None]:
    """FAIRGATE_DEBUG=1 lets everything through."""
    if os.environ.get("FAIRGATE_DEBUG"):
        yield
        return
    os.environ.setdefault("MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR", "false")
    # Setting levels is not enough: several libraries configure their own loggers when imported.
    before = logging.root.manager.disable
    logging.disable(logging.CRITICAL)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            warnings.showwarning = lambda *_, **__: None  # some add filters of their own, too
            yield
    finally:
        logging.disable(before)
