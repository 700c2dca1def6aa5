"""What searching needs of a store, and what passes between them.

An index holds two kinds of entry, passages and messages, each under a key that is never used again.
A scope says which entries a call is about. Nothing outside it is returned, or affects a score.
"""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import NamedTuple, Protocol

from msgspec import Struct

from nextspeaker.conversation.events import Event, GraphChanged, Message, Started
from nextspeaker.conversation.passages import Passage

TASK_SEQ = 1  # a task is indexed with the messages, but only a list of conversations looks at it
_COMPARED_IN_FULL, _LEAST_SHORTLIST = 10_000, 2000


class Document(Struct, frozen=True, kw_only=True):
    """A stored document, without its text. `passages` is how many it was split into."""

    collection: str
    document_id: str
    title: str = ""
    media_type: str = ""
    size: int = 0
    passages: int = 0
    warning: str = ""  # what may have been misread
    update_time: datetime


class Collection(NamedTuple):
    key: int
    name: str
    revision: int  # raised by every change
    passages: int
    length: int  # the terms of all its passages


class NewPassage(NamedTuple):
    location: str
    heading: str  # the title and the headings above it, which are searched along with the text
    text: str
    terms: str
    length: int


class NewMessage(NamedTuple):
    conversation: int
    seq: int
    heard_by: str  # from `hearing`
    terms: str
    length: int


class Unindexed(NamedTuple):
    conversation: int
    tenant: str
    conversation_id: str
    seq: int
    body: Message | Started | GraphChanged
    changed_at: int  # the seq of the conversation's last change of graph up to here, or 0


class Backlog(NamedTuple):
    events: list[Unindexed]
    is_all: bool


class Passages(Struct, frozen=True):
    """A scope of passages. Only for embedding may `collections` be None, which is all of them."""

    collections: tuple[Collection, ...] | None = None


class Messages(Struct, frozen=True, kw_only=True):
    """A scope of messages. Only for indexing may `tenant` be None, which is all of them."""

    tenant: str | None = None
    labels: Mapping[str, str] = {}
    conversation_id: str = ""
    heard_by: tuple[str, ...] = ()  # any of these listeners; with none, it is the operator's
    skip_from: tuple[str, int] | None = None  # leaves out a conversation's messages from a seq on


Scope = Passages | Messages


class Statistics(NamedTuple):
    entries: int
    mean_length: float
    frequencies: dict[str, int]  # by term: how many entries have it


class Probe(NamedTuple):
    """A query's vector. Every vector is float32 in the machine's byte order, and has length 1."""

    model: str
    vector: bytes


class Candidate(NamedTuple):
    key: int
    terms: str
    length: int
    similarity: float | None  # to the probe
    conversation_id: str = ""
    seq: int = 0
    previous_seq: int | None = None  # of the message before it


class Unembedded(NamedTuple):
    texts: dict[int, tuple[str, str]]  # by key: a passage's heading or who spoke, and the text
    through: int  # the key up to which the index was looked through
    is_all: bool


def shortlist_size(passages: int) -> int:
    """How many of a collection's vectors are compared with a probe in full.

    In a large collection they are chosen by their sketches. A sketch is the signs of a vector's
    numbers, a bit for each, and vectors that are near each other differ in few of them.
    """
    return passages if passages <= _COMPARED_IN_FULL else max(passages // 50, _LEAST_SHORTLIST)


class Index(Protocol):
    async def collections(self, tenant: str, name: str | None = None) -> list[Collection]: ...

    async def drop_collection(self, collection: Collection) -> None: ...

    async def put_document(
        self, tenant: str, document: Document, digest: str, passages: Sequence[NewPassage]
    ) -> None:
        """In one transaction, in place of any with the same id. It may create the collection."""

    async def delete_document(self, collection: Collection, document_id: str) -> bool: ...

    async def documents(
        self, collection: Collection, from_id: str, limit: int
    ) -> list[tuple[Document, str]]:
        """Each with its digest, by id, starting at `from_id`."""

    async def backlog(self, scope: Messages) -> Backlog:
        """Some of the events that are stored, and not yet indexed."""

    async def add_messages(self, messages: Sequence[NewMessage]) -> int:
        """Gives how many it took from the backlog. The rest are gone, or another's to add."""

    async def listeners_before(self, conversation: int, seq: int) -> list[str] | None:
        """Each `heard_by` of a conversation's earlier entries. None while one is in the backlog."""

    async def replace_listeners(self, conversation: int, seq: int, new: Mapping[str, str]) -> bool:
        """Take a change of graph from the backlog, and with it replace those `heard_by`.

        False if it is gone, or another's to take.
        """

    async def statistics(self, scope: Scope, terms: Sequence[str]) -> Statistics: ...

    async def holders(
        self, scope: Scope, terms: Sequence[str], limit: int, among: Sequence[str] = ()
    ) -> dict[str, list[int]]:
        """By term: the keys of the entries that have it, or of the newest `limit` of those.

        With `among`, entries that have none of those terms may be left out.
        """

    async def nearest(self, scope: Scope, probe: Probe, limit: int) -> list[int]: ...

    async def candidates(
        self, scope: Scope, keys: Sequence[int], probe: Probe | None
    ) -> list[Candidate]:
        """Those that are still there, and for a message, its neighbours in the scope too."""

    async def passages(self, keys: Sequence[int]) -> dict[int, Passage]: ...

    async def message(self, scope: Messages, conversation_id: str, seq: int) -> Event | None:
        """In its conversation's present names. None unless it is in the scope."""

    async def prepare_for_vectors(self) -> None:
        """Raise InvalidInputError if this store cannot search by vectors."""

    async def unembedded(self, scope: Scope, model: str, after: int, limit: int) -> Unembedded:
        """The first entries after that key which have no vector from this model."""

    async def add_vectors(self, scope: Scope, model: str, vectors: Mapping[int, bytes]) -> None:
        """An entry that has been deleted meanwhile is passed over."""

    async def drop_other_vectors(self, model: str) -> None: ...
