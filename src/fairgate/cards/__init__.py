"""Model cards, in every form, from the ledger alone."""

from fairgate.cards.formats.forms import files, schema
from fairgate.cards.publishing import publish

__all__ = ["files", "publish", "schema"]
