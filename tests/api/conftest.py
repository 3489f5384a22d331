from tests.registry.conftest import empty_store, models, team  # noqa: F401
