"""Where logs are kept."""

import asyncio
import importlib

from nextspeaker.authoring.config.schema import ReplicaConfig
from nextspeaker.base.extras import needing
from nextspeaker.errors import InvalidInputError
from nextspeaker.stores.protocol import Store
from nextspeaker.stores.sqlite.store import SqliteStore

__all__ = ["Store", "is_url", "open_store"]


def is_url(location: str) -> bool:
    return "://" in location


async def open_store(location: str, config: ReplicaConfig | None = None) -> Store:
    if not is_url(location):
        return await SqliteStore.open(location)
    if not location.startswith(("postgresql://", "postgres://")):
        message = "a store is a SQLite file's path, or a URL that starts with postgresql://"
        raise InvalidInputError(message, "UNUSABLE_STORE")
    with needing("postgres", "PostgreSQL"):
        module = await asyncio.to_thread(importlib.import_module, f"{__name__}.postgres.store")
    store: Store = await module.PostgresStore.open(location, config or ReplicaConfig())
    return store
