"""Commands that act on a conversation, in a store or on a server."""

import json
import sys
from typing import Annotated

import typer
from typer import Argument, Option

from nextspeaker.api.hosting import DEFAULT_STORE, name_key
from nextspeaker_service.cli.files import read_attachments
from nextspeaker_service.cli.flags import (
    Attach,
    Author,
    ConversationId,
    JsonFlag,
    RequestId,
    ServerFlag,
    StoreFlag,
    Variables,
    data_from,
    variables_from,
)
from nextspeaker_service.cli.process import command
from nextspeaker_service.cli.settings import Settings
from nextspeaker_service.cli.sources import connect, source_flags
from nextspeaker_service.cli.terminal.standing import after_command, takeover_hints

app = typer.Typer()


@app.command()
@command
async def post(
    conversation_id: ConversationId,
    text: Annotated[str, Argument(help="What to say, or - to read it from stdin.")] = "",
    speaker: Annotated[
        str,
        Option(metavar="SEAT", help="A seat, or a taken-over model. By default, the awaited seat."),
    ] = "",
    author: Author = "",
    next_: Annotated[str, Option("--next", metavar="NAME", help="Who speaks next, or END.")] = "",
    keep_floor: Annotated[bool, Option("--keep-floor", help="Do not end the turn.")] = False,
    audience: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="Only this speaker or team hears. Repeatable."),
    ] = None,
    var: Variables = None,
    data: Annotated[str, Option(metavar="JSON", help="An object that fits the seat's form.")] = "",
    attach: Attach = None,
    expected_turn: Annotated[int, Option(min=0, metavar="N", help="Only if it is due.")] = 0,
    request_id: RequestId = "",
    store: StoreFlag = DEFAULT_STORE,
    server: ServerFlag = "",
    as_json: JsonFlag = False,
) -> int:
    """Speak through a human seat."""
    fields = data_from(data) if data else {}
    files = read_attachments(attach, Settings(None).limits) if attach else []
    if text == "-":
        text = sys.stdin.buffer.read().decode(sys.stdin.encoding, errors="replace")
    async with connect(store, server) as source:
        asked = await source.get(conversation_id)
        if asked.waiting and asked.waiting.child_id:
            child = await source.get(asked.waiting.child_id)
            # A group may await its own seats beside a child's.
            if not speaker or name_key(speaker) in map(name_key, child.seats):
                asked = child
        seq = await source.post(
            conversation_id,
            text,
            speaker=speaker,
            author=author,
            next=next_,
            keep_floor=keep_floor,
            audience=audience or [],
            variables=variables_from(var or [], asked.variables),
            data=fields,
            attachments=files,
            expected_turn=expected_turn,
            request_id=request_id,
        )
        conversation = await source.get(conversation_id)
    now = after_command(source, conversation)
    print(json.dumps({"seq": str(seq)}) if as_json else f"Posted. {now}")
    return 0


@app.command()
@command
async def take_over(
    conversation_id: ConversationId,
    author: Annotated[str, Option(metavar="NAME", help="Who takes over.")],
    speaker: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="A model, a group or a graph. Repeatable. By default, all."),
    ] = None,
    request_id: RequestId = "",
    store: StoreFlag = DEFAULT_STORE,
    server: ServerFlag = "",
) -> int:
    """Put a person in the place of models.

    One that is speaking stops at once. Until `hand-back`, each waits for `post --speaker NAME`.
    """
    async with connect(store, server) as source:
        taken = await source.take_over(
            conversation_id, author, speaker or [], request_id=request_id
        )
    hints = takeover_hints(taken, source_flags(store, server))
    print(f"Taken over. {after_command(source, taken)}", *hints, sep="\n")
    return 0


@app.command()
@command
async def hand_back(
    conversation_id: ConversationId,
    request_id: RequestId = "",
    store: StoreFlag = DEFAULT_STORE,
    server: ServerFlag = "",
) -> int:
    """Let the models speak for themselves again."""
    async with connect(store, server) as source:
        conversation = await source.hand_back(conversation_id, request_id=request_id)
    print(f"Handed back. {after_command(source, conversation)}")
    return 0


@app.command()
@command
async def pause(
    conversation_id: ConversationId, store: StoreFlag = DEFAULT_STORE, server: ServerFlag = ""
) -> int:
    """Stop a conversation until it is resumed."""
    async with connect(store, server) as source:
        print(after_command(source, await source.pause(conversation_id)))
    return 0


@app.command()
@command
async def resume(
    conversation_id: ConversationId,
    turns: Annotated[int, Option(min=0, metavar="N", help="Pause again after so many.")] = 0,
    store: StoreFlag = DEFAULT_STORE,
    server: ServerFlag = "",
) -> int:
    """Let a paused conversation go on."""
    async with connect(store, server) as source:
        print(after_command(source, await source.resume(conversation_id, turns=turns)))
    return 0


@app.command()
@command
async def cancel(
    conversation_id: ConversationId, store: StoreFlag = DEFAULT_STORE, server: ServerFlag = ""
) -> int:
    """End a conversation now."""
    async with connect(store, server) as source:
        print(after_command(source, await source.cancel(conversation_id)))
    return 0


@app.command()
@command
async def fork(
    conversation_id: ConversationId,
    after_seq: Annotated[int, Option(min=0, metavar="N", help="The last event to copy.")],
    fork_id: Annotated[str, Option(metavar="ID", help="The new conversation's id.")] = "",
    store: StoreFlag = DEFAULT_STORE,
    server: ServerFlag = "",
) -> int:
    """Copy a conversation up to a point between turns.

    Prints the id of the copy, which starts paused.
    """
    async with connect(store, server) as source:
        print((await source.fork(conversation_id, after_seq, fork_id=fork_id)).id)
    return 0
