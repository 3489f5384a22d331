"""Tracking, the ledger and promotion. Reading the ledger imports no MLflow."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
