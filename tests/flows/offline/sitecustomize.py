"""Loaded by every Python process of a run: records each host that it tries to reach, and allows only loopback."""

import os
import sys

LOOPBACK = ("127.0.0.1", "localhost", "::1")


def _watch(event, arguments):
    if event in ("socket.connect", "socket.sendto") and isinstance(arguments[1], tuple):
        host = arguments[1][0]
    elif event in ("socket.getaddrinfo", "socket.gethostbyname"):
        host = arguments[0]
    else:
        return
    host = host.decode() if isinstance(host, bytes) else host
    with open(os.environ["HOSTS_REACHED"], "a") as record:  # noqa: PTH123
        print(host, file=record)
    if host not in LOOPBACK:
        raise OSError(f"{host} is not loopback")


sys.addaudithook(_watch)
