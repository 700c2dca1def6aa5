"""The one way from a request to the engine, whatever door it came through."""

from collections.abc import AsyncGenerator, Mapping
from contextlib import aclosing
from functools import partial
from typing import Any, NamedTuple

from nextspeaker import Engine, Event, FeedItem
from nextspeaker.api.hosting.serving import Host, Operation, work_for
from nextspeaker.api.hosting.serving import arguments as checks
from nextspeaker_service.access import policy
from nextspeaker_service.access.admission import Admission
from nextspeaker_service.access.callers import Authenticator
from nextspeaker_service.access.quotas import Quota
from nextspeaker_service.config.schema import server_config
from nextspeaker_service.wire.rpcs import RPCS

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
        self.limits = host.limits
        self.config = server_config(host.config_file)
        self._authenticator = Authenticator(self.config.auth, host)
        self._tenants: dict[str, _Tenant] = {}

    def start(self) -> None:
        """Once the engine is open. Without this, the first token waits for its provider's keys."""
        self._authenticator.start()

    async def admit(self, headers: Headers) -> Admission:
        """Check the token, and count one request against its tenant's rate."""
        identify = partial(self._authenticator.identify, headers.get("authorization", ""))
        caller = await identify()
        if (tenant := self._tenants.get(caller.tenant)) is None:
            # With no `auth`, the engine is served as it was given, which may be a tenant's view.
            name = caller.tenant if self.config.auth.is_on else None
            quota = Quota(self.config.caps(caller.tenant), partial(self._host.count_running, name))
            view = self._host.view(name, quota.starting, self.config.server.max_reply_bytes)
            tenant = _Tenant(view, quota)
            self._tenants[caller.tenant] = tenant
        tenant.quota.take_request()
        work_for(caller.tenant)
        await self._host.wait_for_turn(caller.tenant)
        within_trace = partial(self._host.within_trace, headers.get("traceparent", ""))
        return Admission(caller, tenant.engine, tenant.quota, identify, within_trace)

    async def call(self, operation: Operation, arguments: dict[str, Any], headers: Headers) -> Any:
        return await (await self.admit(headers)).call(operation, arguments)

    async def open_watch(self, arguments: dict[str, Any], headers: Headers) -> OpenWatch:
        """A watch that fails now if it is going to, for a door that must give its status first."""
        admitted, operation = await self.admit(headers), RPCS["WatchConversation"].operation
        viewer = policy.permitted(admitted.caller, operation, arguments)["viewer"]
        conversation_id = arguments["conversation_id"]
        # These two reads fail as the watch would.
        await admitted.engine.list_messages(conversation_id, viewer=viewer, page_size=1)
        head = await admitted.engine.get(conversation_id)
        checks.check_cursor(arguments["after_seq"], head.last_seq)
        admitted.quota.check_room_to_watch()
        return OpenWatch(
            admitted.stream(operation, arguments),
            is_over=bool(head.end_reason) and arguments["after_seq"] == head.last_seq,
        )

    async def open_feed(
        self, arguments: dict[str, Any], headers: Headers
    ) -> AsyncGenerator[FeedItem, None]:
        """As `open_watch`, for the feed."""
        admitted = await self.admit(headers)
        feed = admitted.stream(RPCS["WatchFeed"].operation, arguments)
        # These three fail as the stream would.
        checks.labels(arguments["labels"])
        checks.identifier("graph", arguments["graph"], optional=True)
        async with aclosing(admitted.engine.watch_feed(arguments["cursor"])) as items:
            await anext(items, None)
        admitted.quota.check_room_to_watch()
        return feed
