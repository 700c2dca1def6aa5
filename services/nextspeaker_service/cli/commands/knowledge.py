"""Commands for the documents that speakers answer from."""

import sys
from functools import partial
from typing import Annotated, Literal

import typer
from typer import Argument, Option

from nextspeaker import Document, Graph, InvalidInputError
from nextspeaker.api.hosting import counted, excerpt, printable, quoted
from nextspeaker.api.hosting.serving import arguments
from nextspeaker.api.hosting.transcripts import place_of
from nextspeaker_protos.v1 import events_pb2, knowledge_pb2
from nextspeaker_service.cli.documents import File, Uploader, files_at
from nextspeaker_service.cli.flags import (
    ConfigFlag,
    JsonFlag,
    Limit,
    LogLevel,
    Query,
    ServerFlag,
    StoreFlag,
    TopK,
)
from nextspeaker_service.cli.logs import configure_logs
from nextspeaker_service.cli.paging import items_of
from nextspeaker_service.cli.process import command
from nextspeaker_service.cli.settings import Settings, is_graph_file
from nextspeaker_service.cli.sources import Source, connect_to_index
from nextspeaker_service.cli.terminal.progress import progress_bar, spinner
from nextspeaker_service.cli.terminal.results import Result, print_results
from nextspeaker_service.cli.terminal.tables import local_time, table
from nextspeaker_service.wire import values

_HEADINGS = ("COLLECTION", "ID", "TITLE", "PASSAGES", "BYTES", "UPDATED")
_MediaType = Literal["text/markdown", "text/plain", "text/html", "application/pdf"]
_Collection = Annotated[str, Argument(metavar="COLLECTION", help="The collection's name.")]
_Graph = Annotated[
    str,
    Option(metavar="FILE|NAME", help="Take the collection as this graph declares it: its folder."),
]

app = typer.Typer(
    name="knowledge", help="Add, list, search and remove documents.", no_args_is_help=True
)


@app.command()
@command
async def add(
    collection: _Collection,
    paths: Annotated[list[str], Argument(metavar="PATH...", help="Files, and folders of them.")],
    prefix: Annotated[str, Option(metavar="TEXT", help="Put this before each id.")] = "",
    media_type: Annotated[
        _MediaType | None, Option(help="By default, as each file's name ends.")
    ] = None,
    strict: Annotated[bool, Option("--strict", help="Exit with 1 if a file is skipped.")] = False,
    store: StoreFlag = "",
    server: ServerFlag = "",
    config: ConfigFlag = None,
    as_json: JsonFlag = False,
) -> int:
    """Put Markdown, text, HTML and PDF files into a collection.

    A document's id is its file's name, or its path within the folder, and it replaces any with
    that id. A file that cannot be read is named and skipped.
    """
    arguments.identifier("collection", collection)  # or each file would be blamed for it
    configure_logs(LogLevel.WARNING)  # which names a folder inside that cannot be read
    if not (files := files_at(paths, prefix)):
        raise InvalidInputError(f"there is no file in {', '.join(paths)}", "NO_DOCUMENTS")
    settings = Settings(config)
    async with connect_to_index(store, server, settings, must_exist=False) as source:
        uploader = Uploader(source, collection, media_type or "", settings.limits)
        if not (added := await _put_all(uploader, files, as_json=as_json)):
            raise InvalidInputError("nothing was added", "NO_DOCUMENTS")
        skipped, passages = len(files) - len(added), sum(it.passages for it in added)
        summary = f"Added {counted(len(added), 'document')} ({counted(passages, 'passage')})"
        summary += f" to {quoted(collection)}."
        summary += f" Skipped {counted(skipped, 'file')}." if skipped else ""
        print(summary, file=sys.stderr if as_json else sys.stdout, flush=True)
        # A server embeds them by itself. Here it would be left to the first turn that searches.
        if settings.has_embeddings and not server:
            with spinner("Embedding"):
                await source.search(collection, added[0].title, top_k=1)
    return int(strict and bool(skipped))


@app.command("list")
@command
async def list_(
    collection: Annotated[str, Argument(metavar="[COLLECTION]", help="By default, all.")] = "",
    graph: _Graph = "",
    limit: Limit = 0,
    store: StoreFlag = "",
    server: ServerFlag = "",
    config: ConfigFlag = None,
    as_json: JsonFlag = False,
) -> int:
    """List documents, by collection and id."""
    source, owner = _source_and_graph(store, server, Settings(config), graph)
    async with source:
        with spinner("Reading"):
            listing = partial(source.list_documents, collection, graph=owner)
            documents = [document async for document in items_of(listing, limit)]
    if as_json:
        for document in documents:
            print(_as_json(document))
        return 0
    print(table([_HEADINGS, *map(_row, documents)]) if documents else "No documents.")
    for document in documents:
        if document.warning:
            _tell(f"Warning on {document.document_id}: {document.warning}")
    return 0


@app.command()
@command
async def search(
    collection: _Collection,
    query: Query,
    graph: _Graph = "",
    top_k: TopK = 5,
    store: StoreFlag = "",
    server: ServerFlag = "",
    config: ConfigFlag = None,
    as_json: JsonFlag = False,
) -> int:
    """Find the passages that best answer a query.

    With the config's `embeddings`, it searches by meaning too.
    """
    source, owner = _source_and_graph(store, server, Settings(config), graph)
    async with source:
        with spinner("Searching"):
            found = await source.search(collection, " ".join(query), top_k=top_k, graph=owner)
    if as_json:
        for passage in found:
            print(values.to_json(values.to_message(events_pb2.Passage.DESCRIPTOR, passage)))
    elif found:
        print_results(
            Result(f"[{number}] {place_of(it)}", f"score {it.score:.2f}", it.text)
            for number, it in enumerate(found, 1)
        )
    else:
        print("No passages found.")
    return 0


@app.command()
@command
async def remove(
    collection: _Collection,
    document_ids: Annotated[list[str], Argument(metavar="ID...", help="As `list` prints them.")],
    store: StoreFlag = "",
    server: ServerFlag = "",
    config: ConfigFlag = None,
) -> int:
    """Take documents out of a collection."""
    async with connect_to_index(store, server, Settings(config)) as source:
        for document_id in dict.fromkeys(document_ids):
            await source.delete_document(collection, document_id)
            print(printable(f"Removed {document_id}."))
    return 0


async def _put_all(uploader: Uploader, files: list[File], *, as_json: bool) -> list[Document]:
    added = []
    with progress_bar() as progress:
        bar = progress.add_task("Adding", total=len(files))
        for file in files:
            try:
                added.append(document := await uploader.put(file))
            except InvalidInputError as error:
                _tell(f"Skipped {file.path}: {error}")
            else:
                if document.warning:
                    _tell(f"Warning on {file.path}: {document.warning}")
                if as_json:
                    print(_as_json(document), flush=True)
            progress.advance(bar)
    return added


def _source_and_graph(
    store: str, server: str, settings: Settings, graph: str
) -> tuple[Source, Graph | str]:
    """A graph on this machine brings its own documents, so there need be no store yet."""
    if is_graph_file(graph):
        loaded = settings.load_graph(graph)
        source = connect_to_index(store, server, settings, must_exist=False)
        return source, loaded.name if server else loaded
    served = settings.load_graphs(settings.served_paths) if graph and not server else []
    return connect_to_index(store, server, settings, graphs=served, must_exist=not served), graph


def _row(document: Document) -> tuple[str, ...]:
    return (
        document.collection,
        document.document_id,
        excerpt(document.title, 50),
        f"{document.passages:,}",
        f"{document.size:,}",
        local_time(document.update_time),
    )


def _as_json(document: Document) -> str:
    return values.to_json(values.to_message(knowledge_pb2.Document.DESCRIPTOR, document))


def _tell(line: str) -> None:
    print(printable(line).replace("\n", " "), file=sys.stderr)
