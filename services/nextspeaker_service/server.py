"""A whole server: the services, health, reflection and a graceful stop."""

import asyncio
import os
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from nextspeaker import Engine, InvalidInputError, UnavailableError
from nextspeaker.background import Background
from nextspeaker.input_limits import InputLimits
from nextspeaker.text import quoted
from nextspeaker_service.rpcs import SERVICES
from nextspeaker_service.servicer import add_to_server

_HIGHEST_PORT = 65_535
_HEALTH_SECONDS, _PING_SECONDS = 1, 5
# Far above the input limits, so that it is the engine that refuses, and names the limit.
_RECEIVE_FACTOR = 16


@asynccontextmanager
async def serving(
    engine: Engine, listen: str, limits: InputLimits, *, grace: float = 0
) -> AsyncIterator[str]:
    """Open the engine and serve it. Gives the address, with the port that was really bound."""
    host = _checked_host(listen)
    largest = _RECEIVE_FACTOR * max(limits.message_bytes, limits.graph_bytes, 2**20)
    server = grpc.aio.server(
        options=[
            ("grpc.so_reuseport", 0),  # or a second server would silently share the port
            ("grpc.http2.min_ping_interval_without_data_ms", 5000),  # clients ping idle streams
            ("grpc.max_receive_message_length", min(largest, 2**31 - 1)),
        ]
    )
    add_to_server(server, engine)
    names = [service.full_name for service in SERVICES]
    checks = health.aio.HealthServicer()
    health_pb2_grpc.add_HealthServicer_to_server(checks, server)
    reflection.enable_server_reflection(
        [*names, health.SERVICE_NAME, reflection.SERVICE_NAME], server
    )
    try:
        port = server.add_insecure_port(listen)
    except RuntimeError:
        raise _cannot_listen(listen, "the address cannot be bound") from None
    async with engine:
        await _report_health(engine, checks, names)
        monitor = Background()
        monitor.repeat(lambda: _report_health(engine, checks, names, after=_HEALTH_SECONDS))
        await server.start()
        try:
            yield f"{host}:{port}"
        finally:
            await monitor.stop()
            await checks.enter_graceful_shutdown()
            # New calls are refused at once; open streams see the last turns, then UNAVAILABLE.
            await asyncio.gather(server.stop(grace + 1), engine.close(grace=grace))


async def _report_health(
    engine: Engine, checks: health.aio.HealthServicer, names: list[str], after: float = 0
) -> None:
    await asyncio.sleep(after)
    status: Any
    try:
        await asyncio.wait_for(engine.ping(), _PING_SECONDS)
        status = health_pb2.HealthCheckResponse.SERVING
    except (UnavailableError, TimeoutError):
        status = health_pb2.HealthCheckResponse.NOT_SERVING
    for name in ("", *names):
        await checks.set(name, status)


def _checked_host(listen: str) -> str:
    """gRPC says only that it failed to bind, so the address is tried here first."""
    host, _, port = listen.rpartition(":")
    if not host or not port.isdecimal() or int(port) > _HIGHEST_PORT:
        raise _cannot_listen(listen, "write HOST:PORT, such as 127.0.0.1:50051")
    family = socket.AF_INET6 if host.startswith("[") else socket.AF_INET
    try:
        socket.create_server((host.strip("[]"), int(port)), family=family).close()
    except (OSError, ValueError, TypeError) as error:
        number = getattr(error, "errno", None) or 0
        cause = os.strerror(number).lower() if number > 0 else "the host is unknown"
        raise _cannot_listen(listen, cause) from None
    return host


def _cannot_listen(listen: str, cause: str) -> InvalidInputError:
    return InvalidInputError(f"cannot listen on {quoted(listen)}: {cause}", "CANNOT_LISTEN")
