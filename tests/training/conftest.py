from tests.models.conftest import allowed, inferring  # noqa: F401
