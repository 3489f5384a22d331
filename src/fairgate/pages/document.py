"""What a page says, apart from how it is drawn. Every string here is plain text."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, Self

from markupsafe import Markup

Tone = Literal["pass", "fail", "inconclusive", "neutral"]

# Each tone has a sign as well as a colour.
SIGNS: dict[Tone, str] = {"pass": "✓", "fail": "✗", "inconclusive": "!", "neutral": "•"}


@dataclass(frozen=True)
class Status:
    tone: Tone
    text: str


@dataclass(frozen=True)
class Value:
    """A figure, with its interval or its counts in smaller type."""

    text: str
    detail: str = ""


@dataclass(frozen=True)
class Missing:
    text: str = "Not provided"


@dataclass(frozen=True)
class Code:
    text: str


@dataclass(frozen=True)
class Link:
    text: str
    path: str  # relative to the page
    query: Mapping[str, str] = field(default_factory=dict)


# Markup is a chart from `pages.charts`, which Markdown leaves out.
Cell = str | Markup | Status | Value | Missing | Code | Link


def plain(cell: Cell) -> str:
    """For a sentence, or a format that holds only text."""
    if isinstance(cell, Value):
        return f"{cell.text} ({cell.detail})" if cell.detail else cell.text
    return cell if isinstance(cell, str) else cell.text


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class Text:
    text: str
    style: Literal["body", "lead", "aside"] = "body"


@dataclass(frozen=True)
class Bullets:
    items: Sequence[Cell]


@dataclass(frozen=True)
class Banner:
    tone: Tone
    title: str
    lines: Sequence[str] = ()


@dataclass(frozen=True)
class Facts:
    pairs: Sequence[tuple[str, Cell]]


@dataclass(frozen=True)
class Table:
    """The first cell of a row is its header. The last cell of a short row fills the columns that remain."""

    caption: str
    columns: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    figures: bool = False  # align the columns after the first as numbers
    note: str = ""  # under the caption
    widths: Sequence[int] = ()  # in percent, to line up the columns of several tables
    is_folded: bool = False  # on a screen it opens on request, since a chart beside it says the same

    @classmethod
    def of_figures(cls, caption: str, columns: Sequence[str], rows: Sequence[Sequence[str | float | None]]) -> Self:
        def cell(content: str | float | None) -> Cell:
            if content is None or isinstance(content, str):
                return Missing("Not shown") if content is None else content
            return f"{content:,.4g}" if abs(content) < 1000 else f"{content:,.0f}"

        return cls(caption, columns, [[cell(content) for content in row] for row in rows], figures=True)


@dataclass(frozen=True)
class Figure:
    chart: Markup
    caption: str


@dataclass(frozen=True)
class Gallery:
    figures: Sequence[Figure]
    guide: str = ""  # how to read them


@dataclass(frozen=True)
class Buttons:
    links: Sequence[Link]


@dataclass(frozen=True)
class Input:
    name: str
    label: str
    kind: Literal["text", "search", "date", "select", "checkbox"] = "text"
    values: Sequence[str] = ()  # that it starts with
    options: Mapping[str, str] = field(default_factory=dict)  # value to label
    is_required: bool = False


@dataclass(frozen=True)
class Form:
    """Only a served page has one. It leads to another page, unless the page's script `does` something with it."""

    path: str
    button: str
    inputs: Sequence[Input] = ()
    hidden: Mapping[str, str] = field(default_factory=dict)
    does: str = ""


Block = Buttons | Form | Heading | Text | Bullets | Banner | Facts | Table | Figure | Gallery


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block]


@dataclass(frozen=True)
class Page:
    kind: str  # "Model card", shown above the title
    title: str
    subtitle: str = ""
    opening: Sequence[Block] = ()
    sections: Sequence[Section] = ()
    footer: str = ""
    links: Sequence[Link] = ()  # to the pages beside it
    script: str = ""  # the path of one, for a page that is served
    running_title: str = ""  # on every printed page
