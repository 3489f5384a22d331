"""The reviewers' site: pages over `api.portfolio`, and signatures by passkey."""

from fairgate.console.app import application
from fairgate.console.guard import beside, shared_password

__all__ = ["application", "beside", "shared_password"]
