"""The messages that one seat hears in a log, and in the logs of the children that it sits in."""

import re
from collections.abc import AsyncIterator
from dataclasses import replace
from datetime import datetime

from nextspeaker.api import viewing
from nextspeaker.api.hosting.visits.values import Said
from nextspeaker.api.hosting.visits.visitor import Visitor
from nextspeaker.conversation.child_ids import SEPARATOR
from nextspeaker.conversation.events import Event, Message
from nextspeaker.conversation.viewpoint import Viewpoint
from nextspeaker.plan.names import Roster
from nextspeaker.stores.reading import log_of


def turn_id(conversation_id: str, turn: int) -> str:
    """A message that takes a turn is known by that, since its words come before it has a `seq`."""
    return f"{conversation_id}:turn-{turn}"


def is_said_id(conversation_id: str, message_id: str) -> bool:
    """Whether `Words` or a `Said` of that conversation could have this id."""
    source, _, ending = message_id.rpartition(":")
    is_from_there = f"{source}{SEPARATOR}".startswith(f"{conversation_id}{SEPARATOR}")
    return is_from_there and bool(re.fullmatch(r"(turn|event)-\d+", ending))


class Listener:
    """Give it each event of one conversation, in order.

    A child's messages are read when its parent's log says that it stops or goes on. A parent and
    its child are stored together, with one time, so that time says how far to read.
    """

    def __init__(self, visitor: Visitor, viewpoint: Viewpoint, since: datetime | None) -> None:
        self._visitor = visitor
        self._viewpoint = viewpoint
        self._since = since  # what children said until then is not wanted
        self._children: dict[str, Listener] = {}
        self._read_through = 0
        self._last_text = ""
        self._last_words_of_children: dict[str, str] = {}  # by speaker, once its child has ended

    async def heard(self, event: Event) -> Event | None:
        if self._viewpoint.is_behind(event):
            engine = self._visitor.engine
            await viewing.catch_up(self._viewpoint, engine._runtime.catalog, engine._tenant, event)
        return self._viewpoint.event(event)

    async def messages_at(self, heard: Event) -> AsyncIterator[Said]:
        for child_id in await self._children_moved_by(heard):
            async for said in self._catch_up_on(child_id, heard.time):
                yield replace(said, seq=heard.seq)
        if (ended := heard.child_ended) and (
            child := self._children.pop(ended.conversation_id, None)
        ):
            self._last_words_of_children[ended.speaker] = child._last_text
        if (message := heard.message) and (message.text or message.attachments or message.data):
            self._last_text = message.text
            # A graph's turn repeats the last words of its child.
            if self._last_words_of_children.pop(message.speaker, None) != message.text:
                yield self._said(heard, message)

    async def _children_moved_by(self, event: Event) -> list[str]:
        if moved := event.child_ended or event.child_continued:
            return [moved.conversation_id]
        if event.paused:
            return list((await self._visitor.engine._load(event.conversation_id)).live_children)
        waiting = event.member_waiting.waiting if event.member_waiting else event.waiting
        if waiting and waiting.child_id:  # which is the innermost
            depth = event.conversation_id.count(SEPARATOR) + 2
            return [SEPARATOR.join(waiting.child_id.split(SEPARATOR)[:depth])]
        return []

    def _said(self, event: Event, message: Message) -> Said:
        takes_turn = message.turn and not (message.group or message.interrupted)
        by_turn = turn_id(event.conversation_id, message.turn)
        return Said(
            id=by_turn if takes_turn else f"{event.conversation_id}:event-{event.seq}",
            time=event.time,
            message=message,
            rest=message.text,
            is_own=self._visitor.wrote(message),
            seq=event.seq,
        )

    async def _catch_up_on(self, child_id: str, until: datetime) -> AsyncIterator[Said]:
        visitor, runtime = self._visitor, self._visitor.engine._runtime
        state = await visitor.engine._load(child_id)
        if not Roster((await runtime.catalog.plan_of(state)).family_seats).find(visitor.seat):
            return
        if (child := self._children.get(child_id)) is None:
            child = Listener(visitor, await visitor.viewpoint_in(state), self._since)
            self._children[child_id] = child
        async for event in log_of(runtime.store, state, child._read_through):
            if event.time > until:
                return
            child._read_through = event.seq
            if heard := await child.heard(event):
                async for said in child.messages_at(heard):
                    if self._since is None or said.time > self._since:
                        yield said
