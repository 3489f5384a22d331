from functools import cache

import pytest

from fairgate import cards
from tests.cards import dossiers


@pytest.fixture(scope="session")
def dossier():
    """One of the dossiers in dossiers.py, by name, built once."""
    return cache(lambda name: getattr(dossiers, name)())


@pytest.fixture(scope="session")
def forms(dossier):
    return cache(lambda name: cards.files(dossier(name), dossiers.TODAY))
