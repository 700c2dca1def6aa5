"""Serving an Engine on a gRPC server."""

from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager
from typing import Any

import grpc
from google.protobuf.message import Message

from nextspeaker import Engine, NextspeakerError
from nextspeaker.api.hosting.serving import Host, logger, without_stalling
from nextspeaker_service.access import policy
from nextspeaker_service.access.admission import Admission
from nextspeaker_service.access.gatekeeper import Gatekeeper
from nextspeaker_service.wire import files, requests, statuses
from nextspeaker_service.wire.rpcs import REACHED, RPCS, SERVICES, Rpc


def add_to_server(server: grpc.aio.Server, engine: Engine) -> None:
    """Mount the three services, with the engine's `auth` and `tenants` config.

    Health, reflection and TLS are left to the host.
    """
    mount(server, Gatekeeper(Host(engine)))


def mount(server: grpc.aio.Server, gatekeeper: Gatekeeper) -> None:
    for service in SERVICES:
        rpcs = (it for it in RPCS.values() if it.descriptor.containing_service is service)
        handlers = {rpc.descriptor.name: _handler(rpc, gatekeeper) for rpc in rpcs}
        generic = grpc.method_handlers_generic_handler(service.full_name, handlers)
        server.add_generic_rpc_handlers([generic])


def _handler(rpc: Rpc, gatekeeper: Gatekeeper) -> "grpc.RpcMethodHandler[Any, Any]":
    async def admit(request: bytes, context: Any) -> tuple[Admission, dict[str, Any]]:
        """Nothing is parsed for a caller who may not make this call."""
        admitted = await gatekeeper.admit(dict(context.invocation_metadata()))
        policy.check_scope(admitted.caller, rpc.operation)
        admitted.quota.take_upload(len(request))
        limits = gatekeeper.limits
        return admitted, await without_stalling(requests.from_protobuf, rpc, request, limits)

    async def unary(request: bytes, context: Any) -> Message:
        async with _as_status(rpc, context):
            admitted, arguments = await admit(request, context)
            result = await admitted.call(rpc.operation, arguments)
            return await without_stalling(rpc.response, result)

    async def streaming(request: bytes, context: Any) -> None:
        if rpc.operation.resumable:  # it may be silent for long, and a client must know it is open
            await context.send_initial_metadata(((REACHED, "1"),))
        async with _as_status(rpc, context):
            admitted, arguments = await admit(request, context)
            events = admitted.stream(rpc.operation, arguments)
            async with aclosing(events):
                async for event in events:
                    await context.write(await without_stalling(rpc.response, event))

    async def in_pieces(request: bytes, context: Any) -> None:
        async with _as_status(rpc, context):
            admitted, arguments = await admit(request, context)
            file, data = await admitted.download(rpc.operation, arguments)
            async for piece in files.pieces_of(file, data):
                await context.write(piece)

    parse, serialize = None, rpc.response_class.SerializeToString
    if rpc.descriptor.server_streaming:
        behaviour = in_pieces if rpc.gives_a_file else streaming
        return grpc.unary_stream_rpc_method_handler(behaviour, parse, serialize)
    return grpc.unary_unary_rpc_method_handler(unary, parse, serialize)


@asynccontextmanager
async def _as_status(rpc: Rpc, context: Any) -> AsyncIterator[None]:
    try:
        yield
    except NextspeakerError as error:
        await context.abort_with_status(statuses.to_status(error))
    except grpc.aio.BaseError:
        raise  # the client has gone
    except Exception:
        logger().exception("call failed", rpc=rpc.descriptor.name)
        await context.abort_with_status(statuses.to_status(statuses.internal_error()))
