"""What is new among the messages that a client sends, which are all that it has."""

from collections.abc import Container, Iterator
from typing import Any

from ag_ui.core import ContentPart, DataSource, Message, RunAgentInput, TextPart

from nextspeaker import Attachment
from nextspeaker.api.hosting.visits import Earlier, Utterance, is_said_id
from nextspeaker_service.doors.front.ag_ui.requests import steering_of
from nextspeaker_service.doors.front.requests import file_in_base64, file_in_url

_ROLES: dict[str, Any] = {
    "developer": "system",
    "system": "system",
    "user": "user",
    "assistant": "assistant",
    "tool": "tool",
}


def utterance_of(run: RunAgentInput, stored: Container[str], *, is_first: bool) -> Utterance | None:
    """Several new messages make one utterance, so that one answer takes them all into account."""
    steering = steering_of(run)
    if not (new := _unsent(run, stored)):
        # A repeat stores nothing, but lifts the pause that may have been the reason for it.
        is_repeat = run.messages and run.messages[-1].id in stored
        return Utterance(text="", message_id=run.messages[-1].id) if is_repeat else None
    said = [_as_earlier(it) for it in new]
    return Utterance(
        text="\n\n".join(it.text for it in said if it.text),
        attachments=[file for it in said for file in it.attachments],
        next=steering.next,
        data=steering.data,
        variables=steering.variables,
        message_id=new[-1].id,
        history=list(_history(run, {it.id for it in new})) if is_first else (),
    )


def _unsent(run: RunAgentInput, stored: Container[str]) -> list[Message]:
    """The user's messages since the last that is stored or, if none is, since the last reply."""
    marks = [n for n, it in enumerate(run.messages) if it.id in stored] or [
        n for n, it in enumerate(run.messages) if it.role == "assistant"
    ]
    since = run.messages[marks[-1] + 1 :] if marks else run.messages
    return [it for it in since if it.role == "user" and not is_said_id(run.thread_id, it.id)]


def _history(run: RunAgentInput, new_ids: Container[str]) -> Iterator[Earlier]:
    for context in run.context or ():
        yield Earlier("system", ": ".join(filter(None, (context.description, context.value))))
    for message in run.messages:
        if message.role in _ROLES and message.id not in new_ids:
            yield _as_earlier(message)


def _as_earlier(message: Message) -> Earlier:
    role, content = _ROLES[message.role], message.content
    if not isinstance(content, list):
        return Earlier(role, str(content or ""))
    parts = [_read(it) for it in content]
    text = "\n".join(it for it in parts if isinstance(it, str))
    return Earlier(role, text, [it for it in parts if isinstance(it, Attachment)])


def _read(part: ContentPart) -> str | Attachment:
    if isinstance(part, TextPart):
        return part.text
    about = part.metadata if isinstance(part.metadata, dict) else {}
    source, name = part.source, str(about.get("filename") or part.type)
    if isinstance(source, DataSource):
        return file_in_base64(source.value, name, source.mime_type)
    if source.type == "url" and source.value[:5].lower() == "data:":
        return file_in_url(source.value, name)
    # The protocol forbids failing a run over a part that cannot be used.
    return f"[{part.type}, not fetched: {source.value}]"
