import signal
from pathlib import Path

import aiohttp
import grpc
import pytest
from aiohttp import web
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.sdk.trace import TracerProvider
from prometheus_client.parser import text_string_to_metric_families

from nextspeaker_protos.v1 import conversations_pb2 as pb
from nextspeaker_protos.v1.conversations_pb2_grpc import ConversationServiceStub
from support.conversations import human, play, settle, yaml_of
from support.model_server import calls
from support.stores import on_both_stores

pytestmark = on_both_stores

TRACE, SPAN = "0af7651916cd43dd8448eb211c80319c", "b7ad6b7169203331"
GRAPH = yaml_of({"a": {"tools": "t"}, "me": human()})


@pytest.fixture
def resources():
    """The attributes of whoever sent each batch of spans."""
    return []


@pytest.fixture
async def spans(monkeypatch, resources):
    """What an OTLP collector in this process has been sent."""
    found = []

    async def receive(request):
        for resource in ExportTraceServiceRequest.FromString(await request.read()).resource_spans:
            resources.append(texts_of(resource.resource))
            found.extend(span for scope in resource.scope_spans for span in scope.spans)
        return web.Response()

    (app := web.Application()).router.add_post("/v1/traces", receive)
    await (runner := web.AppRunner(app)).setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", f"http://127.0.0.1:{runner.addresses[0][1]}")
    monkeypatch.delenv("OTEL_SDK_DISABLED", raising=False)
    yield found
    await runner.cleanup()


def texts_of(holder):
    return {it.key: it.value.string_value for it in holder.attributes}


async def start(servers, model, telemetry):
    model.will(calls(("t", {"s": "CANARY"})), "CANARY\nNEXT: nobody")
    Path("c.yaml").write_text(f"tools: {{t: 'string:capwords'}}\ntelemetry: {telemetry}")
    server = await servers.start("--config", "c.yaml")
    await server.client.put_graph(GRAPH)
    return server


async def test_metrics_over_http(servers, model, spans):
    server = await start(servers, model, "{metrics: '127.0.0.1:0'}")
    await play(server.client, "test")
    (url,) = [line["url"] for line in server.logs if line["event"] == "metrics"]
    values = {}
    async with aiohttp.ClientSession() as http:
        while not values.get("conversations waiting"):
            families = text_string_to_metric_families(await (await http.get(url)).text())
            for sample in (sample for family in families for sample in family.samples):
                name = sample.name.removeprefix("nextspeaker_")
                values[" ".join([name, *sorted(sample.labels.values())])] = sample.value
    expected = {
        "turns_total default": 1,
        "refusals_total default unknown_speaker": 1,
        "tokens_total default input": 20,
        "tokens_total default output": 10,
        "first_token_seconds_count": 1,
        "conversations running": 0,
        "queue_depth": 0,
    }
    assert {key: values[key] for key in expected} == expected
    await server.stop(signal.SIGTERM)
    assert spans == []


async def test_spans_join_the_callers_trace_and_hold_no_text(servers, model, spans):
    server = await start(servers, model, "{traces: true}")
    async with grpc.aio.insecure_channel(server.address) as channel:
        await ConversationServiceStub(channel).CreateConversation(
            pb.CreateConversationRequest(graph="test", conversation_id="c", task="CANARY"),
            metadata=[("traceparent", f"00-{TRACE}-{SPAN}-01")],
        )
    await settle(server.client)
    await server.stop(signal.SIGTERM)

    names = {span.span_id.hex(): span.name for span in spans} | {SPAN: "caller"}
    assert {(names[span.parent_span_id.hex()], span.name) for span in spans} == {
        ("caller", "invoke_agent a"),
        ("invoke_agent a", "chat mock"),
        ("invoke_agent a", "execute_tool t"),
    }
    assert {span.trace_id.hex() for span in spans} == {TRACE}
    chat = {it.key: it.value for it in next(s for s in spans if s.name == "chat mock").attributes}
    assert chat["gen_ai.usage.input_tokens"].int_value == 10
    assert "CANARY" not in str(spans)


async def test_every_span_names_its_own_conversation(servers, model, spans):
    server = await start(servers, model, "{traces: true}")
    model.otherwise = lambda body: "Hello."
    for name in ("c", "d"):
        await play(server.client, "test", conversation_id=name)
    await server.stop(signal.SIGTERM)
    assert {(texts_of(span).get("gen_ai.conversation.id"), span.name) for span in spans} == {
        ("c", "invoke_agent a"),
        ("c", "chat mock"),
        ("c", "execute_tool t"),
        ("d", "invoke_agent a"),
        ("d", "chat mock"),
    }


@pytest.mark.parametrize("method", ["create", "run"])
async def test_a_client_sends_its_current_span(servers, model, spans, method):
    server = await start(servers, model, "{traces: true}")
    with TracerProvider().get_tracer("test").start_as_current_span("caller") as caller:
        if method == "create":
            await server.client.create("test", conversation_id="c")
        else:
            await play(server.client, "test")
    await settle(server.client)
    await server.stop(signal.SIGTERM)
    parents = {int.from_bytes(it.parent_span_id) for it in spans if it.name == "invoke_agent a"}
    assert parents == {caller.get_span_context().span_id}


@pytest.mark.parametrize(
    ("attributes", "service", "expected"),
    [
        ("team=red", "", "nextspeaker"),
        ("team=red,service.name=desk", "", "desk"),
        ("team=red,service.name=desk", "shop", "shop"),
    ],
)
async def test_the_standard_variables_name_the_service(
    servers, model, spans, resources, monkeypatch, attributes, service, expected
):
    monkeypatch.setenv("OTEL_RESOURCE_ATTRIBUTES", attributes)
    monkeypatch.delenv("OTEL_SERVICE_NAME", raising=False)
    if service:
        monkeypatch.setenv("OTEL_SERVICE_NAME", service)
    server = await start(servers, model, "{traces: true}")
    await play(server.client, "test")
    await server.stop(signal.SIGTERM)
    assert {(it["service.name"], it["team"]) for it in resources} == {(expected, "red")}
