"""An RPC is its proto, its method and one row. Without a decision on access, it is refused."""

from contextlib import AsyncExitStack

import aiohttp
import grpc
import pytest
from google.protobuf import descriptor_pb2, descriptor_pool

from nextspeaker import (
    Conversation,
    Engine,
    InvalidInputError,
    Message,
    Page,
    PermissionDeniedError,
    Role,
    Window,
)
from nextspeaker.api.operations import OPERATIONS, Operation, Scope
from nextspeaker_protos.v1 import conversations_pb2
from nextspeaker_service import Client
from nextspeaker_service.client.client import add_method
from nextspeaker_service.doors.grpc import servicer
from nextspeaker_service.server.lifetime import serving
from nextspeaker_service.wire import values
from nextspeaker_service.wire.rpcs import RPCS, SERVICES, Rpc
from support.conversations import collect, graph_of, human, play, yaml_of
from support.credentials import SECRET, api_key, token
from support.later_server import later_server, with_unknown_values


def new_service():
    """What a change to the .proto files would add."""
    file = descriptor_pb2.FileDescriptorProto(name="new.proto", package="nextspeaker.new")
    file.dependency.extend(
        [conversations_pb2.DESCRIPTOR.name, "nextspeaker_protos/v1/events.proto"]
    )
    service = file.service.add(name="NewService")
    for name, request, response in [
        ("LastMessage", "GetMemoryRequest", "Message"),
        ("AnyConversation", "ListConversationsRequest", "Conversation"),
    ]:
        types = {"input_type": request, "output_type": response}
        service.method.add(name=name, **{key: f".nextspeaker.v1.{it}" for key, it in types.items()})
    added = descriptor_pool.Default().AddSerializedFile(file.SerializeToString())
    return added.services_by_name["NewService"]


NEW = new_service()


async def last_message(self, conversation_id: str, *, viewer: str = "") -> Message:
    return (await self.list_messages(conversation_id, viewer=viewer))[-1]


async def any_conversation(self) -> Conversation:
    return await self.get("c")


async def all_messages(self, conversation_id: str) -> Page[Window]:
    return Page([await self.get_memory(conversation_id)])


@pytest.fixture
def add_row(monkeypatch):
    monkeypatch.setattr(servicer, "SERVICES", (*SERVICES, NEW))
    for method in (last_message, any_conversation, all_messages):
        monkeypatch.setattr(Engine, method.__name__, method, raising=False)
        monkeypatch.setattr(Client, method.__name__, None, raising=False)

    def add(operation):
        rpc = Rpc(operation, NEW.methods_by_name[operation.rpc])
        monkeypatch.setitem(RPCS, operation.rpc, rpc)
        add_method(rpc)

    return add


@pytest.fixture
async def serve(store, monkeypatch):
    """Starts a server that has a conversation with a public message, and then a private one."""
    monkeypatch.setenv("JWT_SECRET", SECRET)
    config = {"auth": {"api_keys": True, "jwt": {"secret_env": "JWT_SECRET"}}}
    async with AsyncExitStack() as stack:

        async def start():
            engine = Engine(store, config=config)
            addresses = await stack.enter_async_context(
                serving(engine, "127.0.0.1:0", http="127.0.0.1:0")
            )
            tenant = engine.for_tenant("acme")
            await play(tenant, graph_of({"me": human(), "boss": human()}))
            await tenant.post("c", "Public", keep_floor=True)
            await tenant.post("c", "Private", speaker="boss", audience="boss")
            return addresses

        yield start


def test_every_rpc_has_one_row():
    in_protos = sorted(method.name for service in SERVICES for method in service.methods)
    assert sorted(operation.rpc for operation in OPERATIONS) == in_protos


async def test_one_row_gives_grpc_http_client_and_the_gate_a_new_call(add_row, serve, store):
    add_row(Operation("LastMessage", "last_message", Scope.PERSON))
    address, url = await serve()
    async with Client(address, token=await api_key(store, admin=True)) as admin:
        assert (await admin.last_message("c")).raw == "Private"
    async with Client(address, token=await api_key(store)) as back_end:
        with pytest.raises(PermissionDeniedError, match="give a `viewer`"):
            await back_end.last_message("c")
    async with Client(address, token=token()) as person:
        heard = Message(speaker="me", role=Role.HUMAN, text="Public", tokens=1)
        assert await person.last_message("c") == heard
        for call in (person.last_message("c", viewer="boss"), person.last_message("another")):
            with pytest.raises(PermissionDeniedError):
                await call
    async with aiohttp.ClientSession(url, headers={"authorization": f"Bearer {token()}"}) as http:
        response = await http.post(RPCS["LastMessage"].path, json={"conversation_id": "c"})
        assert (await response.json())["text"] == "Public"


async def test_an_rpc_with_no_row_is_not_served_even_to_an_admin(add_row, serve, store):
    address, url = await serve()
    path, key = f"/{NEW.full_name}/LastMessage", f"Bearer {await api_key(store, admin=True)}"
    async with grpc.aio.insecure_channel(address) as channel:
        with pytest.raises(grpc.aio.AioRpcError) as raised:
            await channel.unary_unary(path)(b"", metadata=[("authorization", key)])
    assert raised.value.code() is grpc.StatusCode.UNIMPLEMENTED
    async with aiohttp.ClientSession(url, headers={"authorization": key}) as http:
        assert (await http.post(path, json={"conversation_id": "c"})).status == 404


def test_a_row_cannot_leave_out_who_may_call():
    with pytest.raises(TypeError, match="scope"):
        Operation("LastMessage", "last_message")


@pytest.mark.parametrize("scope", [Scope.PERSON, Scope.STAFF, Scope.BACK_END])
def test_only_an_admin_can_be_given_what_was_said_with_no_viewer(add_row, scope):
    Operation("AllMessages", "all_messages", Scope.ADMIN)
    with pytest.raises(TypeError, match="must take a `viewer`"):
        Operation("AllMessages", "all_messages", scope)


@pytest.mark.parametrize("method", ["search_messages", "get"])
def test_what_belongs_to_a_conversation_cannot_be_shared(method):
    with pytest.raises(TypeError, match="cannot be `shared`"):
        Operation("Any", method, Scope.STAFF, shared=True)


@pytest.mark.parametrize("staff", [False, True])
@pytest.mark.parametrize("conversations", [["c"], "*"])
async def test_a_person_is_refused_a_call_that_nothing_confines(
    add_row, serve, conversations, staff
):
    add_row(Operation("AnyConversation", "any_conversation", Scope.PERSON))
    address, _ = await serve()
    async with Client(address, token=token(conversations=conversations, staff=staff)) as person:
        with pytest.raises(PermissionDeniedError):
            await person.any_conversation()


async def test_client_reads_enum_values_from_a_later_server_as_unknown(address):
    graph = yaml_of({"a": ["x"], "b": ["TERMINATE"], "idle": ["z"]}, transitions={"a": "b"})
    async with later_server(address, with_unknown_values) as later, Client(later) as client:
        assert (await client.put_graph(graph)).warnings[0].severity == "unknown"
        events = await collect(client.run("test", conversation_id="c", skip_deltas=True))
        conversation = await client.get("c")
        with pytest.raises(InvalidInputError, match="unknown status 'unknown'"):
            await client.list_conversations(status=conversation.status)
    assert [it.kind for it in events] == ["started", "message", "handoff", "message", "ended"]
    found = [events[1].message.role, events[2].handoff.decided_by, events[-1].ended.reason]
    found += [conversation.status, conversation.end_reason]
    assert [(it, it.name) for it in found] == [("unknown", "UNKNOWN")] * 5
    assert events[1].message.text == "x"
    assert values.event_to_message(events[-1]).ended.reason == 0  # as `--json` prints it
