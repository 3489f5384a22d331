from types import SimpleNamespace

import pytest

from fairgate.quiet import quiet_libraries
from fairgate.registry.locations import database_uri
from tests.servers import fairgate_server, postgres


@pytest.fixture(scope="session")
def empty_store(tmp_path_factory):
    from fairgate.registry.tracking.client import create_store

    file = tmp_path_factory.mktemp("store") / "mlflow.db"
    create_store(database_uri(file))
    return file


@pytest.fixture(scope="session")
def models(tmp_path_factory):
    from tests.registry.world import save_model

    folder = tmp_path_factory.mktemp("models")
    with quiet_libraries():
        return SimpleNamespace(
            fair=[save_model(folder / f"fair-{number}", ["signal"], strength=number) for number in (1, 2, 3)],
            biased=save_model(folder / "biased", ["skewed"]),
        )


@pytest.fixture
def team(tmp_path, empty_store):
    from tests.registry.world import Team

    return Team.create(tmp_path / "project", empty_store)


@pytest.fixture(scope="session")
def database():
    with postgres() as server:
        yield server


@pytest.fixture(scope="session")
def server(database, tmp_path_factory):
    """The environment of a team whose store and ledger are in PostgreSQL, behind `fairgate server`."""
    store, folder = database.new_database(), tmp_path_factory.mktemp("server")
    with fairgate_server(folder, "--store", store, "--artifacts", "artifacts") as url:
        yield {"MLFLOW_TRACKING_URI": url, "FAIRGATE_LEDGER": store}


@pytest.fixture
def served_team(team, server, monkeypatch):
    for name, value in server.items():
        monkeypatch.setenv(name, value)
    return team


@pytest.fixture(params=["team", "served_team"], ids=["embedded", "server"])
def any_team(request):
    return request.getfixturevalue(request.param)
