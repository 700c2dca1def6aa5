"""Putting a conversation on display, with its children's events where they belong."""

from contextlib import aclosing, suppress

from nextspeaker import Event, NotFoundError
from nextspeaker.api.hosting import name_key
from nextspeaker_service.cli.sources import Source
from nextspeaker_service.cli.terminal.transcript import Display


class Follower:
    """Remembers how far it has got, so it can be called again after each wait."""

    def __init__(
        self, source: Source, display: Display, *, live: bool = True, viewer: str = ""
    ) -> None:
        self._source = source
        self._display = display
        self._live = live
        self._viewer = viewer
        self.cursors: dict[str, int] = {}
        self._children: dict[str, str] = {}

    async def catch_up(self, conversation_id: str) -> None:
        """Until it is not running or, if not `live`, as far as it has got."""
        await self._show_child(conversation_id)
        cursor = self.cursors.get(conversation_id, 0)
        head = (await self._source.get(conversation_id)).last_seq
        skip_deltas = not (self._live and self._display.wants_deltas)
        events = self._source.watch(
            conversation_id, after_seq=cursor, viewer=self._viewer, skip_deltas=skip_deltas
        )
        async with aclosing(events):
            async for event in events:
                await self.show(event)
                if not self._live and event.seq >= head:
                    break
        # A viewer may not hear the last events.
        self.cursors[conversation_id] = max(self.cursors.get(conversation_id, 0), head)

    async def show(self, event: Event) -> None:
        parent = event.conversation_id
        if event.child_ended:
            await self._show_child(parent)
            self._children.pop(parent, None)
        if not (parent in self._children and (event.paused or event.resumed)):  # the child said so
            self._display.show(event)
        self.cursors[parent] = event.seq or self.cursors.get(parent, 0)
        child = event.child_started or event.child_continued
        if child and self._display.shows_children and await self._may_enter(child.conversation_id):
            self._children[parent] = child.conversation_id
        await self._show_child(parent)

    async def next_change(self, conversation_id: str) -> None:
        """Return once there is an event that has not been shown."""
        while conversation_id in self._children:
            conversation_id = self._children[conversation_id]
        cursor = self.cursors.get(conversation_id, 0)
        events = self._source.watch(
            conversation_id, after_seq=cursor, follow=True, skip_deltas=True
        )
        async with aclosing(events):
            await anext(events, None)

    async def _may_enter(self, child_id: str) -> bool:
        """A viewer is shown a child only if it has a seat there."""
        if not self._viewer:
            return True
        with suppress(NotFoundError):
            seats = (await self._source.get(child_id)).seats
            return name_key(self._viewer) in map(name_key, seats)
        return False

    async def _show_child(self, parent: str) -> None:
        if child := self._children.get(parent):
            with suppress(NotFoundError):  # a fork outlives its origin's children
                await self.catch_up(child)
