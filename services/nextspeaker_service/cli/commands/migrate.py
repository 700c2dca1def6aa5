"""`nextspeaker migrate`."""

import json
import sys
from collections import Counter
from collections.abc import AsyncIterator
from functools import partial
from typing import Annotated, Any

import typer
from typer import Argument, Option

from nextspeaker import (
    Conversation,
    Engine,
    Graph,
    InvalidInputError,
    NotFoundError,
    RefusedError,
    Status,
)
from nextspeaker.api.hosting import counted, listed, name_key, printable, quoted
from nextspeaker_service.cli.flags import (
    ConfigFlag,
    JsonFlag,
    Labels,
    ServerFlag,
    StoreFlag,
    labels_from,
)
from nextspeaker_service.cli.paging import items_of
from nextspeaker_service.cli.process import command
from nextspeaker_service.cli.settings import Settings, is_graph_file
from nextspeaker_service.cli.sources import (
    Source,
    configured_store,
    connect,
    existing,
    log_of,
    tenant,
)

app = typer.Typer()


@app.command()
@command
async def migrate(
    ids: Annotated[list[str] | None, Argument(metavar="ID", help="The conversations.")] = None,
    graph: Annotated[
        str,
        Option(
            metavar="NAME|FILE",
            help="With no ID, all of this graph's that have not ended. A file is the new version.",
        ),
    ] = "",
    label: Labels = None,
    rename: Annotated[
        list[str] | None, Option(metavar="OLD=NEW", help="A speaker's new name. Repeatable.")
    ] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Only say what would happen.")] = False,
    graphs: Annotated[
        list[str] | None,
        Option(metavar="DIR", help="For a store: the graph files, as `serve` takes them."),
    ] = None,
    store: StoreFlag = "",
    server: ServerFlag = "",
    config: ConfigFlag = None,
    as_json: JsonFlag = False,
) -> int:
    """Move conversations to their graph's current version.

    One that is refused stays as it is, and stops no other. It then exits with 1.
    """
    renames, labels, settings = _renames_from(rename or []), labels_from(label), Settings(config)
    _check_flags(bool(ids), graph, bool(labels), bool(server and (graphs or is_graph_file(graph))))
    if server:
        source = connect(store, server)
    else:
        served = _served(settings, graph, graphs)
        graph = served[0].name if is_graph_file(graph) else graph
        location = existing(store or configured_store(settings))
        source = Engine(location, graphs=served, config=settings.file, drive=False)
        source = source.for_tenant(tenant())
    outcomes: Counter[str] = Counter()
    async with source:
        if graph:
            await source.get_graph(graph)  # so that a wrong name is an error, and not "none"
        chosen = _each(ids) if ids else _unfinished(source, graph, labels)
        async for conversation_id in chosen:
            result = await _migrate(source, conversation_id, graph, renames, dry_run)
            outcomes[result["outcome"]] += 1
            print(json.dumps(result) if as_json else printable(_line(result)), flush=True)
    print(_summary(outcomes, dry_run), file=sys.stderr if as_json else sys.stdout)
    return int(bool(outcomes["refused"]))


def _check_flags(has_ids: bool, graph: str, has_labels: bool, sends_files: bool) -> None:
    if not (has_ids or graph):
        fault = "say which conversations: give their ids, or --graph NAME for all of a graph's"
    elif has_ids and has_labels:
        fault = "--label chooses among a graph's conversations, so give no id with it"
    elif sends_files:
        fault = "a server moves conversations to the version that it serves, so give it no file"
    else:
        return
    raise InvalidInputError(fault, "BAD_FLAGS")


def _renames_from(assignments: list[str]) -> dict[str, str]:
    renames: dict[str, str] = {}
    for assignment in assignments:
        old, _, new = assignment.partition("=")
        if not (old and new):
            message = f"write a rename as OLD=NEW, not {quoted(assignment)}"
            raise InvalidInputError(message, "BAD_FLAGS")
        if renames.setdefault(old, new) != new:
            raise InvalidInputError(f"--rename gives {quoted(old)} two new names", "BAD_FLAGS")
    return renames


def _served(settings: Settings, graph: str, folders: list[str] | None) -> list[Graph]:
    if is_graph_file(graph):
        return [settings.load_graph(graph)]
    return settings.load_graphs(folders or settings.served_paths)


async def _each(ids: list[str]) -> AsyncIterator[str]:
    for conversation_id in dict.fromkeys(ids):
        yield conversation_id


async def _unfinished(source: Source, graph: str, labels: dict[str, str]) -> AsyncIterator[str]:
    """By status, since ended ones may be far more. A running one may begin to wait meanwhile."""
    seen = set()
    for status in (Status.WAITING, Status.PAUSED, Status.RUNNING, Status.WAITING):
        listing = partial(source.list_conversations, graph=graph, labels=labels, status=status)
        async for conversation in items_of(listing, 0):
            if not conversation.parent_id and conversation.id not in seen:
                seen.add(conversation.id)
                yield conversation.id


async def _migrate(
    source: Source, conversation_id: str, graph: str, renames: dict[str, str], dry_run: bool
) -> dict[str, Any]:
    result = {"conversation_id": conversation_id, "dry_run": dry_run}
    try:
        before = await source.get(conversation_id)
        result |= {"graph": before.graph, "previous_version": before.graph_version}
        if graph and before.graph != graph:
            message = f"it is on {quoted(before.graph)}, and not on {quoted(graph)}"
            raise RefusedError(message, "WRONG_GRAPH")
        after = await source.migrate(conversation_id, renames=renames, dry_run=dry_run)
    except (RefusedError, NotFoundError, InvalidInputError) as error:
        needs_file = error.reason == "GRAPH_NOT_SERVED" and isinstance(source, Engine)
        cause = f"{error}; give --graph FILE, or --server" if needs_file else str(error)
        return result | {"outcome": "refused", "reason": error.reason, "cause": cause}
    result["graph_version"] = after.graph_version
    if after.graph_version == before.graph_version:
        return result | {"outcome": "current"}
    return result | {"outcome": "migrated", "unmatched": await _unmatched(source, before, renames)}


async def _unmatched(source: Source, before: Conversation, renames: dict[str, str]) -> list[str]:
    """Names that have spoken and are now nobody's. A rename that is forgotten loses a memory."""
    speakers = (await source.get_graph(before.graph)).speakers
    known = {name_key(name.strip()) for name in (*renames, *(it.name for it in speakers))}
    spoke: dict[str, None] = {}
    async for event in log_of(source, before):  # `participants` has the names of their own time
        if message := event.message:
            spoke[message.speaker] = None
        elif changed := event.graph_changed:
            spoke = {changed.renames.get(it, it): None for it in spoke if it not in changed.removed}
    return [name for name in spoke if name_key(name.strip()) not in known]


def _line(result: dict[str, Any]) -> str:
    if result["outcome"] == "refused":
        return f"{result['conversation_id']}  refused: {result['cause']}"
    old, new = result["previous_version"][:8], result["graph_version"][:8]
    moved = f"{'would move' if result['dry_run'] else 'moved'} from {old} to {new}"
    if unmatched := result.get("unmatched"):
        moved += f", which has no {listed(unmatched)}"
    return f"{result['conversation_id']}  {moved if old != new else f'already on {new}'}"


def _summary(outcomes: Counter[str], dry_run: bool) -> str:
    moved = counted(outcomes["migrated"], "conversation")
    parts = [f"{'Would move' if dry_run else 'Moved'} {moved}"]
    parts += [f"{outcomes['current']:,} already current"] * bool(outcomes["current"])
    parts += [f"{outcomes['refused']:,} refused"] * bool(outcomes["refused"])
    return "; ".join(parts) + "."
