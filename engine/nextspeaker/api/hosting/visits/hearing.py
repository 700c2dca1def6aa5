"""The answer to what a visitor said, and all that they have heard."""

from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing
from dataclasses import replace
from enum import Enum, auto
from typing import Any

from nextspeaker.api.hosting.visits.drafts import Drafts
from nextspeaker.api.hosting.visits.listener import Listener, turn_id
from nextspeaker.api.hosting.visits.values import Heard, Said, Standing
from nextspeaker.api.hosting.visits.visitor import Visitor
from nextspeaker.api.hosting.waits import waits_of
from nextspeaker.base.sizes import size_of
from nextspeaker.conversation.events import Event
from nextspeaker.conversation.state import State, Status
from nextspeaker.conversation.values import NO_USAGE, Attachment, Role, Usage
from nextspeaker.plan.plan import Plan
from nextspeaker.runtime import large_calls
from nextspeaker.runtime.watch import stream
from nextspeaker.stores.reading import data_of, log_of


class Preview(Enum):
    """Whose words are given while they are written."""

    NONE = auto()
    UNCHECKED = auto()  # not those of a speaker with an `output`, whose reply may be rejected
    ALL = auto()

    def covers(self, plan: Plan, name: str) -> bool:
        """Never a member of a group, whose reply may not be needed."""
        if (speaker := plan.speakers.get(name)) is None or name in plan.members:
            return False
        return self is Preview.ALL or not speaker.output


async def hear(visitor: Visitor, after_seq: int, preview: Preview) -> AsyncGenerator[Heard, None]:
    """What follows that event, until the seat is asked to post or nothing moves.

    The last item is a `Standing`. Hearing it again later gives the same, unless the conversation
    stopped for something else and has gone on since.
    """
    runtime, drafts, usage = visitor.engine._runtime, Drafts(), NO_USAGE
    head = await visitor.load()
    plan, viewpoint = await runtime.catalog.plan_of(head), await visitor.viewpoint_in(head)
    async with aclosing(_until_still(visitor, after_seq - 1, preview)) as items:
        first = await anext(items)
        assert isinstance(first, Event)
        listener = Listener(visitor, viewpoint, since=first.time)
        async for item in items:
            if isinstance(item, State):
                standing = await _standing(visitor, item, usage)
                break
            usage += NO_USAGE if item.ended else getattr(item.body, "usage", NO_USAGE)
            if not (event := await listener.heard(item)):
                continue
            if (delta := event.delta) and preview.covers(plan, delta.speaker):
                for words in drafts.extend(turn_id(head.id, delta.turn), delta):
                    yield words
            if event.interrupted or event.paused:
                for withdrawn in drafts.withdraw(has_failed=bool(event.paused)):
                    yield withdrawn
            async for said in listener.messages_at(event):
                for completed in drafts.complete(said):
                    yield completed
            if (waiting := event.waiting) and not waiting.speakers:
                standing = Standing(
                    status=Status.WAITING,
                    time=event.time,
                    last_seq=event.seq,
                    waits=(waiting,),
                    usage=usage,
                )
                if visitor.is_asked_to_post(waiting):
                    break
    for withdrawn in drafts.withdraw(has_failed=False):
        yield withdrawn
    yield standing


async def hear_on(
    visitor: Visitor, after_seq: int, preview: Preview
) -> AsyncGenerator[Heard, None]:
    """As `hear`, but if nothing has followed that event yet, it waits until something does."""
    watch = visitor.engine.watch(
        visitor.place.conversation_id, after_seq=after_seq, follow=True, skip_deltas=True
    )
    async with aclosing(watch) as events:
        await anext(events, None)
    async with aclosing(hear(visitor, after_seq, preview)) as heard:
        async for item in heard:
            yield item


async def transcript(visitor: Visitor, through_seq: int = 0) -> tuple[list[Said], Standing, int]:
    """All that the seat has heard, where that leaves it, and the `seq` to `hear` on from.

    With `through_seq`, the messages stop at that event. The standing is always the present one.
    """
    head, said = await visitor.load(), list[Said]()
    standing = await _standing(visitor, head, head.usage)
    listener = Listener(visitor, await visitor.viewpoint_in(head), since=None)
    async with visitor.engine._large_call() as load:
        size = 0
        async for stored in log_of(visitor.engine._runtime.store, head):
            if 0 < through_seq < stored.seq:
                break
            if event := await listener.heard(stored):
                async for one in listener.messages_at(event):
                    size += (more := size_of(one.message))
                    load.check_reply(size, "start another conversation")
                    await load.hold(more)
                    said.append(one)
    # Supplied history is stored with the start, as notes, and the first utterance comes last.
    at_start = [n for n, it in enumerate(said) if it.time == head.create_time]
    for n in [n for n in at_start if said[n].message.role is Role.HUMAN][:-1]:
        said[n] = replace(said[n], is_history=not said[n].message.turn)
    return said, standing, through_seq or head.last_seq


def check_reply(visitor: Visitor, size: int, instead: str) -> None:
    """For a door whose reply holds more than one transcript's messages."""
    large_calls.check_reply(size, visitor.engine._reply_limit, instead)


async def file_data(visitor: Visitor, attachment: Attachment) -> bytes:
    """Only for an attachment of a message that they have heard."""
    address = visitor.engine._address(visitor.place.conversation_id)
    return await data_of(visitor.engine._runtime.store, address, attachment.id)


async def form(visitor: Visitor) -> dict[str, Any] | None:
    """The JSON Schema that the `data` of the seat's turn must fit, if that turn is due."""
    waits = await waits_of(visitor.engine, visitor.place.conversation_id)
    forms = (it.form for it in waits if visitor.is_asked_to_post(it.waiting))
    return next((it.schema for it in forms if it), None)


async def _until_still(
    visitor: Visitor, cursor: int, preview: Preview
) -> AsyncGenerator[Event | State, None]:
    """Every event, whoever may hear it, and last the state that they lead to."""
    runtime = visitor.engine._runtime
    address = visitor.engine._address(visitor.place.conversation_id)
    with runtime.hub.queue(address, wants_deltas=preview is not Preview.NONE) as queue:
        while (head := await visitor.load()).last_seq > cursor or head.status is Status.RUNNING:
            events: AsyncIterator[Event] = stream(runtime.store, queue, head, cursor, follow=False)
            async for event in events:
                cursor = event.seq or cursor
                yield event
    yield head


async def _standing(visitor: Visitor, state: State, usage: Usage) -> Standing:
    waits = await waits_of(visitor.engine, state.id) if state.waiting else ()
    return Standing(
        status=state.status,
        time=state.update_time,
        last_seq=state.last_seq,
        waits=tuple(it.waiting for it in waits),
        paused=state.paused,
        end_reason=state.end_reason,
        usage=usage,
    )
