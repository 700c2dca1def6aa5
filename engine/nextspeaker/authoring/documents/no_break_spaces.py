"""Web pages and word processors put no-break spaces where YAML needs plain ones.

In text they are meant, as round French punctuation. So only a document's layout is mended.
"""

import re
from collections.abc import Iterable
from typing import Any

import yaml

LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)

_NO_BREAK = "\xa0"
_IN_LAYOUT = re.compile("^(?:[ \xa0]|-\xa0|- (?!\xa0))+|:\xa0", re.MULTILINE)


def with_plain_layout(document: str) -> str:
    if _NO_BREAK not in document:
        return document
    mended = _IN_LAYOUT.sub(lambda found: found[0].replace(_NO_BREAK, " "), document)
    if mended == document:
        return document
    characters = list(mended)
    # What is text before mending is kept whole. In what only mending shows to be text, such as a
    # block that is indented with no-break spaces, those after a colon are put back.
    for start, end in _texts_in(document):
        characters[start:end] = document[start:end]
    for start, end in _texts_in(mended):
        for colon in re.finditer(f":{_NO_BREAK}", document[start:end]):
            characters[start + colon.end() - 1] = _NO_BREAK
    return "".join(characters)


def _texts_in(document: str) -> list[tuple[int, int]]:
    """Where the values are that cannot be layout: quoted ones, blocks, and those after a key."""
    try:
        events: Iterable[Any] = yaml.parse(document, LOADER)
        return [(it.start_mark.index, it.end_mark.index) for it in events if _is_text(it, document)]
    except yaml.YAMLError:
        return []


def _is_text(event: Any, document: str) -> bool:
    at = event.start_mark.index
    follows_key = document.endswith(": ", 0, at) and not document.startswith(_NO_BREAK, at)
    return isinstance(event, yaml.ScalarEvent) and bool(event.style or follows_key)
