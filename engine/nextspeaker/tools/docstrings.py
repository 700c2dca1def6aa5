"""A docstring, parted into what it says of each parameter and the rest."""

import re
from typing import NamedTuple

from docstring_parser import DocstringParam, ParseError, google, numpydoc, rest

# A block is a line at the margin with the indented lines below it. Under a NumPy heading, the
# lines that name parameters are at the margin too.
_HEADING = r"\S.*\n-{3,} *$"
_NAMES = r"\*{0,2}\w+(?:, *\*{0,2}\w+)*(?: :.*| *|: .*(?=\n +\S))$"
_BELOW = r"\n(?!\S).*"
_BLOCK = re.compile(
    rf"{_HEADING}(?:{_BELOW}|\n(?!{_HEADING}){_NAMES})*\n?|.*(?:{_BELOW})*\n?", re.MULTILINE
)

_MORE_TITLES = ("Keyword Args", "Keyword Arguments", "Other Parameters")
_GOOGLE = google.GoogleParser(
    google.DEFAULT_SECTIONS
    + [google.Section(title, "param", google.SectionType.MULTIPLE) for title in _MORE_TITLES]
)


class Docstring(NamedTuple):
    description: str
    notes: dict[str, str]


def parted(text: str) -> Docstring:
    """The parser gets one block at a time, because it drops the sections that it does not know."""
    kept, notes = [], {}
    for block in _BLOCK.findall(text):
        entries = _parameters_in(block)
        for entry in entries:
            for name in entry.arg_name.split(","):
                notes[name.strip()] = (entry.description or "").strip()
        if not entries and not block.startswith(":type "):
            kept.append(block)
    return Docstring("".join(kept).strip(), notes)


def _parameters_in(block: str) -> list[DocstringParam]:
    for parse in (_GOOGLE.parse, numpydoc.parse, rest.parse):
        try:
            # A parser takes the indentation off all lines but the first.
            found = parse(f"\n{block}").params
        except (ParseError, IndexError):
            continue
        if found and found[0].args[0] != "attribute":
            return found
    return []
