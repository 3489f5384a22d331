"""Pages that work offline: one document model, drawn as HTML or Markdown, with inline SVG charts."""

from fairgate.pages import charts
from fairgate.pages.document import (
    Banner,
    Block,
    Bullets,
    Buttons,
    Cell,
    Code,
    Facts,
    Figure,
    Form,
    Gallery,
    Heading,
    Input,
    Link,
    Missing,
    Page,
    Section,
    Status,
    Table,
    Text,
    Value,
    plain,
)
from fairgate.pages.html import framed, to_html
from fairgate.pages.markdown import to_markdown
from fairgate.pages.xml import to_xml

__all__ = [
    "Banner",
    "Block",
    "Bullets",
    "Buttons",
    "Cell",
    "Code",
    "Facts",
    "Figure",
    "Form",
    "Gallery",
    "Heading",
    "Input",
    "Link",
    "Missing",
    "Page",
    "Section",
    "Status",
    "Table",
    "Text",
    "Value",
    "charts",
    "framed",
    "plain",
    "to_html",
    "to_markdown",
    "to_xml",
]
