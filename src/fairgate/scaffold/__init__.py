"""Writes a new project."""

from fairgate.scaffold.answers import Answers, Domain
from fairgate.scaffold.creation import Created, create, create_example, model_name

__all__ = ["Answers", "Created", "Domain", "create", "create_example", "model_name"]
