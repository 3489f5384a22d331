"""The console's addresses. Each page is a function of the portfolio and a query."""

from collections.abc import Awaitable, Callable, Collection
from contextlib import suppress
from dataclasses import replace
from importlib.resources import files
from threading import Thread
from time import sleep
from urllib.parse import unquote, urlencode

from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, Response
from starlette.routing import Route

from fairgate.api.portfolio import Portfolio
from fairgate.cards.formats.forms import forms_of
from fairgate.console import lists, signing, versions, what_if
from fairgate.console.guard import Admits, Guard
from fairgate.console.links import Query
from fairgate.errors import FairgateError, InputError, RefusedError
from fairgate.pages import Banner, Link, Page, to_html
from fairgate.registry.ledger.chain import Statement
from fairgate.registry.ledger.passkeys import Assertion
from fairgate.schema import Record

_PAGES: dict[str, Callable[[Portfolio, Query], Page]] = {
    "": lists.inventory,
    "awaiting": lists.awaiting,
    "version": versions.version,
    "monitoring": versions.monitoring,
    "what-if": what_if.what_if,
    "form": signing.form,
    "review": signing.review,
    "enrol": signing.enrol,
}
_EVERYWHERE = (Link("All models", ""), Link("What awaits me", "awaiting"))
_SCRIPT = "console.js"
_REFRESH_SECONDS = 20


class _Posted(Record):
    model: str = ""
    version: str = ""
    secret: str = ""
    passkey: str = ""
    kind: str = ""
    content: str = ""
    signature: str = ""


def application(portfolio: Portfolio, allowed_hosts: Collection[str] = (), admits: Admits | None = None) -> Starlette:
    def page(draw: Callable[[Portfolio, Query], Page]) -> Callable[[Request], Response]:
        return lambda request: _html(draw(portfolio, Query(request.query_params.multi_items())))

    def post(act: Callable[[Portfolio, _Posted, str], dict[str, str]]) -> Callable[[Request], Awaitable[Response]]:
        async def answer(request: Request) -> Response:
            try:
                posted = _Posted.model_validate_json(await request.body())
            except ValueError:
                raise InputError("That is not what the console's pages send.") from None
            return JSONResponse(await run_in_threadpool(act, portfolio, posted, request.headers["origin"]))

        return answer

    def form_of_card(request: Request) -> Response:
        model, version, name = (unquote(request.path_params[part]) for part in ("model", "version", "name"))
        back = Link("Back to the console", "../../../version", {"model": model, "version": version})
        if (text := forms_of(portfolio.card(model, version), [back], only=name).get(name)) is None:
            raise InputError("This version has no such form.")
        return Response(text, media_type="text/html" if name.endswith(".html") else "text/plain")

    def exported(request: Request) -> Response:
        sheet = lists.export(portfolio, Query(request.query_params.multi_items()))
        return Response(
            sheet, headers={"Content-Disposition": 'attachment; filename="models.csv"'}, media_type="text/csv"
        )

    script = files(__package__).joinpath(_SCRIPT).read_text(encoding="utf-8")
    posts = {"enter": _enter, "invitation": _invitation, "passkey": _enrol, "open-what-if": _open_what_if}
    routes = [
        *(Route(f"/{path}", page(draw)) for path, draw in _PAGES.items()),
        *(Route(f"/{path}", post(act), methods=["POST"]) for path, act in posts.items()),
        Route("/cards/{model}/v{version}/{name}", form_of_card),
        Route("/models.csv", exported),
        Route("/health", lambda _: Response("OK", media_type="text/plain")),
        Route(f"/{_SCRIPT}", lambda _: Response(script, media_type="text/javascript")),
    ]
    _refresh(portfolio)
    Thread(target=_keep_fresh, args=[portfolio], daemon=True).start()
    guard = Middleware(Guard, allowed_hosts, admits)
    return Starlette(routes=routes, middleware=[guard], exception_handlers={FairgateError: _refusal})


def _refresh(portfolio: Portfolio) -> None:
    with suppress(FairgateError):  # the next page will say it
        portfolio.inventory.listings()


def _keep_fresh(portfolio: Portfolio) -> None:
    """So that no reader waits for a busy ledger, or a new day, to be read."""
    while True:
        sleep(_REFRESH_SECONDS)
        _refresh(portfolio)


def _html(page: Page, status: int = 200) -> Response:
    return HTMLResponse(to_html(replace(page, links=[*_EVERYWHERE, *page.links], script=_SCRIPT)), status)


def _refusal(request: Request, error: Exception) -> Response:
    status, message = 403 if isinstance(error, RefusedError) else 400, str(error).replace("`", "")
    if request.method == "POST":
        return JSONResponse({"error": message}, status)
    return _html(Page("Console", "That cannot be done", opening=[Banner("fail", message)]), status)


def _enter(portfolio: Portfolio, posted: _Posted, origin: str) -> dict[str, str]:
    statement = Statement.parse(
        posted.model_dump(include={"kind", "model", "version", "content", "signature"}), "The statement"
    )
    try:
        assertion = Assertion.parse(statement.signature)
        is_from_here = assertion.said("origin") == origin and not assertion.said("crossOrigin")
    except ValueError:
        is_from_here = False
    if not is_from_here:
        raise RefusedError("That is not a passkey's signature from this site.")
    portfolio.enter(statement)
    about = {"model": statement.model, "version": statement.version, "signed": statement.kind}
    page = "monitoring" if statement.kind == "acknowledgement" else "version" if statement.version else "awaiting"
    return {"next": f"./{page}?{urlencode(about)}"}


def _invitation(portfolio: Portfolio, posted: _Posted, _: str) -> dict[str, str]:
    return dict(zip(("model", "name"), portfolio.invitation(posted.secret), strict=True))


def _enrol(portfolio: Portfolio, posted: _Posted, _: str) -> dict[str, str]:
    _model, name = portfolio.invitation(posted.secret)
    state = "enrolled" if portfolio.enrol(posted.secret, posted.passkey) else "proposed"
    return {"next": f"./awaiting?{urlencode({'who': name, 'signed': state, 'key': posted.passkey[-12:]})}"}


def _open_what_if(portfolio: Portfolio, posted: _Posted, _: str) -> dict[str, str]:
    portfolio.open_scenarios(posted.model, posted.version)
    return {"next": f"./what-if?{urlencode({'model': posted.model, 'version': posted.version})}"}
