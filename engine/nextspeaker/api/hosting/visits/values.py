"""What a visitor says, and what they are told."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any, Literal, Self

from nextspeaker.base.json_values import value_as_text
from nextspeaker.conversation.events import Message, Paused, Waiting
from nextspeaker.conversation.state import Status
from nextspeaker.conversation.values import NO_USAGE, Attachment, EndReason, Usage
from nextspeaker.errors import InvalidInputError


@dataclass(frozen=True, slots=True)
class Earlier:
    """One entry of the history that a caller supplies. Nothing vouches for it."""

    role: Literal["system", "user", "assistant", "tool"]
    text: str
    attachments: Sequence[Attachment] = ()


@dataclass(frozen=True, slots=True, kw_only=True)
class Utterance:
    """A post or, where no seat opens the graph, its task.

    A repeat is known in one of two ways. A `message_id` is never stored twice. A `fingerprint`, for
    protocols that have no ids, marks a repeat only of this visitor's last utterance.
    """

    text: str
    attachments: Sequence[Attachment] = ()
    next: str = ""
    data: Mapping[str, Any] = field(default_factory=dict)
    variables: Mapping[str, Any] = field(default_factory=dict)  # only those that the seat `sets`
    values: Sequence[Any] = ()  # JSON from a caller who cannot know whether there is a form
    message_id: str = ""
    fingerprint: str = ""
    # These two count only if it starts the conversation.
    history: Sequence[Earlier] = ()
    labels: Mapping[str, str] = field(default_factory=dict)

    def fitted(self, *, to_form: bool) -> Self:
        """With its `values` as the form's data, or else as more text."""
        if not self.values:
            return self
        if not to_form:
            pieces = filter(None, (self.text, *map(value_as_text, self.values)))
            return replace(self, text="\n\n".join(pieces), values=())
        if not all(isinstance(it, Mapping) for it in self.values):
            raise InvalidInputError("a form's data must map its fields to values", "BAD_DATA")
        data = {name: value for it in (*self.values, self.data) for name, value in it.items()}
        return replace(self, data=data, values=())


@dataclass(frozen=True, slots=True)
class Receipt:
    seq: int  # the answer comes after this event
    is_repeat: bool = False
    previous_seq: int = 0  # that of the utterance before it, where both have fingerprints


@dataclass(frozen=True, slots=True)
class Words:
    """More of a message that is being written. A `Said` or `Withdrawn` with its id follows."""

    id: str
    speaker: str
    text: str


@dataclass(frozen=True, slots=True)
class Withdrawn:
    """The words so far are no message. Any more with this id start from nothing.

    Either the attempt failed, or the speaker was stopped: by a post, say, or to await an approval.
    """

    id: str
    speaker: str
    has_failed: bool


@dataclass(frozen=True, slots=True, kw_only=True)
class Said:
    """A stored message. Its `id` is the same whenever it is read."""

    id: str
    time: datetime
    message: Message
    rest: str  # the end of its text that no `Words` have given
    is_own: bool
    seq: int  # of its event or, if it is a child's, of the parent's event that it is heard at
    is_history: bool = False  # which its caller supplied; only a transcript holds any


@dataclass(frozen=True, slots=True, kw_only=True)
class Standing:
    """Where an answer left the conversation, and what its model calls used."""

    status: Status
    time: datetime
    last_seq: int
    waits: tuple[Waiting, ...] = ()  # one for each seat that is awaited
    paused: Paused | None = None
    end_reason: EndReason | None = None
    usage: Usage = NO_USAGE


Heard = Words | Withdrawn | Said | Standing
