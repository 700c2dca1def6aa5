"""Turning a web page into Markdown, without what surrounds its text. Nothing is fetched."""

from typing import Any

import lxml  # noqa: F401  (BeautifulSoup would not miss it until it is asked to parse)
from bs4 import BeautifulSoup, Tag
from markdownify import ATX, MarkdownConverter

from nextspeaker.knowledge.contents import unreadable

_MOST_NODES = 300_000
_DEEPEST = 200  # the converter recurses, three calls to a level
_NOT_TEXT = frozenset(["script", "style", "nav", "title", "template", "svg", "iframe"])
# The converter would run the words of most of these together, and indent the others at each level.
_PLAIN_BLOCKS = frozenset(
    """address aside blockquote button center dd details dialog fieldset figure footer form header
    hgroup legend main option summary textarea""".split()  # noqa: SIM905
)
_PERMALINKS = ("#", "¶", "§", "🔗", "\u200b")


def title_and_markdown_of(html: str) -> tuple[str, str]:
    # lxml closes the <p> and <li> that a page may leave open, which Python's parser nests instead.
    # The first tag keeps BeautifulSoup from warning that the text looks like a URL or like XML.
    page = _Page(f"<html>{html}", "lxml", huge_tree=True)
    titles = (it.get_text() for it in page.find_all("title") if not it.find_parent("svg"))
    converter = _Converter(
        heading_style=ATX,
        escape_asterisks=False,
        escape_underscores=False,
        strip_pre=None,
        wrap=True,  # with no width, this joins the lines of the source, whose breaks mean nothing
        wrap_width=None,
        strip=["b", "strong", "i", "em", "video"],
    )
    return next(titles, ""), converter.convert_soup(page)


class _Page(BeautifulSoup):
    """Stops as soon as a page is too much to convert."""

    _nodes = 0

    def handle_starttag(self, *args: Any, **kwargs: Any) -> Tag | None:
        self._count_node()
        if len(self.tagStack) > _DEEPEST:
            raise unreadable(f"its HTML elements are nested more than {_DEEPEST} deep")
        return super().handle_starttag(*args, **kwargs)

    def object_was_parsed(self, *args: Any, **kwargs: Any) -> None:
        self._count_node()
        super().object_was_parsed(*args, **kwargs)

    def _count_node(self) -> None:
        self._nodes += 1
        if self._nodes > _MOST_NODES:
            raise unreadable(f"it has more than {_MOST_NODES:,} HTML elements and texts; divide it")


class _Converter(MarkdownConverter):
    """The library's own lists and tables take quadratic time in their rows.

    Its type stubs leave out the two methods that are extended here.
    """

    def get_conv_fn(self, tag_name: str) -> Any:
        return super().get_conv_fn("div" if tag_name in _PLAIN_BLOCKS else tag_name)  # type: ignore[misc]

    def process_tag(self, node: Tag, parent_tags: set[str] | None = None) -> str:
        if node.name in _NOT_TEXT or node.get("role") == "navigation":
            return ""
        if node.name == "ol":
            start = str(node.get("start", ""))
            first = int(start) if start.isdecimal() and len(start) < 10 else 1
            for number, item in enumerate(node.find_all("li", recursive=False), first):
                item["data-marker"] = f"{number}."
        return str(super().process_tag(node, parent_tags))  # type: ignore[misc]

    def convert_a(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        return "" if text.strip() in _PERMALINKS else text

    def convert_img(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        return f" {el['alt']} " if el.get("alt") else ""

    def convert_li(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        text = text.strip()
        if not text or text.startswith(("#", "```")):  # these count only at the start of a line
            return f"\n\n{text}\n\n"
        return f"{el.get('data-marker', '-')} {text}\n"

    def convert_td(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        return " " + text.strip().replace("\n", " ") + " |"

    convert_th = convert_td

    def convert_tr(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        return f"|{text}\n"
