"""Each operation with its RPC: a request's fields are its method's arguments, by name."""

import typing
from dataclasses import dataclass
from typing import Any

import msgspec
from google.protobuf import message_factory
from google.protobuf.descriptor import MethodDescriptor
from google.protobuf.message import Message

from nextspeaker import Attachment, Event, GraphInfo, Page
from nextspeaker.api.hosting.serving import OPERATIONS, Operation
from nextspeaker_protos.v1 import conversations_pb2, graphs_pb2, knowledge_pb2
from nextspeaker_service.wire import large_graphs, values

SERVICES = (
    conversations_pb2.DESCRIPTOR.services_by_name["ConversationService"],
    graphs_pb2.DESCRIPTOR.services_by_name["GraphService"],
    knowledge_pb2.DESCRIPTOR.services_by_name["KnowledgeService"],
)

REACHED = "nextspeaker-watching"  # the header with which a server opens a resumable stream


@dataclass(frozen=True)
class Rpc:
    operation: Operation
    descriptor: MethodDescriptor

    @property
    def path(self) -> str:
        return f"/{self.descriptor.containing_service.full_name}/{self.descriptor.name}"

    @property
    def request_class(self) -> type[Message]:
        return message_factory.GetMessageClass(self.descriptor.input_type)

    @property
    def response_class(self) -> type[Message]:
        return message_factory.GetMessageClass(self.descriptor.output_type)

    @property
    def gives_a_file(self) -> bool:
        """Its method returns one whole, and the wire streams it in pieces."""
        return self.operation.signature.return_annotation is Attachment

    @property
    def takes_a_document(self) -> bool:
        return self.request_class is knowledge_pb2.PutDocumentRequest

    def arguments(self, request: Message) -> dict[str, Any]:
        """What the server calls the method with. A field that is not set has its default."""
        parameters = self.operation.parameters
        required = (name for name, it in parameters.items() if it.default is it.empty)
        given = {name: it for name, it in values.fields_of(request).items() if name in parameters}
        return {name: getattr(request, name) for name in required} | given

    def response(self, result: Any) -> Message:
        """A struct is the whole response, and anything else is its first field."""
        response = self.descriptor.output_type
        if isinstance(result, Event):
            return values.event_to_message(result)
        if isinstance(result, GraphInfo):
            graph = typing.cast(graphs_pb2.Graph, values.to_message(response, result))
            large_graphs.number_targets(graph)
            return graph
        if isinstance(result, msgspec.Struct):
            return values.to_message(response, result)
        fields = {field.name: result for field in response.fields[:1]}
        if isinstance(result, Page):
            fields |= {"next_page_token": result.next_page_token, "total_size": result.total_size}
        return values.to_message(response, fields)

    def result(self, response: Any) -> Any:
        """The reverse of `response`, for a call that is not a stream."""
        kind = self.operation.signature.return_annotation
        if kind is None:
            return None
        if kind is GraphInfo:
            large_graphs.name_targets(response)
        if hasattr(kind, "__struct_fields__"):
            return values.from_message(response, kind)
        first = getattr(response, response.DESCRIPTOR.fields[0].name)
        if (container := typing.get_origin(kind)) not in (list, Page):
            return first
        items = [values.from_message(item, *typing.get_args(kind)) for item in first]
        if container is list:
            return items
        return Page(items, response.next_page_token, getattr(response, "total_size", 0))


_METHODS = {method.name: method for service in SERVICES for method in service.methods}
RPCS = {operation.rpc: Rpc(operation, _METHODS[operation.rpc]) for operation in OPERATIONS}
