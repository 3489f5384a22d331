"""The policy, and the pure decision on evidence."""

from fairgate.gate.decision import Check, Decision, Verdict
from fairgate.gate.evidence import MISSING, Evidence
from fairgate.gate.policy import Attribute, Policy, Rule, name_key

__all__ = ["MISSING", "Attribute", "Check", "Decision", "Evidence", "Policy", "Rule", "Verdict", "name_key"]
