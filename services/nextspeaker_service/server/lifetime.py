"""A whole server: the services, health, reflection and a graceful stop."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Any, NamedTuple

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from nextspeaker import Engine, UnavailableError
from nextspeaker.api.hosting import needing
from nextspeaker.api.hosting.serving import Background, Host, logger
from nextspeaker_service.access.gatekeeper import Gatekeeper
from nextspeaker_service.config.network import cannot_listen, free_endpoint, key_and_chain
from nextspeaker_service.config.schema import ServerConfig
from nextspeaker_service.doors.grpc.servicer import mount
from nextspeaker_service.server.exporters import exporting
from nextspeaker_service.wire.files import largest_with_attachments
from nextspeaker_service.wire.header_limits import MAX_HEADER_BYTES
from nextspeaker_service.wire.rpcs import SERVICES

_MOST_CALLS = 50_000
_HEALTH_SECONDS, _PING_SECONDS = 1, 5
# Far above the input limits, so that it is the engine that refuses, and names the limit.
_RECEIVE_FACTOR = 16
# Without pings, a watcher that has vanished keeps its place under `max_watchers`.
_KEEPALIVE = [
    ("grpc.keepalive_time_ms", 10_000),
    ("grpc.keepalive_timeout_ms", 20_000),
    ("grpc.http2.ping_timeout_ms", 20_000),
    ("grpc.http2.max_pings_without_data", 0),
]
# Calls wait in gRPC's core until Python takes them. By default it cancels some once 1,000 wait, and
# any that has waited 30 s. Python refuses those past _MOST_CALLS itself, with RESOURCE_EXHAUSTED.
_NEVER_CANCEL_WAITING_CALLS = [
    ("grpc.server.max_pending_requests", 2**30),
    ("grpc.server.max_pending_requests_hard_limit", 2**30),
    ("grpc.server_max_unrequested_time_in_server", 86_400),
]


class Addresses(NamedTuple):
    grpc: str
    http: str  # a URL, or ""


@asynccontextmanager
async def serving(
    engine: Engine,
    listen: str,
    *,
    grace: float = 0,
    http: str = "",
    allow_unauthenticated: bool = False,
) -> AsyncIterator[Addresses]:
    """Open the engine and serve it. Gives the addresses, with the ports that were really bound."""
    gatekeeper = Gatekeeper(host := Host(engine))
    config, limits, endpoint = gatekeeper.config, host.limits, free_endpoint(listen)
    tls, folder = config.server.tls, host.config_file.folder
    http = http or config.server.http
    for address in filter(None, (listen, http)):
        _check_exposure(address, config, allow_unauthenticated)
    largest = _RECEIVE_FACTOR * max(limits.message_bytes, limits.graph_bytes, 2**20)
    largest = max(largest, largest_with_attachments(limits, in_json=False))
    server = grpc.aio.server(
        maximum_concurrent_rpcs=_MOST_CALLS,  # which also bounds what is queued for the store
        options=[
            ("grpc.so_reuseport", 0),  # or a second server would silently share the port
            ("grpc.http2.min_ping_interval_without_data_ms", 5000),  # clients ping idle streams
            *_KEEPALIVE,
            *_NEVER_CANCEL_WAITING_CALLS,
            ("grpc.max_metadata_size", MAX_HEADER_BYTES),
            ("grpc.absolute_max_metadata_size", MAX_HEADER_BYTES),
            ("grpc.max_receive_message_length", min(largest, 2**31 - 1)),
        ],
    )
    mount(server, gatekeeper)
    names = [service.full_name for service in SERVICES]
    checks = health.aio.HealthServicer()
    health_pb2_grpc.add_HealthServicer_to_server(checks, server)
    reflection.enable_server_reflection(
        [*names, health.SERVICE_NAME, reflection.SERVICE_NAME], server
    )
    try:
        if tls:
            credentials = grpc.ssl_server_credentials([key_and_chain(tls, folder)])
            port = server.add_secure_port(listen, credentials)
        else:
            port = server.add_insecure_port(listen)
    except RuntimeError:
        raise cannot_listen(listen, "the address cannot be bound") from None
    async with engine, exporting(host), AsyncExitStack() as stack:
        gatekeeper.start()
        url = ""
        if http:
            with needing("console", "--http"):
                from nextspeaker_service.doors.serving import serving_http
            url = await stack.enter_async_context(serving_http(gatekeeper, host, http))
        await _report_health(engine, checks, names)
        monitor = Background()
        monitor.repeat(lambda: _report_health(engine, checks, names, after=_HEALTH_SECONDS))
        await server.start()
        try:
            yield Addresses(f"{endpoint.host}:{port}", url)
        finally:
            await monitor.stop()
            await checks.enter_graceful_shutdown()
            # New calls are refused at once; open streams see the last turns, then UNAVAILABLE.
            await asyncio.gather(server.stop(grace + 1), engine.close(grace=grace))


def _check_exposure(address: str, config: ServerConfig, allow_unauthenticated: bool) -> None:
    if free_endpoint(address).is_loopback:
        return
    if not (config.auth.is_on or allow_unauthenticated):
        cause = "anyone could use it; set `auth` in the config, or pass --allow-unauthenticated"
        raise cannot_listen(address, cause)
    if not config.server.tls:
        logger().warning("no TLS: tokens and text are readable unless a proxy in front has it")


async def _report_health(
    engine: Engine, checks: health.aio.HealthServicer, names: list[str], after: float = 0
) -> None:
    await asyncio.sleep(after)
    status: Any
    try:
        async with asyncio.timeout(_PING_SECONDS):
            await engine.ping()
        status = health_pb2.HealthCheckResponse.SERVING
    except (UnavailableError, TimeoutError):
        status = health_pb2.HealthCheckResponse.NOT_SERVING
    for name in ("", *names):
        await checks.set(name, status)
