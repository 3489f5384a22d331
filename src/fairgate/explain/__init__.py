"""Why a model decides as it does: SHAP and LIME, as aggregates for the card and by row for the user."""

from typing import TYPE_CHECKING

from fairgate.lazy import lazy_names

if TYPE_CHECKING:
    from fairgate.explain.drawing import plots
    from fairgate.explain.report import explain_model
    from fairgate.explain.rows import explain_rows

__all__ = ["explain_model", "explain_rows", "plots"]

__getattr__ = lazy_names(__name__, {"explain_model": "report", "explain_rows": "rows", "plots": "drawing"})
