"""An engine's remotes, and its connections to them. Each transport is imported when first used."""

import asyncio
import importlib.util
import secrets
from collections.abc import Mapping
from typing import TYPE_CHECKING
from urllib.parse import quote

from nextspeaker.base.extras import needing
from nextspeaker.base.input_limits import InputLimits
from nextspeaker.base.suggestions import suggest
from nextspeaker.base.text import quoted
from nextspeaker.base.tracing import Tracing
from nextspeaker.conversation.turn import Reply, Turn
from nextspeaker.errors import RefusedError
from nextspeaker.plan.plan import Remote, Speaker
from nextspeaker.remotes.errand import Errand
from nextspeaker.remotes.failures import RemoteError, Retrier
from nextspeaker.remotes.keys import Key, key_in
from nextspeaker.remotes.streamed_text import Preview, StreamedText
from nextspeaker.remotes.turn_call import Transport, TurnCall

if TYPE_CHECKING:
    from nextspeaker.remotes.grpc_speaker import GrpcTransport
    from nextspeaker.remotes.http_client import HttpClient

_A2A = "a remote speaker with `a2a`"


class Remotes:
    def __init__(
        self, offered: Mapping[str, Remote], limits: InputLimits, tracing: Tracing
    ) -> None:
        self._offered = offered
        self._limits = limits
        self._tracing = tracing
        self._http: HttpClient | None = None
        self._grpc: GrpcTransport | None = None
        self.retrier = Retrier()
        self._has_imported_a2a = False

    def check(self, speaker: Speaker) -> None:
        """Refuse a speaker that no call could reach, before a conversation depends on it."""
        remote = self.remote_of(speaker)
        key_in(remote.api_key_env)
        with needing("a2a", _A2A):
            if remote.a2a and not importlib.util.find_spec("a2a"):  # importing it would block
                raise ImportError

    async def take_turn(
        self, speaker: Speaker, turn: Turn, preview: Preview, errand: Errand | None = None
    ) -> Reply | None:
        """An A2A agent needs an `errand`. None is a pass. Raises RemoteError."""
        remote = self.remote_of(speaker)
        key = key_in(remote.api_key_env)
        transport = await (self._transport_for(errand) if errand else self._transport_to(remote))
        headers, timeout = self.headers_for(turn, key), speaker.timeout or remote.timeout

        async def try_once() -> Reply | None:
            streamed = StreamedText(preview, key, self._limits)
            try:
                call = TurnCall(remote, turn, key, headers, timeout, streamed.add, streamed.restart)
                return streamed.completed_by(await transport.take_turn(call))
            except RemoteError:
                preview.restart()
                raise

        return await self.retrier.call(try_once, remote, f"remote speaker {quoted(turn.speaker)}")

    def headers_for(self, turn: Turn, key: Key) -> dict[str, str]:
        return {
            "Idempotency-Key": turn.idempotency_key,
            "Nextspeaker-Tenant": quote(turn.tenant, safe=""),
            "traceparent": self._tracing.traceparent() or _new_trace(),
            **key.headers,
        }

    async def http(self) -> "HttpClient":
        if self._http is None:
            await _import_off_the_loop("nextspeaker.remotes.http_client")
            from nextspeaker.remotes.http_client import HttpClient

            self._http = self._http or HttpClient()
        return self._http

    async def close(self) -> None:
        if self._http:
            await self._http.close()
        if self._grpc:
            await self._grpc.close()

    def remote_of(self, speaker: Speaker) -> Remote:
        if remote := speaker.remote or self._offered.get(speaker.call):
            return remote
        advice = suggest(speaker.call, self._offered) if self._offered else "add it to `remotes`"
        message = f"the config offers no remote {quoted(speaker.call)}; {advice}"
        raise RefusedError(message, "UNKNOWN_REMOTE", call=speaker.call)

    async def _transport_to(self, remote: Remote) -> Transport:
        if remote.url:
            from nextspeaker.remotes.http_speaker import HttpTransport

            return HttpTransport(await self.http(), self._limits)
        if self._grpc is None:
            await _import_off_the_loop("nextspeaker.remotes.grpc_speaker")
            from nextspeaker.remotes.grpc_speaker import GrpcTransport

            self._grpc = self._grpc or GrpcTransport(self._limits)
        return self._grpc

    async def _transport_for(self, errand: Errand) -> Transport:
        if not self._has_imported_a2a:
            with needing("a2a", _A2A):
                await _import_off_the_loop("nextspeaker.remotes.a2a.transport")
            self._has_imported_a2a = True
        from nextspeaker.remotes.a2a.transport import A2aTransport

        return A2aTransport(await self.http(), self._limits, errand)


def _new_trace() -> str:
    """It is marked as sampled, or the other side would by default record none of it."""
    return f"00-{secrets.token_hex(16)}-{secrets.token_hex(8)}-01"


async def _import_off_the_loop(module: str) -> None:
    """aiohttp, grpc and a2a each take long enough to hold up every other conversation."""
    await asyncio.to_thread(importlib.import_module, module)
