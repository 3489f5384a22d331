"""The data before training: its version, its checks, and the split into training and held-out rows."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
