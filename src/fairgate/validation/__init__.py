"""The data before training: its version, its checks, and the split into training and held-out rows."""

from typing import TYPE_CHECKING

from fairgate.lazy import lazy_names

if TYPE_CHECKING:
    from fairgate.validation.checks import validate
    from fairgate.validation.holdout import split
    from fairgate.validation.versions import load

__all__ = ["load", "split", "validate"]
__getattr__ = lazy_names(__name__, {"load": "versions", "split": "holdout", "validate": "checks"})
