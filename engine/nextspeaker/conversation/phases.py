"""The phases of a conversation. `moves` has the table of moves between them.

A conversation is always in exactly one phase, which says what must happen next and holds what that
needs. While a group has the floor, each of its members has a phase of its own.
"""

from typing import Any

from msgspec import Struct

from nextspeaker.conversation.events import HandoffRejected, Message, Paused, Waiting
from nextspeaker.conversation.values import EndReason


class _Phase(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True, tag=True):
    pass


class Unstarted(_Phase, frozen=True):
    """The log is empty."""


class Speaking(_Phase, frozen=True):
    """The speaker is to say something. `tool_calls` have been made and answered in this turn."""

    tool_calls: int = 0
    rejected: int = 0  # replies since then that did not fit the speaker's `output`


class RunningTools(_Phase, frozen=True):
    """Of this turn's tool calls, only the first `returned` have a result."""

    called: int
    returned: int
    approved: str | None = None  # the arguments with which the next call may run
    interrupted: bool = False  # so no further call starts


class AwaitingApproval(_Phase, frozen=True):
    """The next tool call is held until a seat decides."""

    tools: RunningTools
    waiting: Waiting


class AwaitingPost(_Phase, frozen=True):
    """The speaker is a seat, and its person has not posted yet."""

    waiting: Waiting


class ChildRunning(_Phase, frozen=True):
    """The speaker is a graph, and the work is its conversation's."""

    child_id: str


class ChildWaiting(_Phase, frozen=True):
    """The child waits for a client, so this conversation does too."""

    child_id: str
    waiting: Waiting


class ChildOver(_Phase, frozen=True):
    """The child has ended, and its last words are still to become this turn's message."""

    child_id: str


class Choosing(_Phase, frozen=True):
    """The turn has been taken, and who speaks next is still to be decided."""

    text: str = ""  # what was said, which guards may read
    rejection: HandoffRejected | None = None
    selection_failed: bool = False
    data: dict[str, Any] = {}  # as for `text`
    replies: tuple[dict[str, Any], ...] = ()  # the same, after a group's turn


class AwaitingHandoff(_Phase, frozen=True):
    """The `manual` step has left the choice to a client."""

    choosing: Choosing
    waiting: Waiting


class Over(_Phase, frozen=True):
    reason: EndReason


class Answered(_Phase, frozen=True):
    """A member has replied, or with no `reply`, has passed or timed out."""

    reply: Message | None = None


Working = Speaking | RunningTools | ChildOver | Choosing  # an engine has something to do
Awaiting = AwaitingPost | AwaitingApproval | ChildWaiting | AwaitingHandoff  # a client has
MemberPhase = Working | Awaiting | ChildRunning | Answered


class Member(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    phase: MemberPhase = Speaking()
    moves: int = 0
    variables: dict[str, Any] = {}  # that its tools have set, of which no other member is told
    failure: Paused | None = None
    authors: tuple[str, ...] = ()  # who took a turn in its child, once that has ended

    @property
    def reply(self) -> Message | None:
        return self.phase.reply if isinstance(self.phase, Answered) else None

    @property
    def has_work(self) -> bool:
        return isinstance(self.phase, Working) and not self.failure

    @property
    def is_busy(self) -> bool:
        return self.has_work or (isinstance(self.phase, ChildRunning) and not self.failure)


class Gathering(_Phase, frozen=True):
    """The speaker is a group, and not enough of its members have replied."""

    members: dict[str, Member]
    join: int
    announced: Waiting | None = None  # what clients were last told that it waits for

    @property
    def replies(self) -> tuple[Message, ...]:
        return tuple(it.reply for it in self.members.values() if it.reply)

    @property
    def unanswered(self) -> tuple[str, ...]:
        members = self.members.items()
        return tuple(name for name, it in members if not isinstance(it.phase, Answered))

    @property
    def failures(self) -> dict[str, Paused]:
        return {name: it.failure for name, it in self.members.items() if it.failure}

    @property
    def missing(self) -> int:
        """How many more replies it needs. It cannot wait for a member who has passed."""
        return min(self.join - len(self.replies), len(self.unanswered))

    @property
    def is_busy(self) -> bool:
        return any(it.is_busy for it in self.members.values())


class Joining(_Phase, frozen=True):
    """A group's replies are becoming messages. No commit ends in this phase."""

    replies: tuple[Message, ...]


Ongoing = Working | Awaiting | ChildRunning | Gathering | Joining
Phase = Unstarted | Ongoing | Answered | Over
