"""Each RPC is one Engine method: its request's fields are the method's arguments."""

import inspect
from dataclasses import dataclass
from typing import Any

import msgspec
from google.protobuf import message_factory
from google.protobuf.descriptor import MethodDescriptor
from google.protobuf.message import Message

from nextspeaker import Engine, Page
from nextspeaker_protos.v1 import conversations_pb2, graphs_pb2
from nextspeaker_service import wire

SERVICES = (
    conversations_pb2.DESCRIPTOR.services_by_name["ConversationService"],
    graphs_pb2.DESCRIPTOR.services_by_name["GraphService"],
)

REACHED = "nextspeaker-watching"  # a header that opens each watch

_ENGINE_METHODS = {
    "RunConversation": "run",
    "CreateConversation": "create",
    "WatchConversation": "watch",
    "PostMessage": "post",
    "GetConversation": "get",
    "ListConversations": "list_conversations",
    "ListMessages": "list_messages",
    "GetMemory": "get_memory",
    "HandOff": "hand_off",
    "PauseConversation": "pause",
    "ResumeConversation": "resume",
    "CancelConversation": "cancel",
    "ForkConversation": "fork",
    "DeleteConversation": "delete",
    "PutGraph": "put_graph",
    "GetGraph": "get_graph",
    "ListGraphs": "list_graphs",
    "CheckGraph": "check_graph",
}


@dataclass(frozen=True)
class Rpc:
    descriptor: MethodDescriptor
    method: str
    parameters: frozenset[str]
    required: tuple[str, ...]

    @property
    def path(self) -> str:
        return f"/{self.descriptor.containing_service.full_name}/{self.descriptor.name}"

    @property
    def request_class(self) -> type[Message]:
        return message_factory.GetMessageClass(self.descriptor.input_type)

    @property
    def response_class(self) -> type[Message]:
        return message_factory.GetMessageClass(self.descriptor.output_type)

    def arguments(self, request: Message) -> dict[str, Any]:
        given = {k: v for k, v in wire.fields_of(request).items() if k in self.parameters}
        return {name: getattr(request, name) for name in self.required} | given

    def response(self, result: Any) -> Message:
        response = self.descriptor.output_type
        if isinstance(result, msgspec.Struct):
            return wire.to_message(response, result)
        # Anything else is the response's first field.
        fields = {field.name: result for field in response.fields[:1]}
        if isinstance(result, Page):
            fields["next_page_token"] = result.next_page_token
        return wire.to_message(response, fields)


def _rpc(descriptor: MethodDescriptor) -> Rpc:
    method = _ENGINE_METHODS[descriptor.name]
    _, *parameters = inspect.signature(getattr(Engine, method)).parameters.values()
    required = tuple(one.name for one in parameters if one.default is one.empty)
    return Rpc(descriptor, method, frozenset(one.name for one in parameters), required)


RPCS = {method.name: _rpc(method) for service in SERVICES for method in service.methods}
