"""Cutting text into passages at paragraphs, or else at lines, sentences or words."""

from collections.abc import Iterator

from semantic_text_splitter import TextSplitter

from nextspeaker.base.text import byte_size

# Bytes follow tokens more closely than characters do: a Chinese character is three, and a token.
PASSAGE_BYTES = 1000
# The splitter takes quadratic time on a long line, so it is shown only this much at once.
_WINDOW_CHARACTERS = 4 * PASSAGE_BYTES
_BY_CHARACTERS = TextSplitter(PASSAGE_BYTES)
_BY_BYTES = TextSplitter.from_callback(byte_size, PASSAGE_BYTES)


def passages_of(text: str, first_line: int = 1) -> Iterator[tuple[int, str]]:
    """Each with the number of the line that it starts on."""
    line, counted_to = first_line, 0
    for offset, passage in _passages_by_offset(text):
        line += text.count("\n", counted_to, offset)
        counted_to = offset
        yield line, passage


def _passages_by_offset(text: str) -> Iterator[tuple[int, str]]:
    start = 0
    while window := text[start : start + _WINDOW_CHARACTERS]:
        splitter = _BY_CHARACTERS if window.isascii() else _BY_BYTES
        passages, step = splitter.chunk_indices(window), len(window)
        if start + step < len(text) and passages and passages[-1][0] > 0:
            step, _ = passages.pop()  # the window's edge may have cut it, so it opens the next
        yield from ((start + offset, passage) for offset, passage in passages)
        start += step
