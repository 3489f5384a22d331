"""Model cards, in every form, from the ledger alone."""

from fairgate.cards.formats.forms import files, lasting_files, schema
from fairgate.cards.publishing import publish

__all__ = ["files", "lasting_files", "publish", "schema"]
