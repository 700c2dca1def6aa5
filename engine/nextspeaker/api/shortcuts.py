"""Common uses of several calls, written once for Engine and Client."""

from collections.abc import Awaitable, Callable, Iterable, Mapping
from contextlib import suppress
from functools import partial
from itertools import takewhile
from typing import TYPE_CHECKING, Any

from nextspeaker.api.views import GraphInfo, graph_info
from nextspeaker.authoring.graph import Graph, compiled_of
from nextspeaker.base.text import quoted
from nextspeaker.conversation.attachments import Attachments
from nextspeaker.conversation.commands import is_held
from nextspeaker.conversation.events import Event, Message, Waiting
from nextspeaker.conversation.state import Status
from nextspeaker.conversation.values import PauseReason, Role, WaitReason
from nextspeaker.conversation.views import Conversation
from nextspeaker.errors import (
    AbortedError,
    AlreadyExistsError,
    InvalidInputError,
    NotFoundError,
    RefusedError,
    UnavailableError,
)
from nextspeaker.plan.names import name_key, seat_among

if TYPE_CHECKING:
    from nextspeaker.api.feed import FeedMethods
    from nextspeaker.api.graphs import GraphMethods
    from nextspeaker.api.knowledge import KnowledgeMethods
    from nextspeaker.api.reading import ReadingMethods
    from nextspeaker.api.starting import StartingMethods
    from nextspeaker.api.steering import SteeringMethods

    class _Operations(
        StartingMethods,
        SteeringMethods,
        ReadingMethods,
        FeedMethods,
        GraphMethods,
        KnowledgeMethods,
    ):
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
        speaker: str = "",
        author: str = "",
        variables: _Variables = None,
        data: Mapping[str, Any] | None = None,
        attachments: Attachments = (),
        labels: Mapping[str, str] | None = None,
    ) -> Message:
        """Text in, and once the conversation waits or ends, its last message out.

        It speaks and hears as one seat: `speaker`, or else the first of the conversation's `seats`.
        `text` is a post if a person starts the graph, and otherwise the task. To go on with the
        same history, give the same `conversation_id`. `labels` are for a new conversation.
        """
        conversation = None
        if conversation_id:
            with suppress(NotFoundError):
                conversation = await self.get(conversation_id)
        if conversation is None:
            info = await self._info_of(graph)
            seat = seat_among(info.seats, speaker)
            is_post = any(it.name == info.start and it.kind == "human" for it in info.speakers)
            task, files = ("", ()) if is_post else (text, attachments)
            if data and not is_post:
                raise InvalidInputError("data is for a seat's turn, and not a task", "BAD_DATA")
            try:
                conversation = await self.create(
                    graph,
                    task=task,
                    variables=variables,
                    attachments=files,
                    conversation_id=conversation_id,
                    labels=labels,
                )
            except AlreadyExistsError:
                conversation = await self.get(conversation_id)
            else:
                if not is_post:
                    events = await self._until_still(conversation.id, 0, seat)
                    return await self._answer(conversation.id, seat, events)
                variables = None
        name = graph if isinstance(graph, str) else graph.name
        check_graph(conversation.id, conversation.graph, name)
        _check_labels(conversation, labels or {})
        if isinstance(graph, Graph):
            await self._offer_code(graph, conversation.id)
        post = partial(self.post, conversation.id, text, author=author, attachments=attachments)
        return await self._ask_again(conversation, speaker, post, variables=variables, data=data)

    async def step(self, conversation_id: str) -> list[Event]:
        """Let a paused conversation take one turn, and give the events that it led to."""
        before = await self.get(conversation_id)
        await self.resume(conversation_id, turns=1)
        return await self._until_still(conversation_id, before.last_seq)

    async def _ask_again(
        self,
        conversation: Conversation,
        speaker: str,
        post: Callable[..., Awaitable[int]],
        **for_a_turn: Any,
    ) -> Message:
        # A person's token is told of no seats. The server then holds each call to the token's own.
        seat = seat_among(conversation.seats, speaker) if conversation.seats else speaker
        if conversation.paused and not is_held(conversation.paused):  # asking is asking to go on
            conversation = await self.resume(conversation.id, turns=0)
        post = partial(post, speaker=seat)
        try:
            seq, waiting = await self._when_still(conversation, partial(post, **for_a_turn))
        except RefusedError as error:
            if error.reason != "NOT_A_TURN":
                raise
            seq, waiting = await self._when_still(conversation, post)
        if seat and waiting and not _is_for(seat, waiting) and not is_held(conversation.paused):
            raise _out_of_turn(
                conversation.id, seat, waiting, [key for key, it in for_a_turn.items() if it]
            )
        events = await self._until_still(conversation.id, seq, seat)
        return await self._answer(conversation.id, seat, events)

    async def _answer(self, conversation_id: str, seat: str, events: list[Event]) -> Message:
        conversation = await self.get(conversation_id)
        _raise_if_paused(conversation)
        turns = _turns_in(takewhile(_is_not_a_stop, events))  # not a later post's
        waiting = conversation.waiting
        if waiting and waiting.child_id and await self._has_seat_in(waiting.child_id, seat):
            said = _turns_in(await self._until_still(waiting.child_id, 0, seat))
            turns += list(takewhile(lambda it: it.role is not Role.HUMAN, said[::-1]))[::-1]
        if not turns:
            standing: str = conversation.end_reason or conversation.status
            if waiting and waiting.approval:
                standing = f"waiting for {quoted(waiting.speaker)} to approve a tool call"
            message = f"conversation {quoted(conversation_id)} is {standing}, with no answer"
            raise RefusedError(message, "NO_ANSWER", conversation_id=conversation_id)
        return next((message for message in reversed(turns) if message.text), turns[-1])

    async def _has_seat_in(self, conversation_id: str, seat: str) -> bool:
        return name_key(seat) in map(name_key, (await self.get(conversation_id)).seats)

    async def _when_still(
        self, conversation: Conversation, post: Callable[..., Awaitable[int]]
    ) -> tuple[int, Waiting | None]:
        """Waits until nobody speaks, so that of two questions asked at once each gets an answer.

        Gives the post's `seq`, and what was awaited when it was made.
        """
        while True:
            if conversation.status is not Status.RUNNING:
                waiting = conversation.waiting
                try:
                    return await post(expected_turn=waiting.turn if waiting else 0), waiting
                except AbortedError:
                    if (await self.get(conversation.id)).last_seq == conversation.last_seq:
                        raise  # it lost no race, so it would be refused again
            viewer = next(iter(conversation.seats), "")
            await self._until_still(conversation.id, conversation.last_seq, viewer)
            conversation = await self.get(conversation.id)

    async def _offer_code(self, graph: Graph, conversation_id: str) -> None:
        """Only an Engine can run a graph's function objects, so Client does nothing here."""

    async def _info_of(self, graph: Graph | str) -> GraphInfo:
        if isinstance(graph, Graph):
            return graph_info(compiled_of(graph))
        return await self.get_graph(graph)

    async def _until_still(
        self, conversation_id: str, after_seq: int, viewer: str = ""
    ) -> list[Event]:
        events = self.watch(conversation_id, after_seq=after_seq, viewer=viewer, skip_deltas=True)
        return [event async for event in events]


def check_graph(conversation_id: str, graph: str, wanted: str) -> None:
    if wanted != graph:
        where = f"is on graph {quoted(graph)}, not {quoted(wanted)}"
        message = f"conversation {quoted(conversation_id)} {where}"
        raise InvalidInputError(message, "WRONG_GRAPH", graph=graph)


def _check_labels(conversation: Conversation, labels: Mapping[str, str]) -> None:
    """Going on without them would leave text that an erasure by those labels misses."""
    if differing := [name for name in labels if conversation.labels.get(name) != labels[name]]:
        message = (
            f"conversation {quoted(conversation.id)} was not created with that value of the label "
            f"{quoted(differing[0])}, and labels never change"
        )
        raise InvalidInputError(message, "WRONG_LABELS")


def _is_for(seat: str, waiting: Waiting) -> bool:
    if name_key(seat) in map(name_key, waiting.speakers[1:]):
        return True
    is_post = waiting.reason is WaitReason.POST and not waiting.approval
    return is_post and name_key(waiting.speaker) == name_key(seat)


def _out_of_turn(
    conversation_id: str, seat: str, waiting: Waiting, left_out: list[str]
) -> RefusedError:
    awaited = quoted(waiting.speaker) if waiting.reason is WaitReason.POST else "a handoff"
    message = (
        f"conversation {quoted(conversation_id)} waits for {awaited}, so there is no answer; "
        f"the text is stored as a post by {quoted(seat)}, out of turn"
    ) + f", without its {' and '.join(left_out)}" * bool(left_out)
    return RefusedError(message, "NO_ANSWER", conversation_id=conversation_id)


def _raise_if_paused(conversation: Conversation) -> None:
    if paused := conversation.paused:
        is_outage = paused.reason is PauseReason.PROVIDER_UNAVAILABLE
        message = f"conversation {quoted(conversation.id)} paused: {paused.detail or paused.reason}"
        kind = UnavailableError if is_outage else RefusedError
        raise kind(message, paused.reason.name, conversation_id=conversation.id)


def _is_not_a_stop(event: Event) -> bool:
    """A group says whom it waits for, and may yet join without them."""
    return not event.waiting or bool(event.waiting.speakers)


def _turns_in(events: Iterable[Event]) -> list[Message]:
    return [
        event.message
        for event in events
        if event.message and event.message.turn and not event.message.interrupted
    ]
