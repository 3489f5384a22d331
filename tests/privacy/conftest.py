from tests.cards.conftest import dossier, forms  # noqa: F401
