"""Engine's methods, over the wire. Each is made from its row in the table of operations."""

import math
import os
from collections.abc import AsyncGenerator, Callable, Mapping
from functools import partial, wraps
from typing import Any, Self

import grpc
from google.protobuf.message import Message as ProtoMessage

from nextspeaker import (
    Attachment,
    InvalidInputError,
)
from nextspeaker.api.hosting import json_value, plain_data, well_formed
from nextspeaker.api.hosting.serving import Shortcuts, arguments, as_attachments
from nextspeaker_service.client.resuming import resuming
from nextspeaker_service.client.trace_context import trace_headers
from nextspeaker_service.config.network import read_pem
from nextspeaker_service.wire import files, statuses, values
from nextspeaker_service.wire.rpcs import REACHED, RPCS, Rpc

DEFAULT_ADDRESS = "127.0.0.1:50051"

_TLS = "https://"
_CHANNEL_OPTIONS = [
    ("grpc.max_receive_message_length", -1),
    ("grpc.initial_reconnect_backoff_ms", 200),
    ("grpc.max_reconnect_backoff_ms", 2000),
    # Without pings, a stream from a frozen or vanished server looks like a quiet one.
    ("grpc.keepalive_time_ms", 10_000),
    ("grpc.keepalive_timeout_ms", 10_000),
    ("grpc.http2.ping_timeout_ms", 10_000),
    ("grpc.http2.max_pings_without_data", 0),
]

# Arguments that Engine takes in more forms than their field can hold.
_TO_FIELD: dict[str, Callable[[Any], Any]] = {
    "audience": partial(arguments.names, "audience"),
    "attachments": as_attachments,
    "data": lambda data: json_value(dict(plain_data(data))),
    "approved": partial(arguments.flag, "approved"),
    "dry_run": partial(arguments.flag, "dry_run"),
    "renames": arguments.renames,
    "labels": arguments.labels,
    "seats": partial(arguments.names, "seats"),
    "speakers": partial(arguments.names, "speakers"),
    "status": arguments.status,
    "updated_after": partial(arguments.time, "updated_after"),
    "updated_before": partial(arguments.time, "updated_before"),
    "with_total_size": partial(arguments.flag, "with_total_size"),
    "variables": lambda variables: json_value(dict(variables or {})),
}


class Client(Shortcuts):
    """Talks to a nextspeaker server. Use it with `async with`.

    Its methods take, return and raise what Engine's do, but a graph is always given by name.

    Args:
        target: HOST:PORT, https://HOST:PORT for TLS, or a channel that you made and will close.
        token: An API key or a JWT.
        ca_file: Use TLS, and trust these certificates instead of the usual ones.
        reconnect_timeout: A broken stream goes on from its cursor if a server is back this soon.
        timeout: The seconds that a call may take, or None for no limit. Streams have none, so
            `run`, `watch`, `ask` and `step` wait for as long as the conversation takes.
    """

    def __init__(
        self,
        target: str | grpc.aio.Channel = DEFAULT_ADDRESS,
        *,
        token: str = "",
        ca_file: str | os.PathLike[str] = "",
        reconnect_timeout: float = 60,
        timeout: float | None = 60,
    ) -> None:
        if not (token.isascii() and token.strip().isprintable()):
            raise InvalidInputError("the token holds a character that no token has", "BAD_TOKEN")
        if timeout is not None and not 0 < timeout < math.inf:
            raise InvalidInputError("timeout is a number of seconds above 0, or None", "BAD_NUMBER")
        self._credentials = (("authorization", f"Bearer {token.strip()}"),) if token else ()
        self._roots = read_pem("ca_file", ca_file) if ca_file else None
        self._reconnect_timeout = reconnect_timeout
        self._timeout = timeout
        self._target = target
        self._own_channel: grpc.aio.Channel | None = None

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        channel, self._own_channel = self._own_channel, None
        if channel:
            await channel.close()

    @property
    def _channel(self) -> grpc.aio.Channel:
        if not isinstance(self._target, str):
            return self._target
        if self._own_channel is None:
            address = self._target.removeprefix(_TLS)
            if self._roots or self._target.startswith(_TLS):
                credentials = grpc.ssl_channel_credentials(self._roots)
                self._own_channel = grpc.aio.secure_channel(address, credentials, _CHANNEL_OPTIONS)
            else:
                self._own_channel = grpc.aio.insecure_channel(address, _CHANNEL_OPTIONS)
        return self._own_channel

    def _metadata(self) -> tuple[tuple[str, str], ...]:
        return (*self._credentials, *trace_headers())

    async def _call(self, rpc: Rpc, fields: Mapping[str, Any]) -> Any:
        method = self._channel.unary_unary(
            rpc.path, rpc.request_class.SerializeToString, rpc.response_class.FromString
        )
        try:
            request = _request(rpc, fields)
            return rpc.result(
                await method(request, metadata=self._metadata(), timeout=self._timeout)
            )
        except grpc.aio.AioRpcError as error:
            raise statuses.from_rpc_error(error, str(self._target)) from None

    def _stream(self, rpc: Rpc, fields: dict[str, Any]) -> AsyncGenerator[Any, None]:
        return resuming(self._open_stream, rpc, fields, self._reconnect_timeout)

    async def _download(self, rpc: Rpc, fields: Mapping[str, Any]) -> Attachment:
        return await files.joined(self._open_stream(rpc, fields, self._timeout))

    async def _open_stream(
        self, rpc: Rpc, fields: Mapping[str, Any], seconds: float | None = None
    ) -> AsyncGenerator[Any, None]:
        call: Any = self._channel.unary_stream(
            rpc.path, rpc.request_class.SerializeToString, rpc.response_class.FromString
        )(_request(rpc, fields), metadata=self._metadata(), timeout=seconds)
        try:
            if (await call.initial_metadata()).get(REACHED):
                yield None
            async for message in call:
                yield message
        except grpc.aio.AioRpcError as error:
            raise statuses.from_rpc_error(error, str(self._target)) from None
        finally:
            call.cancel()


def add_method(rpc: Rpc) -> None:
    """Give Client a method with the name, signature and docstring of Engine's."""
    operation = rpc.operation

    def fields_of(client: Client, args: Any, kwargs: Any) -> dict[str, Any]:
        given = operation.signature.bind(client, *args, **kwargs).arguments
        return {name: value for name, value in given.items() if name != "self"}

    async def unary(self: Client, /, *args: Any, **kwargs: Any) -> Any:
        call = self._download if rpc.gives_a_file else self._call
        return await call(rpc, fields_of(self, args, kwargs))

    def streaming(self: Client, /, *args: Any, **kwargs: Any) -> Any:
        return self._stream(rpc, fields_of(self, args, kwargs))

    method = streaming if rpc.descriptor.server_streaming and not rpc.gives_a_file else unary
    setattr(Client, operation.method, wraps(operation.function)(method))


for _rpc in RPCS.values():
    add_method(_rpc)


def _request(rpc: Rpc, given: Mapping[str, Any]) -> ProtoMessage:
    """`given` is a method's arguments, which are named as the request's fields are."""
    fields: dict[str, Any] = {
        k: well_formed(v) if isinstance(v, str) else v for k, v in given.items()
    }
    if not isinstance(fields.get("graph", ""), str):
        raise InvalidInputError("give the graph's name; `put_graph` sends one", "BAD_IDENTIFIER")
    converted = [name for name in _TO_FIELD if name in fields]
    if rpc.takes_a_document and "data" in fields:  # which is its bytes, and not an object
        converted.remove("data")
    try:
        fields |= {name: _TO_FIELD[name](fields[name]) for name in converted}
        return values.to_message(rpc.descriptor.input_type, fields)
    except (TypeError, ValueError) as error:
        raise InvalidInputError(f"cannot send that request: {error}", "BAD_REQUEST") from None
