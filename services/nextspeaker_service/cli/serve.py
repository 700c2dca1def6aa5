"""`nextspeaker serve`."""

import asyncio
import os
import signal

from nextspeaker import Engine, Graph, RefusedError
from nextspeaker.authoring.config.schema import load_config
from nextspeaker.base.log import logger
from nextspeaker.providers.directory import Providers
from nextspeaker_service.cli.check import load_graphs
from nextspeaker_service.cli.stores import configured_store
from nextspeaker_service.client import DEFAULT_ADDRESS
from nextspeaker_service.server import serving


async def serve_until_stopped(
    paths: list[str],
    store: str,
    listen: str,
    config: str | None,
    grace: float,
    *,
    http: str,
    open_to_all: bool,
) -> int:
    settings, folder = load_config(config)
    paths = paths or [os.path.join(folder, path) for path in settings.server.graphs]
    store, listen = store or configured_store(settings, folder), listen or settings.server.listen
    graphs = load_graphs(paths, config, settings.input_limits)
    providers = Providers(settings.providers)
    for graph in graphs:
        _warn_about(graph, providers)
    stop = stop_signal()
    engine = Engine(store, graphs=graphs, config=config, recover=True)
    async with serving(
        engine, listen or DEFAULT_ADDRESS, grace=grace, http=http, allow_unauthenticated=open_to_all
    ) as addresses:
        console = {"console": addresses.http} if addresses.http else {}
        logger().info(
            "serving", address=addresses.grpc, **console, graphs=[graph.name for graph in graphs]
        )
        await stop.wait()
        logger().info("stopping", grace=grace)
    return 0


def stop_signal() -> asyncio.Event:
    stop = asyncio.Event()

    def on_signal(number: int) -> None:
        if stop.is_set():
            os._exit(128 + number)  # safe at any instant: whatever was announced is stored
        stop.set()

    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, on_signal, number)
    return stop


def _warn_about(graph: Graph, providers: Providers) -> None:
    """A missing key does not stop the server, since its other graphs may need none."""
    for warning in graph.warnings:
        logger().warning("graph has a warning", graph=graph.name, problem=str(warning))
    try:
        providers.check_graph(graph)
    except RefusedError as error:
        if error.reason == "UNKNOWN_PROVIDER":
            raise
        logger().warning("graph cannot run", graph=graph.name, cause=str(error))
