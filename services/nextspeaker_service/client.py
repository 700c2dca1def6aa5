"""Engine's methods, over the wire."""

import os
from collections.abc import AsyncGenerator, Mapping, Sequence
from typing import Any, Self, TypeVar

import grpc
from google.protobuf.message import Message as ProtoMessage

from nextspeaker import (
    Conversation,
    Event,
    GraphInfo,
    InvalidInputError,
    Message,
    Page,
    Problem,
    Status,
    Window,
)
from nextspeaker.api import arguments
from nextspeaker.api.shortcuts import Shortcuts
from nextspeaker.base.json_values import json_value
from nextspeaker.base.text import well_formed
from nextspeaker_service import statuses, wire
from nextspeaker_service.network import read_pem
from nextspeaker_service.resuming import resuming
from nextspeaker_service.rpcs import REACHED, RPCS, Rpc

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

_Item = TypeVar("_Item")


class Client(Shortcuts[str]):
    """Talks to a nextspeaker server. Use it with `async with`.

    Its methods take, return and raise what Engine's do, but a graph is always given by name.

    Args:
        target: HOST:PORT, https://HOST:PORT for TLS, or a channel that you made and will close.
        token: An API key or a JWT.
        ca_file: Use TLS, and trust these certificates instead of the usual ones.
        reconnect_timeout: A broken stream goes on from its cursor if a server is back this soon.
    """

    def __init__(
        self,
        target: str | grpc.aio.Channel = DEFAULT_ADDRESS,
        *,
        token: str = "",
        ca_file: str | os.PathLike[str] = "",
        reconnect_timeout: float = 60,
    ) -> None:
        if not (token.isascii() and token.strip().isprintable()):
            raise InvalidInputError("the token holds a character that no token has", "BAD_TOKEN")
        self._metadata = (("authorization", f"Bearer {token.strip()}"),) if token else ()
        self._roots = read_pem("ca_file", ca_file) if ca_file else None
        self._reconnect_timeout = reconnect_timeout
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

    def run(
        self,
        graph: str,
        *,
        task: str = "",
        opening: str = "",
        variables: Mapping[str, Any] | None = None,
        conversation_id: str = "",
        request_id: str = "",
        viewer: str = "",
        skip_deltas: bool = False,
    ) -> AsyncGenerator[Event, None]:
        return self._stream("RunConversation", locals())

    async def create(
        self,
        graph: str,
        *,
        task: str = "",
        opening: str = "",
        variables: Mapping[str, Any] | None = None,
        conversation_id: str = "",
        request_id: str = "",
        paused: bool = False,
    ) -> Conversation:
        return await self._one("CreateConversation", locals(), Conversation)

    def watch(
        self,
        conversation_id: str,
        *,
        after_seq: int = 0,
        follow: bool = False,
        viewer: str = "",
        skip_deltas: bool = False,
    ) -> AsyncGenerator[Event, None]:
        return self._stream("WatchConversation", locals())

    async def post(
        self,
        conversation_id: str,
        text: str = "",
        *,
        speaker: str = "",
        author: str = "",
        next: str = "",
        keep_floor: bool = False,
        audience: Sequence[str] = (),
        variables: Mapping[str, Any] | None = None,
        expected_turn: int = 0,
        request_id: str = "",
    ) -> int:
        audience = arguments.names("audience", audience)
        return int((await self._call("PostMessage", locals())).seq)

    async def get(self, conversation_id: str) -> Conversation:
        return await self._one("GetConversation", locals(), Conversation)

    async def list_conversations(
        self,
        *,
        status: Status | str | None = None,
        graph: str = "",
        awaiting: str = "",
        page_size: int = 0,
        page_token: str = "",
    ) -> Page[Conversation]:
        status = arguments.status(status)
        return await self._page("ListConversations", locals(), Conversation)

    async def list_messages(
        self,
        conversation_id: str,
        *,
        speaker: str = "",
        author: str = "",
        viewer: str = "",
        page_size: int = 0,
        page_token: str = "",
    ) -> Page[Message]:
        return await self._page("ListMessages", locals(), Message)

    async def get_memory(
        self,
        conversation_id: str,
        *,
        viewer: str = "",
        kind: str = "",
        format: str = "",
        max_messages: int = 0,
        max_tokens: int = 0,
    ) -> Window:
        return await self._one("GetMemory", locals(), Window)

    async def hand_off(
        self, conversation_id: str, next: str, *, request_id: str = ""
    ) -> Conversation:
        return await self._one("HandOff", locals(), Conversation)

    async def pause(self, conversation_id: str, *, request_id: str = "") -> Conversation:
        return await self._one("PauseConversation", locals(), Conversation)

    async def resume(
        self, conversation_id: str, *, turns: int = 0, request_id: str = ""
    ) -> Conversation:
        return await self._one("ResumeConversation", locals(), Conversation)

    async def cancel(self, conversation_id: str, *, request_id: str = "") -> Conversation:
        return await self._one("CancelConversation", locals(), Conversation)

    async def fork(
        self, conversation_id: str, after_seq: int, *, fork_id: str = "", request_id: str = ""
    ) -> Conversation:
        return await self._one("ForkConversation", locals(), Conversation)

    async def delete(self, conversation_id: str) -> None:
        await self._call("DeleteConversation", locals())

    async def put_graph(self, yaml: str) -> GraphInfo:
        return await self._one("PutGraph", locals(), GraphInfo)

    async def check_graph(self, yaml: str) -> list[Problem]:
        return list(await self._page("CheckGraph", locals(), Problem))

    async def get_graph(self, name: str) -> GraphInfo:
        return await self._one("GetGraph", locals(), GraphInfo)

    async def list_graphs(self, *, page_size: int = 0, page_token: str = "") -> Page[GraphInfo]:
        return await self._page("ListGraphs", locals(), GraphInfo)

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

    async def _call(self, name: str, fields: Mapping[str, Any]) -> Any:
        rpc = RPCS[name]
        method = self._channel.unary_unary(
            rpc.path, rpc.request_class.SerializeToString, rpc.response_class.FromString
        )
        try:
            return await method(_request(rpc, fields), metadata=self._metadata)
        except grpc.aio.AioRpcError as error:
            raise statuses.from_rpc_error(error, str(self._target)) from None

    async def _one(self, name: str, fields: Mapping[str, Any], kind: type[_Item]) -> _Item:
        return wire.from_message(await self._call(name, fields), kind)

    async def _page(self, name: str, fields: Mapping[str, Any], kind: type[_Item]) -> Page[_Item]:
        response = await self._call(name, fields)
        items = getattr(response, response.DESCRIPTOR.fields[0].name)
        token = getattr(response, "next_page_token", "")
        return Page((wire.from_message(item, kind) for item in items), token)

    def _stream(self, name: str, fields: Mapping[str, Any]) -> AsyncGenerator[Event, None]:
        return resuming(self._open_stream, name, dict(fields), self._reconnect_timeout)

    async def _open_stream(self, name: str, fields: Mapping[str, Any]) -> AsyncGenerator[Any, None]:
        rpc = RPCS[name]
        call: Any = self._channel.unary_stream(
            rpc.path, rpc.request_class.SerializeToString, rpc.response_class.FromString
        )(_request(rpc, fields), metadata=self._metadata)
        try:
            if (await call.initial_metadata()).get(REACHED):
                yield None
            async for message in call:
                yield message
        except grpc.aio.AioRpcError as error:
            raise statuses.from_rpc_error(error, str(self._target)) from None
        finally:
            call.cancel()


def _request(rpc: Rpc, given: Mapping[str, Any]) -> ProtoMessage:
    """`given` is a method's arguments, which are named as the request's fields are."""
    fields: dict[str, Any] = {
        k: well_formed(v) if isinstance(v, str) else v for k, v in given.items()
    }
    if not isinstance(fields.get("graph", ""), str):
        raise InvalidInputError("give the graph's name; `put_graph` sends one", "BAD_IDENTIFIER")
    try:
        if fields.get("variables"):
            fields["variables"] = json_value(dict(fields["variables"]))
        return wire.to_message(rpc.descriptor.input_type, fields)
    except (TypeError, ValueError) as error:
        raise InvalidInputError(f"cannot send that request: {error}", "BAD_REQUEST") from None
