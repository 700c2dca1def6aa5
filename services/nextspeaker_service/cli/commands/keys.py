"""Commands for API keys."""

import sys
from typing import Annotated

import typer
from typer import Argument, Option

from nextspeaker import NotFoundError
from nextspeaker.api.hosting.archive import Archive
from nextspeaker.api.hosting.serving import arguments
from nextspeaker_service.access.keys import new_key
from nextspeaker_service.cli.flags import ConfigFlag, StoreFlag
from nextspeaker_service.cli.process import command
from nextspeaker_service.cli.settings import Settings
from nextspeaker_service.cli.sources import configured_store, existing
from nextspeaker_service.cli.terminal.tables import table

app = typer.Typer(name="keys", help="Make, list and revoke API keys.", no_args_is_help=True)


@app.command()
@command
async def create(
    tenant: Annotated[str, Option(metavar="NAME", envvar="NEXTSPEAKER_TENANT")] = "default",
    name: Annotated[str, Option(help="What it is for.")] = "",
    admin: Annotated[
        bool, Option("--admin", help="Allow PutGraph, deleting, erasing and the operator's view.")
    ] = False,
    store: StoreFlag = "",
    config: ConfigFlag = None,
) -> int:
    """Print a new key for a back end."""
    tenant, name = (
        arguments.identifier("tenant", tenant),
        arguments.identifier("name", name, optional=True),
    )
    secret, key = new_key(tenant, name, admin=admin)
    async with _opened(store, config, must_exist=False) as opened:
        await opened.add_key(key)
    print(secret)
    advice = "A server asks for keys when its config has `auth: {api_keys: true}`."
    print(f"Made key {key.id}. It is not stored, so keep it now. {advice}", file=sys.stderr)
    return 0


@app.command("list")
@command
async def list_(store: StoreFlag = "", config: ConfigFlag = None) -> int:
    """List the keys of every tenant."""
    async with _opened(store, config) as opened:
        keys = await opened.keys()
    rows = [(key.id, key.tenant, "admin" if key.admin else "back end", key.name) for key in keys]
    print(table([("ID", "TENANT", "SCOPE", "NAME"), *rows]) if rows else "No keys.")
    return 0


@app.command()
@command
async def revoke(
    key_id: Annotated[str, Argument(metavar="ID")], store: StoreFlag = "", config: ConfigFlag = None
) -> int:
    """Make a key useless, within a few seconds."""
    async with _opened(store, config) as opened:
        if not await opened.remove_key(arguments.identifier("id", key_id)):
            raise NotFoundError("there is no key with that id; see `keys list`", "KEY_NOT_FOUND")
    return 0


def _opened(store: str, config: str | None, *, must_exist: bool = True) -> Archive:
    location = store or configured_store(Settings(config))
    return Archive(existing(location) if must_exist else location)
