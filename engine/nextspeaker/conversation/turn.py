"""What a function speaker or a tool is given, and what it gives back."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Protocol

from nextspeaker.conversation.events import Message
from nextspeaker.conversation.passages import Passage
from nextspeaker.conversation.state import DEFAULT_TENANT
from nextspeaker.conversation.values import Attachment


class AttachmentReader(Protocol):
    async def read(self, attachment_id: str) -> bytes: ...

    def read_from_thread(self, attachment_id: str) -> bytes: ...


@dataclass(frozen=True, slots=True, kw_only=True)
class Turn:
    """The conversation so far, as its speaker hears it. A tool may take one as a parameter."""

    conversation_id: str
    speaker: str
    number: int
    task: str
    messages: tuple[Message, ...]
    variables: Mapping[str, Any]
    allowed: tuple[str, ...]
    # The same if this call is made again after a crash. Give it to whatever must happen only once.
    idempotency_key: str
    attachments: tuple[Attachment, ...] = ()  # the task's; each message has its own
    passages: tuple[Passage, ...] = ()  # from its `knowledge`, best first; cite the first as [1]
    recalled: tuple[Message, ...] = ()  # older than `messages`, from `memory.recall`; oldest first
    tenant: str = DEFAULT_TENANT  # a conversation's id is unique only within its tenant
    _reader: AttachmentReader | None = field(default=None, repr=False, compare=False)

    def read(self, attachment: Attachment) -> bytes:
        """An attachment's data, for a plain function."""
        return self._reader.read_from_thread(attachment.id) if self._reader else attachment.data

    async def read_async(self, attachment: Attachment) -> bytes:
        """An attachment's data, for an `async` function."""
        return await self._reader.read(attachment.id) if self._reader else attachment.data


@dataclass(frozen=True, slots=True)
class Reply:
    """What a function speaker says, or a tool returns.

    `next` counts as a hint, and overrules any in `text`. From a tool, it ends the speaker's turn.
    `variables` may change those that the speaker `sets`. `data` must fit a function speaker's
    `output`.
    """

    text: str = ""
    _: KW_ONLY
    next: str | None = None
    variables: Mapping[str, Any] = field(default_factory=dict)
    data: Mapping[str, Any] = field(default_factory=dict)
    attachments: Sequence[Attachment | Mapping[str, Any]] = ()
