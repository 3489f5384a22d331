"""A governed project and its settings."""

from fairgate.project.config import Config, DataSettings
from fairgate.project.folder import ProjectFiles

__all__ = ["Config", "DataSettings", "ProjectFiles"]
