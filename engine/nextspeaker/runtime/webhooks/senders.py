"""Sharing the receivers of webhooks among the engines on a store."""

import asyncio
import secrets
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from functools import partial
from time import monotonic

import aiohttp

from nextspeaker.authoring.config.webhooks import WebhookConfig
from nextspeaker.base.background import Background, cancel_all
from nextspeaker.errors import UnavailableError
from nextspeaker.runtime.clock import now
from nextspeaker.runtime.webhooks.endpoint import Endpoint
from nextspeaker.runtime.webhooks.outbox import GrownPast, Outbox
from nextspeaker.stores.receivers import Receivers
from nextspeaker.stores.sql_feed import SqlFeed

_SAVE_SECONDS = 0.25  # what was sent since the last save is sent again after a crash
_ASK_SECONDS = 1
_CLOSING_SECONDS = 2


class WebhookSenders:
    """Every engine asks for each receiver's lease, and sends to it for as long as it has that."""

    def __init__(
        self,
        webhooks: Sequence[WebhookConfig],
        feed: SqlFeed,
        grown_past: GrownPast,
        lease_seconds: float,
    ) -> None:
        self._endpoints = [(hook, Endpoint(hook)) for hook in webhooks]
        self._feed = feed
        self._receivers = Receivers(feed)
        self._grown_past = grown_past
        self._lease_seconds = lease_seconds
        self._name = secrets.token_hex(8)
        self._background = Background()

    async def enrol(self) -> None:
        """Before any conversation moves, so that a new receiver misses nothing of this engine's."""
        for hook, _ in self._endpoints:
            await self._receivers.enrol(hook.tenant, hook.receiver, hook.events)

    def start(self) -> None:
        self._background.repeat(*(partial(self._send_if_free, *it) for it in self._endpoints))

    async def stop(self) -> None:
        await self._background.stop()

    async def lags(self) -> dict[tuple[str, str], float]:
        """By tenant and receiver: for how many seconds it has been owed a change."""
        own = {(hook.tenant, hook.receiver) for hook, _ in self._endpoints}
        return {
            (it.tenant, it.name): await self._receivers.lag(it, now())
            for it in await self._receivers.all()
            if (it.tenant, it.name) in own
        }

    async def _send_if_free(self, hook: WebhookConfig, endpoint: Endpoint) -> None:
        asked = monotonic()
        receiver = await self._receivers.lease(
            hook.tenant, hook.receiver, self._name, now(), self._lease_end()
        )
        if receiver is None:
            await asyncio.sleep(_ASK_SECONDS)
            return
        async with aiohttp.ClientSession(cookie_jar=aiohttp.DummyCookieJar()) as session:
            outbox = Outbox(receiver, self._feed, self._grown_past, partial(endpoint.send, session))
            sending = asyncio.create_task(outbox.run())
            try:
                with suppress(TimeoutError):  # the lease has run out
                    await self._keep_lease(outbox, sending, asked)
            finally:
                await cancel_all(sending)
                with suppress(UnavailableError, TimeoutError):
                    async with asyncio.timeout(_CLOSING_SECONDS):
                        await self._receivers.save(outbox.progress, self._name, None)

    async def _keep_lease(
        self, outbox: Outbox, sending: asyncio.Task[None], renewed: float
    ) -> None:
        """Returns when the receiver is another engine's, or has been set back."""
        saved = outbox.progress
        while not (await asyncio.wait([sending], timeout=_SAVE_SECONDS))[0]:
            progress, asked = outbox.progress, monotonic()
            if progress != saved or asked - renewed > self._lease_seconds / 4:
                async with asyncio.timeout(renewed + self._lease_seconds - asked):
                    if not await self._receivers.save(progress, self._name, self._lease_end()):
                        return
                saved, renewed = progress, asked
        sending.result()  # it only ever ends by failing

    def _lease_end(self) -> datetime:
        return now() + timedelta(seconds=self._lease_seconds)
