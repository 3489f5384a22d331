"""Tracking, the ledger and promotion. Reading the ledger imports no MLflow."""

from typing import TYPE_CHECKING

from fairgate.lazy import lazy_names

if TYPE_CHECKING:
    from fairgate.registry.governed import Registry
    from fairgate.registry.loading import load
    from fairgate.registry.notes import note
    from fairgate.registry.reading import dossier, dossiers
    from fairgate.registry.verifying import live_mismatch

__all__ = ["Registry", "dossier", "dossiers", "live_mismatch", "load", "note"]

__getattr__ = lazy_names(
    __name__,
    {
        "Registry": "governed",
        "dossier": "reading",
        "dossiers": "reading",
        "live_mismatch": "verifying",
        "load": "loading",
        "note": "notes",
    },
)
