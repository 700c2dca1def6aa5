"""Who may see what. This table is the only place that says so.

A viewer is a speaker whose view is asked for. Two things decide what it is given:

1. Whether it hears an event at all, which follows from audiences.
2. Which fields it is shown, which follows from its clearance. The others get their defaults.

Nothing is shown by default. A type with no row is dropped, and so is a field that its row does not
name. A test fails until each new event and field has been given its place.

The plan and the viewer's name must be those of the event's own time. `viewpoint` sees to that.
"""

import copy
from collections.abc import Callable, Collection
from functools import cache
from typing import Any, NamedTuple, TypeVar, cast, get_args

import msgspec
from msgspec import Struct
from msgspec.structs import FieldInfo, replace

from nextspeaker.conversation.events import (
    ApprovalDecided,
    CallDropped,
    ChildContinued,
    ChildEnded,
    ChildStarted,
    Delta,
    Ended,
    Event,
    GraphChanged,
    GuardFailed,
    HandedBack,
    Handoff,
    HandoffRejected,
    Interrupted,
    Joined,
    MemberFailed,
    MemberReplied,
    MembersAsked,
    MemberWaiting,
    Message,
    Passed,
    Paused,
    PostQueued,
    RemoteTaskChanged,
    ReplyRejected,
    Resumed,
    Retrieved,
    SelectionFailed,
    Started,
    Summarized,
    TakenOver,
    ToolCalled,
    ToolReturned,
    Waiting,
)
from nextspeaker.conversation.passages import Passage, Recalled, Source
from nextspeaker.conversation.values import Approval, Attachment, Usage
from nextspeaker.conversation.views import Conversation, MessageHit, Participant, Window
from nextspeaker.plan.names import Roster, name_key
from nextspeaker.plan.plan import Plan, Speaker

# A viewer is a speaker's name, or one of these, which no speaker can have.
OPERATOR = ""  # hears and sees everything
PUBLIC = "*"  # hears only what everyone does

_Value = TypeVar("_Value")


class Clearance(NamedTuple):
    is_person: bool  # someone with a token of their own, such as a customer, and not a back end
    is_own: bool  # the event is about the viewer, or about one of the person's seats
    is_staff: bool = False  # a person whose token says that they work here


def hears(viewer: str, speaker: str, audience: tuple[str, ...]) -> bool:
    return not audience or viewer in (OPERATOR, speaker) or viewer in audience


def _everyone(plan: Plan, viewer: str, body: Any) -> bool:
    return True


def _its_audience(plan: Plan, viewer: str, body: Message) -> bool:
    return hears(viewer, body.speaker, body.audience)


def _speakers_audience(plan: Plan, viewer: str, body: Any) -> bool:
    return hears(viewer, body.speaker, plan.audiences.get(body.speaker, ()))


def _later_audience(plan: Plan, viewer: str, body: MemberReplied | PostQueued) -> bool:
    """No member hears another until their group has joined."""
    is_heard = _its_audience(plan, viewer, body.message)
    return is_heard and not _are_fellows(
        plan.speakers.get(body.message.group), viewer, body.speaker
    )


def _listeners(plan: Plan, viewer: str, body: Delta) -> bool:
    is_heard = _speakers_audience(plan, viewer, body)
    if is_heard and viewer in plan.members:
        return not any(_are_fellows(it, viewer, body.speaker) for it in plan.speakers.values())
    return is_heard


def _are_fellows(group: Speaker | None, one: str, other: str) -> bool:
    return group is not None and one != other and {one, other} <= set(group.members)


def _its_viewer(plan: Plan, viewer: str, body: Summarized) -> bool:
    return body.viewer in ("", viewer)


class Row(NamedTuple):
    """Who hears an event, and the names of its fields under those who are shown them."""

    heard_by: Callable[[Plan, str, Any], bool]
    person: str = ""  # anyone who hears it
    viewer: str = ""  # a speaker, or a back end that reads as one, but no person's token
    staff: str = ""  # the same, and a token for staff
    staff_or_own: str = ""
    own: str = ""  # only the speaker that the event is about, through a token or not
    speaker: str = ""  # the same, but no person's token
    operator: str = ""  # shown to no viewer; listed so that a test can see that it was decided

    def shown_at(self, clearance: Clearance) -> list[str]:
        is_viewer, is_own = not clearance.is_person, clearance.is_own
        is_insider = is_viewer or clearance.is_staff
        columns = (
            self.person,
            self.viewer * is_viewer,
            self.staff * is_insider,
            self.staff_or_own * (is_insider or is_own),
            self.own * is_own,
            self.speaker * (is_viewer and is_own),
        )
        return " ".join(columns).split()


# `raw` holds a model's reasoning, and `detail` an error's message, which may quote anything.
ROWS: dict[type[Struct], Row] = {
    Started: Row(
        _everyone,
        person="graph graph_version speaker task has_opening parent_id expire_time forked_from"
        " forked_after_seq attachments",
        staff="labels",
        viewer="variables seed",
    ),
    Message: Row(
        _its_audience,
        person="speaker author role text turn truncated audience tokens attachments sources"
        " group interrupted queued_posts unheard_from",
        staff_or_own="data",
        staff="usage",
        viewer="variables",
        speaker="raw",
        operator="warning sent",
    ),
    Retrieved: Row(_speakers_audience, staff="speaker turn passages recalled"),
    Delta: Row(_listeners, person="speaker turn attempt text"),
    ReplyRejected: Row(
        _speakers_audience, viewer="speaker turn usage", speaker="detail raw", operator="sent"
    ),
    ApprovalDecided: Row(
        _everyone,
        person="speaker approval_id approved timed_out",
        staff_or_own="tool author",
        own="text",
    ),
    Passed: Row(_everyone, person="speaker turn timed_out group"),
    ToolCalled: Row(
        _speakers_audience,
        viewer="speaker tool call_id arguments turn round tokens usage",
        speaker="raw provider_fields",
        operator="sent",
    ),
    ToolReturned: Row(
        _speakers_audience,
        staff="speaker tool call_id turn is_error",
        viewer="result tokens variables next attachments",
    ),
    RemoteTaskChanged: Row(
        _speakers_audience,
        operator="speaker turn stage agent context_id task_id sent_after sent_through began_after"
        " began_in_turn tasks_lost question artifacts",
    ),
    ChildStarted: Row(_speakers_audience, person="speaker conversation_id"),
    ChildContinued: Row(_speakers_audience, person="speaker conversation_id"),
    ChildEnded: Row(
        _speakers_audience,
        person="speaker conversation_id reason attended",
        staff="authors usage",
    ),
    Summarized: Row(_its_viewer, person="viewer text through_seq", staff="usage", operator="sent"),
    GuardFailed: Row(_speakers_audience, person="speaker target", operator="detail"),
    Handoff: Row(_everyone, person="speaker next decided_by", staff="usage", operator="sent"),
    HandoffRejected: Row(_speakers_audience, person="speaker wanted reason allowed"),
    SelectionFailed: Row(_everyone, person="speaker", staff="usage", operator="detail sent"),
    Waiting: Row(
        _everyone,
        person="speaker reason allowed deadline turn require_next child_id approval speakers",
    ),
    MembersAsked: Row(_everyone, person="speaker turn members join"),
    MemberWaiting: Row(_everyone, person="member waiting"),
    MemberReplied: Row(_later_audience, person="speaker message", staff="usage"),
    MemberFailed: Row(
        _everyone, person="speaker reason retry_time", staff="usage", operator="detail"
    ),
    Joined: Row(_everyone, person="speaker turn cancelled", staff="usage"),
    PostQueued: Row(_later_audience, person="speaker message"),
    Interrupted: Row(_speakers_audience, person="speaker turn", staff="usage"),
    CallDropped: Row(_speakers_audience, viewer="speaker usage"),
    TakenOver: Row(_everyone, person="speakers", staff="author"),
    HandedBack: Row(_everyone, person="speakers"),
    GraphChanged: Row(
        _everyone,
        person="graph_version previous_version speaker turn renames added removed expire_time",
        viewer="variables",
    ),
    Paused: Row(_everyone, person="reason retry_time planned", staff="usage", operator="detail"),
    Resumed: Row(_everyone, person="turns"),
    Ended: Row(_everyone, person="reason turns", staff="usage"),
    # The rest are not events, but hold them or are held by them.
    Event: Row(_everyone, person="conversation_id seq time body"),
    Conversation: Row(
        _everyone,
        person="id graph graph_version status speaker allowed turns last_seq waiting paused"
        " end_reason parent_id child_id create_time update_time",
        staff="labels taken_over usage",
        viewer="participants variables seats",
    ),
    Window: Row(_everyone, person="messages summary text tokens next_page_token"),
    Approval: Row(_everyone, person="id", staff_or_own="tool call_id", own="arguments"),
    Attachment: Row(_everyone, person="id name media_type size data tool"),
    MessageHit: Row(_everyone, staff="conversation_id seq message score time"),
    Passage: Row(_everyone, staff="document_id title text score location collection"),
    Recalled: Row(_everyone, staff="conversation_id seq score offset"),
    Source: Row(_everyone, person="document_id title location collection number"),
    Participant: Row(_everyone, viewer="speaker author role"),
    Usage: Row(
        _everyone, staff="input_tokens output_tokens cached_tokens model_calls cost estimated"
    ),
}


def event_for(plan: Plan, viewer: str, event: Event) -> Event | None:
    if viewer == OPERATOR:
        return event
    row = ROWS.get(type(body := event.body))
    if row is None or not row.heard_by(plan, viewer, body):
        return None
    return _shown(event, _clearance(viewer, body))


def message_for(viewer: str, message: Message) -> Message | None:
    if viewer == OPERATOR:
        return message
    if not hears(viewer, message.speaker, message.audience):
        return None
    return _shown(message, _clearance(viewer, message))


def as_heard_by(spelling: str, message: Message) -> Message | None:
    """For a message of any graph, which may spell the viewer's name in its own way."""
    name = Roster([message.speaker, *message.audience]).find(spelling)
    return message_for(name or spelling, message)


def for_person(
    result: _Value, seats: Collection[str] = (), is_staff: bool = False
) -> _Value | None:
    """What a person's token is shown of a result that was read as one of its `seats`."""
    if result is None or isinstance(result, int):
        return result
    if isinstance(result, list):
        page = copy.copy(result)
        page[:] = filter(None, (for_person(item, seats, is_staff) for item in result))
        return page
    if isinstance(result, Window):  # each of whose messages has its own speaker
        shown = _shown(result, Clearance(is_person=True, is_own=False))
        messages = for_person(list(result.messages), seats, is_staff) or ()
        return cast(_Value, shown and replace(shown, messages=tuple(messages)))
    if not isinstance(result, Struct) or (isinstance(result, Attachment) and result.tool):
        return None  # a tool's file is as hidden as the event that holds it
    is_own = name_key(whose_own(result)) in map(name_key, seats)
    return _shown(result, Clearance(is_person=True, is_own=is_own, is_staff=is_staff))


def whose_own(value: Struct) -> str:
    """The speaker whose own this is. For a conversation, that is the seat that it waits for."""
    inner = value.body if isinstance(value, Event) else value
    return getattr(getattr(inner, "waiting", inner), "speaker", "")


def _clearance(viewer: str, body: Struct) -> Clearance:
    return Clearance(is_person=False, is_own=whose_own(body) == viewer)


class _Cuts(NamedTuple):
    hidden: tuple[FieldInfo, ...] = ()
    partly_hidden: tuple[FieldInfo, ...] = ()  # these hold values that have cuts of their own


@cache
def _cuts(kind: type[Struct], clearance: Clearance) -> _Cuts | None:
    """None if nothing of this type can be shown."""
    shown = ROWS[kind].shown_at(clearance) if kind in ROWS else []
    fields = msgspec.structs.fields(kind)
    hidden = tuple(it for it in fields if it.name not in shown)
    if not shown or any(it.required for it in hidden):
        return None
    partly_hidden = tuple(
        it
        for it in fields
        if it.name in shown and any(_cuts(one, clearance) != _Cuts() for one in _structs(it.type))
    )
    return _Cuts(hidden, partly_hidden)


def _structs(annotation: Any) -> list[type[Struct]]:
    if isinstance(annotation, type) and issubclass(annotation, Struct):
        return [annotation]
    return [kind for argument in get_args(annotation) for kind in _structs(argument)]


def _shown(value: _Value, clearance: Clearance) -> _Value | None:
    if isinstance(value, tuple):
        return cast(_Value, tuple(filter(None, (_shown(item, clearance) for item in value))))
    if not isinstance(value, Struct) or (cuts := _cuts(type(value), clearance)) is None:
        return None
    changes = {it.name: _default(it) for it in cuts.hidden}
    for it in cuts.partly_hidden:
        inner = _shown(getattr(value, it.name), clearance)
        if inner is None and it.required:
            return None
        changes[it.name] = _default(it) if inner is None else inner
    return replace(value, **changes) if changes else value


def _default(field: FieldInfo) -> Any:
    return field.default if field.default_factory is msgspec.NODEFAULT else field.default_factory()
