"""A page as one HTML file. Everything is escaped, and it loads and runs nothing but its `script`."""

from functools import cache
from html import escape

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
    environment.filters["css"] = lambda text: "".join(f"\\{ord(letter):06x}" for letter in text)
    environment.globals["signs"] = SIGNS
    return environment


def to_html(page: Page) -> str:
    return _environment().get_template("page.html").render(page=page)


def framed(html: str, title: str, height: int) -> str:
    """For a notebook. The frame keeps the page's styles away from the notebook's."""
    style = f"width: 100%; height: {min(height, 1600)}px; border: 0"
    html = html.replace('href="#', 'href="about:srcdoc#')  # or else they would lead to the notebook's own page
    return f'<iframe title="{escape(title)}" sandbox="" style="{style}" srcdoc="{escape(html)}"></iframe>'
