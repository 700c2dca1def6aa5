"""`nextspeaker serve`."""

import asyncio
import gc
import os
import signal
from contextlib import AsyncExitStack
from functools import partial
from typing import Annotated

import typer
from typer import Option

from nextspeaker import Engine, InvalidInputError
from nextspeaker.api.hosting.serving import Host, logger
from nextspeaker_service.cli.event_loop import run_on_loop
from nextspeaker_service.cli.flags import ConfigFlag, LogLevel, Logs, StoreFlag
from nextspeaker_service.cli.logs import configure_logs
from nextspeaker_service.cli.process import command
from nextspeaker_service.cli.settings import Settings
from nextspeaker_service.cli.sources import configured_store
from nextspeaker_service.client.client import DEFAULT_ADDRESS
from nextspeaker_service.config.open_files import raise_open_file_limit
from nextspeaker_service.server.graph_warnings import warn_about
from nextspeaker_service.server.lifetime import serving

_STOP_SIGNALS = ("SIGINT", "SIGTERM", "SIGBREAK")  # only Windows has the last

app = typer.Typer()


@app.command()
@command
def serve(
    graphs: Annotated[
        list[str] | None, Option(metavar="DIR", help="A folder of graph files, or one. Repeatable.")
    ] = None,
    store: StoreFlag = "",
    listen: Annotated[
        str, Option(metavar="HOST:PORT", help=f"By default, {DEFAULT_ADDRESS}.")
    ] = "",
    http: Annotated[str, Option(metavar="HOST:PORT", help="Also serve HTTP and the console.")] = "",
    open_to_all: Annotated[
        bool, Option("--allow-unauthenticated", help="Listen beyond loopback with no `auth`.")
    ] = False,
    config: ConfigFlag = None,
    reload: Annotated[
        bool, Option("--reload", help="Load graph files again when they are edited.")
    ] = False,
    grace: Annotated[
        float, Option(min=0, metavar="SECONDS", help="How long turns may take to finish on a stop.")
    ] = 10,
    log_level: Logs = LogLevel.INFO,
) -> int:
    """Serve graphs over gRPC.

    It carries on with whatever was running in the store. Its flags win over the config.
    """
    configure_logs(log_level or LogLevel.INFO)
    settings = Settings(config)
    paths = graphs or settings.served_paths
    if reload and not paths:
        message = "--reload has no graph files to follow; give --graphs DIR"
        raise InvalidInputError(message, "BAD_FLAGS")
    files = settings.graph_files(paths)
    served = settings.load_graphs(files)
    store = store or configured_store(settings)
    engine = Engine(store, graphs=served, config=settings.file, recover=True)
    for graph in served:
        warn_about(graph, Host(engine))
    listen = listen or settings.server.listen or DEFAULT_ADDRESS
    raise_open_file_limit()

    async def until_stopped() -> int:
        stop = stop_signal()
        async with AsyncExitStack() as stack:
            addresses = await stack.enter_async_context(
                serving(engine, listen, grace=grace, http=http, allow_unauthenticated=open_to_all)
            )
            if reload:
                from nextspeaker_service.server.reloading import Reloader

                loaded = dict(zip(files, served, strict=True))
                await stack.enter_async_context(
                    Reloader(Host(engine), partial(settings.graph_files, paths), loaded)
                )
            console = {"console": addresses.http} if addresses.http else {}
            names = [graph.name for graph in served]
            gc.freeze()  # or every full collection would walk all that was imported
            logger().info("serving", address=addresses.grpc, **console, graphs=names)
            await stop.wait()
            logger().info("stopping", grace=grace)
        return 0

    return run_on_loop(until_stopped(), store, fastest=True)


def stop_signal() -> asyncio.Event:
    """Set by the first request to stop. A second ends the process."""
    stop, loop = asyncio.Event(), asyncio.get_running_loop()

    def on_signal(number: int) -> None:
        if stop.is_set():
            os._exit(128 + number)  # safe at any instant: whatever was announced is stored
        stop.set()

    for number in (getattr(signal, name) for name in _STOP_SIGNALS if hasattr(signal, name)):
        try:
            loop.add_signal_handler(number, on_signal, number)
        except NotImplementedError:  # on Windows
            signal.signal(number, lambda it, _: loop.call_soon_threadsafe(on_signal, it))
    return stop
