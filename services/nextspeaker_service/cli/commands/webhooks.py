"""`nextspeaker webhooks`."""

import json
from datetime import UTC, datetime, timedelta
from typing import Annotated, NamedTuple

import typer
from typer import Argument, Option

from nextspeaker import InvalidInputError, NotFoundError
from nextspeaker.api.hosting import counted, listed, printable, quoted
from nextspeaker.api.hosting.archive import Archive, Receiver
from nextspeaker.api.hosting.serving import arguments
from nextspeaker_service.cli.flags import ConfigFlag, JsonFlag, StoreFlag
from nextspeaker_service.cli.process import command
from nextspeaker_service.cli.settings import Settings
from nextspeaker_service.cli.sources import configured_store, existing
from nextspeaker_service.cli.terminal.tables import local_time, table

_HEADINGS = ("RECEIVER", "TENANT", "CURSOR", "OWED", "LAG", "LAST ERROR")

app = typer.Typer()


class _Standing(NamedTuple):
    receiver: str
    tenant: str
    cursor: str  # it has had everything up to here
    owed: int
    lag_seconds: float
    last_error: str
    last_error_time: datetime | None


@app.command()
@command
async def webhooks(
    receiver: Annotated[str, Argument(help="Only the one with this name or URL.")] = "",
    resend_after: Annotated[
        str, Option(metavar="CURSOR", help="Send the changes after this one again; 0 for all.")
    ] = "",
    tenant: Annotated[
        str, Option(metavar="NAME", envvar="NEXTSPEAKER_TENANT", help="Only this tenant's.")
    ] = "",
    store: StoreFlag = "",
    config: ConfigFlag = None,
    as_json: JsonFlag = False,
) -> int:
    """Show each receiver's lag and last error, or send it changes again.

    With a config, receivers that are no longer in it are left out.
    """
    settings, position = Settings(config), arguments.feed_position(resend_after)
    async with Archive(existing(store or configured_store(settings))) as archive:
        known = [
            it
            for it in await archive.receivers.all()
            if tenant in ("", it.tenant)
            and (not config or (it.tenant, it.name) in settings.receivers)
        ]
        chosen = [it for it in known if receiver in ("", it.name)]
        if receiver and not chosen:
            names = listed(it.name for it in known) or "none"
            message = f"there is no receiver {quoted(receiver)}; the store has: {names}"
            raise NotFoundError(message, "RECEIVER_NOT_FOUND")
        if position is not None:
            await _resend(archive, chosen, position)
            return 0
        standings = [await _standing(archive, it) for it in chosen]
    if as_json:
        for standing in standings:
            print(json.dumps(standing._asdict(), default=datetime.isoformat))
    elif standings:
        print(table([_HEADINGS, *map(_row, standings)]))
    else:
        print("No receivers. One appears when a server starts with `webhooks` in its config.")
    return 0


async def _resend(archive: Archive, chosen: list[Receiver], position: int) -> None:
    if len(chosen) != 1:
        names = listed(f"{it.name} ({it.tenant})" for it in chosen) or "none"
        message = f"say which one receiver, by its name and --tenant; the store has: {names}"
        raise InvalidInputError(message, "BAD_FLAGS")
    count = await archive.receivers.rewind(chosen[0], position)
    print(printable(f"A server will now send {counted(count, 'change')} to {chosen[0].name}."))


async def _standing(archive: Archive, receiver: Receiver) -> _Standing:
    lag = await archive.receivers.lag(receiver, datetime.now(UTC))
    return _Standing(
        receiver.name,
        receiver.tenant,
        str(receiver.delivered_through),
        await archive.receivers.count_owed(receiver),
        lag,
        receiver.error,
        receiver.error_time,
    )


def _row(it: _Standing) -> tuple[object, ...]:
    error = f"{local_time(it.last_error_time)} {it.last_error}" if it.last_error_time else ""
    lag = timedelta(seconds=round(it.lag_seconds))
    return it.receiver, it.tenant, it.cursor, f"{it.owed:,}", lag, error
