"""What comes of reading a document."""

from typing import NamedTuple

from nextspeaker.errors import InvalidInputError

LONGEST_NAME = 200  # characters of a title, a heading or a location


class Piece(NamedTuple):
    location: str  # such as "Refunds > Timing", "page 3" or "line 12"
    headings: tuple[str, ...]  # those above it, outermost first, without the document's title
    text: str


class Contents(NamedTuple):
    title: str
    pieces: list[Piece]
    warning: str


def unreadable(cause: str) -> InvalidInputError:
    return InvalidInputError(cause, "UNREADABLE_DOCUMENT")


def as_name(text: str) -> str:
    """One line of at most LONGEST_NAME characters."""
    line = " ".join(text.split(maxsplit=LONGEST_NAME))
    return line if len(line) <= LONGEST_NAME else line[: LONGEST_NAME - 1] + "…"
