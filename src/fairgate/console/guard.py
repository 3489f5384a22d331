"""Who may reach the console: known names of this server, this site's own pages, and people with a password."""

import base64
import os
import secrets
from collections.abc import Callable, Collection

from starlette.concurrency import run_in_threadpool
from starlette.middleware.base import BaseHTTPMiddleware, RequestResponseEndpoint
from starlette.requests import Request
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.routing import Mount, Router
from starlette.types import ASGIApp, Receive, Scope, Send

Admits = Callable[[str, str], bool]  # a name and a password
_LOOPBACK, _LARGEST_BODY, _PREFIX = ("127.0.0.1", "::1"), 1 << 20, "/console"
_HEADERS = {
    "Content-Security-Policy": "frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",
}


def shared_password() -> Admits | None:
    known = os.environ.get("FAIRGATE_CONSOLE_PASSWORD", "").encode()
    return (lambda _, password: secrets.compare_digest(password.encode(), known)) if known else None


def beside(server: ASGIApp, console: ASGIApp) -> ASGIApp:
    mounted = Router([Mount(_PREFIX, console)])

    async def both(scope: Scope, receive: Receive, send: Send) -> None:
        is_ours = f"{scope.get('path', '')}/".startswith(f"{_PREFIX}/")
        await (mounted if is_ours else server)(scope, receive, send)

    return both


class Guard(BaseHTTPMiddleware):
    def __init__(self, app: ASGIApp, hosts: Collection[str], admits: Admits | None) -> None:
        super().__init__(app)
        self._hosts, self._admits = hosts, admits

    async def dispatch(self, request: Request, call_next: RequestResponseEndpoint) -> Response:
        response = await run_in_threadpool(self._turned_away, request) or await call_next(request)
        response.headers.update(_HEADERS)
        return response

    def _turned_away(self, request: Request) -> Response | None:
        host, name = request.headers.get("host", ""), request.url.hostname
        if name not in ("localhost", *_LOOPBACK) and host not in self._hosts:
            return PlainTextResponse("This is not a name of the console. Start it with --allowed-host.", 403)
        if self._admits and not self._admits(*_credentials(request)):
            return PlainTextResponse("Sign in.", 401, {"WWW-Authenticate": 'Basic realm="fairgate"'})
        if request.method in ("GET", "HEAD"):
            is_opened = name in _LOOPBACK and request.headers.get("sec-fetch-mode") == "navigate"
            return (
                RedirectResponse(request.url.replace(hostname="localhost")) if is_opened else None
            )  # as passkeys need
        is_ours = request.headers.get("origin", "").partition("://")[2] == host
        if not is_ours or request.headers.get("content-type") != "application/json":
            return PlainTextResponse("That request did not come from the console's own page.", 403)
        length = request.headers.get("content-length", "")
        return None if length.isdecimal() and int(length) <= _LARGEST_BODY else PlainTextResponse("Too large.", 413)


def _credentials(request: Request) -> tuple[str, str]:
    try:
        name, _, password = (
            base64.b64decode(request.headers.get("authorization", "")[len("Basic ") :]).decode().partition(":")
        )
    except ValueError:
        return "", ""
    return name, password
