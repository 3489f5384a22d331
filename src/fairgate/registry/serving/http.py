"""Runs a web application in this process."""

import socket
from dataclasses import dataclass
from ipaddress import ip_address
from pathlib import Path
from typing import Any

from fairgate.errors import InputError


@dataclass(frozen=True)
class Address:
    host: str = "127.0.0.1"
    port: int = 5000
    certificate: Path | None = None
    private_key: Path | None = None

    @property
    def is_loopback(self) -> bool:
        """Any name but localhost counts as public: what it resolves to can change."""
        try:
            return ip_address(self.host).is_loopback
        except ValueError:
            return self.host == "localhost"

    def bind(self) -> tuple[socket.socket, str]:
        """The socket, and the URL that reaches it."""
        if (self.certificate is None) != (self.private_key is None):
            raise InputError("Give --tls-certificate and --tls-key together.")
        is_v6 = ":" in self.host
        try:
            bound = socket.create_server((self.host, self.port), family=socket.AF_INET6 if is_v6 else socket.AF_INET)
        except OSError as error:
            raise InputError(f"Cannot listen on {self.host}, port {self.port}: {error.strerror}.") from None
        host = f"[{self.host}]" if is_v6 else self.host
        return bound, f"{'https' if self.certificate else 'http'}://{host}:{bound.getsockname()[1]}"

    def serve(self, application: Any, bound: socket.socket) -> None:
        import uvicorn

        settings = uvicorn.Config(
            application,
            log_level="warning",
            lifespan="off",
            ssl_certfile=self.certificate,
            ssl_keyfile=self.private_key,
            timeout_graceful_shutdown=10,
        )
        try:
            settings.load()
        except OSError as error:
            raise InputError(f"Cannot use the TLS certificate and key: {error.strerror}.") from None
        uvicorn.Server(settings).run([bound])
