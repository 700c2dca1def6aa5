"""Sharing the receivers of webhooks among the engines on a store."""

import asyncio
import secrets
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from functools import partial

import aiohttp

from nextspeaker.authoring.config.webhooks import WebhookConfig
from nextspeaker.base.background import Background, cancel_all
from nextspeaker.errors import UnavailableError
from nextspeaker.runtime.clock import now
from nextspeaker.runtime.webhooks.endpoint import Endpoint
from nextspeaker.runtime.webhooks.outbox import GrownPast, Outbox
from nextspeaker.stores.receivers import Receiver, Receivers
from nextspeaker.stores.sql_feed import SqlFeed

_SAVE_SECONDS = 0.25  # what was sent since the last save is sent again after a crash
_ASK_SECONDS = 1
_CLOSING_SECONDS = 2
_FINISH_POLL_SECONDS = 0.01


class WebhookSenders:
    """Every engine asks for each receiver's lease, and sends to it for as long as it has that."""

    def __init__(
        self,
        webhooks: Sequence[WebhookConfig],
        feed: SqlFeed,
        grown_past: GrownPast,
        lease_seconds: float,
    ) -> None:
        self._endpoints = {hook: Endpoint(hook) for hook in webhooks}
        self._outboxes: dict[WebhookConfig, Outbox | None] = {}  # None: another engine has it
        self._feed = feed
        self._receivers = Receivers(feed)
        self._grown_past = grown_past
        self._lease_seconds = lease_seconds
        self._name = secrets.token_hex(8)
        self._background = Background()

    async def enrol(self) -> None:
        """Before any conversation moves, so that a new receiver misses nothing of this engine's."""
        for hook in self._endpoints:
            await self._receivers.enrol(
                hook.tenant, hook.receiver, hook.events, self._name, self._lease_end()
            )

    def start(self) -> None:
        self._background.repeat(*(partial(self._send_if_free, it) for it in self._endpoints))

    async def finish(self, grace: float) -> None:
        """Try once to send what is owed now. Even with no grace, a script's last changes go out."""
        with suppress(UnavailableError, TimeoutError):
            async with asyncio.timeout(max(grace, _CLOSING_SECONDS)):
                last = await self._feed.last_positions({it.tenant for it in self._endpoints})
                for hook in self._endpoints:
                    while self._has_untried(hook, last[hook.tenant]):  # noqa: ASYNC110
                        await asyncio.sleep(_FINISH_POLL_SECONDS)

    async def stop(self) -> None:
        await self._background.stop()
        with suppress(UnavailableError, TimeoutError):
            async with asyncio.timeout(_CLOSING_SECONDS):
                await self._receivers.give_up_leases(self._name)

    async def lags(self) -> dict[tuple[str, str], float]:
        """By tenant and receiver: for how many seconds it has been owed a change."""
        own = {(hook.tenant, hook.receiver) for hook in self._endpoints}
        return {
            (it.tenant, it.name): await self._receivers.lag(it, now())
            for it in await self._receivers.all()
            if (it.tenant, it.name) in own
        }

    def _has_untried(self, hook: WebhookConfig, position: int) -> bool:
        if hook not in self._outboxes:
            return True
        return (outbox := self._outboxes[hook]) is not None and outbox.has_untried(position)

    async def _send_if_free(self, hook: WebhookConfig) -> None:
        asked = asyncio.get_running_loop().time()
        receiver = await self._receivers.lease(
            hook.tenant, hook.receiver, hook.events, self._name, now(), self._lease_end()
        )
        if receiver is None:
            self._outboxes[hook] = None
            await asyncio.sleep(_ASK_SECONDS)
            return
        async with aiohttp.ClientSession(cookie_jar=aiohttp.DummyCookieJar()) as session:
            send = partial(self._endpoints[hook].send, session)
            self._outboxes[hook] = outbox = Outbox(receiver, self._feed, self._grown_past, send)
            await self._run_while_leased(outbox, asked)

    async def _run_while_leased(self, outbox: Outbox, renewed: float) -> None:
        """A timer stops it when the lease runs out, since a renewal may hang for longer."""
        loop, saved = asyncio.get_running_loop(), outbox.progress
        sending = asyncio.create_task(outbox.run())
        expiry = loop.call_at(renewed + self._lease_seconds, sending.cancel)
        try:
            while not (await asyncio.wait([sending], timeout=_SAVE_SECONDS))[0]:
                progress, asked = outbox.progress, loop.time()
                if progress == saved and asked - renewed < self._lease_seconds / 4:
                    continue
                if not await self._save(saved, progress):
                    return
                saved, renewed = progress, asked
                expiry.cancel()
                expiry = loop.call_at(renewed + self._lease_seconds, sending.cancel)
            if not sending.cancelled():
                sending.result()  # it only ever ends by failing
        finally:
            expiry.cancel()
            await cancel_all(sending)
            with suppress(UnavailableError, TimeoutError):
                async with asyncio.timeout(_CLOSING_SECONDS):
                    await self._save(saved, outbox.progress)

    async def _save(self, before: Receiver, after: Receiver) -> bool:
        return await self._receivers.save(before, after, self._name, self._lease_end())

    def _lease_end(self) -> datetime:
        return now() + timedelta(seconds=self._lease_seconds)
