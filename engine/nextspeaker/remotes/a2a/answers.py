"""From an agent's artifacts and its closing message to what the speaker says."""

from collections.abc import Sequence
from itertools import chain

from a2a.types import Part

from nextspeaker.base.json_values import value_as_text
from nextspeaker.memory.parts import paragraphs
from nextspeaker.remotes.a2a.artifacts import text_of
from nextspeaker.remotes.struct_values import values_in
from nextspeaker.remotes.turn_call import Answer


def answer_from(
    artifacts: Sequence[Sequence[Part]], message: Sequence[Part], *, wants_data: bool
) -> Answer:
    parts = [*chain(*artifacts), *message]
    text = _said_once([text_of(it) for it in artifacts], words_of(message))
    values = [values_in(part.data) for part in parts if part.HasField("data")]
    objects = [it for it in values if isinstance(it, dict)] if wants_data else []
    data = {name: value for one in objects for name, value in one.items()}
    if not (text.strip() or data):
        text = paragraphs(dict.fromkeys(map(value_as_text, values)))
    links = dict.fromkeys(part.url for part in parts if part.url and part.url not in text)
    text = paragraphs([text, *links])
    files = dict.fromkeys((it.filename, it.media_type, it.raw) for it in parts if it.raw)
    if not (text.strip() or data or files):
        return None
    attachments = [{"name": name, "media_type": kind, "data": raw} for name, kind, raw in files]
    return {"text": text, "data": data, "attachments": attachments}


def words_of(message: Sequence[Part]) -> str:
    return "\n".join(part.text for part in message if part.text)


def _said_once(artifacts: Sequence[str], closing: str) -> str:
    """Many agents repeat their artifacts in the closing message, whole or in part."""
    text = paragraphs(artifacts)
    if _holds(text, closing):
        return text
    return paragraphs([*(it for it in artifacts if not _holds(closing, it)), closing])


def _holds(text: str, words: str) -> bool:
    """As whole words, however they are spaced."""
    wanted = " ".join(words.split())
    return not wanted or f" {wanted} " in f" {' '.join(text.split())} "
