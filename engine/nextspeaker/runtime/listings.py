"""Pages of conversations, messages and graphs."""

from nextspeaker.conversation.events import Message
from nextspeaker.conversation.state import State, Status
from nextspeaker.graph.names import name_key
from nextspeaker.runtime import arguments
from nextspeaker.runtime.parts import Parts
from nextspeaker.stores.records import ConversationQuery, EventQuery
from nextspeaker.views import Conversation, GraphInfo, Page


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
        cursor=arguments.page_cursor("conversations", page_token, 0),
        status=status,
        graph=arguments.identifier("graph", graph, optional=True) or None,
        awaiting=name_key(arguments.identifier("awaiting", awaiting, optional=True).strip())
        or None,
    )
    found = await parts.store.list_conversations(tenant, query)
    views = [
        Conversation.of(await parts.catalog.of(state), state, participants)
        for _, state, participants in found[:size]
    ]
    more = len(found) > size
    return Page(
        views, arguments.page_token("conversations", found[size - 1].cursor) if more else ""
    )


async def messages(
    parts: Parts, state: State, speaker: str, author: str, page_size: int, page_token: str
) -> Page[Message]:
    graph = await parts.catalog.of(state)

    async def read(after_seq: int, limit: int) -> list[tuple[int, Message]]:
        query = EventQuery(
            after_seq=after_seq,
            limit=limit,
            kind="message",
            speaker=graph.speaker_named(speaker) if speaker else None,
            author=arguments.identifier("author", author, optional=True) or None,
        )
        events = await parts.store.read(state.address, query)
        return [(event.seq, event.message) for event in events if event.message]

    cursor = arguments.page_cursor("messages", page_token, 0)
    found = await read(cursor, arguments.page_size(page_size))
    more = found and await read(found[-1][0], 1)
    token = arguments.page_token("messages", found[-1][0]) if more else ""
    return Page((message for _, message in found), token)


async def graphs(parts: Parts, tenant: str, page_size: int, page_token: str) -> Page[GraphInfo]:
    after, size = arguments.page_cursor("graphs", page_token, ""), arguments.page_size(page_size)
    names = [name for name in await parts.catalog.names(tenant) if name > after]
    found = [GraphInfo.summary_of(await parts.catalog.named(tenant, name)) for name in names[:size]]
    return Page(found, arguments.page_token("graphs", names[size - 1]) if names[size:] else "")
