"""An open engine: putting its parts together, its chores, and taking them apart."""

import asyncio
from collections.abc import Sequence
from datetime import timedelta
from typing import TYPE_CHECKING, Self

from nextspeaker.authoring.config.schema import Config, TelemetryConfig
from nextspeaker.authoring.graph import Graph
from nextspeaker.base.background import Background
from nextspeaker.base.extras import needing
from nextspeaker.base.log import logger
from nextspeaker.conversation.state import Address
from nextspeaker.providers.directory import Providers
from nextspeaker.providers.model_caller import ModelCaller
from nextspeaker.runtime.catalog import Catalog
from nextspeaker.runtime.clock import now
from nextspeaker.runtime.dispatcher import Dispatcher
from nextspeaker.runtime.event_log import log_events
from nextspeaker.runtime.journal import Journal
from nextspeaker.runtime.parts import Parts
from nextspeaker.runtime.watch_hub import WatchHub
from nextspeaker.speakers.context import SpeakerServices
from nextspeaker.stores import open_store
from nextspeaker.stores.coordination import Ownership
from nextspeaker.telemetry.tracing import NoTracing, Tracing
from nextspeaker.tools.functions import Functions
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
        cls,
        location: str,
        graphs: Sequence[Graph],
        config: Config,
        config_folder: str,
        ownership: Ownership,
    ) -> Self:
        functions, providers = (
            Functions(config.functions, config_folder),
            Providers(config.providers),
        )
        tracing, metrics = _telemetry(config.telemetry if ownership.drives else TelemetryConfig())
        model_caller = ModelCaller(
            providers, tracing, metrics.first_token.observe if metrics else lambda _: None
        )
        toolbox = Toolbox(config.tools, functions)
        services = SpeakerServices(
            providers, model_caller, functions, toolbox, config.input_limits, tracing
        )
        store = await open_store(location, config.replica)
        try:
            catalog = Catalog(store, services, config, graphs)
            for graph in graphs if ownership.drives else ():
                catalog.load_code(graph)
            journal = Journal(store, catalog, ownership, tracing)
            runtime = cls(Parts(store, services, catalog, journal, WatchHub()), metrics)
            await runtime.dispatcher.start()
        except BaseException:
            await store.close()
            raise
        if ownership.recovers and (retention := config.retention):
            runtime._chores.repeat(lambda: runtime._expire(retention))
        return runtime

    async def drain(self, grace: float) -> None:
        await self._chores.stop()
        await self.dispatcher.stop(grace)

    async def close(self) -> None:
        parts = self.parts
        parts.hub.close()
        await parts.services.providers.close()
        await parts.services.toolbox.close()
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
