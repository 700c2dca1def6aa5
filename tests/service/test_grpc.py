import grpc
import pytest
from google.rpc import error_details_pb2, status_pb2
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection_pb2, reflection_pb2_grpc

from nextspeaker import (
    AlreadyExistsError,
    Engine,
    GraphError,
    InvalidInputError,
    NotFoundError,
    OutOfRangeError,
    RefusedError,
)
from nextspeaker_protos.v1 import conversations_pb2 as pb
from nextspeaker_protos.v1 import conversations_pb2_grpc as stubs
from nextspeaker_protos.v1 import events_pb2
from nextspeaker_service import Client, add_to_server
from support.conversations import collect, graph_of, models, outline, play, settle, shown, yaml_of
from support.model_server import Gate, says
from support.stores import on_both_stores

pytestmark = on_both_stores

PAIR = {"a": ["One. NEXT: z"], "b": ["Two. TERMINATE"]}


@pytest.fixture
async def channel(address):
    async with grpc.aio.insecure_channel(address) as channel:
        yield channel


async def test_the_generated_stubs_run_a_conversation(client, channel):
    await client.put_graph(yaml_of(PAIR))
    request = pb.RunConversationRequest(graph="test", skip_deltas=True)
    events = await collect(stubs.ConversationServiceStub(channel).RunConversation(request))
    assert [(event.seq, event.WhichOneof("kind")) for event in events] == list(
        enumerate(["started", "message", "handoff_rejected", "handoff", "message", "ended"], 1)
    )
    assert events[1].message.role == events_pb2.ROLE_AI
    assert events[-1].ended.reason == events_pb2.END_REASON_TERMINATED


async def test_the_client_gives_what_the_engine_gives(client, store):
    variables = {"n": 1, "x": 0.5, "list": [{"deep": True}], "text": ""}
    await client.put_graph(yaml_of(PAIR, variables=variables))
    events = await play(client, "test", task="Count.", variables={"n": 7})
    assert shown(events) == ["One.", "Two."]
    async with Engine(store, drive=False) as engine:
        assert [event for event in events if event.seq] == await settle(engine)
        assert await client.get("c") == await engine.get("c")
        assert await client.list_messages("c") == await engine.list_messages("c")
        assert await client.get_graph("test") == await engine.get_graph("test")


async def test_hanging_up_stops_nothing_and_a_cursor_resumes_exactly(client, model):
    model.will("One.", says(gate := Gate(), "Two. TERMINATE"))
    await client.put_graph(yaml_of(models("a", "b")))
    stream = client.run("test", conversation_id="c", skip_deltas=True)
    seen = [await anext(stream) for _ in range(3)]
    await stream.aclose()
    gate.open()
    seen += await settle(client, after_seq=3)
    assert seen == await settle(client)
    assert outline(seen) == ["a: One.", "a -> b (only)", "b: Two.", "ended (terminated)"]


async def test_steering(client, model):
    model.will(says(gate := Gate()), "One.", says(Gate()))
    await client.put_graph(yaml_of(models(*"abc"), routing={"on_missing": "manual"}))
    assert (await client.create("test", conversation_id="c")).status == "running"
    await gate.reached.wait()
    assert (await client.pause("c")).paused.reason == "requested"
    await client.resume("c")
    await settle(client)
    assert (await client.hand_off("c", "c")).speaker == "c"
    assert (await client.cancel("c")).end_reason == "cancelled"
    await client.delete("c")
    assert await client.list_conversations() == []


async def test_a_repeated_request_id_returns_the_first_result(client):
    await client.put_graph(yaml_of(PAIR))
    once = await client.create("test", request_id="r")
    assert (await client.create("test", request_id="r")).id == once.id
    assert len(await client.list_conversations()) == 1


async def test_paging_and_filters(client):
    await client.put_graph(yaml_of(PAIR))
    for name in "xyz":
        await play(client, "test", conversation_id=name)
    page = await client.list_conversations(page_size=2, status="ended", graph="test")
    rest = await client.list_conversations(page_size=2, page_token=page.next_page_token)
    assert ([it.id for it in page + rest], rest.next_page_token) == (["z", "y", "x"], "")
    assert await client.list_conversations(status="running") == []
    assert await client.list_conversations(graph="other") == []
    page = await client.list_messages("x", page_size=1)
    rest = await client.list_messages("x", page_token=page.next_page_token)
    assert [it.text for it in page + rest] == ["One.", "Two."]
    assert await client.list_messages("x", speaker="b") == rest


@pytest.mark.parametrize(
    ("call", "error", "reason"),
    [
        (lambda it: it.get("nope"), NotFoundError, "CONVERSATION_NOT_FOUND"),
        (lambda it: it.get(""), InvalidInputError, "BAD_IDENTIFIER"),
        (lambda it: it.create("tset"), NotFoundError, "GRAPH_NOT_FOUND"),
        (lambda it: play(it, "test"), AlreadyExistsError, "CONVERSATION_EXISTS"),
        (lambda it: settle(it, after_seq=99), OutOfRangeError, "CURSOR_PAST_HEAD"),
        (lambda it: settle(it, after_seq=-1), InvalidInputError, "BAD_NUMBER"),
        (lambda it: it.pause("c"), RefusedError, "CONVERSATION_ENDED"),
        (lambda it: it.create("test", task="x" * (2**20 + 1)), InvalidInputError, "TOO_LARGE"),
        (lambda it: it.create("test", variables={"v": 1}), InvalidInputError, "UNKNOWN_VARIABLE"),
        (lambda it: it.list_messages("c", page_token="x"), InvalidInputError, "BAD_PAGE_TOKEN"),
        (lambda it: it.put_graph("speakers: 3"), GraphError, "INVALID_GRAPH"),
    ],
)
async def test_a_refusal_has_a_stable_reason_and_stores_nothing(client, call, error, reason):
    await client.put_graph(yaml_of(PAIR))
    await play(client, "test")
    before = await client.list_conversations()
    with pytest.raises(error) as raised:
        await call(client)
    assert raised.value.reason == reason
    assert await client.list_conversations() == before


async def test_an_illegal_next_is_a_failed_precondition_with_error_info(client, channel):
    await client.put_graph(
        yaml_of({name: ["x"] for name in "abc"}, routing={"on_missing": "manual"})
    )
    await play(client, "test")
    with pytest.raises(grpc.aio.AioRpcError) as raised:
        await stubs.ConversationServiceStub(channel).HandOff(
            pb.HandOffRequest(conversation_id="c", next="a")
        )
    assert raised.value.code() is grpc.StatusCode.FAILED_PRECONDITION
    status = status_pb2.Status.FromString(
        raised.value.trailing_metadata()["grpc-status-details-bin"]
    )
    status.details[0].Unpack(info := error_details_pb2.ErrorInfo())
    assert (info.reason, info.metadata["allowed"]) == ("ILLEGAL_HANDOFF", "b, c, END")


async def test_graphs_can_be_checked_put_and_listed(client):
    (problem,) = await client.check_graph("name: g\nspeakers: {a: }\nstart: b")
    assert (problem.line, problem.code, problem.severity) == (3, "unknown_speaker", "error")
    for name in "yx":
        await client.put_graph(yaml_of(PAIR, name=name))
    assert [graph.name for graph in await client.list_graphs()] == ["x", "y"]
    assert (await client.get_graph("x")).speakers[0].targets == ("b", "END")


async def test_health_and_reflection(channel):
    ours = {f"nextspeaker.v1.{it}Service" for it in ("Conversation", "Graph", "Knowledge")}
    for service in ("", *ours):
        request = health_pb2.HealthCheckRequest(service=service)
        health = await health_pb2_grpc.HealthStub(channel).Check(request)
        assert health.status == health.SERVING
    ask = reflection_pb2.ServerReflectionRequest(list_services="")
    (answer,) = await collect(
        reflection_pb2_grpc.ServerReflectionStub(channel).ServerReflectionInfo([ask])
    )
    names = {service.name for service in answer.list_services_response.service}
    assert ours <= names


async def test_the_services_mount_on_a_hosts_own_server(store):
    server = grpc.aio.server()
    port = server.add_insecure_port("127.0.0.1:0")
    async with Engine(store, graphs=[graph_of(PAIR)]) as engine:
        add_to_server(server, engine)
        await server.start()
        async with Client(f"127.0.0.1:{port}") as client:
            assert (await play(client, "test"))[-1].ended.turns == 2
            with pytest.raises(AlreadyExistsError, match="cannot be replaced"):
                await client.put_graph(yaml_of(PAIR))
        await server.stop(None)


async def test_a_page_stays_within_a_plain_clients_limit(client, channel):
    await client.put_graph(yaml_of({"me": {"kind": "human"}}, variables={"v": "x" * 60_000}))
    for _ in range(75):
        await client.create("test")
    stub = stubs.ConversationServiceStub(channel)
    page = await stub.ListConversations(pb.ListConversationsRequest())
    assert page.conversations
    assert page.next_page_token
