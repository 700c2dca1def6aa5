"""Pages of a conversation's messages, in the order in which they are read."""

from collections.abc import AsyncGenerator
from contextlib import aclosing

from nextspeaker.api import arguments, viewing
from nextspeaker.api.message_order import Count, Place, in_reading_order
from nextspeaker.api.views import Page
from nextspeaker.base.sizes import PageRoom, size_of
from nextspeaker.conversation.events import Message
from nextspeaker.conversation.lineage import since, surviving_name
from nextspeaker.conversation.state import State
from nextspeaker.runtime.runtime import Runtime
from nextspeaker.stores import Store
from nextspeaker.stores.records import EventQuery


async def messages(
    runtime: Runtime,
    state: State,
    speaker: str,
    author: str,
    viewer: str,
    page_size: int,
    page_token: str,
) -> Page[Message]:
    plan, size = await runtime.catalog.plan_of(state), arguments.page_size(page_size)
    viewpoint = await viewing.viewpoint_of(runtime.catalog, state, viewer)
    name, changes = plan.roster.require(speaker) if speaker else None, state.graph_changes
    # The store knows a message only by the name that its speaker had at the time.
    had_other_name = name and any(it.name_before(name) != name for it in changes)
    # The first release's tokens hold one number.
    cursor: Place | int = arguments.page_cursor("messages", page_token, 0, Place | Count)
    start = Place(cursor) if isinstance(cursor, int) else cursor
    query = EventQuery(
        limit=size + 1,
        speaker=None if had_other_name else name,
        author=arguments.identifier("author", author, optional=True) or None,
    )
    page, room = Page[Message](()), PageRoom(size)
    async with aclosing(_placed(runtime.store, state, query, start)) as found:
        async for seq, message, place in found:
            if had_other_name and surviving_name(message.speaker, since(seq, changes)) != name:
                continue
            if heard := viewpoint.message(seq, message):
                if not room.takes(size_of(heard)):
                    page.next_page_token = arguments.page_token("messages", place)
                    break
                page.append(heard)
    return page


async def _placed(
    store: Store, state: State, query: EventQuery, start: Place
) -> AsyncGenerator[tuple[int, Message, Place], None]:
    """Each message, with its seq and the place of a page that would start with it."""
    async for event, place in in_reading_order(store, state, query, start):
        assert event.message is not None
        yield event.seq, event.message, place
    for number, post in list(enumerate(state.queued))[start.queued :]:
        if query.speaker in (None, post.speaker) and query.author in (None, post.author):
            yield state.last_seq, post, Place(state.last_seq, 0, number)
