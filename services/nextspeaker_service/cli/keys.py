"""`nextspeaker keys`."""

import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from nextspeaker import NotFoundError
from nextspeaker.api.arguments import identifier
from nextspeaker.authoring.config.schema import load_config
from nextspeaker.stores import Store, open_store
from nextspeaker_service.access.keys import new_key
from nextspeaker_service.cli.stores import configured_store, existing
from nextspeaker_service.cli.tables import table


async def create(store: str, config: str | None, tenant: str, name: str, *, admin: bool) -> int:
    tenant, name = identifier("tenant", tenant), identifier("name", name, optional=True)
    secret, key = new_key(tenant, name, admin=admin)
    async with _opened(store, config, must_exist=False) as opened:
        await opened.add_key(key)
    print(secret)
    advice = "A server asks for keys when its config has `auth: {api_keys: true}`."
    print(f"Made key {key.id}. It is not stored, so keep it now. {advice}", file=sys.stderr)
    return 0


async def list_all(store: str, config: str | None) -> int:
    async with _opened(store, config) as opened:
        keys = await opened.keys()
    rows = [(key.id, key.tenant, "admin" if key.admin else "back end", key.name) for key in keys]
    print(table([("ID", "TENANT", "SCOPE", "NAME"), *rows]) if rows else "No keys.")
    return 0


async def revoke(store: str, config: str | None, key_id: str) -> int:
    async with _opened(store, config) as opened:
        if not await opened.remove_key(identifier("id", key_id)):
            raise NotFoundError("there is no key with that id; see `keys list`", "KEY_NOT_FOUND")
    return 0


@asynccontextmanager
async def _opened(
    store: str, config: str | None, *, must_exist: bool = True
) -> AsyncIterator[Store]:
    location = store or configured_store(*load_config(config))
    opened = await open_store(existing(location) if must_exist else location)
    try:
        yield opened
    finally:
        await opened.close()
