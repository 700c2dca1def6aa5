"""Finding what a command reads from: a store, or a server."""

from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from nextspeaker import Engine, InvalidInputError
from nextspeaker.conversation.state import DEFAULT_TENANT
from nextspeaker.runtime.archive import Archive
from nextspeaker.stores import is_url

if TYPE_CHECKING:
    from nextspeaker_service.client import Client

Source: TypeAlias = "Engine | Client"


def connect(store: str, server: str) -> Source:
    if server:
        from nextspeaker_service.client import Client

        return Client(server)
    return Engine(existing(store), drive=False)


def archive(store: str) -> Archive:
    return Archive(existing(store), DEFAULT_TENANT)


def existing(store: str) -> str:
    """A mistyped path should not leave an empty store behind."""
    if not (is_url(store) or (Path(store).exists() and Path(store).stat().st_size)):
        raise InvalidInputError(f"there is no store at {store}; check --store", "NO_STORE")
    return store
