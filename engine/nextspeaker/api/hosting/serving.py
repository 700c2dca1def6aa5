"""Serving an engine: its table of operations, and what a server needs to know of it."""

from collections.abc import Iterable
from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING

from nextspeaker.api import arguments
from nextspeaker.api.engine import Engine
from nextspeaker.api.operations import OPERATIONS, Operation, Scope
from nextspeaker.api.shortcuts import Shortcuts
from nextspeaker.authoring.graph import Graph, compiled_of
from nextspeaker.base.askers import work_for
from nextspeaker.base.background import Background, cancel_all, wait_at_most
from nextspeaker.base.effort import spend
from nextspeaker.base.log import logger
from nextspeaker.base.off_loop import without_stalling
from nextspeaker.conversation.attachments import as_attachments
from nextspeaker.conversation.child_ids import root_id
from nextspeaker.conversation.values import UNKNOWN
from nextspeaker.conversation.visibility import for_person
from nextspeaker.providers.directory import Providers
from nextspeaker.runtime.clock import now
from nextspeaker.runtime.journal import Admit
from nextspeaker.stores.records import ApiKey

if TYPE_CHECKING:
    from prometheus_client import CollectorRegistry

__all__ = [
    "OPERATIONS",
    "UNKNOWN",
    "Background",
    "Host",
    "Operation",
    "Scope",
    "Shortcuts",
    "arguments",
    "as_attachments",
    "cancel_all",
    "for_person",
    "logger",
    "root_id",
    "spend",
    "wait_at_most",
    "without_stalling",
    "work_for",
]


class Host:
    """An engine, as the server around it sees it. Only the config can be read before it is open."""

    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self.config_file = engine._config_file
        self.limits = engine._config.input_limits
        self.telemetry = engine._config.telemetry

    def view(self, tenant: str | None, admit: Admit, reply_limit: int) -> Engine:
        """The engine for one tenant's calls, or with None, for its own tenant's.

        `admit` is entered whenever such a call would set a conversation running, and may refuse.
        """
        view = self.engine.for_tenant(tenant or self.engine._tenant)
        view._admit, view._reply_limit = admit, reply_limit
        return view

    async def count_running(self, tenant: str | None) -> int:
        return await self.engine._runtime.store.count_running(tenant or self.engine._tenant)

    async def wait_for_turn(self, tenant: str) -> None:
        """Before a call, so that a tenant with many waits behind its own."""
        await self.engine._runtime.pacing.begin_call(tenant)

    async def api_key(self, key_id: str) -> ApiKey | None:
        return next(iter(await self.engine._runtime.store.keys(key_id)), None)

    def within_trace(self, traceparent: str) -> AbstractContextManager[object]:
        """Makes a caller's span, from its W3C header, the parent of whatever its call starts."""
        tracing = self.engine._runtime.services.tracing
        return tracing.within(traceparent) if traceparent else nullcontext()

    def check_models(self, graph: Graph) -> None:
        """Raises RefusedError if one of the graph's models could not be called."""
        Providers(self.engine._config.providers).check_plan(compiled_of(graph).plan)

    def load_code(self, graph: Graph) -> None:
        """Raises RefusedError if one of the graph's functions, tools or remotes is missing."""
        self.engine._runtime.services.load_code(compiled_of(graph))

    def serve(self, graphs: Iterable[Graph]) -> None:
        """Replace the engine's `graphs`. Conversations that have started keep their versions."""
        runtime = self.engine._runtime
        runtime.catalog.serve(map(compiled_of, graphs))
        runtime.bindings.note_served()

    @property
    def chores(self) -> Background:
        """What is repeated here stops when the engine closes."""
        return self.engine._runtime.chores

    @property
    def metrics(self) -> "CollectorRegistry":
        metrics = self.engine._runtime.metrics
        assert metrics, "the config has no telemetry.metrics"
        return metrics.registry

    async def update_gauges(self) -> None:
        """Count the store's conversations and the webhooks' lags, for `metrics`."""
        runtime = self.engine._runtime
        if runtime.metrics:
            runtime.metrics.set_gauges(**(await runtime.store.census(now()))._asdict())
        if runtime.metrics and runtime.webhooks:
            for labels, seconds in (await runtime.webhooks.lags()).items():
                runtime.metrics.webhook_lag.labels(*labels).set(seconds)
