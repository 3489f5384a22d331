"""Promote a model only when the evidence shows that it meets a fairness policy."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from fairgate.telemetry import switch_off_telemetry

if TYPE_CHECKING:
    from fairgate import models
    from fairgate.auditing import audit
    from fairgate.errors import FairgateError
    from fairgate.gate import plan
    from fairgate.monitoring import monitor
    from fairgate.registry import load

__version__ = "0.1.0"
__all__ = ["FairgateError", "audit", "load", "models", "monitor", "plan"]

# Imported on first use, so that a caller pays only for the libraries it needs.
_HOMES = {"FairgateError": "errors", "audit": "auditing", "load": "registry", "monitor": "monitoring", "plan": "gate"}

switch_off_telemetry()


def __getattr__(name: str) -> Any:
    if name == "models":
        return import_module("fairgate.models")
    if name in _HOMES:
        return getattr(import_module(f"fairgate.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'fairgate' has no attribute {name!r}")
