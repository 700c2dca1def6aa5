"""What is new in a request, whose client sends the whole history each time."""

import hashlib
from collections.abc import Sequence
from typing import Any

import msgspec

from nextspeaker import Attachment
from nextspeaker.api.hosting.serving import spend, without_stalling
from nextspeaker.api.hosting.visits import Earlier, Utterance
from nextspeaker_service.access.visits import Visit
from nextspeaker_service.doors.front.openai.requests import ChatMessage, ChatRequest, bad_field
from nextspeaker_service.doors.front.requests import Steering

_OTHER_NAMES: dict[str, Any] = {"developer": "system", "function": "tool"}
_MOST_UNANSWERED = 20
_HASHED_A_STEP = 100


async def utterance_of(chat: ChatRequest, visit: Visit, idempotency_key: str) -> Utterance:
    """Once there is a log, that is the history, and only the user's new messages are read."""
    if chat.n not in (None, 1):
        raise bad_field("n", "a conversation takes one course, so `n` must be 1")
    # Front ends may put their instructions last, and may write the time of day into them.
    turns = [it for it in chat.messages if it.role not in ("system", "developer")]
    if not turns or turns[-1].role != "user":
        raise bad_field("messages", 'the messages must end with one whose role is "user"')
    if visit.exists:
        new, earlier = await _not_yet_posted(turns, visit), []
    else:
        new, earlier = turns[-1:], [it for it in chat.messages if it is not turns[-1]]
    steering = chat.nextspeaker or Steering()
    return Utterance(
        text="\n\n".join(filter(None, (it.text for it in new))),
        attachments=await without_stalling(_files_in, new),
        next=steering.next,
        data=steering.data,
        variables=steering.variables,
        message_id=idempotency_key,
        fingerprint=await _fingerprint([*turns, steering] if chat.nextspeaker else turns),
        history=await without_stalling(_as_history, earlier),
    )


def _files_in(messages: list[ChatMessage]) -> list[Attachment]:
    return [file for it in messages for file in it.attachments]


def _as_history(messages: list[ChatMessage]) -> list[Earlier]:
    return [Earlier(_OTHER_NAMES.get(it.role, it.role), it.text, it.attachments) for it in messages]


async def _not_yet_posted(turns: list[ChatMessage], visit: Visit) -> list[ChatMessage]:
    """After an error, a user often writes again. The message before may or may not be stored."""
    first = len(turns) - 1
    while first and turns[first - 1].role == "user":
        if await visit.said_last(await _fingerprint(turns[:first])):
            break
        if len(turns) - first == _MOST_UNANSWERED:
            message = f"at most {_MOST_UNANSWERED} new messages of the user may come at once"
            raise bad_field("messages", message)
        first -= 1
    return turns[first:]


async def _fingerprint(content: Sequence[msgspec.Struct]) -> str:
    def digest() -> str:
        spend(len(encoded) // _HASHED_A_STEP)
        return hashlib.sha256(encoded).hexdigest()

    encoded = msgspec.json.encode(content, order="sorted")
    return await without_stalling(digest)
