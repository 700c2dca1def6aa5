"""A viewer's memory, for a client: whole, or a page at a time. No model is called."""

import json
from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Any, NamedTuple

from msgspec.structs import replace

from nextspeaker.api import arguments
from nextspeaker.api.message_order import Count, Place, in_reading_order
from nextspeaker.authoring.documents.report import Report
from nextspeaker.authoring.documents.validation import validate
from nextspeaker.authoring.memory import with_memory_keys
from nextspeaker.authoring.spec import MemorySpec
from nextspeaker.base.off_loop import without_stalling
from nextspeaker.base.sizes import PageRoom, size_of
from nextspeaker.conversation.events import Event
from nextspeaker.conversation.lineage import in_present_names, since
from nextspeaker.conversation.state import State
from nextspeaker.conversation.views import Window
from nextspeaker.conversation.visibility import PUBLIC, hears, message_for
from nextspeaker.errors import InvalidInputError
from nextspeaker.memory.chat import Chat
from nextspeaker.memory.parts import chat_json
from nextspeaker.memory.window import Entry, MemoryWindow, fill_window
from nextspeaker.plan.plan import Plan
from nextspeaker.runtime.large_calls import Load
from nextspeaker.speakers.history import History
from nextspeaker.speakers.outline import Outline, Stub, stubs_in
from nextspeaker.stores import Store
from nextspeaker.stores.records import EventQuery

_INSTEAD = "give a page_size"


class _Cursor(NamedTuple):
    last_seq: Count  # when the first page was read, so that later messages do not move the window
    place: Place


class MemoryReader:
    """It finds where the window starts from an outline, and reads messages only from there."""

    def __init__(
        self, store: Store, plan: Plan, state: State, viewer: str, keys: dict[str, Any], load: Load
    ) -> None:
        self._store = store
        self._state = state
        self._viewer = viewer
        self._load = load
        self._memory = with_memory_keys(plan.memory_of(viewer), _checked(keys))
        self._has_limit = bool(self._memory.message_limit or self._memory.token_limit)
        self._is_person = viewer == PUBLIC or viewer in plan.seats
        self._history = History(store, state.address, state.graph_changes)

    async def whole(self) -> Window:
        outlined = await self._outlined(is_all_sent=not self._has_limit)
        stubs = stubs_in(outlined)
        if len(stubs) > 1:  # one alone may yet be shortened
            size = sum(stub.size + stub.text_size for stub in stubs)
            self._load.check_reply(size, _INSTEAD)
            await self._load.hold(size)
        entries = [entry async for entry, _ in self._entries(self._start_of(stubs))]
        self._load.check_reply(sum(map(self._size_of, entries)), _INSTEAD)
        window = await without_stalling(self._window_of, entries, await self._summary())
        spoken = sum(it.tokens(self._memory.format) for it in outlined.entries if it.message.text)
        tool_tokens = outlined.tokens - spoken
        return replace(window, tokens=window.tokens + tool_tokens)

    async def page(self, page_size: int, page_token: str) -> Window:
        room = PageRoom(arguments.page_size(page_size))
        start = _Cursor(self._state.last_seq, Place())
        start = arguments.page_cursor("memory", page_token, start, _Cursor)
        if self._has_limit and not page_token:
            start = self._start_of(stubs_in(await self._outlined(is_all_sent=False)))
        entries, token = [], ""
        async with aclosing(self._entries(start)) as found:
            async for entry, place in found:
                if not room.takes(self._size_of(entry)):
                    token = arguments.page_token("memory", _Cursor(start.last_seq, place))
                    break
                entries.append(entry)
        summary = "" if page_token else await self._summary()
        window = await without_stalling(self._window_of, entries, summary)
        return replace(window, next_page_token=token)

    async def _outlined(self, *, is_all_sent: bool) -> MemoryWindow:
        """If all that is heard would be sent, it stops reading as soon as that is too much."""

        async def hold(size: int) -> None:
            if is_all_sent:
                self._load.check_reply(outline.heard_size, _INSTEAD)
            await self._load.hold(size)

        outline = Outline(self._store, self._state, self._viewer, hold)
        await outline.catch_up(self._state.last_seq)
        return await outline.window(self._viewer, self._memory)

    def _start_of(self, stubs: list[Stub]) -> _Cursor:
        end = self._state.last_seq
        first = min((stub.seq for stub in stubs), default=end + 1)
        # A reply that is read before the window's first post may have been stored after it.
        first_turn = next((stub.seq for stub in stubs if stub.turn), end + 1)
        return _Cursor(end, Place(after_seq=first - 1, last_turn_seq=first_turn - 1))

    async def _entries(self, start: _Cursor) -> AsyncGenerator[tuple[Entry, Place], None]:
        state = replace(self._state, last_seq=min(start.last_seq, self._state.last_seq))
        found = in_reading_order(self._store, state, EventQuery(), start.place)
        async with aclosing(found):
            async for event, place in found:
                for entry in await self._remembered(event):
                    yield entry, place

    async def _remembered(self, event: Event) -> list[Entry]:
        """Nothing, if it is unheard or has no text. One that overfills the window is shortened."""
        message = in_present_names(event, since(event.seq, self._state.graph_changes)).message
        if not (message and hears(self._viewer, message.speaker, message.audience)):
            return []
        await self._history.open(entry := Entry.of(event.seq, message))
        return (await without_stalling(fill_window, [entry], self._viewer, self._memory)).entries

    def _size_of(self, entry: Entry) -> int:
        return size_of(message_for(self._viewer, entry.stored)) + size_of(entry.message.text)

    async def _summary(self) -> str:
        if self._memory.kind != "summary":
            return ""
        return (await self._history.summary(self._state, self._viewer)).text

    def _window_of(self, entries: list[Entry], summary: str) -> Window:
        viewer, format = self._viewer, self._memory.format
        tokens = sum(entry.tokens(format) for entry in entries)
        if self._is_person:
            entries = [it if it.stored.speaker == viewer else it.without_form() for it in entries]
        if format == "messages":
            chat = Chat(viewer)
            chat.recount((Entry(it.seq, it.message) for it in entries), origin="")
            text = json.dumps([chat_json(message) for message in chat.messages], ensure_ascii=False)
        else:
            text = MemoryWindow(entries, tokens, cut=False).text(format)
        heard = (message_for(viewer, it.stored) for it in entries if it.message.text)
        return Window(
            messages=tuple(filter(None, heard)), summary=summary, text=text, tokens=tokens
        )


def _checked(keys: dict[str, Any]) -> MemorySpec | None:
    report = Report("memory")
    report.document = {key: value for key, value in keys.items() if value}
    spec = validate(MemorySpec, report.document, report)
    if report.failed:
        raise InvalidInputError("\n".join(map(str, report.problems)), "BAD_MEMORY")
    return spec
