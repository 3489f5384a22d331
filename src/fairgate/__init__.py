"""Promote a model only when the evidence shows that it meets a fairness policy."""

from typing import TYPE_CHECKING

from fairgate.lazy import lazy_names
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

__getattr__ = lazy_names(
    __name__,
    {
        "FairgateError": "errors",
        "audit": "auditing",
        "load": "registry",
        "models": "",
        "monitor": "monitoring",
        "plan": "gate",
    },
)

switch_off_telemetry()
