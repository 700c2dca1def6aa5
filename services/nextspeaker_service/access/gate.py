"""The one way from a request to the engine, whatever carried it."""

from collections.abc import AsyncGenerator, Mapping
from contextlib import AbstractAsyncContextManager, aclosing, nullcontext
from time import monotonic
from typing import Any

from nextspeaker import Engine, Event, Graph
from nextspeaker.api.engine import pinned_graph_of, runtime_of, settings_of
from nextspeaker_service.access import policy
from nextspeaker_service.access.callers import Authenticator, Caller
from nextspeaker_service.access.quotas import Quota

_MAY_SET_RUNNING = ("run", "create", "post", "hand_off", "resume")
_RECHECK_SECONDS = 2


class Gate:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._config, folder = settings_of(engine)
        self._authenticator = Authenticator(self._config.auth, folder)
        self._tenants: dict[str, tuple[Engine, Quota]] = {}

    async def call(self, method: str, arguments: dict[str, Any], headers: Mapping[str, str]) -> Any:
        caller, engine, quota = await self._admit(headers)
        arguments = policy.permitted(caller, method, arguments)
        async with self._room_to_run(quota, method):
            with self._callers_trace(headers):
                return policy.shown_to(caller, await getattr(engine, method)(**arguments))

    async def stream(
        self, method: str, arguments: dict[str, Any], headers: Mapping[str, str]
    ) -> AsyncGenerator[Event, None]:
        caller, engine, quota = await self._admit(headers)
        arguments, checked = policy.permitted(caller, method, arguments), monotonic()
        with quota.watching():
            async with aclosing(getattr(engine, method)(**arguments)) as events:
                async with self._room_to_run(quota, method):
                    with self._callers_trace(headers):
                        event = await anext(events, None)
                while event:
                    # A token may expire or be revoked while its stream is open.
                    if self._config.auth.is_on and monotonic() - checked > _RECHECK_SECONDS:
                        caller, checked = await self._identify(headers), monotonic()
                    if shown := policy.shown_to(caller, event):
                        yield shown
                    event = await anext(events, None)

    async def graph_of(self, conversation_id: str, headers: Mapping[str, str]) -> Graph:
        """The version that a conversation runs on, for those who may read graphs."""
        caller, engine, _ = await self._admit(headers)
        policy.permitted(caller, "get_graph", {})
        return await pinned_graph_of(engine, conversation_id)

    async def _identify(self, headers: Mapping[str, str]) -> Caller:
        store = runtime_of(self._engine).parts.store
        return await self._authenticator.identify(headers.get("authorization", ""), store)

    async def _admit(self, headers: Mapping[str, str]) -> tuple[Caller, Engine, Quota]:
        caller = await self._identify(headers)
        if (name := caller.tenant) not in self._tenants:
            engine = self._engine.for_tenant(name) if self._config.auth.is_on else self._engine
            self._tenants[name] = engine, Quota(name, self._config.tenant(name))
        engine, quota = self._tenants[name]
        quota.take_request()
        return caller, engine, quota

    def _room_to_run(self, quota: Quota, method: str) -> AbstractAsyncContextManager[None]:
        if quota.config.max_running and method in _MAY_SET_RUNNING:
            return quota.starting(runtime_of(self._engine).parts.store)
        return nullcontext()

    def _callers_trace(self, headers: Mapping[str, str]) -> Any:
        if traceparent := headers.get("traceparent"):
            return runtime_of(self._engine).parts.services.tracing.within(traceparent)
        return nullcontext()
