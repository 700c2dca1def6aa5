"""An open engine: putting its parts together, its chores, and taking them apart."""

import asyncio
from collections.abc import Mapping, Sequence
from datetime import timedelta
from time import monotonic
from typing import TYPE_CHECKING

from nextspeaker.authoring.compiled import CompiledGraph
from nextspeaker.authoring.config.schema import Config, TelemetryConfig
from nextspeaker.base.background import Background
from nextspeaker.base.log import logger
from nextspeaker.conversation.child_ids import root_id
from nextspeaker.conversation.state import Address, State
from nextspeaker.errors import NewerFormatError, NotFoundError
from nextspeaker.knowledge.knowledge_base import KnowledgeBase
from nextspeaker.providers.directory import Providers
from nextspeaker.runtime.activation import Activation
from nextspeaker.runtime.assembly import embedder_for, speaker_services, telemetry_for
from nextspeaker.runtime.bindings import BindingsFinder
from nextspeaker.runtime.catalog import Catalog
from nextspeaker.runtime.clock import now
from nextspeaker.runtime.dispatcher import Dispatcher
from nextspeaker.runtime.event_log import log_events
from nextspeaker.runtime.feed_hub import FeedHub
from nextspeaker.runtime.journal import Journal
from nextspeaker.runtime.large_calls import LargeCalls
from nextspeaker.runtime.open_steps import OpenSteps
from nextspeaker.runtime.pacing import Pacing
from nextspeaker.runtime.watch_hub import WatchHub
from nextspeaker.search.hearing import Room
from nextspeaker.stores import Store
from nextspeaker.stores.coordination import Ownership
from nextspeaker.stores.records import ConversationQuery

if TYPE_CHECKING:
    from nextspeaker.runtime.webhooks.senders import WebhookSenders

_EXPIRE_AT_ONCE = 100
_EXPIRE_SECONDS = 60
_ERASE_AT_ONCE = 100


class Runtime:
    def __init__(
        self,
        store: Store,
        graphs: Sequence[CompiledGraph],
        config: Config,
        config_folder: str,
        ownership: Ownership,
    ) -> None:
        telemetry = config.telemetry if ownership.drives else TelemetryConfig()
        tracing, self.metrics = telemetry_for(telemetry)
        self.store = store
        self.ownership = ownership
        providers = Providers(config.providers)
        embedder = embedder_for(config, config_folder, providers)
        self.knowledge = KnowledgeBase(store.index, embedder, self._room_of, config)
        self.services = speaker_services(
            config, config_folder, providers, self.knowledge, tracing, self.metrics
        )
        self.catalog = Catalog(store, config, graphs)
        self.bindings = BindingsFinder(store, self.catalog)
        self.pacing = Pacing()
        self.hub = WatchHub(self.pacing)
        self._open_steps = OpenSteps(self.hub)
        self.journal = Journal(store, self.catalog, ownership, tracing, self._open_steps)
        self.dispatcher = Dispatcher(store, self.journal, self.hub, ownership, self._activate)
        self.feed = FeedHub(store)
        self.large_calls = LargeCalls()
        self.webhooks = self._webhook_senders(config) if ownership.drives else None
        self._config = config
        self.chores = Background()
        self.journal.listeners += [
            self.bindings.on_commit,
            self.hub.announce,
            self.feed.on_commit,
            self.dispatcher.on_commit,
            self.knowledge.on_commit,
            log_events,
            *([self.metrics.count] if self.metrics else []),
        ]

    async def start(self) -> None:
        for graph in self.catalog.served.values() if self.ownership.drives else ():
            self.services.load_code(graph)
        await self.knowledge.open()
        if self.webhooks:
            await self.webhooks.enrol()
        await self.dispatcher.start()
        if self.ownership.drives:
            served = (one for graph in self.catalog.served.values() for one in graph.family)
            self.knowledge.start_indexing(
                ((one.plan, one.folder) for one in served), is_server=self.ownership.recovers
            )
        if self.webhooks:
            self.webhooks.start()
        if self.ownership.recovers and (retention := self._config.retention):
            self.chores.repeat(lambda: self._expire(retention))
        # A script that opens a server's store must not cut the feed down to the default.
        is_told = self.ownership.drives and "feed_retention" in self._config.model_fields_set
        if self.ownership.recovers or is_told:
            self.chores.repeat(self._trim_feed)

    async def drain(self, grace: float) -> None:
        await self.chores.stop()
        deadline = monotonic() + grace
        await self.dispatcher.stop(grace)
        if self.webhooks:
            await self.webhooks.finish(deadline - monotonic())

    async def close(self) -> None:
        self.hub.close()
        if self.webhooks:
            await self.webhooks.stop()
        await self.pacing.close()
        await self.feed.close()
        await self.knowledge.close()
        await self.services.close()
        await self.store.close()

    async def delete(self, address: Address) -> None:
        await self._remove(address)
        await self.store.erase_deleted()

    async def erase(self, tenant: str, labels: Mapping[str, str]) -> int:
        """Until none is left, since forks and children may be made meanwhile."""
        query, erased = ConversationQuery(limit=_ERASE_AT_ONCE, labels=labels), 0
        while page := await self.store.list_conversations(tenant, query):
            for root in {root_id(listed.position[1]) for listed in page}:
                erased += await self._remove(Address(tenant, root))
        await self.store.erase_deleted(thoroughly=True)
        return erased

    async def _remove(self, address: Address) -> int:
        for gone in (removed := await self.store.delete(address, now())):
            self.dispatcher.forget(gone)
            self.bindings.forget(gone)
            self.hub.announce_deletion(gone)
        return len(removed)

    async def _room_of(self, address: Address, seq: int) -> Room | None:
        try:
            state = await self.journal.load(address)
            plan = await self.catalog.plan_at(state.tenant, state.version_at(seq))
            return Room(plan, is_child=bool(state.parent_id))
        except (NotFoundError, NewerFormatError):
            return None

    def _webhook_senders(self, config: Config) -> "WebhookSenders | None":
        if not config.webhooks:
            return None
        from nextspeaker.runtime.webhooks.senders import WebhookSenders

        lease_seconds = config.replica.stall_timeout
        return WebhookSenders(config.webhooks, self.store.feed, self.feed.grown_past, lease_seconds)

    def _activate(self, state: State) -> Activation:
        return Activation(
            state,
            store=self.store,
            journal=self.journal,
            hub=self.hub,
            open_steps=self._open_steps,
            pacing=self.pacing,
            catalog=self.catalog,
            bindings=self.bindings,
            services=self.services,
        )

    async def _expire(self, retention: float) -> None:
        cutoff = now() - timedelta(seconds=retention)
        for address in (old := await self.store.ended_before(cutoff, _EXPIRE_AT_ONCE)):
            await self._remove(address)
            logger().info("expired", conversation=address.id)
        if len(old) < _EXPIRE_AT_ONCE:
            await asyncio.sleep(min(retention, _EXPIRE_SECONDS))

    async def _trim_feed(self) -> None:
        retention = self._config.feed_retention
        await self.store.feed.drop_before(now() - timedelta(seconds=retention))
        await asyncio.sleep(min(retention, _EXPIRE_SECONDS))
