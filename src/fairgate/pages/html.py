"""A page as one HTML file. Everything is escaped, and the file loads nothing and runs nothing."""

from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined

from fairgate.pages.document import SIGNS, Page


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("fairgate.pages"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.filters["kind"] = lambda part: type(part).__name__
    environment.globals["signs"] = SIGNS
    return environment


def to_html(page: Page) -> str:
    return _environment().get_template("page.html").render(page=page)
