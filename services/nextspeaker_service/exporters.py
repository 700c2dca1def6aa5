"""Where a server's metrics and spans go."""

import asyncio
import os
from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager

from nextspeaker import Engine
from nextspeaker.api.engine import runtime_of, settings_of
from nextspeaker.base.background import Background
from nextspeaker.base.extras import needing
from nextspeaker.base.log import logger
from nextspeaker.runtime.clock import now
from nextspeaker_service.network import free_endpoint

_CENSUS_SECONDS = 2


@asynccontextmanager
async def exporting(engine: Engine) -> AsyncIterator[None]:
    config = settings_of(engine)[0].telemetry
    async with AsyncExitStack() as stack:
        if config.traces:
            stack.enter_context(_sending_spans())
        if config.metrics:
            await stack.enter_async_context(_serving_metrics(engine, config.metrics))
        yield


@asynccontextmanager
async def _serving_metrics(engine: Engine, listen: str) -> AsyncIterator[None]:
    from prometheus_client import start_http_server

    runtime, endpoint = runtime_of(engine), free_endpoint(listen)
    assert runtime.metrics is not None
    metrics, chores = runtime.metrics, Background()

    async def take_census() -> None:
        metrics.record(await runtime.parts.store.census(now()))
        await asyncio.sleep(_CENSUS_SECONDS)

    server, _ = start_http_server(endpoint.port, endpoint.bare_host, metrics.registry)
    logger().info("metrics", url=f"http://{endpoint.host}:{server.server_port}/metrics")
    chores.repeat(take_census)
    try:
        yield
    finally:
        await chores.stop()
        await asyncio.to_thread(server.shutdown)
        server.server_close()


@contextmanager
def _sending_spans() -> Iterator[None]:
    """Over OTLP and HTTP, as the standard OTEL_ variables say."""
    with needing("otel", "Telemetry"):
        from opentelemetry import trace
        from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
        from opentelemetry.sdk.trace import TracerProvider
        from opentelemetry.sdk.trace.export import BatchSpanProcessor

    os.environ.setdefault("OTEL_SERVICE_NAME", "nextspeaker")
    provider = TracerProvider()
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    trace.set_tracer_provider(provider)
    try:
        yield
    finally:
        provider.shutdown()
