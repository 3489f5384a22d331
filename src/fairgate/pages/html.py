"""A page as one HTML file. Everything is escaped, and the file loads nothing and runs nothing."""

from functools import cache
from typing import Any

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined

from fairgate.pages.document import SIGNS, Page


@cache
def _environment(package: str) -> Environment:
    environment = Environment(
        loader=ChoiceLoader([PackageLoader(package), PackageLoader("fairgate.pages")]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.filters["kind"] = lambda part: type(part).__name__
    environment.globals["signs"] = SIGNS
    return environment


def render(package: str, template: str, /, **context: Any) -> str:
    """Fill a template from the `templates` folder of `package`. It may extend "base.html"."""
    return _environment(package).get_template(template).render(context)


def to_html(page: Page) -> str:
    return render("fairgate.pages", "page.html", page=page)
