"""Reading Markdown section by section."""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import yaml
from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock

from nextspeaker.knowledge.contents import LONGEST_NAME, Contents, Piece, as_name
from nextspeaker.knowledge.splitting import passages_of

# The parser spends time and memory on each line and block, however short.
_MOST_LINES = 300_000
_MOST_BLOCKS = 100_000
_MOST_MARKUP_CHARACTERS = 50_000  # in all headings together; later ones keep their markup
_MARKUP = re.compile(r"[\\`*_\[<&]")
_FRONT_MATTER = re.compile(r"---[ \t]*\n(.{0,16384}?)^(?:---|\.\.\.)[ \t]*$", re.S | re.M)
_EMBEDDED_FILE = re.compile(r";base64,[A-Za-z0-9+/=]{100,}")
# Other tags are more likely to be words, as in "List<String>" or "get <name>".
_MARKUP_TAG = re.compile(r"</?(?:a|b|br|code|em|i|img|kbd|small|span|strong|sub|sup|u)\b|<!--")
_ANCHOR = re.compile(r"\{ ?#[\w-]+ ?\}$")


class _Heading(NamedTuple):
    level: int
    name: str
    start: int  # the index of its first line
    text_start: int  # and of the first line under it


class _TooManyBlocksError(Exception):
    pass


def read_markdown(text: str, title: str = "", *, has_own_lines: bool = True) -> Contents:
    """Text that was converted from another format has no lines that a reader could look up."""
    text, warning = _EMBEDDED_FILE.sub(";base64,", text), ""
    if has_own_lines:
        title, text = _without_front_matter(text)
    try:
        headings = _headings_in(text)
    except _TooManyBlocksError:
        headings, warning = [], "it has too many lines or paragraphs to be split by its headings"
    title = as_name(title) or (headings[0].name if headings else "")
    pieces: list[Piece] = []
    for path, line, passage in _passages_in(text, headings, title):
        place = f"line {line}" if has_own_lines else f"part {len(pieces) + 1}"
        pieces.append(Piece(as_name(" > ".join(path)) or place, path, passage))
    if title and not pieces:
        pieces.append(Piece("line 1" if has_own_lines else "part 1", (), title))
    return Contents(title, pieces, warning)


def _without_front_matter(text: str) -> tuple[str, str]:
    """The title, and the text with its lines where they were. A description stays as text."""
    if not (found := _FRONT_MATTER.match(text)):
        return "", text
    try:
        fields = yaml.load(found[1], yaml.BaseLoader)  # which makes only strings, lists and maps
    except (yaml.YAMLError, RecursionError):
        fields = None
    rest = text[found.end() :]
    if not isinstance(fields, dict):
        return "", f"\n{found[1]}{rest}"  # without the rule that would make a heading of it
    strings = {key.lower(): value for key, value in fields.items() if isinstance(value, str)}
    description = " ".join(strings.get("description", "").split())
    return strings.get("title", ""), description + "\n" * found[0].count("\n") + rest


def _passages_in(
    text: str, headings: list[_Heading], title: str
) -> Iterator[tuple[tuple[str, ...], int, str]]:
    """Each with the headings above it, and its line."""
    if not headings:
        yield from (((), line, passage) for line, passage in passages_of(text))
        return
    lines = text.split("\n")
    yield from (((), *it) for it in passages_of("\n".join(lines[: headings[0].start])))
    title_heading = headings[0] if headings[0].name == title else None
    above: list[_Heading] = []
    for heading, following in pairwise([*headings, _Heading(0, "", len(lines), len(lines))]):
        above = [*(it for it in above if it.level < heading.level), heading]
        path = tuple(it.name for it in above if it is not title_heading)
        section = "\n".join(lines[heading.text_start : following.start])
        if not section.strip() and following.level <= heading.level and path:
            section = heading.name  # no other passage would carry its words
        yield from ((path, *it) for it in passages_of(section, heading.text_start + 1))


def _headings_in(text: str) -> list[_Heading]:
    if text.count("\n") > _MOST_LINES:
        raise _TooManyBlocksError
    headings, markup_left = [], _MOST_MARKUP_CHARACTERS
    for opening, inline in pairwise(_BLOCKS.parse(text, {"blocks": 0})):
        if opening.type != "heading_open" or opening.level or not opening.map:
            continue
        is_underlined = not opening.markup.startswith("#")
        # What is too long for a name stays text, as does a quotation with a rule under it.
        if len(inline.content) > 5 * LONGEST_NAME or (is_underlined and inline.content[:1] == ">"):
            continue
        words = _ANCHOR.sub("", inline.content)
        if markup_left > 0 and _MARKUP.search(words):
            markup_left -= len(words)
            words = _without_markup(words)
        if words := " ".join(words.split()):
            (start, end), name = opening.map, as_name(words)
            headings.append(
                _Heading(int(opening.tag[1]), name, start, end if name == words else start)
            )
    return headings


def _without_markup(heading: str) -> str:
    """Without emphasis, tags and the targets of links."""
    tokens = _INLINE.parseInline(heading)[0].children or []
    words = (
        " " if it.type.endswith("break") else it.content
        for it in tokens
        if not (it.type == "html_inline" and _MARKUP_TAG.match(it.content))
    )
    return "".join(words)


def _count_block(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    state.env["blocks"] += 1
    if state.env["blocks"] > _MOST_BLOCKS:
        raise _TooManyBlocksError
    return False


_INLINE = MarkdownIt()
# Quotations and link definitions can take quadratic time, and hold no section's heading.
_BLOCKS = MarkdownIt().disable(["inline", "blockquote", "reference"])
_BLOCKS.block.ruler.before("code", "count", _count_block)
