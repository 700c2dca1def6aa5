"""A remote speaker over gRPC, which may stream deltas before its reply."""

import os
import re
from pathlib import Path

import grpc

from nextspeaker.base.input_limits import InputLimits
from nextspeaker.plan.plan import Remote
from nextspeaker.remotes.failures import RemoteError, UnreachableError, too_slow
from nextspeaker.remotes.grpc_messages import TAKE_TURN, part_in, request_for
from nextspeaker.remotes.turn_call import Answer, TurnCall

_Code = grpc.StatusCode

# Those that stand for HTTP's 5xx and 429, and those of a call that was cut off from outside.
_OUTAGES = frozenset(
    {
        *(_Code.UNAVAILABLE, _Code.INTERNAL, _Code.UNKNOWN, _Code.RESOURCE_EXHAUSTED),
        *(_Code.ABORTED, _Code.CANCELLED),
    }
)
# A message over either side's limit has the same status as a rate limit, but time never mends it.
_TOO_LARGE = re.compile(r"message (?:exceeds|.{0,40}(?:larger than|too large))", re.IGNORECASE)
_ROOM_FOR_NAMES = 65_536
_OPTIONS = (
    # By default a channel comes to wait two minutes between tries, and fails each call meanwhile.
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 500),
    ("grpc.dns_min_time_between_resolutions_ms", 1000),
    # This also makes a connection fail whose writes go unanswered. Servers forbid quicker pings.
    ("grpc.keepalive_time_ms", 360_000),
    ("grpc.enable_http_proxy", 0),
)


class GrpcTransport:
    def __init__(self, limits: InputLimits) -> None:
        texts = 2 * limits.message_bytes + limits.variables_bytes  # the data may be as long as text
        most_bytes = texts + limits.attachment_bytes + _ROOM_FOR_NAMES
        self._options = (*_OPTIONS, ("grpc.max_receive_message_length", most_bytes))
        self._channels: dict[tuple[str, bool], grpc.aio.Channel] = {}

    async def close(self) -> None:
        while self._channels:
            await self._channels.popitem()[1].close()

    async def take_turn(self, call: TurnCall) -> Answer:
        channel, answer = self._channel_to(call.remote), None
        metadata = tuple((name.lower(), value) for name, value in call.headers.items())
        # The generated stub would only log a message that it cannot read, so this takes bytes.
        rpc: grpc.aio.UnaryStreamMultiCallable[bytes, bytes] = channel.unary_stream(TAKE_TURN)
        stream = rpc(request_for(call.turn), metadata=metadata, timeout=call.timeout)
        try:
            async for data in stream:
                if (part := part_in(data)) and answer:
                    raise RemoteError("it went on after its `reply`, which must come last")
                if isinstance(part, str):
                    call.on_delta(part)
                elif part:
                    answer = part
        except grpc.aio.AioRpcError as error:
            is_connected = channel.get_state() is grpc.ChannelConnectivity.READY
            raise _failure(error, call, is_connected, stream.time_remaining() or 0) from None
        finally:
            stream.cancel()
        return answer

    def _channel_to(self, remote: Remote) -> grpc.aio.Channel:
        if (key := (remote.grpc, remote.tls)) not in self._channels:
            target = f"dns:///{remote.grpc}"  # or a host's name could be taken for a scheme
            self._channels[key] = (
                grpc.aio.secure_channel(target, _credentials(), self._options)
                if remote.tls
                else grpc.aio.insecure_channel(target, self._options)
            )
        return self._channels[key]


def _credentials() -> grpc.ChannelCredentials:
    """It trusts the same file as HTTPS does, so that a private authority is named once."""
    roots = os.environ.get("SSL_CERT_FILE")
    try:
        return grpc.ssl_channel_credentials(Path(roots).read_bytes() if roots else None)
    except OSError as error:
        raise RemoteError(f"cannot read SSL_CERT_FILE: {error.strerror}") from None


def _failure(
    error: grpc.aio.AioRpcError, call: TurnCall, is_connected: bool, seconds_left: float
) -> RemoteError:
    code, said = error.code(), call.key.hidden_in(error.details() or "")
    # A server notices our deadline a little early. A much earlier one is its own.
    if code is _Code.DEADLINE_EXCEEDED and seconds_left < call.timeout / 10:
        return too_slow(call.timeout) if is_connected else UnreachableError("it timed out")
    if code is _Code.RESOURCE_EXHAUSTED and _TOO_LARGE.search(said):
        return RemoteError(
            "the turn or its answer is too large; see `memory` and input_limits", said
        )
    return RemoteError(f"gRPC {code.name}", said, outage=code in _OUTAGES)
