import json
import shutil
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from fairgate.monitoring.alerting import webhook
from tests.monitoring import projects


@pytest.fixture(scope="session")
def promoted(tmp_path_factory):
    """The example project with version 1 live, and its model. Tests work on copies."""
    from fairgate import scaffold

    root = tmp_path_factory.mktemp("promoted") / "project"
    scaffold.create_example(root)
    return root, projects.promote(root)


@pytest.fixture
def root(promoted, tmp_path):
    return shutil.copytree(promoted[0], tmp_path / "a [project]")


@pytest.fixture(scope="session")
def traffic(promoted):
    return projects.traffic(promoted[1].model)


@pytest.fixture
def hook(monkeypatch):
    """A webhook on loopback. It gives the statuses in `answers` in turn, and then 200. None is no answer."""

    class Receiver(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            status = server.answers.pop(0) if server.answers else 200
            if status is None:
                self.rfile.read()  # until the sender gives up
                return
            if status == 200:
                server.received.append(body)
            self.send_response(status)
            self.end_headers()

        def log_message(self, *_):
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Receiver)
    server.answers, server.received = [], []
    server.url = f"http://127.0.0.1:{server.server_port}/services/hush-hush"
    threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
    monkeypatch.setenv(webhook.URL_VARIABLE, server.url)
    monkeypatch.setattr(webhook, "PAUSES", (0, 0))
    yield server
    server.shutdown()
    server.server_close()
