"""What events hold of a search: passages of documents, and references to earlier messages."""

from msgspec import Struct


class Passage(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A piece of a document. `score` compares only with others from the same search."""

    document_id: str
    title: str = ""
    text: str = ""
    score: float = 0.0
    location: str = ""  # such as "Refunds > Timing", "page 3" or "line 12"
    collection: str = ""


class Source(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A passage that a message cites, as "[number]"."""

    document_id: str
    title: str = ""
    location: str = ""
    collection: str = ""
    number: int = 0


class Recalled(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """An earlier message. Its text is never copied, so erasing its conversation erases it."""

    conversation_id: str
    seq: int
    score: float = 0.0
    offset: int = 0  # where the part of a long message starts that is shown
