"""An open engine: putting its parts together, its chores, and taking them apart."""

import asyncio
from collections.abc import Sequence
from datetime import timedelta
from typing import Self

from nextspeaker.background import Background
from nextspeaker.code import Functions
from nextspeaker.config import Config
from nextspeaker.conversation.state import Address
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
from nextspeaker.tools.toolbox import Toolbox

_EXPIRE_AT_ONCE = 100
_EXPIRE_SECONDS = 60


class Runtime:
    def __init__(self, parts: Parts) -> None:
        self.parts = parts
        self.dispatcher = Dispatcher(parts)
        self._chores = Background()
        listeners = (parts.catalog.notice, parts.hub.announce, self.dispatcher.notice, log_events)
        parts.journal.listeners += listeners

    @classmethod
    async def open(
        cls, location: str, graphs: Sequence[Graph], config: Config, config_folder: str, duty: Duty
    ) -> Self:
        functions, providers = (
            Functions(config.functions, config_folder),
            Providers(config.providers),
        )
        toolbox = Toolbox(config.tools, functions)
        resources = Resources(providers, Asker(providers), functions, toolbox, config.input_limits)
        store = await open_store(location, config.replica)
        try:
            catalog = Catalog(store, resources, graphs)
            for graph in graphs if duty.drives else ():
                catalog.load_code(graph)
            runtime = cls(Parts(store, resources, catalog, Journal(store, catalog, duty), Hub()))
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
