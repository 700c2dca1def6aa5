"""Which of the passages that a speaker was shown its reply cites."""

import re
from collections.abc import Iterator, Sequence

from nextspeaker.base.effort import spend
from nextspeaker.conversation.passages import Passage, Source

# Models write [1], [1, 2], [1-3], [^1], \[1\] and 【1】. In code, [1] is an index.
_CODE_OR_CITATION = re.compile(
    r"```.*?(?:```|\Z)|`[^`\n]*`"
    r"|[\[【［]\^?(\d{1,3}(?: ?[-–,;，、] ?\d{1,3}){0,20})\\?[\]】］]",
    re.DOTALL,
)
_NUMBER_OR_RANGE = re.compile(r"(\d+)(?: ?[-–] ?(\d+))?")


def cited(text: str, passages: Sequence[Passage]) -> tuple[Source, ...]:
    """By number. A number that no passage has is only text."""
    if not passages:
        return ()
    spend(len(text))
    numbers = set(_numbers_in(text, len(passages)))
    return tuple(
        Source(
            document_id=passage.document_id,
            title=passage.title,
            location=passage.location,
            collection=passage.collection,
            number=number,
        )
        for number, passage in enumerate(passages, 1)
        if number in numbers
    )


def _numbers_in(text: str, most: int) -> Iterator[int]:
    for citation in _CODE_OR_CITATION.findall(text):
        for first, last in _NUMBER_OR_RANGE.findall(citation):
            if int(last or first) <= most:
                yield from range(int(first), int(last or first) + 1)
