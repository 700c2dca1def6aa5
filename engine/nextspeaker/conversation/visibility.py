"""Who may hear what."""

from msgspec.structs import replace

from nextspeaker.authoring.graph import Graph
from nextspeaker.conversation.events import (
    ChildContinued,
    ChildEnded,
    ChildStarted,
    Delta,
    Event,
    GuardFailed,
    HandoffRejected,
    Message,
    Paused,
    SelectionFailed,
    Summarized,
    ToolCalled,
    ToolReturned,
)

# A viewer is a speaker's name, or one of these, which no speaker can have.
OPERATOR = ""  # hears everything
PUBLIC = "*"  # hears only what everyone does

_INHERIT_AUDIENCE = (
    Delta
    | ToolCalled
    | ToolReturned
    | HandoffRejected
    | GuardFailed
    | ChildStarted
    | ChildContinued
    | ChildEnded
)


def hears(viewer: str, speaker: str, audience: tuple[str, ...]) -> bool:
    return not audience or viewer in (OPERATOR, speaker) or viewer in audience


def message_for(viewer: str, message: Message) -> Message | None:
    """`raw` holds reasoning, which is its speaker's own."""
    if not hears(viewer, message.speaker, message.audience):
        return None
    return message if viewer in (OPERATOR, message.speaker) else replace(message, raw="")


def event_for(graph: Graph, viewer: str, event: Event) -> Event | None:
    if viewer == OPERATOR:
        return event
    body = event.body
    if isinstance(body, Message):
        heard = message_for(viewer, body)
        return replace(event, body=heard) if heard else None
    if isinstance(body, Summarized) and body.viewer not in ("", viewer):
        return None
    if isinstance(body, _INHERIT_AUDIENCE) and not hears(
        viewer, body.speaker, graph.audiences.get(body.speaker, ())
    ):
        return None
    if isinstance(body, ToolCalled) and viewer != body.speaker:
        return replace(event, body=replace(body, raw="", provider_fields=""))
    if isinstance(body, Paused | GuardFailed | SelectionFailed):  # an error may quote anything
        return replace(event, body=replace(body, detail=""))
    return event
