from tests.monitoring.conftest import hook, promoted, root, traffic  # noqa: F401
