"""The policy: everything that can change a verdict."""

from fairgate.policy.attribute import Attribute
from fairgate.policy.loosening import loosened
from fairgate.policy.model import Policy, Rule

__all__ = ["Attribute", "Policy", "Rule", "loosened"]
