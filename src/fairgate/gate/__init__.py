"""The policy, and the pure decision on evidence."""

from typing import TYPE_CHECKING

from fairgate.gate.decision import Check, Decision, Verdict
from fairgate.gate.loosening import loosened
from fairgate.gate.policy import Attribute, Policy, Rule
from fairgate.lazy import lazy_names

if TYPE_CHECKING:
    from fairgate.gate import wording
    from fairgate.gate.deciding import decide
    from fairgate.gate.evidence import MISSING, Evidence
    from fairgate.gate.foresight import Obstacle, foresee
    from fairgate.gate.planning import plan

__all__ = [
    "MISSING",
    "Attribute",
    "Check",
    "Decision",
    "Evidence",
    "Obstacle",
    "Policy",
    "Rule",
    "Verdict",
    "decide",
    "foresee",
    "loosened",
    "plan",
    "wording",
]

# Reading a policy or a stored decision needs neither NumPy nor SciPy.
__getattr__ = lazy_names(
    __name__,
    {
        "MISSING": "evidence",
        "Evidence": "evidence",
        "Obstacle": "foresight",
        "decide": "deciding",
        "foresee": "foresight",
        "plan": "planning",
        "wording": "",
    },
)
