"""Common uses of several calls, written once for Engine and Client."""

from collections.abc import Mapping
from contextlib import suppress
from itertools import takewhile
from typing import TYPE_CHECKING, Any

from nextspeaker.authoring.graph import Graph, compiled_of
from nextspeaker.base.text import quoted
from nextspeaker.conversation.events import Event, Message, PauseReason
from nextspeaker.conversation.state import Status
from nextspeaker.conversation.views import Conversation
from nextspeaker.errors import (
    AbortedError,
    AlreadyExistsError,
    NotFoundError,
    RefusedError,
    UnavailableError,
)

if TYPE_CHECKING:
    from nextspeaker.api.graphs import GraphMethods
    from nextspeaker.api.reading import ReadingMethods
    from nextspeaker.api.starting import StartingMethods
    from nextspeaker.api.steering import SteeringMethods

    class _Operations(StartingMethods, SteeringMethods, ReadingMethods, GraphMethods):
        """Engine inherits these methods, and Client makes its own from the table of operations."""

else:
    _Operations = object

_Variables = Mapping[str, Any] | None


class Shortcuts(_Operations):
    async def ask(
        self,
        graph: Graph | str,
        text: str,
        *,
        conversation_id: str = "",
        author: str = "",
        variables: _Variables = None,
    ) -> Message:
        """Text in, and once the conversation waits or ends, its last message out.

        `text` is a post if a person starts the graph, and otherwise the task. To go on with the
        same history, give the same `conversation_id`.
        """
        conversation, after_seq = None, 0
        if conversation_id:
            with suppress(NotFoundError):
                conversation = await self.get(conversation_id)
        if conversation and isinstance(graph, Graph):
            await self._offer_code(graph, conversation.id)
        as_post = conversation is not None or await self._starts_with_person(graph)
        if conversation is None:
            task = "" if as_post else text
            try:
                conversation = await self.create(
                    graph, task=task, variables=variables, conversation_id=conversation_id
                )
                variables = None
            except AlreadyExistsError:
                conversation, as_post = await self.get(conversation_id), True
        if as_post:
            if conversation.paused:  # asking again is asking to go on
                conversation = await self.resume(conversation.id, turns=0)
            after_seq = await self._post_when_awaited(conversation, text, author, variables)
        events = await self._until_still(conversation.id, after_seq)
        return _answer(await self.get(conversation.id), events)

    async def step(self, conversation_id: str) -> list[Event]:
        """Let a paused conversation take one turn, and give the events that it led to."""
        before = await self.get(conversation_id)
        await self.resume(conversation_id, turns=1)
        return await self._until_still(conversation_id, before.last_seq)

    async def _post_when_awaited(
        self, conversation: Conversation, text: str, author: str, variables: _Variables
    ) -> int:
        """Waits its turn, so that of two questions asked at once each gets its own answer."""
        while True:
            if conversation.status is not Status.RUNNING:
                with suppress(AbortedError):
                    return await self.post(
                        conversation.id,
                        text,
                        author=author,
                        variables=variables,
                        expected_turn=conversation.waiting.turn if conversation.waiting else 0,
                    )
            await self._until_still(conversation.id, conversation.last_seq)
            conversation = await self.get(conversation.id)

    async def _offer_code(self, graph: Graph, conversation_id: str) -> None:
        """Only an Engine can run a graph's function objects, so Client does nothing here."""

    async def _starts_with_person(self, graph: Graph | str) -> bool:
        if isinstance(graph, Graph):
            return graph.start in compiled_of(graph).plan.seats
        info = await self.get_graph(graph)
        return any(it.name == info.start and it.kind == "human" for it in info.speakers)

    async def _until_still(self, conversation_id: str, after_seq: int) -> list[Event]:
        events = self.watch(conversation_id, after_seq=after_seq, skip_deltas=True)
        return [event async for event in events]


def _answer(conversation: Conversation, events: list[Event]) -> Message:
    which = f"conversation {quoted(conversation.id)}"
    if paused := conversation.paused:
        kind = (
            UnavailableError if paused.reason is PauseReason.PROVIDER_UNAVAILABLE else RefusedError
        )
        message = f"{which} paused: {paused.detail or paused.reason}"
        raise kind(message, paused.reason.name, conversation_id=conversation.id)
    events = list(
        takewhile(lambda event: not event.waiting, events)
    )  # later ones answer a later post
    turns = [event.message for event in events if event.message and event.message.turn]
    if not turns:
        message = f"{which} is {conversation.end_reason or conversation.status}, with no answer"
        raise RefusedError(message, "NO_ANSWER", conversation_id=conversation.id)
    return next((message for message in reversed(turns) if message.text), turns[-1])
