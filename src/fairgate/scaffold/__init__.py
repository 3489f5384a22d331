"""Writes a new project."""

from fairgate.scaffold.answers import Domain, InitOptions
from fairgate.scaffold.creation import Created, create, create_example, model_name

__all__ = ["Created", "Domain", "InitOptions", "create", "create_example", "model_name"]
