"""Keeping up with the keys at `auth.jwt.jwks_url`.

One chore makes every fetch, and rests after each. A token can only ask it for the next one, so no
number of tokens makes it call the provider more often.
"""

import asyncio
from collections.abc import AsyncGenerator
from time import monotonic

from nextspeaker import UnavailableError
from nextspeaker.api.hosting.fetching import HttpClient, RemoteError
from nextspeaker.api.hosting.serving import Background, Host, logger, wait_at_most
from nextspeaker_service.access.key_set import BadKeySetError, KeySet
from nextspeaker_service.access.signing_keys import SigningKey
from nextspeaker_service.config.schema import JwtConfig

_GAP_SECONDS = 2
_FETCH_SECONDS = 5
_RETRY_SECONDS = 10
_MOST_BYTES = 256 * 2**10
_MOST_TRIED = 5  # for one token, since a token without an id could be any key's
_MOST_WAITING = 1000


class IdentityProvider:
    def __init__(self, config: JwtConfig, host: Host) -> None:
        self._config = config
        self._host = host
        self._key_set = KeySet(config.jwks_grace)
        self._chores: Background | None = None
        self._fetch_is_wanted = asyncio.Event()
        # The last fetch to begin, and the one after it. Each is set when it is over or called off.
        self._last_fetch = self._next_fetch = asyncio.Event()
        self._room_to_wait = asyncio.Semaphore(_MOST_WAITING)
        self._no_waiting_until = 0.0
        self._failure = ""  # why the last fetch failed, if it did

    def follow(self) -> None:
        """Fetch the keys from now until the engine closes. A repeat changes nothing."""
        if self._chores is not self._host.chores:
            self._chores = self._host.chores
            self._last_fetch = self._next_fetch = asyncio.Event()
            self._chores.repeat(self._keep_fetching)

    async def keys_for(self, key_id: str, algorithm: str) -> AsyncGenerator[SigningKey, None]:
        """The known keys that may have signed a token. To read past them is to ask for new ones."""
        self.follow()
        for key in (tried := self._matching(key_id, algorithm)):
            yield key
        if monotonic() < self._no_waiting_until or self._room_to_wait.locked():
            self._fetch_is_wanted.set()
        else:
            deadline = monotonic() + _GAP_SECONDS + _FETCH_SECONDS
            # A fetch that is under way may have been answered before the key was published.
            for fetch in (self._last_fetch, self._next_fetch):
                await self._wait_for(fetch, deadline)
                for key in self._matching(key_id, algorithm):
                    if key not in tried:
                        tried.append(key)
                        yield key
            # The wait was in vain, as it is in a flood of forged tokens, which must not pile up.
            self._no_waiting_until = monotonic() + _GAP_SECONDS
        if not self._key_set.keys:
            message = "the server has no keys from its identity provider yet; its log says why"
            raise UnavailableError(message, "IDENTITY_PROVIDER_UNAVAILABLE")

    def _matching(self, key_id: str, algorithm: str) -> list[SigningKey]:
        keys = (it for it in self._key_set.keys if algorithm in it.algorithms)
        return [it for it in keys if not key_id or it.id in (key_id, "")][:_MOST_TRIED]

    async def _wait_for(self, fetch: asyncio.Event, deadline: float) -> None:
        if fetch is self._next_fetch:
            self._fetch_is_wanted.set()
        async with self._room_to_wait:
            await wait_at_most(deadline - monotonic(), fetch)
        if self._next_fetch.is_set():
            raise UnavailableError("the server is stopping", "ENGINE_STOPPED")

    async def _keep_fetching(self) -> None:
        try:
            await self._fetch_and_rest()
        except asyncio.CancelledError:
            self._next_fetch.set()  # it will never come, so nobody must wait for it
            raise

    async def _fetch_and_rest(self) -> None:
        self._fetch_is_wanted.clear()
        self._last_fetch, self._next_fetch = self._next_fetch, asyncio.Event()
        try:
            await self._update_keys()
        finally:
            self._last_fetch.set()
        await asyncio.sleep(_GAP_SECONDS)
        period = self._config.jwks_refresh
        if self._failure:
            period = min(period, _RETRY_SECONDS)
        await wait_at_most(period - _GAP_SECONDS, self._fetch_is_wanted)

    async def _update_keys(self) -> None:
        """Logs only a change, so that an outage takes two lines."""
        try:
            self._key_set.update(await _fetch(self._config.jwks_url))
        except (RemoteError, BadKeySetError) as error:
            if str(error) != self._failure:
                known = len(self._key_set.keys)
                logger().warning("auth.jwt.jwks_url failed", cause=str(error), keys_kept=known)
            self._failure = str(error)
        else:
            if self._failure:
                logger().info("auth.jwt.jwks_url works again")
            self._failure = ""


async def _fetch(url: str) -> bytes:
    client = HttpClient()
    try:
        async with asyncio.timeout(_FETCH_SECONDS):
            response = await client.send(
                "GET",
                url,
                "",
                headers={"Accept": "application/jwk-set+json, application/json"},
                json=None,
                most_bytes=_MOST_BYTES,
                patience=_FETCH_SECONDS,
            )
    except TimeoutError:
        raise RemoteError(f"no whole answer within {_FETCH_SECONDS:g} s") from None
    finally:
        await client.close()
    if not response.is_success:
        raise RemoteError(response.verdict)
    if not response.is_whole:
        raise RemoteError(f"its answer is over {_MOST_BYTES:,} bytes")
    return response.body
