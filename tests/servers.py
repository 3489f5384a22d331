"""Real PostgreSQL and MLflow servers, on loopback, for the length of a `with` block."""

import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from uuid import uuid4

import httpx

from tests.conftest import require, require_module

_START_SECONDS = 300


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as held:
        return held.getsockname()[1]


class Postgres:
    def __init__(self, programs, folder):
        self._programs, self._folder, self.port = programs, folder, free_port()
        self._user = "postgres" if os.geteuid() == 0 else None  # it will not run as root
        if self._user:
            shutil.chown(folder, self._user)
        self._run("initdb", "--username=test", "--auth=trust", "--encoding=UTF8", "--locale=C", "--no-sync")

    def start(self):
        options = f"-c listen_addresses=127.0.0.1 -c port={self.port} -c unix_socket_directories='' -c fsync=off"
        self._run("pg_ctl", "start", "--log=log", f"--timeout={_START_SECONDS}", f"--options={options}")

    def crash(self):
        """Stop without a checkpoint or a word to its clients."""
        self._run("pg_ctl", "stop", "--mode=immediate")

    @property
    def is_running(self):
        return (self._folder / "data" / "postmaster.pid").exists()

    def new_database(self):
        """The URI of an empty database."""
        name, server = f"test_{uuid4().hex}", f"postgresql://test@127.0.0.1:{self.port}"
        with require_module("psycopg").connect(f"{server}/postgres", autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return f"{server}/{name}"

    def _run(self, program, *arguments):
        command = [self._programs / program, "--pgdata=data", *arguments]
        done = subprocess.run(command, cwd=self._folder, user=self._user, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr


@contextmanager
def postgres():
    require_module("psycopg")
    found = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    require(found, "needs PostgreSQL's initdb and pg_ctl")
    with TemporaryDirectory() as folder:  # not under pytest's folder, which the postgres user cannot enter
        server = Postgres(Path(found).resolve().parent, Path(folder))
        server.start()
        try:
            yield server
        finally:
            if server.is_running:
                server.crash()


@contextmanager
def listening(arguments, folder, environment=None):
    """Runs `python ARGUMENTS` on a free port, and yields its URL once it answers."""
    port = free_port()
    url, log = f"http://127.0.0.1:{port}", Path(folder) / f"server-{port}.log"
    command = [sys.executable, *map(str, arguments), "--host", "127.0.0.1", "--port", str(port)]
    with log.open("w") as stream:
        process = subprocess.Popen(
            command, cwd=folder, env=os.environ | (environment or {}), stdout=stream, stderr=stream
        )
    try:
        deadline = time.monotonic() + _START_SECONDS
        while not _answers(url):
            assert process.poll() is None and time.monotonic() < deadline, log.read_text()
            time.sleep(0.2)
        yield url
    finally:
        process.kill()
        process.wait()


def fairgate_server(folder, *options, environment=None):
    """`fairgate server OPTIONS`, started in `folder`."""
    return listening(["-m", "fairgate", "server", *options], folder, environment)


def plain_server(folder):
    """Someone else's MLflow: the application that `mlflow server` runs, with no plugin, on `folder`/mlflow.db."""
    environment = {
        "_MLFLOW_SERVER_FILE_STORE": f"sqlite:///{folder}/mlflow.db",
        "_MLFLOW_SERVER_ARTIFACT_ROOT": "mlflow-artifacts:/",
        "_MLFLOW_SERVER_ARTIFACT_DESTINATION": f"{folder}/artifacts",
        "_MLFLOW_SERVER_SERVE_ARTIFACTS": "true",
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
    }
    return listening(["-m", "uvicorn", "mlflow.server.fastapi_app:app", "--lifespan", "off"], folder, environment)


def _answers(url):
    try:
        return httpx.get(f"{url}/health", timeout=5, trust_env=False).status_code == 200
    except httpx.TransportError:
        return False
