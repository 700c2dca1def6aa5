"""Pages of conversations and graphs."""

from collections.abc import AsyncIterator
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from typing import Annotated

import msgspec

from nextspeaker.api import arguments
from nextspeaker.api.views import GraphInfo, Page, graph_summary
from nextspeaker.base.askers import asking_for
from nextspeaker.base.sizes import PageRoom, size_of
from nextspeaker.conversation.views import Conversation, conversation_view
from nextspeaker.errors import NewerFormatError
from nextspeaker.runtime.runtime import Runtime
from nextspeaker.search.index import Messages
from nextspeaker.stores.records import ConversationQuery, Listed

_Aware = Annotated[datetime, msgspec.Meta(tz=True)]
_READ_AT_ONCE = 128  # since a row's state may be far larger than what is listed of it


async def conversations(
    runtime: Runtime, tenant: str, query: ConversationQuery, page_token: str, with_total_size: bool
) -> Page[Conversation]:
    """`query.limit` is the page's size."""
    room = PageRoom(query.limit)
    listing = "conversations" if query.order_by == "create_time" else "conversations by activity"
    # The token holds a time and an id, since a row's number would show how busy other tenants are.
    before = arguments.page_cursor(
        listing, page_token, query.before, tuple[_Aware, arguments.StoredText]
    )
    query = replace(query, limit=query.limit + 1, before=before)
    if query.terms:
        with asking_for(tenant):
            await runtime.knowledge.words.catch_up(Messages(tenant=tenant, labels=query.labels))
    page = Page[Conversation](())
    async for position, state, participants in _rows(runtime, tenant, query):
        view = None
        with suppress(NewerFormatError):
            if state:
                view = conversation_view(await runtime.catalog.plan_of(state), state, participants)
        if not room.takes(size_of(view)):
            page.next_page_token = arguments.page_token(listing, before)
            break
        page += [view] if view else []
        before = position
    if with_total_size:
        with asking_for(tenant):
            page.total_size = await runtime.store.count_conversations(tenant, query)
    return page


async def graphs(runtime: Runtime, tenant: str, page_size: int, page_token: str) -> Page[GraphInfo]:
    after = arguments.page_cursor("graphs", page_token, "", str)
    page, room = Page[GraphInfo](()), PageRoom(arguments.page_size(page_size))
    names = [name for name in await runtime.catalog.names(tenant) if name > after]
    for name in names:
        summary = None
        with suppress(NewerFormatError):
            summary = graph_summary((await runtime.catalog.named(tenant, name)).plan)
        if not room.takes(size_of(summary)):
            page.next_page_token = arguments.page_token("graphs", after)
            break
        page += [summary] if summary else []
        after = name
    return page


async def _rows(runtime: Runtime, tenant: str, query: ConversationQuery) -> AsyncIterator[Listed]:
    for start in range(0, (wanted := query.limit), _READ_AT_ONCE):
        query = replace(query, limit=min(wanted - start, _READ_AT_ONCE))
        with asking_for(tenant):
            rows = await runtime.store.list_conversations(tenant, query)
        for row in rows:
            yield row
        if len(rows) < query.limit:
            return
        query = replace(query, before=rows[-1].position)
