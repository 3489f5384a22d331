"""Why a model decides as it does: SHAP and LIME, as aggregates for the card and by row for the user."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
