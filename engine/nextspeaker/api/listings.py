"""Pages of conversations and graphs."""

from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from itertools import accumulate
from typing import Annotated

import msgspec

from nextspeaker.api import arguments
from nextspeaker.api.views import GraphInfo, Page, graph_summary
from nextspeaker.base.askers import asking_for
from nextspeaker.conversation.views import Conversation, conversation_view
from nextspeaker.errors import NewerFormatError
from nextspeaker.runtime.runtime import Runtime
from nextspeaker.search.index import Messages
from nextspeaker.stores.records import PAGE_BYTES, ConversationQuery

_Aware = Annotated[datetime, msgspec.Meta(tz=True)]


async def conversations(
    runtime: Runtime, tenant: str, query: ConversationQuery, page_token: str, with_total_size: bool
) -> Page[Conversation]:
    """`query.limit` is the page's size."""
    size = query.limit
    listing = "conversations" if query.order_by == "create_time" else "conversations by activity"
    # The token holds a time and an id, since a row's number would show how busy other tenants are.
    before = arguments.page_cursor(
        listing, page_token, query.before, tuple[_Aware, arguments.StoredText]
    )
    query = replace(query, limit=size + 1, before=before)
    with asking_for(tenant):
        if query.terms:
            await runtime.knowledge.words.catch_up(Messages(tenant=tenant, labels=query.labels))
        found = await runtime.store.list_conversations(tenant, query)
    weights = accumulate(len(msgspec.json.encode(it.state and it.state.variables)) for it in found)
    size = min(size, max(sum(weight <= PAGE_BYTES for weight in weights), 1))
    page = Page[Conversation](())
    for _, state, participants in found[:size]:
        with suppress(NewerFormatError):
            if state:
                plan = await runtime.catalog.plan_of(state)
                page.append(conversation_view(plan, state, participants))
    if len(found) > size:
        page.next_page_token = arguments.page_token(listing, found[size - 1].position)
    if with_total_size:
        with asking_for(tenant):
            page.total_size = await runtime.store.count_conversations(tenant, query)
    return page


async def graphs(runtime: Runtime, tenant: str, page_size: int, page_token: str) -> Page[GraphInfo]:
    after, size = (
        arguments.page_cursor("graphs", page_token, "", str),
        arguments.page_size(page_size),
    )
    names = [name for name in await runtime.catalog.names(tenant) if name > after]
    found = []
    for name in names[:size]:
        with suppress(NewerFormatError):
            found.append(graph_summary((await runtime.catalog.named(tenant, name)).plan))
    return Page(found, arguments.page_token("graphs", names[size - 1]) if names[size:] else "")
