from contextlib import ExitStack

import pytest

from tests.cards.test_browser import browser
from tests.console.people import Person
from tests.monitoring.conftest import hook
from tests.registry.conftest import any_team, database, empty_store, models, served_team, server, team
from tests.servers import listening

__all__ = ["any_team", "browser", "database", "empty_store", "hook", "models", "served_team", "server", "team"]


@pytest.fixture(params=["sqlite", "postgresql"])
def site(request, team, monkeypatch):
    """The console's address: `fairgate console` over the project's ledger, or `fairgate server` over PostgreSQL."""
    with ExitStack() as stack:
        if request.param == "sqlite":
            url = stack.enter_context(listening(["-m", "fairgate", "console"], team.root))
        else:
            request.getfixturevalue("served_team")
            url = request.getfixturevalue("server")["MLFLOW_TRACKING_URI"] + "/console"
        monkeypatch.setenv("FAIRGATE_CONSOLE_URL", url := url.replace("127.0.0.1", "localhost"))
        yield url


@pytest.fixture
def person(browser, site, team):
    people = []

    def arrive():
        people.append(Person(browser, site, team.name))
        return people[-1]

    yield arrive
    for each in people:
        each.page.context.close()
    assert not [complaint for each in people for complaint in each.complaints]
