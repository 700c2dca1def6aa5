"""Client, without `await`."""

import asyncio
import os

from nextspeaker import InvalidInputError
from nextspeaker.api.hosting.sync import Bridge, Facade, LoopThread
from nextspeaker_service.client import forks
from nextspeaker_service.client.client import DEFAULT_ADDRESS, Client


class SyncClient(Facade):
    """Talks to a nextspeaker server: Client's methods, without `await`.

    Any thread may call it. It is closed by `with` or `close`, or else when it is garbage collected
    or the program ends.

    Args:
        target: HOST:PORT, or https://HOST:PORT for TLS.
        token: An API key or a JWT.
        ca_file: Use TLS, and trust these certificates instead of the usual ones.
        reconnect_timeout: A broken stream goes on from its cursor if a server is back this soon.
        timeout: The seconds that a call may take, or None for no limit. Streams have none, so
            `run`, `watch`, `ask` and `step` wait for as long as the conversation takes.
    """

    def __init__(
        self,
        target: str = DEFAULT_ADDRESS,
        *,
        token: str = "",
        ca_file: str | os.PathLike[str] = "",
        reconnect_timeout: float = 60,
        timeout: float | None = 60,
    ) -> None:
        if not isinstance(target, str):
            message = "give SyncClient an address: a channel works only on the loop that made it"
            raise InvalidInputError(message, "BAD_ADDRESS")
        forks.check_grpc_works()
        client = Client(
            target,
            token=token,
            ca_file=ca_file,
            reconnect_timeout=reconnect_timeout,
            timeout=timeout,
        )
        thread = LoopThread.shared(asyncio.new_event_loop)
        super().__init__(Bridge(client, thread, "SyncClient", "CLIENT_CLOSED"))

    def close(self) -> None:
        """Calls that other threads still wait for raise UnavailableError."""
        self._bridge.close()
