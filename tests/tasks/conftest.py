from tests.studies.conftest import records, torch  # noqa: F401
