"""Running the HTTP side beside the gRPC server, on the same loop."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path

import uvicorn

from nextspeaker.api.hosting.serving import Host
from nextspeaker_service.access.gatekeeper import Gatekeeper
from nextspeaker_service.config.network import free_endpoint
from nextspeaker_service.config.open_files import open_file_limit
from nextspeaker_service.doors.routes import application
from nextspeaker_service.wire.header_limits import MAX_HEADER_BYTES

_MOST_CONNECTIONS = 20_000


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # `serve` has its own handlers


@asynccontextmanager
async def serving_http(gatekeeper: Gatekeeper, host: Host, listen: str) -> AsyncIterator[str]:
    """Gives the console's URL."""
    endpoint, tls, folder = (
        free_endpoint(listen),
        gatekeeper.config.server.tls,
        host.config_file.folder,
    )
    settings = uvicorn.Config(
        application(gatekeeper, host.limits, endpoint.host),
        lifespan="off",
        ws="none",
        log_config=None,
        access_log=False,
        server_header=False,
        # The other files are left for the store, for models and for gRPC.
        limit_concurrency=min(_MOST_CONNECTIONS, open_file_limit() * 3 // 4),
        backlog=_MOST_CONNECTIONS,  # which the system cuts to its own limit
        h11_max_incomplete_event_size=MAX_HEADER_BYTES,
        timeout_graceful_shutdown=1,
        ssl_certfile=Path(folder, tls.cert_file) if tls else None,
        ssl_keyfile=Path(folder, tls.key_file) if tls else None,
    )
    with endpoint.listen() as listener:
        url = f"http{'s' if tls else ''}://{endpoint.host}:{listener.getsockname()[1]}"
        running = asyncio.create_task((server := _Server(settings)).serve([listener]))
        try:
            yield url
        finally:
            server.should_exit = True
            await running
