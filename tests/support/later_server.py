"""A proxy that makes a server look like a later version, which says more than we know of."""

from contextlib import asynccontextmanager

import grpc
from google.protobuf import message_factory

from nextspeaker_protos.v1 import conversations_pb2, events_pb2, graphs_pb2

UNKNOWN_FIELD = b"\xc2\x3e\x03new"  # field 1000, which holds the text "new"
UNKNOWN_VALUE = 99
_SERVICES = [
    *conversations_pb2.DESCRIPTOR.services_by_name.values(),
    *graphs_pb2.DESCRIPTOR.services_by_name.values(),
]


def _nested(message):
    yield message
    for field, value in message.ListFields():
        if field.message_type and field.message_type.full_name.startswith("nextspeaker."):
            for item in value if field.is_repeated else [value]:
                yield from _nested(item)


def with_unknown_fields(message):
    for part in list(_nested(message)):
        part.MergeFromString(UNKNOWN_FIELD)
    return message


def with_unknown_values(message):
    for part in _nested(message):
        for field, _ in part.ListFields():
            if field.enum_type:
                setattr(part, field.name, UNKNOWN_VALUE)
    return message


def _handler(channel, method, change):
    path = f"/{method.containing_service.full_name}/{method.name}"
    parse = message_factory.GetMessageClass(method.output_type).FromString

    async def unary(request, context):
        try:
            return change(await channel.unary_unary(path, None, parse)(request)).SerializeToString()
        except grpc.aio.AioRpcError as error:
            await context.abort(error.code(), error.details(), tuple(error.trailing_metadata()))

    async def streaming(request, context):
        async for event in channel.unary_stream(path, None, parse)(request):
            unknown_kind = events_pb2.Event(conversation_id=event.conversation_id, time=event.time)
            yield unknown_kind.SerializeToString() + UNKNOWN_FIELD
            yield change(event).SerializeToString()

    if method.server_streaming:
        return grpc.unary_stream_rpc_method_handler(streaming)
    return grpc.unary_unary_rpc_method_handler(unary)


@asynccontextmanager
async def later_server(address, change):
    """Gives its address. Each answer goes through `change`, and streams gain unknown events."""
    server = grpc.aio.server()
    port = server.add_insecure_port("127.0.0.1:0")
    async with grpc.aio.insecure_channel(address) as channel:
        for service in _SERVICES:
            handlers = {it.name: _handler(channel, it, change) for it in service.methods}
            generic = grpc.method_handlers_generic_handler(service.full_name, handlers)
            server.add_generic_rpc_handlers([generic])
        await server.start()
        try:
            yield f"127.0.0.1:{port}"
        finally:
            await server.stop(0)
