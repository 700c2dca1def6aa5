"""The lines of a text, one at a time."""

import re
from typing import Self

_LINE = re.compile(r"([^\r\n]*)(?:\r\n?|\n|\Z)")
_FENCE = re.compile(r"```\w*\s*")
_UNDECODED = re.compile("[\udc80-\udcff]")  # how `surrogateescape` keeps a byte


def bad_byte_in(text: str) -> str:
    """Why a row fails, if a byte of it did not fit `--encoding`. Otherwise empty."""
    if found := _UNDECODED.search(text):
        return f"the byte 0x{ord(found[0]) & 0xFF:02X} is not text in this encoding; type it again"
    return ""


def is_fence(line: str) -> bool:
    """Of a Markdown code block, as round a file that was copied from a chat."""
    return bool(_FENCE.fullmatch(line))


class Lines:
    """Each ends in "\\n", however it was saved. A copy goes on from the same place.

    `splitlines` would also break at characters that a cell or a JSON string may hold, and
    `StringIO` would copy the text at four bytes a character.
    """

    def __init__(self, text: str) -> None:
        self._text = text
        self._offset = 0
        self.number = 0  # of the line that was given last

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> str:
        found = _LINE.match(self._text, self._offset)
        if not (found and found[0]):
            raise StopIteration
        self._offset, self.number = found.end(), self.number + 1
        return found[1] + "\n"
