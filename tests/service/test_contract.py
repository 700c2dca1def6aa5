"""The protos, the Engine and the Client say the same thing."""

import enum
import inspect
import itertools
import re
import typing
from pathlib import Path

import pytest

import nextspeaker
from nextspeaker import Engine
from nextspeaker.conversation import events, views
from nextspeaker_protos.v1 import conversations_pb2, events_pb2, knowledge_pb2
from nextspeaker_service import Client
from nextspeaker_service.wire.rpcs import RPCS

KINDS = typing.get_args(events.Stored | events.Delta)
ENUMS = [it for it in vars(events).values() if isinstance(it, enum.EnumType) and list(it)]


@pytest.mark.parametrize(
    "struct",
    [
        *KINDS,
        events.Usage,
        events.Approval,
        events.Attachment,
        views.Conversation,
        views.Participant,
        views.Window,
        views.MessageHit,
        nextspeaker.Document,
        nextspeaker.Passage,
        nextspeaker.Recalled,
        nextspeaker.Source,
    ],
)
def test_a_value_and_its_proto_have_the_same_fields(struct):
    name = struct.__name__
    proto = (vars(events_pb2) | vars(conversations_pb2) | vars(knowledge_pb2))[name]
    assert set(struct.__struct_fields__) == set(proto.DESCRIPTOR.fields_by_name)


def test_every_kind_of_event_is_on_the_wire_and_exported():
    on_wire = {field.name for field in events_pb2.Event.DESCRIPTOR.oneofs_by_name["kind"].fields}
    assert on_wire == {kind.__struct_config__.tag for kind in KINDS}
    assert on_wire <= set(dir(events.Event))
    assert {kind.__name__ for kind in KINDS} <= set(nextspeaker.__all__)


@pytest.mark.parametrize("words", ENUMS)
def test_an_enum_and_its_proto_have_the_same_values(words):
    prefix = re.sub("(?<=.)(?=[A-Z])", "_", words.__name__).upper()
    expected = {f"{prefix}_{name}" for name in ["UNSPECIFIED", *words.__members__]}
    assert set(getattr(events_pb2, words.__name__).keys()) == expected


@pytest.mark.parametrize("name", RPCS)
def test_a_request_and_both_methods_take_the_same_arguments(name):
    rpc = RPCS[name]
    fields = set(rpc.descriptor.input_type.fields_by_name)
    assert fields - rpc.operation.parameters.keys() == (
        {"skip_deltas"} if name == "CreateConversation" else set()
    )
    assert rpc.operation.parameters.keys() <= fields

    def arguments(owner):
        parameters = inspect.signature(getattr(owner, rpc.operation.method)).parameters.values()
        return [(it.name, it.kind, it.default) for it in parameters]

    assert arguments(Client) == arguments(Engine)


def test_everything_in_the_protos_has_a_comment():
    declaration = re.compile(r"\s*(service|rpc|message|enum|oneof) |.* = \d+;")
    protos = list(Path(events_pb2.__file__).parent.glob("*.proto"))
    assert protos
    for proto in protos:
        lines = proto.read_text().splitlines()
        for above, line in itertools.pairwise(lines):
            assert not declaration.match(line) or above.lstrip().startswith("//"), line
