"""`nextspeaker list`, `show`, `watch` and `export`, against a store or a server."""

import sys
from collections.abc import AsyncIterator
from contextlib import aclosing
from typing import Any

from nextspeaker import Conversation
from nextspeaker.analysis import export
from nextspeaker.base.text import printable
from nextspeaker_protos.v1 import conversations_pb2
from nextspeaker_service import wire
from nextspeaker_service.cli.follower import Follower
from nextspeaker_service.cli.stores import Source
from nextspeaker_service.cli.tables import table
from nextspeaker_service.cli.transcript import Display, display_for, failure_of

_HEADINGS = ("ID", "GRAPH", "STATUS", "TURNS", "TOKENS", "UPDATED")


async def list_conversations(
    source: Source, filters: dict[str, Any], limit: int, *, as_json: bool
) -> int:
    rows = []
    async with source:
        async for conversation in _conversations(source, filters, limit):
            if as_json:
                descriptor = conversations_pb2.Conversation.DESCRIPTOR
                print(wire.to_json(wire.to_message(descriptor, conversation)))
            else:
                rows.append(_row(conversation))
    if not as_json:
        print(table([_HEADINGS, *rows]) if rows else "No conversations.")
    return 0


async def show_memory(
    source: Source, conversation_id: str, options: dict[str, Any], *, as_json: bool
) -> int:
    async with source:
        window = await source.get_memory(conversation_id, **options)
    if as_json:
        print(wire.to_json(wire.to_message(conversations_pb2.Window.DESCRIPTOR, window)))
        return 0
    if window.summary:
        print(printable(f"Summary: {' '.join(window.summary.split())}"), file=sys.stderr)
    print(printable(window.text))
    return 0


async def show_conversation(
    source: Source, conversation_id: str, viewer: str, *, as_json: bool
) -> int:
    display = display_for(as_json=as_json)
    async with source:
        await Follower(source, display, live=False, viewer=viewer).catch_up(conversation_id)
        return _close(display, await source.get(conversation_id), viewer)


async def watch_conversation(
    source: Source,
    conversation_id: str,
    after_seq: int,
    viewer: str,
    *,
    follow: bool,
    as_json: bool,
) -> int:
    display = display_for(as_json=as_json)
    follower = Follower(source, display, viewer=viewer)
    async with source:
        async for event in source.watch(
            conversation_id,
            after_seq=after_seq,
            follow=follow,
            viewer=viewer,
            skip_deltas=not display.wants_deltas,
        ):
            await follower.show(event)
        return _close(display, await source.get(conversation_id), viewer)


async def export_conversation(
    source: Source, conversation_id: str, viewer: str, format: str
) -> int:
    notation = export.as_markdown if format == "markdown" else export.as_json_line
    async with source:
        head = (await source.get(conversation_id)).last_seq
        async with aclosing(
            source.watch(conversation_id, viewer=viewer, skip_deltas=True)
        ) as events:
            async for event in events:
                sys.stdout.buffer.write(notation(event).encode())
                if event.seq >= head:
                    break
    return 0


def _close(display: Display, conversation: Conversation, viewer: str) -> int:
    display.close(conversation)
    if not viewer and (failure := failure_of(conversation)):
        display.note(failure, "red")
    return 0


async def _conversations(
    source: Source, filters: dict[str, Any], limit: int
) -> AsyncIterator[Conversation]:
    token, count = "", 0
    while True:
        size = min(limit - count, 1000) if limit else 1000
        page = await source.list_conversations(**filters, page_size=size, page_token=token)
        for conversation in page:
            yield conversation
        token, count = page.next_page_token, count + len(page)
        if not token or count == limit:
            return


def _row(conversation: Conversation) -> tuple[str, ...]:
    paused = conversation.paused
    speaker = (conversation.waiting or conversation).speaker
    detail = conversation.end_reason or (paused.reason if paused else speaker)
    return (
        conversation.id,
        conversation.graph,
        f"{conversation.status} ({detail})",
        str(conversation.turns),
        f"{conversation.usage.total_tokens:,}",
        f"{conversation.update_time.astimezone():%Y-%m-%d %H:%M:%S}",
    )
