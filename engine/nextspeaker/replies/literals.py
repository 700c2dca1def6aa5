"""The parts of a reply that only show text: code, data strings and quotations.

A marker or a tag in one of these is spoken about, not used. Each pattern reads in linear time.
"""

import re

FENCE = re.compile(
    r"[ \t]{0,16}(?P<bullet>(?:[-*+]|\d{1,3}[.)]) {1,4})?"
    r"(?P<marks>`{3,}+(?!.*`)|~{3,}+)(?P<info>.*)"
)
BLOCK_QUOTE = re.compile(r"[ \t]{0,16}>")

# A mark that follows a letter or a digit opens nothing: it is an apostrophe, or means inches.
# One that a word follows closes nothing.
QUOTATION = re.compile(
    r"(?<![A-Za-z0-9`])(?P<ticks>`++).{1,1000}?(?<!`)(?P=ticks)(?!`|[A-Za-z0-9]{2})"
    r'|(?<![A-Za-z0-9\\])[bfr]?"(?:[^"\\\n]|\\.)*+"(?![A-Za-z0-9])'
    r"|(?<![\w\\])[bfr]?'(?:[^'\\\n]|\\.|(?<=\w)'(?=\w))*+'"
    r"|“[^“”\n]*+”|<code>.{1,200}?</code>"
)
# As a pattern's last choice, this matches a little of whatever else is there, and stops short of
# where a quotation or a tag may start. One search then cannot keep the GIL for a whole long line.
_OPENERS = r"""`"'“<\[◁"""
A_STRIDE = rf"(?P<stride>[^{_OPENERS}]{{1,4096}}(?![{_OPENERS}])|(?s:.))"
_QUOTATION_OR_STRIDE = re.compile(f"{QUOTATION.pattern}|{A_STRIDE}")
MAY_OPEN_QUOTATION = re.compile(r"""[`"“]|<code>|(?<!\w)[bfr]?'""")

_INDENTED = re.compile(r"(?: {4}|\t)(?![ \t]*+(?:[-*+]|\d+[.)]) )")


def quotations_in(line: str) -> list[re.Match[str]]:
    return [it for it in _QUOTATION_OR_STRIDE.finditer(line) if it.lastgroup != "stride"]


def closes(fence: str, line: str) -> bool:
    """Whether the line ends the code block that the marks `fence` opened."""
    found = FENCE.match(line)
    return bool(
        found
        and found["marks"].startswith(fence)
        and not (found["bullet"] or found["info"].strip())
    )


class Blocks:
    """Follows Markdown line by line, to know which lines are code or a block quote."""

    def __init__(self) -> None:
        self._fence = ""
        self._has_text = False
        self._may_indent = False  # indented code cannot interrupt a paragraph

    def is_literal(self, line: str) -> bool:
        """`line` is the start of the line after those that were passed."""
        is_indented = self._may_indent and _INDENTED.match(line)
        return bool(self._fence or is_indented or BLOCK_QUOTE.match(line))

    def pass_line(self, line: str) -> None:
        if self._fence:
            self._fence = "" if closes(self._fence, line) else self._fence
        elif not line.strip():
            self._may_indent = self._has_text
        else:
            self._has_text = True
            self._may_indent = self._may_indent and bool(_INDENTED.match(line))
            if fence := FENCE.match(line):
                self._fence, self._may_indent = fence["marks"], False
