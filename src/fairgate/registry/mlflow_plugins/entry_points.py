"""What MLflow's entry points name. MLflow imports this whenever it starts, so it imports nothing until used."""

from typing import Any


def registry_store(store_uri: str) -> Any:
    from fairgate.registry.mlflow_plugins.stores import GuardedRegistryStore

    return GuardedRegistryStore(store_uri)


def tracking_store(store_uri: str, artifact_uri: str | None = None) -> Any:
    from fairgate.registry.mlflow_plugins.stores import TrackingStore

    return TrackingStore(store_uri, artifact_uri)
