"""Everything that can happen in a conversation.

These are also the stored format and, name for name, the protos. Add fields, each with a default;
never rename or remove one. A new event or field is hidden from all but the operator until it has a
place in `visibility`. A released enum gains no values: the first release's Client fails on one.

A field named `sent` is opaque: it is for rebuilding the requests that models answered.
"""

from datetime import datetime
from typing import Any, Generic, TypeVar

from msgspec import Struct

from nextspeaker.conversation.passages import Passage, Recalled, Source
from nextspeaker.conversation.values import (
    NO_USAGE,
    Approval,
    Attachment,
    DecidedBy,
    EndReason,
    PauseReason,
    RejectReason,
    Role,
    Usage,
    WaitReason,
)


class _Body(Struct, frozen=True, kw_only=True, omit_defaults=True, tag_field="kind"):
    pass


class Started(_Body, frozen=True, kw_only=True, tag="started"):
    """The conversation began, with `speaker` on the floor."""

    graph: str
    graph_version: str
    speaker: str
    task: str = ""
    variables: dict[str, Any] = {}
    has_opening: bool = False
    seed: int = 0
    parent_id: str = ""
    expire_time: datetime | None = None
    forked_from: str = ""
    forked_after_seq: int = 0
    attachments: tuple[Attachment, ...] = ()
    labels: dict[str, str] = {}


class Message(_Body, frozen=True, kw_only=True, tag="message"):
    """Someone spoke. `text` is what others hear, and `raw` is as written."""

    speaker: str
    author: str = ""
    role: Role = Role.AI
    text: str = ""
    raw: str = ""
    turn: int = 0
    truncated: bool = False
    audience: tuple[str, ...] = ()
    tokens: int = 0
    variables: dict[str, Any] = {}
    usage: Usage = NO_USAGE
    warning: str = ""  # the speaker was not shown all of a message that it had to answer
    data: dict[str, Any] = {}
    attachments: tuple[Attachment, ...] = ()
    sources: tuple[Source, ...] = ()
    group: str = ""  # whose turn it is part of, if the speaker is a member
    interrupted: bool = False  # it was cut short, and `turn` is still to be taken
    queued_posts: int = 0  # how many it was made from
    unheard_from: int = 0  # the first event that came too late for the speaker to hear
    sent: str = ""


class Retrieved(_Body, frozen=True, kw_only=True, tag="retrieved"):
    """What was found for a speaker before its turn, best first."""

    speaker: str
    turn: int
    passages: tuple[Passage, ...] = ()
    recalled: tuple[Recalled, ...] = ()


class ReplyRejected(_Body, frozen=True, kw_only=True, tag="reply_rejected"):
    """A model's reply did not fit its `output`. `detail` is the cause, which the model is told."""

    speaker: str
    turn: int
    detail: str = ""
    raw: str = ""
    usage: Usage = NO_USAGE
    sent: str = ""


class Passed(_Body, frozen=True, kw_only=True, tag="passed"):
    """A turn went by with nothing said."""

    speaker: str
    turn: int
    timed_out: bool = False
    group: str = ""


class ToolCalled(_Body, frozen=True, kw_only=True, tag="tool_called"):
    """A model asked for a tool. The first call of each reply holds `raw`, `usage` and `sent`."""

    speaker: str
    tool: str = ""
    call_id: str
    arguments: str = ""
    turn: int
    round: int
    raw: str = ""
    provider_fields: str = ""
    tokens: int = 0
    usage: Usage = NO_USAGE
    sent: str = ""


class ToolReturned(_Body, frozen=True, kw_only=True, tag="tool_returned"):
    """A tool's result, or its error, which goes back to the model."""

    speaker: str
    tool: str = ""
    call_id: str
    result: str = ""
    turn: int
    is_error: bool = False
    tokens: int = 0
    variables: dict[str, Any] = {}
    next: str = ""  # whom the tool named, which ends the turn
    attachments: tuple[Attachment, ...] = ()


class ApprovalDecided(_Body, frozen=True, kw_only=True, tag="approval_decided"):
    """The seat `speaker` let a tool call run, or denied it."""

    speaker: str
    approval_id: str
    tool: str = ""
    approved: bool = False
    author: str = ""
    text: str = ""
    timed_out: bool = False


class RemoteTaskChanged(_Body, frozen=True, kw_only=True, tag="remote_task_changed"):
    """All that the speaker, an A2A agent, needs to go on with its task. See `remote_tasks`."""

    speaker: str
    turn: int
    stage: str
    agent: str = ""  # a digest of whom the speaker called
    context_id: str = ""
    task_id: str = ""
    sent_after: int = 0  # this turn's message holds what was heard after this seq,
    sent_through: int = 0  # and up to this one
    began_after: int = 0  # `sent_after` of the task's first message
    began_in_turn: int = 0
    tasks_lost: int = 0  # in this turn
    question: str = ""  # a digest of the last one that it asked
    artifacts: tuple[str, ...] = ()  # digests of the latest that have been said


class ChildStarted(_Body, frozen=True, kw_only=True, tag="child_started"):
    """A graph speaker began its turn, as a conversation of its own."""

    speaker: str
    conversation_id: str


class ChildContinued(_Body, frozen=True, kw_only=True, tag="child_continued"):
    """The child no longer waits."""

    speaker: str
    conversation_id: str


class ChildEnded(_Body, frozen=True, kw_only=True, tag="child_ended"):
    """The child is over. `usage` is all of its own."""

    speaker: str
    conversation_id: str
    reason: EndReason
    attended: bool = False
    usage: Usage = NO_USAGE
    authors: tuple[str, ...] = ()  # who took a turn in it, if it is within a group


class Summarized(_Body, frozen=True, kw_only=True, tag="summarized"):
    """A summary of the messages up to `through_seq`: `viewer`'s, or if empty, the public ones."""

    viewer: str = ""
    text: str = ""
    through_seq: int
    usage: Usage = NO_USAGE
    sent: str = ""


class GuardFailed(_Body, frozen=True, kw_only=True, tag="guard_failed"):
    """An edge's `when` could not be worked out, so the edge is closed for this turn."""

    speaker: str
    target: str
    detail: str = ""


class Handoff(_Body, frozen=True, kw_only=True, tag="handoff"):
    """The floor moved along an edge."""

    speaker: str
    next: str
    decided_by: DecidedBy
    usage: Usage = NO_USAGE
    sent: str = ""


class HandoffRejected(_Body, frozen=True, kw_only=True, tag="handoff_rejected"):
    """A speaker named someone it may not hand off to."""

    speaker: str
    wanted: str = ""
    reason: RejectReason
    allowed: tuple[str, ...] = ()


class SelectionFailed(_Body, frozen=True, kw_only=True, tag="selection_failed"):
    """The `select` step got no legal choice from its model, and passed."""

    speaker: str
    detail: str = ""
    usage: Usage = NO_USAGE
    sent: str = ""


class Waiting(_Body, frozen=True, kw_only=True, tag="waiting"):
    """Nothing more happens until a client acts."""

    speaker: str
    reason: WaitReason
    allowed: tuple[str, ...] = ()
    deadline: datetime | None = None
    turn: int = 0
    require_next: bool = False
    child_id: str = ""
    approval: Approval | None = None
    speakers: tuple[str, ...] = ()  # every seat that a group waits for


class MembersAsked(_Body, frozen=True, kw_only=True, tag="members_asked"):
    """The group `speaker` asked all its members, or asked those again who had failed."""

    speaker: str
    turn: int
    members: tuple[str, ...] = ()
    join: int = 0


class MemberWaiting(_Body, frozen=True, kw_only=True, tag="member_waiting"):
    """One member cannot go on until a client acts. The others can."""

    member: str
    waiting: Waiting


class MemberReplied(_Body, frozen=True, kw_only=True, tag="member_replied"):
    """A reply that becomes a message once its group has enough of them."""

    speaker: str
    message: Message
    usage: Usage = NO_USAGE


class MemberFailed(_Body, frozen=True, kw_only=True, tag="member_failed"):
    """What would pause the conversation, had the speaker been alone."""

    speaker: str
    reason: PauseReason
    detail: str = ""
    retry_time: datetime | None = None
    usage: Usage = NO_USAGE


class Joined(_Body, frozen=True, kw_only=True, tag="joined"):
    """The turn of the group `speaker` is over. `usage` is that of the calls that it cancelled."""

    speaker: str
    turn: int
    cancelled: tuple[str, ...] = ()
    usage: Usage = NO_USAGE


class PostQueued(_Body, frozen=True, kw_only=True, tag="post_queued"):
    """A post that becomes a message once the floor reaches its seat."""

    speaker: str
    message: Message


class Interrupted(_Body, frozen=True, kw_only=True, tag="interrupted"):
    """A model was stopped, and its turn starts again. `usage` is here if no message holds it."""

    speaker: str
    turn: int
    usage: Usage = NO_USAGE


class CallDropped(_Body, frozen=True, kw_only=True, tag="call_dropped"):
    """What a model call had used when another process stopped it."""

    speaker: str
    usage: Usage = NO_USAGE


class TakenOver(_Body, frozen=True, kw_only=True, tag="taken_over"):
    """From now on, a person speaks for these speakers."""

    author: str = ""
    speakers: tuple[str, ...] = ()


class HandedBack(_Body, frozen=True, kw_only=True, tag="handed_back"):
    """These speakers speak for themselves again."""

    speakers: tuple[str, ...] = ()


class GraphChanged(_Body, frozen=True, kw_only=True, tag="graph_changed"):
    """The conversation moved to another version of its graph, with `speaker` on the floor."""

    graph_version: str
    previous_version: str
    speaker: str
    turn: int  # the first that is taken on the new version
    renames: dict[str, str] = {}
    added: tuple[str, ...] = ()  # these are new, even if another speaker had that name
    removed: tuple[str, ...] = ()
    variables: dict[str, Any] = {}  # all that it now has
    expire_time: datetime | None = None


class Paused(_Body, frozen=True, kw_only=True, tag="paused"):
    """The conversation stopped, and can be resumed. `usage` is that of failed or dropped calls."""

    reason: PauseReason
    detail: str = ""
    retry_time: datetime | None = None
    usage: Usage = NO_USAGE
    planned: bool = False  # asked for in advance, as by a fork, and not by a client's `pause`


class Resumed(_Body, frozen=True, kw_only=True, tag="resumed"):
    """The conversation goes on; with `turns`, for that many more."""

    turns: int = 0


class Ended(_Body, frozen=True, kw_only=True, tag="ended"):
    """The last event. `usage` is the whole conversation's."""

    reason: EndReason
    turns: int = 0
    usage: Usage = NO_USAGE


class Delta(_Body, frozen=True, kw_only=True, tag="delta"):
    """More of a reply that is being written. Not stored. A higher `attempt` voids earlier ones."""

    speaker: str
    turn: int
    attempt: int
    text: str = ""


Stored = (
    Started
    | Message
    | Retrieved
    | ReplyRejected
    | Passed
    | ToolCalled
    | ToolReturned
    | ApprovalDecided
    | RemoteTaskChanged
    | ChildStarted
    | ChildContinued
    | ChildEnded
    | Summarized
    | GuardFailed
    | Handoff
    | HandoffRejected
    | SelectionFailed
    | Waiting
    | MembersAsked
    | MemberWaiting
    | MemberReplied
    | MemberFailed
    | Joined
    | PostQueued
    | Interrupted
    | CallDropped
    | TakenOver
    | HandedBack
    | GraphChanged
    | Paused
    | Resumed
    | Ended
)


def takes_turn(body: Stored | Delta) -> bool:
    """Whether it is the one event that counts its turn. For a group's turn, that is `Joined`."""
    if isinstance(body, Message):
        return bool(body.turn) and not (body.group or body.interrupted)
    return isinstance(body, Joined) or (isinstance(body, Passed) and not body.group)


def unwrapped(body: Stored | Delta) -> Stored | Delta:
    """The message in an event that holds one for later, and any other event as it is."""
    return body.message if isinstance(body, MemberReplied | PostQueued) else body


_Kind = TypeVar("_Kind", bound=_Body)


class _BodyIf(Generic[_Kind]):
    def __init__(self, kind: type[_Kind]) -> None:
        self._kind = kind

    def __get__(self, event: "Event | None", owner: type) -> _Kind | None:
        return event.body if event and isinstance(event.body, self._kind) else None


class Event(Struct, frozen=True):
    """One entry of a conversation's log, or a delta (`seq` 0).

    Match on `body`, or test the attribute named after a kind: `if event.message: ...`.
    """

    conversation_id: str
    seq: int
    time: datetime
    body: Stored | Delta

    started = _BodyIf(Started)
    message = _BodyIf(Message)
    retrieved = _BodyIf(Retrieved)
    reply_rejected = _BodyIf(ReplyRejected)
    approval_decided = _BodyIf(ApprovalDecided)
    passed = _BodyIf(Passed)
    tool_called = _BodyIf(ToolCalled)
    tool_returned = _BodyIf(ToolReturned)
    remote_task_changed = _BodyIf(RemoteTaskChanged)
    child_started = _BodyIf(ChildStarted)
    child_continued = _BodyIf(ChildContinued)
    child_ended = _BodyIf(ChildEnded)
    summarized = _BodyIf(Summarized)
    guard_failed = _BodyIf(GuardFailed)
    handoff = _BodyIf(Handoff)
    handoff_rejected = _BodyIf(HandoffRejected)
    selection_failed = _BodyIf(SelectionFailed)
    waiting = _BodyIf(Waiting)
    members_asked = _BodyIf(MembersAsked)
    member_waiting = _BodyIf(MemberWaiting)
    member_replied = _BodyIf(MemberReplied)
    member_failed = _BodyIf(MemberFailed)
    joined = _BodyIf(Joined)
    post_queued = _BodyIf(PostQueued)
    interrupted = _BodyIf(Interrupted)
    call_dropped = _BodyIf(CallDropped)
    taken_over = _BodyIf(TakenOver)
    handed_back = _BodyIf(HandedBack)
    graph_changed = _BodyIf(GraphChanged)
    paused = _BodyIf(Paused)
    resumed = _BodyIf(Resumed)
    ended = _BodyIf(Ended)
    delta = _BodyIf(Delta)

    @property
    def kind(self) -> str:
        """The name of the attribute that is set, such as "message"."""
        return str(self.body.__struct_config__.tag)
