"""Pages of conversations, messages and graphs."""

from dataclasses import replace
from datetime import datetime
from itertools import accumulate
from typing import Annotated

import msgspec

from nextspeaker.api import arguments
from nextspeaker.base.text import byte_size
from nextspeaker.conversation.events import Message
from nextspeaker.conversation.state import State, Status
from nextspeaker.conversation.views import Conversation, GraphInfo, Page
from nextspeaker.conversation.visibility import message_for
from nextspeaker.plan.names import name_key
from nextspeaker.runtime.parts import Parts
from nextspeaker.stores.records import ConversationQuery, EventQuery

_Aware = Annotated[datetime, msgspec.Meta(tz=True)]
_Id = Annotated[str, msgspec.Meta(pattern="^[^\\x00]*$")]
_Seq = Annotated[int, msgspec.Meta(ge=0, le=2**62)]
_PAGE_BYTES = 1024 * 1024  # gRPC clients refuse 4 MiB by default


async def conversations(
    parts: Parts,
    tenant: str,
    status: Status | None,
    graph: str,
    awaiting: str,
    page_size: int,
    page_token: str,
) -> Page[Conversation]:
    size = arguments.page_size(page_size)
    query = ConversationQuery(
        limit=size + 1,
        status=status,
        graph=arguments.identifier("graph", graph, optional=True) or None,
        awaiting=name_key(arguments.identifier("awaiting", awaiting, optional=True).strip())
        or None,
    )
    if page_token:  # a row's number would tell one tenant how busy the others are
        query = replace(
            query,
            before=arguments.page_cursor(
                "conversations", page_token, query.before, tuple[_Aware, _Id]
            ),
        )
    found = await parts.store.list_conversations(tenant, query)
    weights = accumulate(len(msgspec.json.encode(it.state.variables)) for it in found)
    size = min(size, max(sum(weight <= _PAGE_BYTES for weight in weights), 1))
    views = [
        Conversation.of(await parts.catalog.of(state), state, participants)
        for state, participants in found[:size]
    ]
    if len(found) <= size:
        return Page(views)
    return Page(views, arguments.page_token("conversations", (views[-1].create_time, views[-1].id)))


async def messages(
    parts: Parts,
    state: State,
    speaker: str,
    author: str,
    viewer: str,
    page_size: int,
    page_token: str,
) -> Page[Message]:
    graph, size = await parts.catalog.of(state), arguments.page_size(page_size)
    viewer = arguments.viewer(graph, viewer)
    query = EventQuery(
        after_seq=arguments.page_cursor("messages", page_token, 0, _Seq),
        limit=size + 1,
        kind="message",
        speaker=graph.speaker_named(speaker) if speaker else None,
        author=arguments.identifier("author", author, optional=True) or None,
    )
    page, length, last_seq = Page[Message](()), 0, 0
    while events := await parts.store.read(state.address, query):
        for event in events:
            if event.message and (heard := message_for(viewer, event.message)):
                length += byte_size(heard.text) + byte_size(heard.raw)
                if len(page) == size or (page and length > _PAGE_BYTES):
                    page.next_page_token = arguments.page_token("messages", last_seq)
                    return page
                page.append(heard)
                last_seq = event.seq
        query = replace(query, after_seq=events[-1].seq)
    return page


async def graphs(parts: Parts, tenant: str, page_size: int, page_token: str) -> Page[GraphInfo]:
    after, size = (
        arguments.page_cursor("graphs", page_token, "", str),
        arguments.page_size(page_size),
    )
    names = [name for name in await parts.catalog.names(tenant) if name > after]
    found = [GraphInfo.summary_of(await parts.catalog.named(tenant, name)) for name in names[:size]]
    return Page(found, arguments.page_token("graphs", names[size - 1]) if names[size:] else "")
