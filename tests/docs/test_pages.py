"""Every link in the docs leads somewhere, and every command that they show exists."""

import re
from urllib.parse import unquote, urlsplit

import pytest
import typer
from markdown_it import MarkdownIt

from fairgate.cli import _COMMANDS, _application
from tests.guides import REPOSITORY

PAGES = [REPOSITORY / "README.md", *sorted((REPOSITORY / "docs").rglob("*.md"))]
every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
_COMMAND_LINE = re.compile(r"(?:^|\$\(|^\$ |run: |until |^\w+=\S+ )fairgate ([^\n|;&)#]*)", re.M)


def tokens(page):
    for token in MarkdownIt("commonmark").enable("table").parse(page.read_text(encoding="utf-8")):
        yield token
        yield from token.children or ()


def anchors(page):
    """As GitHub makes them from the headings."""
    found = list(tokens(page))
    headings = [found[place + 1].content for place, token in enumerate(found) if token.type == "heading_open"]
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def broken_links(page):
    for token in tokens(page):
        address = token.attrs.get("href") or token.attrs.get("src")
        if not address or (link := urlsplit(address)).scheme:
            continue
        target = page.parent / unquote(link.path) if link.path else page
        if not target.exists() or (link.fragment and link.fragment not in anchors(target)):
            yield address


def command_lines(page):
    for token in tokens(page):
        if token.type in ("fence", "code_inline") and token.info not in ("toml", "python"):
            code = token.content.replace("\\\n", " ")
            for line in _COMMAND_LINE.findall(code):
                yield line.split()


def unknown_words(words):
    name = words[0]
    if name not in _COMMANDS and not name.startswith("-"):
        return [name]
    command = typer.main.get_command(_application(name))
    while hasattr(command, "commands") and words and not words[0].startswith("-"):
        if words[0] not in command.commands:
            return [words[0]]
        command, words = command.commands[words[0]], words[1:]
    options = {"--help"} | {option for parameter in command.params for option in parameter.opts}
    return [word for word in words if word.startswith("--") and word.partition("=")[0] not in options]


@every_page
def test_links_and_anchors_resolve(page):
    assert not list(broken_links(page))


@every_page
def test_commands_and_options_exist(page):
    assert not [(words, unknown) for words in command_lines(page) if (unknown := unknown_words(words))]


def test_the_readme_links_every_page():
    linked = {REPOSITORY / urlsplit(token.attrs.get("href", "")).path for token in tokens(PAGES[0])}
    assert not set(PAGES[1:]) - linked


def test_mistakes_are_found(tmp_path):
    page = tmp_path / "page.md"
    page.write_text(
        "# A `title`\n[a](#a-title) [b](#other) [c](absent.md) `fairgate train` `fairgate study nothing`\n"
        "```sh\nfairgate promote 1 \\\n  --json --force\n"
        'KEY="$(fairgate key --new)"\nfairgate key | grep --count x\n```\n'
    )
    assert list(broken_links(page)) == ["#other", "absent.md"]
    assert list(map(unknown_words, command_lines(page))) == [["train"], ["nothing"], ["--force"], ["--new"], []]
