"""`nextspeaker list`."""

from functools import partial
from typing import Annotated, Any, Literal

import typer
from typer import Option

from nextspeaker import Conversation, Status
from nextspeaker.api.hosting import DEFAULT_STORE
from nextspeaker.api.hosting.transcripts import labels_as_text
from nextspeaker_protos.v1 import conversations_pb2
from nextspeaker_service.cli.flags import (
    JsonFlag,
    Labels,
    Limit,
    ServerFlag,
    StoreFlag,
    labels_from,
    time_from,
)
from nextspeaker_service.cli.paging import items_of
from nextspeaker_service.cli.process import command
from nextspeaker_service.cli.sources import connect
from nextspeaker_service.cli.terminal.standing import awaited_seats
from nextspeaker_service.cli.terminal.tables import local_time, table
from nextspeaker_service.wire import values

_HEADINGS = ("ID", "GRAPH", "STATUS", "TURNS", "TOKENS", "UPDATED")

app = typer.Typer()


@app.command("list")
@command
async def list_(
    status: Annotated[str, Option(help="Only running, waiting, paused or ended ones.")] = "",
    graph: Annotated[str, Option(metavar="NAME", help="Only those on this graph.")] = "",
    awaiting: Annotated[str, Option(metavar="SEAT", help="Only those waiting for this seat.")] = "",
    label: Labels = None,
    author: Annotated[str, Option(metavar="NAME", help="Only those this person posted in.")] = "",
    query: Annotated[str, Option(metavar="WORDS", help="Only those with all these words.")] = "",
    viewer: Annotated[
        str, Option(metavar="SPEAKER", help="With --query: only in what this speaker may hear.")
    ] = "",
    updated_after: Annotated[
        str, Option(metavar="TIME", help="Only those whose last event is later, as in 2026-03-01.")
    ] = "",
    updated_before: Annotated[
        str, Option(metavar="TIME", help="Only those whose last event is earlier.")
    ] = "",
    order_by: Annotated[
        Literal["create_time", "update_time"], Option(help="The latest comes first.")
    ] = "create_time",
    count: Annotated[bool, Option("--count", help="Print only how many there are.")] = False,
    limit: Limit = 50,
    store: StoreFlag = DEFAULT_STORE,
    server: ServerFlag = "",
    as_json: JsonFlag = False,
) -> int:
    """List conversations, newest first."""
    filters: dict[str, Any] = {
        "status": status,
        "graph": graph,
        "awaiting": awaiting,
        "labels": labels_from(label),
        "author": author,
        "query": query,
        "viewer": viewer,
        "updated_after": time_from("--updated-after", updated_after),
        "updated_before": time_from("--updated-before", updated_before),
    }
    found = []
    async with connect(store, server) as source:
        listing = partial(source.list_conversations, **filters, order_by=order_by)
        if count:
            print((await listing(page_size=1, with_total_size=True)).total_size)
            return 0
        async for conversation in items_of(listing, limit):
            if as_json:
                descriptor = conversations_pb2.Conversation.DESCRIPTOR
                print(values.to_json(values.to_message(descriptor, conversation)))
            else:
                found.append(_row(conversation))
    if not as_json:
        has_labels = any(row[-1] for row in found)
        print(
            table([(*_HEADINGS, "LABELS" * has_labels), *found]) if found else "No conversations."
        )
    return 0


def _row(conversation: Conversation) -> tuple[str, ...]:
    paused, waiting = conversation.paused, conversation.waiting
    seats = awaited_seats(conversation)
    speaker = ", ".join(seats) or (waiting or conversation).speaker
    if waiting and waiting.approval:
        speaker = ", ".join([*seats[1:], f"approval by {waiting.speaker}"])
    if waiting and conversation.status is Status.RUNNING:
        speaker = f"{conversation.speaker}; waiting for {speaker}"
    detail = conversation.end_reason or (paused.reason if paused else speaker)
    return (
        conversation.id,
        conversation.graph,
        f"{conversation.status} ({detail})",
        str(conversation.turns),
        f"{conversation.usage.total_tokens:,}",
        local_time(conversation.update_time),
        labels_as_text(conversation.labels),
    )
