"""Commands for API keys."""

from typing import Annotated

import typer
from typer import Argument, Option

from nextspeaker_service.cli.commands.common import Config, Store, run_async

app = typer.Typer(name="keys", help="Make, list and revoke API keys.", no_args_is_help=True)


@app.command()
def create(
    tenant: Annotated[str, Option(metavar="NAME", envvar="NEXTSPEAKER_TENANT")] = "default",
    name: Annotated[str, Option(help="What it is for.")] = "",
    admin: Annotated[
        bool, Option("--admin", help="Allow PutGraph, deleting and the operator's view.")
    ] = False,
    store: Store = "",
    config: Config = None,
) -> None:
    """Print a new key for a back end."""
    from nextspeaker_service.cli import keys

    run_async(lambda: keys.create(store, config, tenant, name, admin=admin))


@app.command("list")
def list_(store: Store = "", config: Config = None) -> None:
    """List the keys of every tenant."""
    from nextspeaker_service.cli import keys

    run_async(lambda: keys.list_all(store, config))


@app.command()
def revoke(
    key_id: Annotated[str, Argument(metavar="ID")], store: Store = "", config: Config = None
) -> None:
    """Make a key useless, within a few seconds."""
    from nextspeaker_service.cli import keys

    run_async(lambda: keys.revoke(store, config, key_id))
