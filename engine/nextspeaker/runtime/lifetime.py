"""An open engine: putting its parts together, its chores, and taking them apart."""

import asyncio
from collections.abc import Sequence
from datetime import timedelta
from typing import TYPE_CHECKING, Self

from nextspeaker.background import Background
from nextspeaker.code import Functions
from nextspeaker.config import Config, TelemetryConfig
from nextspeaker.conversation.state import Address
from nextspeaker.extras import needing
from nextspeaker.graph.graph import Graph
from nextspeaker.log import logger
from nextspeaker.providers.asker import Asker
from nextspeaker.providers.directory import Providers
from nextspeaker.runtime.catalog import Catalog
from nextspeaker.runtime.dispatcher import Dispatcher
from nextspeaker.runtime.event_log import log_events
from nextspeaker.runtime.hub import Hub
from nextspeaker.runtime.journal import Journal, now
from nextspeaker.runtime.parts import Parts
from nextspeaker.speakers.floor import Resources
from nextspeaker.stores import open_store
from nextspeaker.stores.link import Duty
from nextspeaker.telemetry.tracing import NoTracing, Tracing
from nextspeaker.tools.toolbox import Toolbox

if TYPE_CHECKING:
    from nextspeaker.telemetry.metrics import Metrics

_EXPIRE_AT_ONCE = 100
_EXPIRE_SECONDS = 60


class Runtime:
    def __init__(self, parts: Parts, metrics: "Metrics | None") -> None:
        self.metrics = metrics
        self.parts = parts
        self.dispatcher = Dispatcher(parts)
        self._chores = Background()
        listeners = (parts.catalog.notice, parts.hub.announce, self.dispatcher.notice, log_events)
        parts.journal.listeners += [*listeners, *([metrics.count] if metrics else [])]

    @classmethod
    async def open(
        cls, location: str, graphs: Sequence[Graph], config: Config, config_folder: str, duty: Duty
    ) -> Self:
        functions, providers = (
            Functions(config.functions, config_folder),
            Providers(config.providers),
        )
        tracing, metrics = _telemetry(config.telemetry if duty.drives else TelemetryConfig())
        asker = Asker(
            providers, tracing, metrics.first_token.observe if metrics else lambda _: None
        )
        toolbox = Toolbox(config.tools, functions)
        resources = Resources(providers, asker, functions, toolbox, config.input_limits, tracing)
        store = await open_store(location, config.replica)
        try:
            catalog = Catalog(store, resources, config, graphs)
            for graph in graphs if duty.drives else ():
                catalog.load_code(graph)
            journal = Journal(store, catalog, duty, tracing)
            runtime = cls(Parts(store, resources, catalog, journal, Hub()), metrics)
            await runtime.dispatcher.start()
        except BaseException:
            await store.close()
            raise
        if duty.recovers and (retention := config.retention):
            runtime._chores.repeat(lambda: runtime._expire(retention))
        return runtime

    async def drain(self, grace: float) -> None:
        await self._chores.stop()
        await self.dispatcher.stop(grace)

    async def close(self) -> None:
        parts = self.parts
        parts.hub.close()
        await parts.resources.providers.close()
        await parts.resources.toolbox.close()
        await parts.store.close()

    async def delete(self, address: Address) -> None:
        for gone in await self.parts.store.delete(address):
            self.dispatcher.forget(gone)
            self.parts.catalog.forget(gone)
            self.parts.hub.announce_deletion(gone)

    async def _expire(self, retention: float) -> None:
        cutoff = now() - timedelta(seconds=retention)
        for address in (old := await self.parts.store.ended_before(cutoff, _EXPIRE_AT_ONCE)):
            await self.delete(address)
            logger().info("expired", conversation=address.id)
        if len(old) < _EXPIRE_AT_ONCE:
            await asyncio.sleep(min(retention, _EXPIRE_SECONDS))


def _telemetry(config: TelemetryConfig) -> tuple[NoTracing, "Metrics | None"]:
    with needing("otel", "Telemetry"):
        tracing = Tracing() if config.traces else NoTracing()
        if not config.metrics:
            return tracing, None
        from nextspeaker.telemetry.metrics import Metrics

        return tracing, Metrics()
