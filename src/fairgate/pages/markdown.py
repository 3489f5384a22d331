"""A page as Markdown. Charts are left out: each stands beside a table or a sentence with its figures."""

import re
from collections.abc import Iterable
from typing import assert_never
from urllib.parse import quote

from markupsafe import Markup

from fairgate.pages import document as parts

_ENTITIES = {"<": "&lt;", ">": "&gt;", "&": "&amp;"}
# Markup anywhere, the start of a list or a heading's underline, and what would become a link by itself.
_SPECIAL = re.compile(r"[\\`*_\[\]<>|~#$]|&(?! )|^[-+=]|(?<=\d)[.)](?= |$)|:(?=//)|(?<=www)\.")


def to_markdown(page: parts.Page) -> str:
    chunks = [f"# {_escape(page.kind)}: {_escape(page.title)}", _escape(page.subtitle)]
    chunks += [_block(block, "##") for block in page.opening]
    for section in page.sections:
        chunks += [f"## {_escape(section.title)}", *(_block(block, "###") for block in section.blocks)]
    if page.footer:
        chunks += ["---", _escape(page.footer)]
    return "\n\n".join(filter(None, chunks)) + "\n"


def _escape(text: str) -> str:
    line = " ".join(text.split())

    def literal(match: re.Match[str]) -> str:
        after_number = match[0] in ".)" and line[match.start() - 1].isdigit()
        if after_number and not line[: match.start()].isdigit():
            return match[0]  # only a line's opening number starts a list
        return _ENTITIES.get(match[0], "\\" + match[0])

    return _SPECIAL.sub(literal, line)


def _cell(cell: parts.Cell) -> str:
    match cell:
        case Markup():
            return ""
        case str() | parts.Value() | parts.Code():
            return _escape(parts.plain(cell))
        case parts.Status():
            return f"{parts.SIGNS[cell.tone]} {_escape(cell.text)}"
        case parts.Missing():
            return f"*{_escape(cell.text)}*"
        case parts.Link():
            return f"[{_escape(cell.text)}]({quote(cell.path)})"
    assert_never(cell)


def _block(block: parts.Block, heading: str) -> str:
    match block:
        case parts.Heading():
            return f"{heading} {_escape(block.text)}"
        case parts.Text():
            return _escape(block.text)
        case parts.Bullets():
            return "\n".join(f"- {_cell(item)}" for item in block.items)
        case parts.Banner():
            lines = [f"**{parts.SIGNS[block.tone]} {_escape(block.title)}**", *map(_escape, block.lines)]
            return "\n>\n".join(f"> {line}" for line in lines)
        case parts.Facts():
            return "\n".join(f"- **{_escape(name)}:** {_cell(cell)}" for name, cell in block.pairs)
        case parts.Table():
            return _table(block) if block.rows else ""
        case parts.Figure() | parts.Gallery() | parts.Form() | parts.Buttons():
            return ""
    assert_never(block)


def _table(table: parts.Table) -> str:
    charts = {place for row in table.rows for place, cell in enumerate(row) if isinstance(cell, Markup)}

    def line(cells: Iterable[str]) -> str:
        return "| " + " | ".join(cell for place, cell in enumerate(cells) if place not in charts) + " |"

    width = len(table.columns)
    rule = ["---"] + ["---:" if table.figures else "---"] * (width - 1)
    rows = (line([*map(_cell, row), *[""] * (width - len(row))]) for row in table.rows)
    caption = f"**{_escape(table.caption)}**" + (f"\n\n{_escape(table.note)}" if table.note else "")
    return "\n".join([caption, "", line(map(_escape, table.columns)), line(rule), *rows])
