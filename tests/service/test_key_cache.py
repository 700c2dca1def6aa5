"""How often a server reads an API key from the store."""

import asyncio

from nextspeaker import UnauthenticatedError
from nextspeaker_service.access import callers
from nextspeaker_service.access.keys import new_key
from nextspeaker_service.config.schema import AuthConfig


async def test_a_key_in_heavy_use_is_read_again_by_one_caller_and_still_expires(monkeypatch):
    secret, key = new_key("acme", "busy", admin=False)
    clock, reads = [0.0], []

    class Store:
        async def api_key(self, key_id):
            reads.append(clock[0])
            await asyncio.sleep(0)
            return key if clock[0] < 3 else None

    async def hundred_calls_at(time):
        clock[0] = time
        calls = (authenticator.identify(f"Bearer {secret}") for _ in range(100))
        return {type(it) for it in await asyncio.gather(*calls, return_exceptions=True)}

    monkeypatch.setattr(callers, "monotonic", lambda: clock[0])
    authenticator = callers.Authenticator(AuthConfig(api_keys=True), Store())
    await authenticator.identify(f"Bearer {secret}")
    assert await hundred_calls_at(0.5) == await hundred_calls_at(1.5) == {callers.Caller}
    assert reads == [0, 1.5]
    assert await hundred_calls_at(3.5) == {UnauthenticatedError}
