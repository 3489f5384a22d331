import os
import shutil
from dataclasses import dataclass
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from fairgate.cli import main

# DVC logs to the streams that it finds on import, and raises once they close. One test's captured ones would.
import_module("dvc")

settings.register_profile("repeatable", deadline=None, derandomize=True, suppress_health_check=[HealthCheck.too_slow])
settings.load_profile("repeatable")


def require(present, reason):
    """Skip on a machine that lacks something; in CI, where everything is installed, fail."""
    if present:
        return
    if os.environ.get("FAIRGATE_REQUIRE_ALL"):
        pytest.fail(reason)
    pytest.skip(reason)


def require_module(name):
    require(find_spec(name), f"needs the package {name}")
    return import_module(name)


def require_program(name):
    require(shutil.which(name), f"needs {name} on PATH")
    return shutil.which(name)


@pytest.fixture(scope="session", autouse=True)
def private_environment(tmp_path_factory):
    """Keep the tests away from the developer's own keys and servers."""
    with pytest.MonkeyPatch.context() as patch:
        for name in (
            "MLFLOW_TRACKING_URI",
            "MLFLOW_REGISTRY_URI",
            "PREFECT_API_URL",
            "FAIRGATE_LEDGER",
            "FAIRGATE_KEY",
            "FAIRGATE_DASK_SCHEDULER",
            "FAIRGATE_WEBHOOK_URL",
        ):
            patch.delenv(name, raising=False)
        patch.setenv("XDG_CONFIG_HOME", str(tmp_path_factory.mktemp("config")))
        yield


@pytest.fixture(scope="session")
def real_data():
    """The folder of public data sets."""
    require(os.environ.get("FAIRGATE_DATA"), "set FAIRGATE_DATA to the folder of public data sets")
    return Path(os.environ["FAIRGATE_DATA"])


@dataclass
class Outcome:
    code: int
    out: str
    err: str


@pytest.fixture
def command(capsys):
    """Run `fairgate ...` in this process, which spares each test the imports."""

    def run(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return Outcome(stop.value.code or 0, *capsys.readouterr())

    return run
