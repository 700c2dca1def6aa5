"""A conversation as it is heard by someone who has several seats in it."""

from collections.abc import AsyncGenerator, Sequence

from nextspeaker.api import arguments, viewing
from nextspeaker.api.engine import Engine
from nextspeaker.conversation.events import Event
from nextspeaker.conversation.visibility import whose_own
from nextspeaker.runtime.watch import stream


async def follow(
    engine: Engine, conversation_id: str, viewers: Sequence[str], after_seq: int
) -> AsyncGenerator[Event, None]:
    """As `Engine.watch` with `follow`, giving once each event that any of the viewers hears."""
    address, runtime = engine._address(conversation_id), engine._runtime
    with runtime.hub.queue(address, wants_deltas=True) as queue:
        head = await runtime.journal.load(address)
        arguments.check_cursor(after_seq, head.last_seq)
        viewpoints = {it: await viewing.viewpoint_of(runtime.catalog, head, it) for it in viewers}
        async for event in stream(runtime.store, queue, head, after_seq, follow=True):
            views = {}
            for viewer, viewpoint in viewpoints.items():
                if viewpoint.is_behind(event):
                    await viewing.catch_up(viewpoint, runtime.catalog, address.tenant, event)
                if heard := viewpoint.event(event):
                    views[viewer] = heard
            if first := next(iter(views.values()), None):
                yield views.get(whose_own(first), first)  # its own seat is shown the most
