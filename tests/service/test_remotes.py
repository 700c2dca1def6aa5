"""Remotes on a server: what each tenant is offered, traces, crashes and the commands."""

from pathlib import Path

import grpc
import pytest

from nextspeaker import Engine, Graph, GraphError, RefusedError
from nextspeaker_protos.v1 import conversations_pb2, conversations_pb2_grpc
from nextspeaker_service import Client
from nextspeaker_service.server.lifetime import serving
from support.conversations import graph_of, outline, play, settle, yaml_of
from support.credentials import api_key
from support.model_server import Gate, calls
from support.processes import nextspeaker
from support.remotes import GrpcService, HttpService

NOWHERE = "http://127.0.0.1:1"
OFFERED = {"kind": "remote", "call": "pay"}


@pytest.fixture
async def http():
    async with HttpService() as service:
        service.will({"text": "Paid."})
        yield service


@pytest.mark.parametrize(
    "lines",
    [
        f"  a:\n    kind: remote\n    url: {NOWHERE}",
        "  a:\n    kind: remote\n    grpc: 127.0.0.1:1",
        "  a:\n    kind: remote\n    call: unoffered",
        "  a:\n    kind: function\n    call: pay",
        "  a: {kind: remote,\n    call: pay,\n    api_key_env: HOME}",
        "  a: {kind: remote,\n    call: pay,\n    retries: 100}",
        f"  a: {{tools: t}}\ntools:\n  t: {{http: {{url: '{NOWHERE}'}}}}",
    ],
)
async def test_a_graph_that_is_sent_names_no_address_or_variable(store, lines):
    async with Engine(store, config={"remotes": {"pay": {"url": NOWHERE}}}) as engine:
        with pytest.raises(GraphError) as raised:
            await engine.put_graph(f"name: g\nspeakers:\n{lines}")
    assert [(it.code, it.line) for it in raised.value.problems] == [("not_offered", 5)]


async def test_a_tenant_has_only_the_remotes_and_tools_that_it_is_offered(model, store, http):
    config = {
        "auth": {"api_keys": True},
        "remotes": {"pay": {"url": f"{http.url}/pay"}},
        "tools": {"find": {"http": f"{http.url}/find"}},
        "tenants": {"other": {"remotes": [], "tools": []}},
    }
    yaml = yaml_of({"a": {"tools": "find"}, "b": OFFERED}, transitions={"a": "b"})
    model.will(calls(("find", {})), "Found.")
    keys = [await api_key(store, tenant, admin=True) for tenant in ("acme", "other")]
    async with (
        serving(Engine(store, config=config, recover=True), "127.0.0.1:0") as (address, _),
        Client(address, token=keys[0]) as acme,
        Client(address, token=keys[1]) as other,
    ):
        with pytest.raises(GraphError, match=r"offers no remote 'pay'.*\n.*unknown tool 'find'"):
            await other.put_graph(yaml)
        await acme.put_graph(yaml)
        assert "b: Paid." in outline(await play(acme, "test"))
    assert [it.target for it in http.received] == ["/find", "/pay"]


async def test_a_remote_that_is_no_longer_offered_is_refused(store, http):
    async with Engine(store, config={"remotes": {"pay": {"url": http.url}}}) as engine:
        await engine.put_graph(yaml_of({"a": OFFERED}))
    async with Engine(store) as engine:
        with pytest.raises(RefusedError, match="offers no remote 'pay'"):
            await engine.create("test")


@pytest.mark.parametrize(("trace", "is_continued"), [("ab" * 16, True), ("0" * 32, False)])
async def test_a_callers_trace_goes_on_with_telemetry_off(store, http, trace, is_continued):
    engine = Engine(store, graphs=[graph_of({"a": http.speaker()})], recover=True)
    async with (
        serving(engine, "127.0.0.1:0") as (address, _),
        grpc.aio.insecure_channel(address) as channel,
    ):
        run = conversations_pb2_grpc.ConversationServiceStub(channel).RunConversation
        for metadata in ([("traceparent", f"00-{trace}-{'cd' * 8}-01")], []):
            request = conversations_pb2.RunConversationRequest(graph="test")
            assert [event async for event in run(request, metadata=metadata)]
    traces = [it.headers["traceparent"].split("-")[1] for it in http.received]
    assert [it == trace for it in traces] == [is_continued, False]


async def test_a_turn_is_asked_for_with_the_same_key_after_a_crash(servers):
    async with GrpcService() as rpc:
        rpc.will(["Paying", gate := Gate()], ["Paid."])
        Path("g.yaml").write_text(yaml_of({"a": rpc.speaker()}))
        server = await servers.start("--graphs", "g.yaml")
        await server.client.create("test", conversation_id="c")
        await gate.reached.wait()
        await server.stop()
        server = await servers.start("--graphs", "g.yaml")
        assert outline(await settle(server.client)) == ["a: Paid.", "ended (completed)"]
    before, after = (it.headers["idempotency-key"] for it in rpc.received)
    assert before == after


async def test_replay_takes_its_next_from_the_log(store, http):
    http.will({"text": "Paid.", "next": "c"})
    speakers = {"a": http.speaker(), "b": ["B."], "c": ["C."]}
    Path("g.yaml").write_text(yaml := yaml_of(speakers, transitions={"a": ["b", "c"]}))
    async with Engine(store) as engine:
        await play(engine, Graph.parse(yaml))
    result = await nextspeaker("replay", "g.yaml", "--store", store)
    assert (result.code, "0 of 1" in result.out, len(http.received)) == (0, True, 1), result
