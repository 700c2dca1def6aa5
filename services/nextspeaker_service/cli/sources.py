"""Finding what a command reads from: a store, or a server."""

import os
from collections.abc import AsyncIterator, Sequence
from contextlib import aclosing
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from nextspeaker import Conversation, Engine, Event, Graph, InvalidInputError
from nextspeaker.api.hosting import DEFAULT_STORE, DEFAULT_TENANT
from nextspeaker.api.hosting.archive import Archive, is_url
from nextspeaker_service.cli.settings import Settings

if TYPE_CHECKING:
    from nextspeaker_service.client.client import Client

Source: TypeAlias = "Engine | Client"


def connect(store: str, server: str) -> Source:
    if server:
        return _client(server)
    return Engine(existing(store), drive=False).for_tenant(tenant())


def connect_to_index(
    store: str,
    server: str,
    settings: Settings,
    *,
    graphs: Sequence[Graph] = (),
    must_exist: bool = True,
) -> Source:
    """For a command that searches or changes the index, with the config's `embeddings` and store.

    A call has no deadline, since it may wait for as long as indexing takes.
    """
    if server:
        return _client(server, timeout=None)
    store = store or configured_store(settings)
    location = existing(store) if must_exist else store
    return Engine(location, graphs=graphs, config=settings.file, drive=False).for_tenant(tenant())


def _client(server: str, **options: Any) -> "Client":
    from nextspeaker_service.client.client import Client

    token, ca_file = (os.environ.get(f"NEXTSPEAKER_{it}", "") for it in ("TOKEN", "CA_FILE"))
    return Client(server, token=token, ca_file=ca_file, **options)


async def log_of(source: Source, head: Conversation, viewer: str = "") -> AsyncIterator[Event]:
    """As far as `head`, though the conversation may be running."""
    async with aclosing(source.watch(head.id, viewer=viewer, skip_deltas=True)) as events:
        async for event in events:
            yield event
            if event.seq >= head.last_seq:
                return


def archive(store: str) -> Archive:
    return Archive(existing(store), tenant())


def tenant() -> str:
    return os.environ.get("NEXTSPEAKER_TENANT") or DEFAULT_TENANT


def configured_store(settings: Settings) -> str:
    written, folder = settings.server.store, settings.file.folder
    return (
        (written if is_url(written) else os.path.join(folder, written))
        if written
        else DEFAULT_STORE
    )


def existing(store: str) -> str:
    """A mistyped path should not leave an empty store behind."""
    if not (is_url(store) or (Path(store).exists() and Path(store).stat().st_size)):
        raise InvalidInputError(f"there is no store at {store}; check --store", "NO_STORE")
    return store


def source_flags(store: str, server: str = "") -> list[str]:
    """For a command that is printed to be copied."""
    if server:
        return ["--server", server]
    shown = "URL" if is_url(store) else store  # it may hold a password
    return ["--store", shown] if store != DEFAULT_STORE else []
