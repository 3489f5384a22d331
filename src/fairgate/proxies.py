"""A proxy cannot reach this machine's loopback, and would be sent the passwords that were meant for it."""

import os
import re
from urllib.request import getproxies

_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_IN_A_URL = re.compile(r"[/@](127(?:\.\d{1,3}){3})\b")


def keep_loopback_from_proxies() -> None:
    """Every HTTP library here reads these variables when it connects, and the processes that we start inherit them."""
    if not getproxies().keys() - {"no"}:
        return
    named = [host.strip() for name in ("no_proxy", "NO_PROXY") for host in os.environ.get(name, "").split(",")]
    others = [host for value in os.environ.values() for host in _IN_A_URL.findall(value)]
    hosts = ["*"] if "*" in named else filter(None, dict.fromkeys([*named, *_LOOPBACK, *others]))
    os.environ["no_proxy"] = os.environ["NO_PROXY"] = ",".join(hosts)
