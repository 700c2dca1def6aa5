"""Commands that read one conversation, from a store or a server."""

import sys
from typing import Annotated

import typer
from typer import Argument, Option

from nextspeaker import Conversation, Prompt, Window
from nextspeaker.api.hosting import DEFAULT_STORE, printable
from nextspeaker_protos.v1 import conversations_pb2
from nextspeaker_service.cli.flags import (
    ConfigFlag,
    ConversationId,
    JsonFlag,
    ServerFlag,
    StoreFlag,
    Viewer,
)
from nextspeaker_service.cli.process import command
from nextspeaker_service.cli.settings import Settings
from nextspeaker_service.cli.sources import connect, connect_to_index
from nextspeaker_service.cli.terminal.follower import Follower
from nextspeaker_service.cli.terminal.prompts import prompt_lines
from nextspeaker_service.cli.terminal.standing import failure_of
from nextspeaker_service.cli.terminal.transcript import Display, display_for
from nextspeaker_service.wire import values

app = typer.Typer()


@app.command()
@command
async def show(
    conversation_id: ConversationId,
    viewer: Viewer = "",
    memory: Annotated[bool, Option("--memory", help="Print the viewer's memory instead.")] = False,
    kind: Annotated[str, Argument(metavar="[KIND]", help="With --memory: another window.")] = "",
    format_: Annotated[
        str, Option("--format", metavar="FORMAT", help="With --memory: text, json or messages.")
    ] = "",
    max_messages: Annotated[int, Option(min=0, metavar="N", help="With --memory.")] = 0,
    max_tokens: Annotated[int, Option(min=0, metavar="N", help="With --memory.")] = 0,
    page_size: Annotated[
        int, Option(min=0, metavar="N", help="With --memory: only so many messages, oldest first.")
    ] = 0,
    page_token: Annotated[
        str, Option(metavar="TOKEN", help="With --memory: the page after an earlier one.")
    ] = "",
    prompt: Annotated[
        int | None, Option(min=1, metavar="TURN", help="Print what models were sent in a turn.")
    ] = None,
    store: StoreFlag = DEFAULT_STORE,
    server: ServerFlag = "",
    config: ConfigFlag = None,
    as_json: JsonFlag = False,
) -> int:
    """Print a conversation as it stands."""
    shapes_window = kind or format_ or max_messages or max_tokens or page_size or page_token
    if prompt:
        if viewer or memory or shapes_window:
            raise typer.BadParameter("--prompt takes no viewer, and none of --memory's options")
        # The config may hold tools, which are part of a request.
        async with connect_to_index(store, server, Settings(config)) as source:
            return _print_prompt(await source.get_prompt(conversation_id, prompt), as_json=as_json)
    if memory:
        format_ = format_ or ("" if as_json or kind.startswith("full_") else "text")
        async with connect(store, server) as source:
            window = await source.get_memory(
                conversation_id,
                viewer=viewer,
                kind=kind,
                format=format_,
                max_messages=max_messages,
                max_tokens=max_tokens,
                page_size=page_size,
                page_token=page_token,
            )
        return _print_window(window, as_json=as_json)
    if shapes_window:
        raise typer.BadParameter("a window's kind, format and size need --memory")
    display = display_for(as_json=as_json)
    async with connect(store, server) as source:
        await Follower(source, display, live=False, viewer=viewer).catch_up(conversation_id)
        return _close(display, await source.get(conversation_id), viewer)


@app.command()
@command
async def watch(
    conversation_id: ConversationId,
    after_seq: Annotated[int, Option(min=0, metavar="N", help="Start after this event.")] = 0,
    follow: Annotated[
        bool, Option("--follow", "-f", help="Stay through waits and pauses.")
    ] = False,
    viewer: Viewer = "",
    store: StoreFlag = DEFAULT_STORE,
    server: ServerFlag = "",
    as_json: JsonFlag = False,
) -> int:
    """Follow a conversation while it runs."""
    display = display_for(as_json=as_json)
    async with connect(store, server) as source:
        if display.is_transcript:
            follower = Follower(source, display, viewer=viewer)
            await follower.skip(conversation_id, after_seq)
            await (follower.follow if follow else follower.catch_up)(conversation_id)
        else:
            async for event in source.watch(
                conversation_id, after_seq=after_seq, follow=follow, viewer=viewer
            ):
                display.show(event)
        return _close(display, await source.get(conversation_id), viewer)


def _print_prompt(prompt: Prompt, *, as_json: bool) -> int:
    if as_json:
        print(values.to_json(values.to_message(conversations_pb2.Prompt.DESCRIPTOR, prompt)))
    else:
        print("\n".join(prompt_lines(prompt)) or "No model was called in this turn.")
    return 0


def _print_window(window: Window, *, as_json: bool) -> int:
    if as_json:
        print(values.to_json(values.to_message(conversations_pb2.Window.DESCRIPTOR, window)))
        return 0
    if window.summary:
        print(printable(f"Summary: {' '.join(window.summary.split())}"), file=sys.stderr)
    print(printable(window.text))
    if window.next_page_token:
        print(f"For the next page, add --page-token {window.next_page_token}", file=sys.stderr)
    return 0


def _close(display: Display, conversation: Conversation, viewer: str) -> int:
    display.close(conversation)
    if not viewer and (failure := failure_of(conversation)):
        display.note(failure, "red")
    return 0
