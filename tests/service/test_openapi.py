"""/openapi.json is valid, is true of the server, and makes a client that works."""

import base64
import json
import re
from contextlib import AsyncExitStack
from datetime import UTC, datetime
from pathlib import Path

import aiohttp
import pytest
from google.protobuf import message_factory
from jsonschema import ValidationError
from openapi_spec_validator import OpenAPIV31SpecValidator

from nextspeaker import Engine
from nextspeaker_protos.v1 import events_pb2
from nextspeaker_service.doors import routes
from nextspeaker_service.server.lifetime import serving
from nextspeaker_service.wire import values
from nextspeaker_service.wire.rpcs import RPCS
from support.conversations import EXAMPLES, graph_of, human, yaml_of
from support.credentials import api_key
from support.described_server import DescribedServer
from support.identity_provider import Key, Provider
from support.model_server import calls
from support.node import node
from support.processes import finish

C = {"conversation_id": "c"}
HELP = {"collection": "help"}


def pay(amount: int):
    """Pays."""
    return "Paid."


@pytest.fixture
async def serve(model, store):
    """Starts a server, and gives its document, and checked and plain calls with an admin key."""
    async with AsyncExitStack() as stack:

        async def start(*graphs, **config):
            headers = {"authorization": f"Bearer {await api_key(store, admin=True)}"}
            engine = Engine(store, graphs=graphs, config={"auth": {"api_keys": True}} | config)
            server = serving(engine, "127.0.0.1:0", http="127.0.0.1:0")
            _, url = await stack.enter_async_context(server)
            async with aiohttp.request("GET", f"{url}/openapi.json") as without_a_token:
                document = await without_a_token.json()
            http = await stack.enter_async_context(aiohttp.ClientSession(url, headers=headers))
            return document, DescribedServer(http, document), http

        yield start


async def test_it_is_valid_and_has_the_protos_comments(serve):
    document, server, _ = await serve()
    OpenAPIV31SpecValidator(document).validate()
    assert set(RPCS) - set(server.operations) == {"RunConversation"}
    assert not [path for path in document["paths"] if "console" in path]
    assert document["security"] == [{"bearer": []}]
    assert {} in (await serve(auth={}))[0]["security"]

    schemas = document["components"]["schemas"]
    assert schemas["Source"]["properties"]["title"]["description"] == "The document's title."
    assert "- `STATUS_ENDED`: Over, for good." in schemas["Status"]["description"]
    assert server.operations["EraseConversations"][2]["description"] == (
        "Deletes every conversation that has all of the labels, and so their forks and children "
        "too. INVALID_ARGUMENT without a label.\n\nWith `auth`, it needs an admin key."
    )


async def test_every_route_answers_as_described(serve, model):
    desk = graph_of(
        {"me": human(), "bot": {"tools": "pay"}, "boss": human()},
        transitions={"me": "bot", "bot": ["me", "boss"], "boss": "END"},
        tools={"pay": {"call": pay, "approve": "me"}},
        variables={"order": {"lines": [1.5, "a", True]}},
        routing={"on_missing": "manual"},
    )
    _, server, _ = await serve(desk)
    call = server.call
    model.will(calls(("pay", {"amount": 3})), "The refund is paid.")

    await call("PutGraph", yaml=yaml_of({"a": ["Hi."]}, name="sent"))
    await call("GetGraph", name="test")
    assert (await call("ListGraphs", page_size=1))["next_page_token"]
    assert (await call("CheckGraph", yaml="speakers: 1"))["problems"]
    await call("PutDocument", **HELP, document_id="a.md", data=base64.b64encode(b"Hi").decode())
    assert (await call("ListDocuments", **HELP))["documents"]
    assert (await call("Search", **HELP, query="hi"))["passages"]
    await call("DeleteDocument", **HELP, document_id="a.md")

    labels, note = {"who": "Ada"}, {"name": "a.txt", "data": base64.b64encode(b"Note").decode()}
    await call("CreateConversation", **C, graph="test", labels=labels, variables={"order": {}})
    await call("PostMessage", **C, text="A refund, please.", attachments=[note], expected_turn=1)
    events = await call("WatchConversation", **C)
    (file,) = events[2]["message"]["attachments"]
    assert await call("GetAttachment", **C, attachment_id=file["id"], viewer="me") == b"Note"
    approval = (await call("GetConversation", **C))["waiting"]["approval"]
    await call("DecideApproval", **C, approval_id=approval["id"], approved=True)
    await call("WatchConversation", **C, after_seq=events[-1]["seq"], skip_deltas=True, viewer="me")
    await call("HandOff", **C, next="me")
    assert (await call("TakeOver", **C, author="Bo"))["taken_over"]
    await call("HandBack", **C)
    await call("PauseConversation", **C)
    await call("MigrateConversation", **C, dry_run=True)
    await call("ResumeConversation", **C)
    assert (await call("ListMessages", **C))["messages"]
    assert (await call("GetMemory", **C, viewer="bot"))["messages"]
    assert (await call("GetPrompt", **C, turn=2))["details"]
    assert (await call("SearchMessages", query="refund"))["hits"]
    since = {"updated_after": "2020-01-01T00:00:00Z", "status": "STATUS_WAITING"}
    assert (await call("ListConversations", **since, with_total_size=True))["total_size"] == 1
    await call("ForkConversation", **C, after_seq="1", fork_id="fork")
    last = (await call("CancelConversation", **C))["last_seq"]
    assert "ended" in (await call("WatchConversation", **C, follow=True))[-1]
    await call("WatchConversation", 204, **C, headers={"Last-Event-ID": last})
    first, *rest = await call("WatchFeed", labels=labels, graph="test", follow=False)
    assert await call("WatchFeed", cursor=first["cursor"]) == rest
    await call("DeleteConversation", conversation_id="fork")
    assert await call("EraseConversations", labels=labels) == {"erased": 1}

    assert {name for name, status in server.answered if status == 200} == set(server.operations)


async def test_every_failure_is_as_described(serve, monkeypatch):
    document, server, _ = await serve(graph_of({"me": human()}), input_limits={"message_bytes": 99})
    call = server.call
    assert (await call("PutGraph", 400, yaml="speakers: 1"))["problems"]
    await call("WatchFeed", 401, headers={"authorization": ""})
    await call("ListGraphs", 403, headers={"origin": "https://other.example"})
    await call("GetAttachment", 404, conversation_id="c/1", attachment_id="a")
    await call("CreateConversation", **C, graph="test")
    await call("CreateConversation", 409, **C, graph="test")
    assert (await call("PostMessage", 413, **C, text="a" * 100))["details"]
    with monkeypatch.context() as patch:
        patch.setattr(routes, "body_of", None)
        await call("ListGraphs", 500)

    _, capped, _ = await serve(tenants={"*": {"requests_per_second": 0.001}})
    await capped.call("ListGraphs")
    await capped.call("ListGraphs", 429)

    await (provider := Provider()).start()
    _, keyless, _ = await serve(auth={"jwt": {"jwks_url": provider.url}})
    await keyless.call("ListGraphs", 503, headers={"authorization": f"Bearer {Key('a').token()}"})
    await provider.stop()

    seen = {status for it in (server, capped, keyless) for _, status in it.answered}
    assert seen == set(map(int, document["paths"]["/v1/feed"]["get"]["responses"]))


def filled(descriptor, *, within=()):
    """A message with every field set, but for those of a oneof."""
    samples = {
        "google.protobuf.Timestamp": datetime(2026, 1, 2, 3, 4, 5, 6, UTC),
        "google.protobuf.Struct": {"a": [None, 1.5, {"b": True}]},
    }

    def sample(field):
        if kind := field.message_type:
            if kind.GetOptions().map_entry:
                return {"name": "value"}
            one = samples.get(kind.full_name) or filled(kind)
        else:
            scalars = {field.TYPE_STRING: "a", field.TYPE_BYTES: b"\xff", field.TYPE_BOOL: True}
            one = field.enum_type.values[-1].number if field.enum_type else 1
            one = scalars.get(field.type, one)
        return [one] if field.is_repeated else one

    fields = (it for it in descriptor.fields if not it.containing_oneof or it.name in within)
    return message_factory.GetMessageClass(descriptor)(**{it.name: sample(it) for it in fields})


async def test_every_field_of_every_message_is_written_as_described(serve):
    _, server, _ = await serve()

    def check(message, **more):
        written = json.loads(values.to_json(message)) | more
        server.check(written, {"$ref": f"#/components/schemas/{message.DESCRIPTOR.name}"})

    for method in (it.descriptor for it in RPCS.values() if not it.descriptor.server_streaming):
        for kind in (it for it in (method.input_type, method.output_type) if it.fields):
            check(filled(kind))
    event = events_pb2.Event.DESCRIPTOR
    for kind in event.oneofs_by_name["kind"].fields:
        check(filled(event, within=[kind.name]))
    for wrong in ({"seq": 1}, {"time": "noon"}, {"paused": {}}, {"ended": {"reason": 1}}, {"x": 1}):
        with pytest.raises(ValidationError):
            check(filled(event, within=["ended"]), **wrong)


async def test_a_field_that_is_called_required_cannot_be_left_out(serve):
    document, server, http = await serve(graph_of({"me": human()}))
    await server.call("CreateConversation", **C, graph="test")
    given = {**C, "graph": "test", "turn": 1, "after_seq": "1", "text": "a", "labels": {"a": "b"}}
    accepted, tried = [], 0
    for rpc in RPCS.values():
        schema = document["components"]["schemas"].get(rpc.descriptor.input_type.name, {})
        for left_out in (required := schema.get("required", [])):
            body = {name: given.get(name, "a") for name in required if name != left_out}
            tried += 1
            response = await http.post(rpc.path, json=body)
            if response.ok and "problems" not in await response.json():  # as CheckGraph refuses
                accepted.append((rpc.path, left_out))
    assert (accepted, tried > 20) == ([], True)


async def test_a_generated_typescript_client(node_clients, servers, store):
    """The manual's program is built and run too."""

    async def run(program, *arguments):
        result = await finish(await node(node_clients / program, *arguments))
        assert result.code == 0, result.out + result.err
        return result.out

    key = await api_key(store, admin=True)
    Path("config.yaml").write_text("auth: {api_keys: true}")
    flags = ["--graphs", EXAMPLES / "starter.yaml", "--http", "127.0.0.1:0"]
    url = (await servers.start(*flags, "--config", "config.yaml")).url.rstrip("/")

    page = (EXAMPLES.parent / "docs/reference/api.md").read_text()
    manual = re.search(r"```ts\n(.*?)```", page, re.DOTALL)[1]
    options = f'"{url}", headers: {{ authorization: "Bearer {key}" }}'
    assert manual.count('"http://127.0.0.1:8080"') == 1
    (node_clients / "manual.ts").write_text(manual.replace('"http://127.0.0.1:8080"', options))
    types = node_clients / "nextspeaker.d.ts"
    await run("node_modules/.bin/openapi-typescript", f"{url}/openapi.json", "-o", types)
    programs = [node_clients / "openapi_client.ts", node_clients / "manual.ts"]
    await run("node_modules/.bin/tsc", "--strict", "--module", "nodenext", *programs)

    said = json.loads(await run("openapi_client.js", url, key))
    assert said.pop("streamed") == said["listed"]
    assert said.pop("listed")[-2:] == ["That will do nicely.", "It goes on the window today."]
    assert said == {
        "ended": "END_REASON_COMPLETED",
        "missing": "NOT_FOUND",
        "inFeed": [True, False],
    }
    assert "It goes on the window today." in await run("manual.js")
