"""The client's list of messages, and the events that change it.

Text events can only add to that list. To take anything back, a snapshot must restate all the rest,
so this keeps a copy of it.
"""

from collections.abc import Iterator, Mapping, Sequence

from ag_ui.core import (
    AssistantMessage,
    BaseEvent,
    Message,
    MessagesSnapshotEvent,
    RunAgentInput,
    TextMessageContentEvent,
    TextMessageEndEvent,
    TextMessageStartEvent,
    TextPart,
    UserMessage,
)

from nextspeaker.api.hosting.visits import Said, Withdrawn, Words
from nextspeaker_service.doors.front.ag_ui.catching_up import (
    OwnMessages,
    as_message,
    caught_up,
    is_shown,
)

_MOST_FILE_BYTES = 8 * 2**20  # in a snapshot, since @ag-ui/client fails on an event over 10 MiB


class Thread:
    def __init__(self, run: RunAgentInput, stored: Mapping[str, int]) -> None:
        self._run = run
        self._own = OwnMessages(run, stored)
        self._messages = {it.id: it for it in run.messages}
        self._finished: set[str] = set()
        self._draft: AssistantMessage | None = None

    def catch_up(self, transcript: Sequence[Said]) -> Iterator[BaseEvent]:
        self._finished = {it.id for it in transcript}
        held, wanted = self._run.messages, caught_up(self._run, self._own, transcript)
        pairs = enumerate(zip(held, [*wanted, *[None] * len(held)], strict=False))
        agreed = next((n for n, (one, other) in pairs if one is not other), len(held))
        restated = agreed
        if agreed < len(held):
            # A snapshot never reorders what the client has. What must move is first taken out.
            yield self._restate(wanted[:agreed])
            moved = {id(it) for it in held[agreed:]}
            restated = max(
                (n + 1 for n, it in enumerate(wanted) if id(it) in moved), default=agreed
            )
        if restated > agreed:
            yield self._restate(wanted[:restated])
        for message in wanted[restated:]:
            assert isinstance(message, AssistantMessage | UserMessage)
            yield from self._finish(message, str(message.content))

    def hear(self, heard: Words | Withdrawn | Said) -> Iterator[BaseEvent]:
        if heard.id in self._finished:
            return
        match heard:
            case Words():
                if self._draft is None:
                    self._draft = AssistantMessage(id=heard.id, name=heard.speaker, content="")
                    yield self._start(self._draft)
                self._draft.content = f"{self._draft.content}{heard.text}"
                yield TextMessageContentEvent(message_id=heard.id, delta=heard.text)
            case Withdrawn():
                yield from self.withdraw_draft()
            case Said() if is_shown(heard) and not self._own.claim(heard):
                yield from self._finish(as_message(heard), heard.rest)

    def withdraw_draft(self) -> Iterator[BaseEvent]:
        if draft := self._draft:
            self._draft = None
            yield TextMessageEndEvent(message_id=draft.id)
            yield self._restate([it for it in self._messages.values() if it is not draft])

    def _start(self, message: AssistantMessage | UserMessage) -> BaseEvent:
        self._messages[message.id] = message
        return TextMessageStartEvent(message_id=message.id, role=message.role, name=message.name)

    def _finish(self, message: AssistantMessage | UserMessage, rest: str) -> Iterator[BaseEvent]:
        if self._draft and self._draft.id == message.id:
            self._draft, self._messages[message.id] = None, message
        else:
            yield self._start(message)
        if rest:
            yield TextMessageContentEvent(message_id=message.id, delta=rest)
        yield TextMessageEndEvent(message_id=message.id, metadata=message.metadata)

    def _restate(self, messages: list[Message]) -> BaseEvent:
        if sum(map(_file_bytes, messages)) > _MOST_FILE_BYTES:
            messages = [_without_files(it) if _file_bytes(it) else it for it in messages]
        self._messages = {it.id: it for it in messages}
        return MessagesSnapshotEvent(messages=messages)


def _file_bytes(message: Message) -> int:
    parts = message.content if isinstance(message.content, list) else []
    return sum(len(it.source.value) for it in parts if not isinstance(it, TextPart))


def _without_files(message: Message) -> Message:
    assert isinstance(message.content, list)
    parts = [it if it.type == "text" else TextPart(text=f"[{it.type}]") for it in message.content]
    return message.model_copy(update={"content": parts})
