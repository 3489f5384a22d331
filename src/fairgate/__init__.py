"""Promote a model only when the evidence shows that it meets a fairness policy."""

import lazy_loader

from fairgate.telemetry import switch_off_telemetry

__version__ = "0.1.0"
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

switch_off_telemetry()
