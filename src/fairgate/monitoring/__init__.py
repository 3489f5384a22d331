"""Watching a deployed model's logs for breaches, drift and feed faults."""

from typing import TYPE_CHECKING

from fairgate.lazy import lazy_names

if TYPE_CHECKING:
    from fairgate.monitoring.alert_book import acknowledge, alerts
    from fairgate.monitoring.report import Monitoring
    from fairgate.monitoring.stateless import monitor
    from fairgate.monitoring.watching import watch

__all__ = ["Monitoring", "acknowledge", "alerts", "monitor", "watch"]

__getattr__ = lazy_names(
    __name__,
    {
        "Monitoring": "report",
        "acknowledge": "alert_book",
        "alerts": "alert_book",
        "monitor": "stateless",
        "watch": "watching",
    },
)
