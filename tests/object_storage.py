"""A real S3-compatible server, SeaweedFS, on loopback."""

import json
import socket
import subprocess
import time
from contextlib import ExitStack, contextmanager

import pytest

from tests.conftest import require_module, require_program

_PORT_OPTIONS = [f"{part}.port{kind}" for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")]
_KEYS = {"accessKey": "test-access", "secretKey": "test-secret"}


def _free_ports(count):
    with ExitStack() as held:
        return [held.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


@contextmanager
def object_storage(folder):
    """Yields the environment variables that reach a server with the empty bucket `fairgate`."""
    weed, boto3 = require_program("weed"), require_module("boto3")
    ports = dict(zip(_PORT_OPTIONS, _free_ports(len(_PORT_OPTIONS)), strict=True))
    identities = folder / "identities.json"
    identities.write_text(json.dumps({"identities": [{"name": "test", "credentials": [_KEYS], "actions": ["Admin"]}]}))
    options = {
        **ports,
        "dir": folder,
        "ip": "127.0.0.1",
        "ip.bind": "127.0.0.1",
        "master.peers": "none",
        "master.telemetry": "false",
        "master.volumeSizeLimitMB": 256,
        "volume.max": 32,
        "filer.localSocket": folder / "filer.sock",
        "s3.localSocket": folder / "s3.sock",
        "s3": "true",
        "s3.config": identities,
        "s3.port.iceberg": 0,
    }
    environment = {
        "AWS_ACCESS_KEY_ID": _KEYS["accessKey"],
        "AWS_SECRET_ACCESS_KEY": _KEYS["secretKey"],
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{ports['s3.port']}",
    }
    with (folder / "log").open("w") as log:
        arguments = [weed, "server", *(f"-{name}={value}" for name, value in options.items())]
        server = subprocess.Popen(arguments, cwd=folder, stdout=log, stderr=log)
    try:
        _make_bucket(boto3, environment, server, folder / "log")
        yield environment
    finally:
        server.kill()
        server.wait()


def _make_bucket(boto3, environment, server, log):
    from botocore.config import Config
    from botocore.exceptions import BotoCoreError, ClientError

    client = boto3.client(
        "s3",
        endpoint_url=environment["AWS_ENDPOINT_URL"],
        aws_access_key_id=_KEYS["accessKey"],
        aws_secret_access_key=_KEYS["secretKey"],
        region_name="us-east-1",
        config=Config(retries={"max_attempts": 0}),
    )
    deadline = time.monotonic() + 120
    while server.poll() is None and time.monotonic() < deadline:
        try:
            if not client.list_buckets()["Buckets"]:
                client.create_bucket(Bucket="fairgate")
            client.put_object(Bucket="fairgate", Key="ready", Body=b"ready")
            client.delete_object(Bucket="fairgate", Key="ready")
            return
        except (BotoCoreError, ClientError):
            time.sleep(0.3)
    raise RuntimeError(f"SeaweedFS did not start:\n{log.read_text()[-2000:]}")


@pytest.fixture(scope="module")
def bucket(tmp_path_factory):
    with object_storage(tmp_path_factory.mktemp("s3")) as environment, pytest.MonkeyPatch.context() as patch:
        for name, value in environment.items():
            patch.setenv(name, value)
        yield "s3://fairgate"
