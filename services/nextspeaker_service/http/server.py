"""Running the HTTP side beside the gRPC server, on the same loop."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path

import uvicorn

from nextspeaker.authoring.config.schema import Config
from nextspeaker_service.access.gate import Gate
from nextspeaker_service.http.app import application
from nextspeaker_service.network import free_endpoint

_MOST_CONNECTIONS = 20_000


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # `serve` has its own handlers


@asynccontextmanager
async def serving_http(gate: Gate, listen: str, config: Config, folder: str) -> AsyncIterator[str]:
    """Gives the console's URL."""
    endpoint, tls = free_endpoint(listen), config.server.tls
    settings = uvicorn.Config(
        application(gate, config, endpoint.host),
        lifespan="off",
        ws="none",
        log_config=None,
        access_log=False,
        server_header=False,
        limit_concurrency=_MOST_CONNECTIONS,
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
