"""Putting a conversation on display, in reading order, and its children where they belong."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncGenerator, Iterator
from contextlib import aclosing, suppress
from dataclasses import dataclass, field

from nextspeaker import Event, NotFoundError
from nextspeaker.api.hosting import name_key
from nextspeaker.api.hosting.transcripts import TranscriptOrder, member_of
from nextspeaker_service.cli.sources import Source
from nextspeaker_service.cli.terminal.transcript import Display


@dataclass(slots=True)
class _Progress:
    """How far one conversation has been read."""

    cursor: int = 0
    order: TranscriptOrder = field(default_factory=TranscriptOrder)
    children: dict[str, str] = field(default_factory=dict)  # by speaker: the id of one on display
    is_member: bool = False


class Follower:
    """Remembers how far it has got, so it can be called again after each wait."""

    def __init__(
        self, source: Source, display: Display, *, live: bool = True, viewer: str = ""
    ) -> None:
        self._source = source
        self._display = display
        self._live = live
        self._viewer = viewer
        self._wants_deltas = live and display.wants_deltas
        self._progress: defaultdict[str, _Progress] = defaultdict(_Progress)

    def cursor_of(self, conversation_id: str) -> int:
        return self._progress[conversation_id].cursor

    async def skip(self, conversation_id: str, after_seq: int) -> None:
        """What is skipped is still read, since only that says whether a group has the floor."""
        progress = self._progress[conversation_id]
        if 0 < after_seq <= (await self._source.get(conversation_id)).last_seq:
            async with aclosing(self._watch(conversation_id, skip_deltas=True)) as events:
                async for event in events:
                    if event.seq <= after_seq and not event.post_queued:
                        progress.order.add(event)
                    if event.seq >= after_seq:
                        break
            progress.order.release()
        progress.cursor = after_seq

    async def catch_up(self, conversation_id: str) -> None:
        """Until it is not running or, if not `live`, as far as it has got."""
        progress = self._progress[conversation_id]
        for child_id in list(progress.children.values()):
            await self._show_child(child_id)
        head = (await self._source.get(conversation_id)).last_seq
        if self._live or progress.cursor < head:
            events = self._watch(conversation_id, skip_deltas=not self._wants_deltas)
            async with aclosing(events):
                async for event in events:
                    await self.show(event, is_new=event.seq > head)
                    if not self._live and event.seq >= head:
                        break
        progress.cursor = max(progress.cursor, head)  # a viewer may not hear the last events
        await self._present(progress, progress.order.release())

    async def follow(self, conversation_id: str) -> None:
        """Until it has ended."""
        while True:
            await self.catch_up(conversation_id)
            conversation = await self._source.get(conversation_id)
            if conversation.end_reason and conversation.last_seq <= self.cursor_of(conversation_id):
                return
            await self.next_change(conversation_id)

    async def show(self, event: Event, *, is_new: bool = True) -> None:
        progress = self._progress[event.conversation_id]
        progress.cursor = event.seq or progress.cursor
        if self._display.is_transcript:
            is_live = is_new and self._wants_deltas
            await self._present(progress, progress.order.add(event, is_live=is_live))
        else:
            self._display.show(event)

    def show_held(self) -> None:
        """For a reader who leaves early. It reads nothing more."""
        for progress in reversed(self._progress.values()):
            for event in progress.order.release():
                self._display.show(event)

    async def next_change(self, conversation_id: str) -> None:
        """Return once there is an event that has not been shown."""
        tasks = [asyncio.create_task(self._change_in(it)) for it in self._family(conversation_id)]
        try:
            await next(asyncio.as_completed(tasks))
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)

    async def _change_in(self, conversation_id: str) -> None:
        async with aclosing(self._watch(conversation_id, skip_deltas=True, follow=True)) as events:
            await anext(events, None)

    def _family(self, conversation_id: str) -> Iterator[str]:
        yield conversation_id
        for child_id in self._progress[conversation_id].children.values():
            yield from self._family(child_id)

    def _watch(
        self, conversation_id: str, *, skip_deltas: bool, follow: bool = False
    ) -> AsyncGenerator[Event, None]:
        return self._source.watch(
            conversation_id,
            after_seq=self.cursor_of(conversation_id),
            follow=follow,
            viewer=self._viewer,
            skip_deltas=skip_deltas,
        )

    async def _present(self, progress: _Progress, events: list[Event]) -> None:
        children = progress.children
        for event in events:
            if changed := event.graph_changed:
                renamed = {changed.renames.get(name, name): it for name, it in children.items()}
                children = progress.children = renamed
            if event.child_ended and (child_id := children.pop(event.child_ended.speaker, "")):
                await self._show_child(child_id)
            if not ((event.paused or event.resumed) and self._is_said_elsewhere(progress)):
                self._display.show(event)
            child = event.child_started or event.child_continued
            if child and await self._may_enter(child.conversation_id):
                children[child.speaker] = child.conversation_id
                self._progress[child.conversation_id].is_member = progress.order.is_in_group
            for speaker, child_id in list(children.items()):
                # While one member is on display, another's child must wait.
                if event.resumed or speaker == member_of(event) or not progress.order.is_in_group:
                    await self._show_child(child_id)

    def _is_said_elsewhere(self, progress: _Progress) -> bool:
        """A child says that it has paused, but a group says so for all of its children."""
        return progress.is_member or bool(progress.children and not progress.order.is_in_group)

    async def _may_enter(self, child_id: str) -> bool:
        """A viewer is shown a child only if it has a seat there."""
        if not self._viewer:
            return True
        with suppress(NotFoundError):
            seats = (await self._source.get(child_id)).seats
            return name_key(self._viewer) in map(name_key, seats)
        return False

    async def _show_child(self, child_id: str) -> None:
        with suppress(NotFoundError):  # a fork outlives its origin's children
            await self.catch_up(child_id)
