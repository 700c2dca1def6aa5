"""One try's requests to an agent: its card, and then JSON-RPC calls and streams."""

import asyncio
from collections.abc import AsyncGenerator, Mapping
from contextlib import AbstractAsyncContextManager, aclosing, suppress
from typing import Any, TypeVar

import aiohttp
import httpx2
import msgspec
from a2a.types import SendMessageRequest, StreamResponse
from a2a.utils.constants import PROTOCOL_VERSION_1_0, VERSION_HEADER
from a2a.utils.errors import JSON_RPC_ERROR_CODE_MAP, A2AError, InternalError
from google.protobuf import json_format
from google.protobuf.message import Message
from yarl import URL

from nextspeaker.base.text import quoted
from nextspeaker.remotes.a2a.card import Card, card_url
from nextspeaker.remotes.errand import TaskLostError
from nextspeaker.remotes.failures import RemoteError, too_large
from nextspeaker.remotes.http_client import HttpClient, Response, read
from nextspeaker.remotes.http_speaker import refusal
from nextspeaker.remotes.turn_call import TurnCall

_EVENT_STREAM = "text/event-stream"
_CARD_BYTES = 1024 * 1024
_MOST_BYTES_PARSED_ON_THE_LOOP = 65_536
_KINDS_OF_ERROR = {code: kind for kind, code in JSON_RPC_ERROR_CODE_MAP.items()}

_Result = TypeVar("_Result", bound=Message)


class _Error(msgspec.Struct):
    code: int
    message: str = ""


class _Envelope(msgspec.Struct):
    result: dict[str, Any] | None = None
    error: _Error | None = None


class RpcError(RemoteError):
    def __init__(self, code: int, said: str) -> None:
        self.kind: type[A2AError] | None = _KINDS_OF_ERROR.get(code)
        name = f" ({self.kind.__name__})" if self.kind else ""
        super().__init__(f"JSON-RPC error {code}{name}", said, outage=self.kind is InternalError)


class Connection:
    card: Card

    def __init__(
        self, client: HttpClient, call: TurnCall, headers: Mapping[str, str], most_bytes: int
    ) -> None:
        self._client = client
        self._call = call
        self._headers = {**call.headers, **headers, VERSION_HEADER: PROTOCOL_VERSION_1_0}
        self._most_bytes = most_bytes

    async def read_card(self) -> None:
        url = card_url(self._call.remote.a2a)
        async with self._open(url, None) as opened:
            response = await read(opened, _CARD_BYTES)
        if not response.is_success:
            raise refusal(response, self._call.key, " for its card")
        if not response.is_whole:
            raise RemoteError(f"its card is larger than {_CARD_BYTES:,} bytes")
        self.card = await asyncio.to_thread(Card.read, response.body, url)

    async def call(self, method: str, request: Message, result: _Result) -> _Result:
        async with self._open(self.card.endpoint, self._body(method, request)) as opened:
            return await self._whole(await read(opened, self._most_bytes), result)

    async def stream(self, request: SendMessageRequest) -> AsyncGenerator[StreamResponse]:
        body = self._body("SendStreamingMessage", request)
        async with self._open(self.card.endpoint, body, _EVENT_STREAM) as opened:
            if opened.status != 200 or opened.content_type != _EVENT_STREAM:
                yield await self._whole(await read(opened, self._most_bytes), StreamResponse())
                return
            async with aclosing(_events_in(opened, self._most_bytes)) as events:
                async for data in events:
                    yield await self._parsed(data, StreamResponse())

    def _open(
        self, url: URL, body: bytes | None, accept: str = "application/json"
    ) -> AbstractAsyncContextManager[aiohttp.ClientResponse]:
        return self._client.open(
            "POST" if body else "GET",
            str(url.origin()),
            url.raw_path_qs,
            headers=self._headers | {"Accept": accept},
            json=body,
            patience=self._call.timeout,
        )

    def _body(self, method: str, request: Message) -> bytes:
        tenant = {"tenant": self.card.tenant} if self.card.tenant else {}
        params = json_format.MessageToDict(request) | tenant
        return msgspec.json.encode({"jsonrpc": "2.0", "id": 1, "method": method, "params": params})

    async def _whole(self, response: Response, result: _Result) -> _Result:
        if not response.is_success:
            raise self._refusal(response)
        if not response.is_whole:
            raise TaskLostError(too_large(self._most_bytes))
        return await self._parsed(response.text, result)

    def _refusal(self, response: Response) -> RemoteError:
        """Some servers give a JSON-RPC error an HTTP status too. That of an outage comes first."""
        key, note = self._call.key, ""
        if self.card.other_origin:
            named = quoted(key.hidden_in(self.card.other_origin))
            note = f" (its card names {named}, but only the origin in `a2a` is called)"
        by_status = refusal(response, key, note)
        with suppress(msgspec.DecodeError, ValueError, RecursionError):
            error = msgspec.json.decode(response.body, type=_Envelope).error
            if error and error.code in _KINDS_OF_ERROR and not by_status.outage:
                return RpcError(error.code, key.hidden_in(error.message))
        return by_status

    async def _parsed(self, text: str, result: _Result) -> _Result:
        if len(text) > _MOST_BYTES_PARSED_ON_THE_LOOP:
            return await asyncio.to_thread(self._parse, text, result)
        return self._parse(text, result)

    def _parse(self, text: str, result: _Result) -> _Result:
        hidden = self._call.key.hidden_in
        try:
            envelope = msgspec.json.decode(text, type=_Envelope)
        except (msgspec.DecodeError, ValueError, RecursionError):
            envelope = _Envelope()
        if envelope.error:
            raise RpcError(envelope.error.code, hidden(envelope.error.message))
        if envelope.result is None:
            raise TaskLostError("its answer is not a JSON-RPC response", hidden(text))
        try:
            return json_format.ParseDict(envelope.result, result, ignore_unknown_fields=True)
        except (json_format.Error, ValueError, TypeError, RecursionError) as error:
            raise TaskLostError("its answer has the wrong form", hidden(str(error))) from None


async def _events_in(response: aiohttp.ClientResponse, most_bytes: int) -> AsyncGenerator[str]:
    """aiohttp cannot read server-sent events, so its bytes are lent to a library that can."""
    lent = httpx2.Response(
        200,
        headers={"Content-Type": _EVENT_STREAM},
        content=response.content.iter_any(),
        request=httpx2.Request("POST", "/"),
    )
    try:
        async for event in httpx2.EventSource(lent, max_event_size=most_bytes):
            if event.data:
                yield event.data
    except httpx2.SSEError:
        raise TaskLostError(too_large(most_bytes)) from None
