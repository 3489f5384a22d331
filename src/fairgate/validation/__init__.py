"""The data before training: its version, its checks, and the split into training and held-out rows."""

from typing import TYPE_CHECKING

from fairgate.lazy import lazy_names

if TYPE_CHECKING:
    from fairgate.validation.checks import validate
    from fairgate.validation.holdout import split, untrained_rows
    from fairgate.validation.repeats import likely_subject, originals
    from fairgate.validation.versions import load, read_version

__all__ = ["likely_subject", "load", "originals", "read_version", "split", "untrained_rows", "validate"]
__getattr__ = lazy_names(
    __name__,
    {
        "likely_subject": "repeats",
        "load": "versions",
        "read_version": "versions",
        "originals": "repeats",
        "split": "holdout",
        "untrained_rows": "holdout",
        "validate": "checks",
    },
)
