"""What is refused before a request is parsed, and the limit on each of its fields."""

import json
from contextlib import AsyncExitStack
from types import SimpleNamespace

import aiohttp
import grpc
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nextspeaker import Engine, InvalidInputError
from nextspeaker.base.input_limits import DEFAULT_LIMITS, InputLimits
from nextspeaker_protos.v1 import conversations_pb2 as pb
from nextspeaker_service import Client
from nextspeaker_service.server.lifetime import serving
from nextspeaker_service.wire.rpcs import RPCS
from nextspeaker_service.wire.value_counts import JsonValues, check_protobuf, most_values
from support.conversations import graph_of, human
from support.credentials import SECRET, token
from support.http_client import HttpClient

SMALL = dict.fromkeys(["message_bytes", "graph_bytes", "attachment_bytes", "variables_bytes"], 2000)
FORM = human(sets=["a"], output_schema={"type": "object", "properties": {"b": {"type": "array"}}})
DESK = graph_of({"me": FORM, "you": human()}, variables={"a": []})
LONG = "x" * 10_000
# What a request needs for a call to get as far as its other fields.
USUAL = {
    "graph": "test",
    "conversation_id": "c",
    "approval_id": "a",
    "collection": "c",
    "document_id": "d.txt",
}
POST = RPCS["PostMessage"].path


@pytest.fixture
async def serve(store, monkeypatch):
    monkeypatch.setenv("JWT_SECRET", SECRET)
    async with AsyncExitStack() as stack:
        enter = stack.enter_async_context

        async def start(**config):
            engine = Engine(store, graphs=[DESK], config=config)
            addresses = await enter(serving(engine, "127.0.0.1:0", http="127.0.0.1:0"))
            await engine.create("test", conversation_id="c")
            return SimpleNamespace(
                addresses=addresses,
                channel=await enter(grpc.aio.insecure_channel(addresses.grpc)),
                http=await enter(aiohttp.ClientSession(addresses.http)),
            )

        yield start


async def outcome(server, rpc, request, **options):
    """Its status, and all that it said."""
    call = server.channel.unary_stream(RPCS[rpc].path)(request, **options)
    try:
        return "OK", str(await call.read())
    except grpc.aio.AioRpcError as error:
        return error.code().name, error.details()


def oversized(kind):
    """Each way to make one field of such a message large, at any depth."""
    for field in kind.fields:
        inner = field.message_type
        if inner and inner.GetOptions().map_entry:
            values = [{LONG: "x"}, {"x": LONG}, dict.fromkeys(map(str, range(3000)), "x")]
        elif inner and inner.full_name == "google.protobuf.Struct":
            values = [{"a" if field.name == "variables" else "b": [LONG]}]
        else:
            scalars = {field.TYPE_STRING: [LONG], field.TYPE_BYTES: [LONG.encode()]}
            values = list(oversized(inner)) if inner else scalars.get(field.type, [])
            if field.is_repeated:
                values = [*([it] for it in values), [type(values[0])() if values else 0] * 3000]
        yield from ({field.name: it} for it in values)


@pytest.mark.parametrize("rpc", RPCS)
async def test_every_field_of_every_request_has_a_limit(serve, rpc):
    server, kind = await serve(input_limits=SMALL), RPCS[rpc].descriptor.input_type
    usual = {name: it for name, it in USUAL.items() if name in kind.fields_by_name}
    ways = list(oversized(kind))
    assert ways
    for fields in ways:
        request = RPCS[rpc].request_class(**usual | fields).SerializeToString()
        status, said = await outcome(server, rpc, request)
        assert status == ("OK" if rpc == "CheckGraph" else "INVALID_ARGUMENT"), (*fields, said)
        assert "too large" in said or "too_large" in said, (*fields, said)


async def test_a_field_past_its_limit_is_named_over_http_too(serve):
    async with HttpClient((await serve()).addresses.http) as client:
        with pytest.raises(InvalidInputError, match="audience is too large: it has 2,001 items"):
            await client.post("c", "Hi", audience=["you"] * 2001)
        with pytest.raises(InvalidInputError, match="viewer is too large: it has 10,000 char"):
            await client.get_memory("c", viewer=LONG)


async def test_nothing_is_parsed_for_a_caller_who_may_not_call(serve):
    server, garbage = await serve(auth={"jwt": {"secret_env": "JWT_SECRET"}}), b"\xff" * 100
    signed = {"metadata": [("authorization", f"Bearer {token()}")]}
    for rpc in RPCS:
        assert (await outcome(server, rpc, garbage))[0] == "UNAUTHENTICATED"
    assert (await outcome(server, "PutGraph", garbage, **signed))[0] == "PERMISSION_DENIED"
    assert await outcome(server, "PostMessage", garbage, **signed) == (
        "INVALID_ARGUMENT",
        "the request is not a PostMessageRequest in protobuf's encoding",
    )


@pytest.mark.parametrize("fields", [{"audience": [""]}, {"variables": {"a": [0] * 1000}}])
def test_too_many_fields_are_refused_unparsed(fields):
    one = pb.PostMessageRequest(**fields).SerializeToString()
    with pytest.raises(InvalidInputError, match="holds over 50,768 values"):
        check_protobuf(one * (2**21 // len(one)), pb.PostMessageRequest.DESCRIPTOR, DEFAULT_LIMITS)


async def test_too_many_values_are_refused_at_every_door_before_any_parser_sees_them(serve):
    server = await serve()
    tiny = pb.PostMessageRequest(attachments=[{}]).SerializeToString() * 300_000
    assert "holds over 50,768 values" in (await outcome(server, "PostMessage", tiny + b"\xff"))[1]
    for path in (POST, "/v1/chat/completions"):
        body = b'{"variables": {"a": [' + b"0," * 60_000 + b"and no end"
        answer = await server.http.post(
            path, data=body, headers={"content-type": "application/json"}
        )
        assert (answer.status, "holds over 50,768 values" in await answer.text()) == (413, True)


@pytest.mark.parametrize("door", ["grpc", "http"])
async def test_a_post_at_all_its_limits_at_once_is_taken(serve, door):
    addresses = (await serve()).addresses
    async with Client(addresses.grpc) if door == "grpc" else HttpClient(addresses.http) as client:
        await client.post(
            "c",
            '[{",\\' * 100_000,
            variables={"a": [0] * 32_000},
            data={"b": [{"c": 0}] * 4999},
            audience=["you"] * 2000,
            seats=["me"] * 2000,
        )
        [message] = await client.list_messages("c")
    assert (len(message.variables["a"]), len(message.data["b"])) == (32_000, 4999)


def marks_in(value):
    if isinstance(value, str):
        return 0
    items = value.values() if isinstance(value, dict) else value
    return max(len(items), 1) + sum(map(marks_in, items))


awkward_text = st.text('\\",[{a')
documents = st.recursive(
    awkward_text, lambda it: st.lists(it) | st.dictionaries(awkward_text, it), max_leaves=10
)


@given(documents, st.integers(1, 9))
def test_json_values_are_counted_alike_wherever_a_body_is_cut(value, step):
    limits = InputLimits(variables_bytes=2, data_values=1)
    counter, body = JsonValues(limits), json.dumps(value).encode()
    for start in range(0, len(body), step):
        counter.add(body[start : start + step])
    counter.add(b"," * (most_values(limits) - marks_in(value)))
    with pytest.raises(InvalidInputError):
        counter.add(b",")


@given(st.binary(max_size=60))
def test_malformed_protobuf_is_left_to_the_parser(data):
    assert check_protobuf(data, pb.PostMessageRequest.DESCRIPTOR, DEFAULT_LIMITS) is None
