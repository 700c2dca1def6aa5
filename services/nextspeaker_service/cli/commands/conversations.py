"""Commands for stored conversations."""

from typing import Annotated, Any, Literal

import typer
from typer import Argument, Option

from nextspeaker_service.cli.commands.common import (
    STORE,
    Author,
    ConversationId,
    Json,
    Server,
    Store,
    Variables,
    Viewer,
    run_async,
)

app = typer.Typer()


@app.command("list")
def list_(
    status: Annotated[str, Option(help="Only running, waiting, paused or ended ones.")] = "",
    graph: Annotated[str, Option(metavar="NAME", help="Only those on this graph.")] = "",
    awaiting: Annotated[str, Option(metavar="SEAT", help="Only those waiting for this seat.")] = "",
    limit: Annotated[int, Option(min=0, metavar="N", help="At most so many; 0 for all.")] = 50,
    store: Store = STORE,
    server: Server = "",
    json: Json = False,
) -> None:
    """List conversations, newest first."""
    from nextspeaker_service.cli.browse import list_conversations
    from nextspeaker_service.cli.stores import connect

    filters = {"status": status, "graph": graph, "awaiting": awaiting}
    run_async(lambda: list_conversations(connect(store, server), filters, limit, as_json=json))


@app.command()
def show(
    conversation_id: ConversationId,
    viewer: Viewer = "",
    memory: Annotated[bool, Option("--memory", help="Print the viewer's memory instead.")] = False,
    kind: Annotated[str, Argument(metavar="[KIND]", help="With --memory: another window.")] = "",
    format_: Annotated[
        str, Option("--format", metavar="FORMAT", help="With --memory: text, json or messages.")
    ] = "",
    max_messages: Annotated[int, Option(min=0, metavar="N", help="With --memory.")] = 0,
    max_tokens: Annotated[int, Option(min=0, metavar="N", help="With --memory.")] = 0,
    store: Store = STORE,
    server: Server = "",
    json: Json = False,
) -> None:
    """Print a conversation as it stands."""
    from nextspeaker_service.cli.browse import show_conversation, show_memory
    from nextspeaker_service.cli.stores import connect

    if memory:
        format_ = format_ or ("" if json or kind.startswith("full_") else "text")
        sizes = {"max_messages": max_messages, "max_tokens": max_tokens}
        options = {"viewer": viewer, "kind": kind, "format": format_, **sizes}
        run_async(
            lambda: show_memory(connect(store, server), conversation_id, options, as_json=json)
        )
    if kind or format_ or max_messages or max_tokens:
        raise typer.BadParameter("a window's kind, format and size need --memory")
    run_async(
        lambda: show_conversation(connect(store, server), conversation_id, viewer, as_json=json)
    )


@app.command()
def watch(
    conversation_id: ConversationId,
    after_seq: Annotated[int, Option(min=0, metavar="N", help="Start after this event.")] = 0,
    follow: Annotated[
        bool, Option("--follow", "-f", help="Stay through waits and pauses.")
    ] = False,
    viewer: Viewer = "",
    store: Store = STORE,
    server: Server = "",
    json: Json = False,
) -> None:
    """Follow a conversation while it runs."""
    from nextspeaker_service.cli.browse import watch_conversation
    from nextspeaker_service.cli.stores import connect

    run_async(
        lambda: watch_conversation(
            connect(store, server), conversation_id, after_seq, viewer, follow=follow, as_json=json
        )
    )


@app.command()
def post(
    conversation_id: ConversationId,
    text: Annotated[str, Argument(help="What to say, or - to read it from stdin.")] = "",
    speaker: Annotated[str, Option(metavar="SEAT", help="By default, the awaited seat.")] = "",
    author: Author = "",
    next_: Annotated[str, Option("--next", metavar="NAME", help="Who speaks next, or END.")] = "",
    keep_floor: Annotated[bool, Option("--keep-floor", help="Do not end the turn.")] = False,
    audience: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="Only this speaker or team hears. Repeatable."),
    ] = None,
    var: Variables = None,
    expected_turn: Annotated[int, Option(min=0, metavar="N", help="Only if it is due.")] = 0,
    request_id: Annotated[str, Option(metavar="ID", help="Makes a repeat harmless.")] = "",
    store: Store = STORE,
    server: Server = "",
    json: Json = False,
) -> None:
    """Speak through a human seat."""
    from nextspeaker_service.cli import steer
    from nextspeaker_service.cli.stores import connect

    options = {
        "speaker": speaker,
        "author": author,
        "next": next_,
        "keep_floor": keep_floor,
        "audience": audience or [],
        "expected_turn": expected_turn,
        "request_id": request_id,
    }
    run_async(
        lambda: steer.post(
            connect(store, server), conversation_id, text, var or [], options, as_json=json
        )
    )


@app.command()
def pause(conversation_id: ConversationId, store: Store = STORE, server: Server = "") -> None:
    """Stop a conversation until it is resumed."""
    _steer("pause", conversation_id, store, server)


@app.command()
def resume(
    conversation_id: ConversationId,
    turns: Annotated[int, Option(min=0, metavar="N", help="Pause again after so many.")] = 0,
    store: Store = STORE,
    server: Server = "",
) -> None:
    """Let a paused conversation go on."""
    _steer("resume", conversation_id, store, server, turns=turns)


@app.command()
def cancel(conversation_id: ConversationId, store: Store = STORE, server: Server = "") -> None:
    """End a conversation now."""
    _steer("cancel", conversation_id, store, server)


@app.command()
def fork(
    conversation_id: ConversationId,
    after_seq: Annotated[int, Option(min=0, metavar="N", help="The last event to copy.")],
    fork_id: Annotated[str, Option(metavar="ID", help="The new conversation's id.")] = "",
    store: Store = STORE,
    server: Server = "",
) -> None:
    """Copy a conversation up to a point between turns.

    Prints the id of the copy, which starts paused.
    """
    from nextspeaker_service.cli import steer
    from nextspeaker_service.cli.stores import connect

    run_async(lambda: steer.fork(connect(store, server), conversation_id, after_seq, fork_id))


@app.command()
def export(
    conversation_id: ConversationId,
    format_: Annotated[Literal["markdown", "jsonl"], Option("--format")] = "markdown",
    viewer: Viewer = "",
    store: Store = STORE,
    server: Server = "",
) -> None:
    """Print a transcript to keep."""
    from nextspeaker_service.cli.browse import export_conversation
    from nextspeaker_service.cli.stores import connect

    run_async(lambda: export_conversation(connect(store, server), conversation_id, viewer, format_))


def _steer(name: str, conversation_id: str, store: str, server: str, **options: Any) -> None:
    from nextspeaker_service.cli import steer
    from nextspeaker_service.cli.stores import connect

    run_async(lambda: steer.command(connect(store, server), name, conversation_id, **options))
