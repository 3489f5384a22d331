"""A Prefect server that lives as long as the command that started it.

Prefect's own temporary server starts only once the caller has imported Prefect, and the caller then waits idle.
This one starts first, on another core, while the caller imports its libraries.
"""

import gc
import os
import secrets
import socket
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from fairgate.errors import FairgateError

_LOG = "server.log"
_SCHEDULES = "--schedules"
_STOP_SECONDS = 20


@dataclass
class TemporaryServer:
    process: "subprocess.Popen[str]"
    home: Path
    credentials: str

    @cached_property
    def api_url(self) -> str:
        """Waits until the server answers."""
        port = self.process.stdout.readline().strip() if self.process.stdout else ""
        if not port.isdigit():
            raise FairgateError(f"Prefect's temporary server did not start. Its log is {self.home / _LOG}.")
        return f"http://127.0.0.1:{port}/api"


@contextmanager
def temporary_server(home: Path, *, schedules: bool = False) -> Iterator[TemporaryServer]:
    """With `schedules`, it also runs the services that make deployments fire."""
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    credentials = f"fairgate:{secrets.token_urlsafe()}"  # other users of this machine can reach loopback too
    environment = {name: value for name, value in os.environ.items() if not name.startswith("PREFECT_")} | {
        "PREFECT_HOME": str(home),
        "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
        "PREFECT_SERVER_API_AUTH_STRING": credentials,
        "PREFECT_SERVER_REGISTER_BLOCKS_ON_START": "false",
        "PREFECT_SERVER_UI_ENABLED": "false",
    }
    with (home / _LOG).open("w") as log:
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__, *([_SCHEDULES] if schedules else [])],
            env=environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=log,
            text=True,
        )
    try:
        yield TemporaryServer(process, home, credentials)
    finally:
        try:
            process.communicate(timeout=_STOP_SECONDS)  # closing its input stops it
        except subprocess.TimeoutExpired:
            process.kill()
            process.communicate()


def _serve() -> None:
    gc.disable()  # start-up makes many objects and next to no garbage
    port_pipe, sys.stdout = sys.stdout, sys.stderr
    import uvicorn
    from filelock import FileLock
    from prefect.server.api.server import create_app

    # Two first runs at once would collide in the database's migration.
    starting = FileLock(Path(os.environ["PREFECT_HOME"]) / "start.lock")

    class Server(uvicorn.Server):
        async def startup(self, sockets: list[socket.socket] | None = None) -> None:
            with starting:
                await super().startup(sockets)
            gc.freeze()
            gc.enable()
            print(self.servers[0].sockets[0].getsockname()[1], file=port_pipe, flush=True)

    app = create_app(ephemeral=_SCHEDULES not in sys.argv, final=True)
    server = Server(uvicorn.Config(app, host="127.0.0.1", port=0, log_level="error"))

    def stop_with_parent() -> None:
        sys.stdin.read()  # returns when the parent closes the pipe, or dies
        server.should_exit = True

    threading.Thread(target=stop_with_parent, daemon=True).start()
    server.run()
    os._exit(0)  # everything is stored; tearing the interpreter down would keep the parent waiting


if __name__ == "__main__":
    _serve()
