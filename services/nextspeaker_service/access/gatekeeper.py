"""The one way from a request to the engine, whatever door it came through."""

from collections.abc import AsyncGenerator, Mapping
from contextlib import aclosing
from functools import partial
from time import monotonic
from typing import Any, NamedTuple

from nextspeaker import Engine, Event, FeedItem, NotFoundError
from nextspeaker.api.hosting.graphs import Plan
from nextspeaker.api.hosting.serving import Host, Operation
from nextspeaker.api.hosting.serving import arguments as checks
from nextspeaker_service.access import policy
from nextspeaker_service.access.callers import Authenticator, Caller
from nextspeaker_service.access.quotas import Quota
from nextspeaker_service.config.schema import server_config
from nextspeaker_service.wire.rpcs import RPCS

_RECHECK_SECONDS = 2

Headers = Mapping[str, str]


class _Tenant(NamedTuple):
    engine: Engine
    quota: Quota


class OpenWatch(NamedTuple):
    events: AsyncGenerator[Event, None]
    is_over: bool  # the conversation has ended, and the cursor is at its end


class Gatekeeper:
    def __init__(self, host: Host) -> None:
        self._host = host
        self.config = server_config(host.config_file)
        self._authenticator = Authenticator(self.config.auth, host)
        self._tenants: dict[str, _Tenant] = {}

    def start(self) -> None:
        """Once the engine is open. Without this, the first token waits for its provider's keys."""
        self._authenticator.start()

    async def call(self, operation: Operation, arguments: dict[str, Any], headers: Headers) -> Any:
        caller, tenant = await self._let_in(headers)
        arguments = policy.permitted(caller, operation, arguments)
        with self._host.within_trace(headers.get("traceparent", "")):
            result = await getattr(tenant.engine, operation.method)(**arguments)
        if (shown := policy.shown_to(caller, operation, result)) is None and result is not None:
            raise NotFoundError("there is no such thing that this token may see", "NOT_FOUND")
        return shown

    async def stream(
        self, operation: Operation, arguments: dict[str, Any], headers: Headers
    ) -> AsyncGenerator[Any, None]:
        caller, tenant = await self._let_in(headers)
        arguments = policy.permitted(caller, operation, arguments)
        return self._events(caller, tenant, operation, arguments, headers)

    async def open_watch(self, arguments: dict[str, Any], headers: Headers) -> OpenWatch:
        """A watch that fails now if it is going to, for a door that must give its status first."""
        caller, tenant = await self._let_in(headers)
        operation = RPCS["WatchConversation"].operation
        arguments = policy.permitted(caller, operation, arguments)
        conversation_id = arguments["conversation_id"]
        # These two reads fail as the watch would.
        await tenant.engine.list_messages(conversation_id, viewer=arguments["viewer"], page_size=1)
        head = await tenant.engine.get(conversation_id)
        checks.check_cursor(arguments["after_seq"], head.last_seq)
        tenant.quota.check_room_to_watch()
        return OpenWatch(
            self._events(caller, tenant, operation, arguments, headers),
            is_over=bool(head.end_reason) and arguments["after_seq"] == head.last_seq,
        )

    async def open_feed(
        self, arguments: dict[str, Any], headers: Headers
    ) -> AsyncGenerator[FeedItem, None]:
        """As `open_watch`, for the feed."""
        caller, tenant = await self._let_in(headers)
        operation = RPCS["WatchFeed"].operation
        arguments = policy.permitted(caller, operation, arguments)
        # These three fail as the stream would.
        checks.labels(arguments["labels"])
        checks.identifier("graph", arguments["graph"], optional=True)
        async with aclosing(tenant.engine.watch_feed(arguments["cursor"])) as items:
            await anext(items, None)
        tenant.quota.check_room_to_watch()
        return self._events(caller, tenant, operation, arguments, headers)

    async def _events(
        self,
        caller: Caller,
        tenant: _Tenant,
        operation: Operation,
        arguments: dict[str, Any],
        headers: Headers,
    ) -> AsyncGenerator[Any, None]:
        checked = monotonic()
        with tenant.quota.watching():
            async with aclosing(getattr(tenant.engine, operation.method)(**arguments)) as events:
                with self._host.within_trace(headers.get("traceparent", "")):
                    event = await anext(events, None)
                while event:
                    # A token may expire or be revoked while its stream is open.
                    if self.config.auth.is_on and monotonic() - checked > _RECHECK_SECONDS:
                        caller, checked = await self._identify(headers), monotonic()
                    if shown := policy.shown_to(caller, operation, event):
                        yield shown
                    event = await anext(events, None)

    async def plan_of(self, conversation_id: str, headers: Headers) -> Plan:
        """The plan that a conversation runs on, for those who may read graphs."""
        caller, tenant = await self._let_in(headers)
        policy.permitted(caller, RPCS["GetGraph"].operation, {})
        about = {"conversation_id": conversation_id}
        policy.permitted(caller, RPCS["GetConversation"].operation, about)
        return await self._host.plan_of(tenant.engine, conversation_id)

    async def check_scope(self, operation: Operation, headers: Headers) -> None:
        """For a door that would rather refuse a large request before it reads it."""
        policy.check_scope(await self._identify(headers), operation)

    async def _identify(self, headers: Headers) -> Caller:
        return await self._authenticator.identify(headers.get("authorization", ""))

    async def _let_in(self, headers: Headers) -> tuple[Caller, _Tenant]:
        caller = await self._identify(headers)
        if (tenant := self._tenants.get(caller.tenant)) is None:
            # With no `auth`, the engine is served as it was given, which may be a tenant's view.
            name = caller.tenant if self.config.auth.is_on else None
            quota = Quota(self.config.caps(caller.tenant), partial(self._host.count_running, name))
            tenant = _Tenant(self._host.view(name, quota.starting), quota)
            self._tenants[caller.tenant] = tenant
        tenant.quota.take_request()
        return caller, tenant
