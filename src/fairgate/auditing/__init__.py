"""A table of predictions to a verdict, with no project and no server."""

from fairgate.auditing.result import Audit
from fairgate.auditing.run import audit
from fairgate.auditing.settings import policy_for

__all__ = ["Audit", "audit", "policy_for"]
