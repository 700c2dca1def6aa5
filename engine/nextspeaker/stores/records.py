"""What goes into a store, and what comes out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Literal, NamedTuple

from msgspec import Struct

from nextspeaker.base.text import quoted
from nextspeaker.conversation.events import Event, Message, unwrapped
from nextspeaker.conversation.phases import AwaitingApproval, AwaitingPost
from nextspeaker.conversation.state import Address, State, Status
from nextspeaker.conversation.values import Role
from nextspeaker.conversation.views import Participant
from nextspeaker.errors import NotFoundError
from nextspeaker.plan.names import name_key

# Should the engine that took a due conversation fail to act on it, it falls due again.
RETAKE_AFTER = timedelta(seconds=10)
PAGE_BYTES = 1024 * 1024  # of the rows that one read gives
WHOLE_FILE = 2**30  # more bytes than either store can keep in one value


class ConflictError(Exception):
    """Another writer came first, so nothing was stored."""


def not_found(address: Address) -> NotFoundError:
    message = f"there is no conversation {quoted(address.id)}"
    return NotFoundError(message, "CONVERSATION_NOT_FOUND", conversation_id=address.id)


def no_attachment(attachment_id: str) -> NotFoundError:
    message = f"there is no attachment {quoted(attachment_id)} that this viewer may see"
    return NotFoundError(message, "ATTACHMENT_NOT_FOUND", attachment_id=attachment_id)


class Schedule(NamedTuple):
    """When an engine must next look at a conversation, if ever, and which one ("": as before)."""

    due: datetime | None
    owner: str = ""


class StoredFile(Struct, frozen=True):
    """An attachment's data, which is kept under the outermost conversation of a family."""

    tenant: str
    owner: str
    id: str
    data: bytes | None
    source: str = ""  # with no data: the owner of the same file, from which it is copied


@dataclass(frozen=True, slots=True)
class Change:
    """Events to append to one log, if it still ends just before them, and the state they give."""

    events: Sequence[Event]
    state: State
    schedule: Schedule | None = None  # None: as before
    request_key: str = ""
    files: Sequence[StoredFile] = ()
    group_seats: Sequence[str] | None = None  # from `changed_group_seats`; None: as before
    receipt_seq: int = 0  # if `seq` is not the first event's

    @property
    def expected_seq(self) -> int:
        """Where the log must end for this change to be stored."""
        return self.state.last_seq - len(self.events)

    @property
    def seq(self) -> int:
        """What a repeat of the request is told: its first event, or with none, the log's last."""
        return self.receipt_seq or self.expected_seq + bool(self.events)

    @property
    def end_time(self) -> datetime | None:
        """When retention starts to count. A child has none, since it goes with its parent."""
        state = self.state
        return state.update_time if state.end_reason and not state.parent_id else None

    @property
    def forked_from(self) -> str:
        """The source's id, if this change makes a fork."""
        started = self.events[0].started if self.events else None
        return started.forked_from if started else ""

    @property
    def awaiting(self) -> str | None:
        """The key of the seat that is awaited here, and not in a child or by a group."""
        phase = self.state.phase
        if not isinstance(phase, AwaitingPost | AwaitingApproval):
            return None
        return name_key(phase.waiting.speaker.strip())


def message_of_participant(event: Event) -> Message | None:
    """The message, if this event makes its speaker a participant.

    A person is found by their name while their message is still held. A model counts only when its
    group joins, so that the order of participants does not depend on who was quickest.
    """
    if isinstance(body := event.body, Message):
        return body
    return (
        held if isinstance(held := unwrapped(body), Message) and held.role is Role.HUMAN else None
    )


def changed_group_seats(before: State, after: State) -> list[str] | None:
    """The keys of the seats that a group now awaits, or None if it awaited none before either.

    The same seats are written again, since their rows hold the time of the last event.
    """
    seats = _group_seats(after)
    return seats if seats or _group_seats(before) else None


def _group_seats(state: State) -> list[str]:
    return sorted(name_key(it.strip()) for it in state.awaited_seats) if state.gathering else []


class StoredGraph(NamedTuple):
    version: str
    definition: bytes  # the keys as they were written, as JSON
    yaml: str
    folder: str  # where a graph of this version was last started from
    plan: bytes | None  # None in a row that format 1 wrote


@dataclass(frozen=True, slots=True, kw_only=True)
class EventQuery:
    """Events after `after_seq`, in order; or with `before_seq`, those before it, newest first.

    A store may return fewer than `limit`, to bound a page's bytes.
    """

    after_seq: int = 0
    before_seq: int = 0
    limit: int = 500
    kind: str | None = None
    speaker: str | None = None
    author: str | None = None


class StoredRequest(NamedTuple):
    key: str
    seq: int


@dataclass(frozen=True, slots=True, kw_only=True)
class ConversationQuery:
    """Conversations, with the latest `order_by` first, from the one before that time and id."""

    limit: int
    before: tuple[datetime, str] = (datetime(9999, 1, 1, tzinfo=UTC), "")
    status: Status | None = None
    graph: str | None = None
    awaiting: str | None = None
    labels: Mapping[str, str] = field(default_factory=dict)
    author: str = ""
    terms: Sequence[str] = ()  # each is in its task, or in a message that is `heard_by` the viewer
    heard_by: tuple[str, ...] = ()
    updated_after: datetime | None = None
    updated_before: datetime | None = None
    order_by: Literal["create_time", "update_time"] = "create_time"
    needs_person: bool = False
    forked_from: str | None = None  # "" for those that are not forks


class Listed(NamedTuple):
    position: tuple[datetime, str]  # what `ConversationQuery.before` takes to go on from here
    state: State | None  # None if it cannot be read
    participants: list[Participant]


class ApiKey(NamedTuple):
    """`digest` is the key's SHA-256, which is enough for a secret that is random and long."""

    id: str
    digest: str
    tenant: str
    name: str
    admin: bool


class Census(NamedTuple):
    running: int
    waiting: int
    paused: int
    queued: int  # conversations that are due, and that no engine has taken yet
