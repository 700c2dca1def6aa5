"""Where a server's metrics and spans go."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from time import monotonic

from nextspeaker.api.hosting import needing
from nextspeaker.api.hosting.serving import Background, Host, logger
from nextspeaker_service.config.network import free_endpoint

_CENSUS_SECONDS = 2
_LONGEST_REST = 30
_REST_FOR_EACH_SECOND = 50  # counting takes longer as the store grows, and must stay a small load


@asynccontextmanager
async def exporting(host: Host) -> AsyncIterator[None]:
    config = host.telemetry
    async with AsyncExitStack() as stack:
        if config.traces:
            stack.enter_context(_sending_spans())
        if config.metrics:
            await stack.enter_async_context(_serving_metrics(host, config.metrics))
        yield


@asynccontextmanager
async def _serving_metrics(host: Host, listen: str) -> AsyncIterator[None]:
    from prometheus_client import start_http_server

    endpoint, chores = free_endpoint(listen), Background()

    async def take_census() -> None:
        start = monotonic()
        await host.update_gauges()
        rest = (monotonic() - start) * _REST_FOR_EACH_SECOND
        await asyncio.sleep(min(max(rest, _CENSUS_SECONDS), _LONGEST_REST))

    server, _ = start_http_server(endpoint.port, endpoint.bare_host, host.metrics)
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
        from opentelemetry.sdk.resources import SERVICE_NAME, Resource
        from opentelemetry.sdk.trace import TracerProvider
        from opentelemetry.sdk.trace.export import BatchSpanProcessor

    resource = Resource.create()
    if str(resource.attributes[SERVICE_NAME]).partition(":")[0] == "unknown_service":
        resource = resource.merge(Resource({SERVICE_NAME: "nextspeaker"}))
    provider = TracerProvider(resource=resource)
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    trace.set_tracer_provider(provider)
    try:
        yield
    finally:
        provider.shutdown()
