import re
from xml.etree import ElementTree

from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from fairgate.pages import Page, Table, Text, charts, to_markdown, to_xml

MARKDOWN = MarkdownIt().enable(["table", "strikethrough"])
FIGURES = st.none() | st.floats(-1e6, 1e6)


@given(st.text(" \n\\`*_[]()<>|~#&!-+=.:;/1a", min_size=1).filter(str.split))
def test_any_text_reads_back_from_markdown_as_itself(text):
    source = to_markdown(Page("Kind", "Title", opening=[Text(text), Table("Caption", ["Column"], [[text]])]))
    blocks = [block for block in MARKDOWN.parse(source) if block.type == "inline"]
    for block in (blocks[1], blocks[-1]):
        assert [(child.type, child.content) for child in block.children] == [("text", " ".join(text.split()))]


@given(st.lists(st.tuples(FIGURES, FIGURES, FIGURES), max_size=6), st.tuples(FIGURES, FIGURES))
def test_any_series_is_drawn_inside_its_chart(windows, limits):
    values, lows, highs = ([window[place] for window in windows] for place in range(3))
    chart = charts.time_series("abcdef"[: len(windows)], values, lows, highs, limits=limits, description="<&>")
    root = ElementTree.fromstring(chart)
    assert root.get("aria-label") == "<&>"
    for shape in root.iter("polyline"):
        assert all(0 <= float(number) <= 486 for number in re.split("[ ,]", shape.get("points")))


def test_an_interval_is_drawn_on_the_same_scale_as_its_limits():
    root = ElementTree.fromstring(charts.interval(0.9, 0.8, 1.1, limits=(0.8, 1.25), span=[0.5], description=""))
    lower, upper = (float(line.get("x1")) for line in root.iterfind("line[@class='limit']"))
    drawn = root.find("line[@class='range']")
    assert float(drawn.get("x1")) == lower < float(root.find("circle").get("cx")) < float(drawn.get("x2")) < upper


def test_a_missing_window_breaks_the_line():
    chart = charts.time_series("abcde", [1, 2, None, 3, 4], description="")
    assert chart.count('class="trace') == 2


def test_xml_parses_whatever_its_text_and_attributes_hold():
    root = ElementTree.Element("case", name="a\x00b\udc80")
    root.text = "<c>\x1b"
    parsed = ElementTree.fromstring(to_xml(root).encode())
    assert (parsed.get("name"), parsed.text) == ("a\ufffdb\ufffd", "<c>\ufffd")
