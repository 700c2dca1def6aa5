"""Documents, labels and searches give the same through Client, gRPC and HTTP as in Engine."""

import base64
from contextlib import AsyncExitStack
from datetime import UTC, datetime, timedelta, timezone
from typing import NamedTuple

import aiohttp
import grpc
import pytest

from nextspeaker import Engine, InvalidInputError, NextspeakerError, Page
from nextspeaker.base.input_limits import DEFAULT_LIMITS
from nextspeaker_protos.v1 import conversations_pb2, conversations_pb2_grpc
from nextspeaker_service import Client
from nextspeaker_service.server.lifetime import serving
from nextspeaker_service.wire.rpcs import RPCS
from support.conversations import bodies, graph_of, human, settle
from support.stores import with_each_store

DESK = graph_of(
    {"me": human(), "bot": {"knowledge": "help", "memory": {"recall": {"by": "who"}}}},
    knowledge={"help": {}},
)
ADA = {"who": "Ada", "城市": "北京"}


class Doors(NamedTuple):
    engine: Engine
    client: Client
    http: aiohttp.ClientSession
    address: str

    async def post(self, rpc, **fields):
        return await (await self.http.post(RPCS[rpc].path, json=fields)).json()


@pytest.fixture
async def serve(model, store):
    model.otherwise = lambda body: "A week [1]."
    async with AsyncExitStack() as stack:

        async def start(**config):
            enter, engine = stack.enter_async_context, Engine(store, graphs=[DESK], config=config)
            address, url = await enter(serving(engine, "127.0.0.1:0", http="127.0.0.1:0"))
            http = await enter(aiohttp.ClientSession(url))
            return Doors(engine, await enter(Client(address)), http, address)

        yield start


@pytest.fixture
async def doors(serve):
    doors = await serve()
    await doors.client.put_document("help", "post.md", text="# Post\nA parcel takes a week.")
    await doors.client.put_document(
        "help", "café", data="Un colis.".encode("utf-16"), title="Colis"
    )
    for name, labels in {"c": ADA, "d": ADA, "e": {"who": "Bo"}}.items():
        text = f"Where is parcel {name}?"
        await doors.client.ask("test", text, conversation_id=name, labels=labels, author=name)
    return doors


@with_each_store
async def test_client_gives_what_engine_gives(doors):
    middle = (await doors.engine.get("d")).update_time.astimezone(timezone(timedelta(hours=9)))
    reads = [
        (lambda it: it.list_documents(page_size=1), 1),
        (lambda it: it.list_documents("help", graph="test"), 2),
        (lambda it: it.search("help", "parcel colis"), 2),
        (lambda it: it.search("help", "parcel colis", top_k=1, graph="test"), 1),
        (lambda it: it.search_messages("parcel", labels=ADA, viewer="me"), 2),
        (lambda it: it.search_messages("week", conversation_id="e", top_k=1), 1),
        (lambda it: it.list_conversations(labels=ADA, page_size=1, with_total_size=True), 1),
        (lambda it: it.list_conversations(author="d", query="parcel"), 1),
        (lambda it: it.list_conversations(updated_after=middle), 1),
        (lambda it: it.list_conversations(updated_before=middle, order_by="update_time"), 1),
        (lambda it: it.list_conversations(updated_after=datetime.fromtimestamp(0, UTC)), 3),
    ]
    for read, count in reads:
        ours, theirs = await read(doors.engine), await read(doors.client)
        assert (type(theirs), theirs, len(theirs)) == (type(ours), ours, count)
        if isinstance(ours, Page):
            assert theirs.next_page_token == ours.next_page_token
            assert theirs.total_size == ours.total_size
    log = await settle(doors.client, "d")
    [retrieved] = bodies(log, "retrieved")
    assert log == await settle(doors.engine, "d")
    assert all([log[0].started.labels, retrieved.passages, retrieved.recalled])
    assert await doors.client.delete_document("help", "café") is None
    assert [await doors.client.erase_conversations(ADA) for _ in range(2)] == [2, 0]


async def test_client_refuses_what_engine_refuses(doors):
    for call in (
        lambda it: it.erase_conversations({}),
        lambda it: it.erase_conversations(None),
        lambda it: it.erase_conversations({"who": ""}),
        lambda it: it.create("test", labels={"who": 42}),
        lambda it: it.create("test", labels=["who"]),
        lambda it: it.list_conversations(updated_after=datetime.fromisoformat("2030-01-01")),
        lambda it: it.list_conversations(with_total_size="no"),
        lambda it: it.list_conversations(order_by="age"),
        lambda it: it.put_document("help", "both", text="a", data=b"b"),
        lambda it: it.put_document("help", "empty"),
        lambda it: it.put_document("help", "broken.pdf", data=b"%PDF-"),
        lambda it: it.delete_document("help", "nothing"),
        lambda it: it.search("hlep", "parcel"),
        lambda it: it.search("help", "parcel", top_k=-1),
    ):
        errors = []
        for source in (doors.engine, doors.client):
            with pytest.raises(NextspeakerError) as raised:
                await call(source)
            errors.append((type(raised.value), raised.value.reason, str(raised.value)))
        assert errors[0] == errors[1]
    for mixed_up in (
        doors.client.put_document("help", "d", data="text"),
        doors.client.put_document("help", "d", data={"a": 1}),
        doors.client.post("c", "Hi", data=b"bytes"),
    ):
        with pytest.raises(InvalidInputError):
            await mixed_up


async def test_a_time_that_python_cannot_hold_is_the_callers_fault(doors):
    request = conversations_pb2.ListConversationsRequest(updated_after={"seconds": 2**62})
    async with grpc.aio.insecure_channel(doors.address) as channel:
        with pytest.raises(grpc.aio.AioRpcError) as raised:
            await conversations_pb2_grpc.ConversationServiceStub(channel).ListConversations(request)
    assert raised.value.code() is grpc.StatusCode.INVALID_ARGUMENT


async def test_http_has_maps_times_and_bytes_as_proto3_json(doors):
    data = base64.b64encode(b"<title>Tea</title><p>Green tea.").decode()
    put = await doors.post("PutDocument", collection="new", document_id="a.html", data=data)
    assert (put["title"], put["media_type"], put["size"]) == ("Tea", "text/html", "31")
    assert await doors.post("ListDocuments", collection="new") == {"documents": [put]}
    [passage] = (await doors.post("Search", collection="new", query="tea"))["passages"]
    assert passage["text"] == "Green tea."
    assert await doors.post("DeleteDocument", collection="new", document_id="a.html") == {}

    wanted = {"labels": ADA, "updated_after": "2001-01-01T00:00:00+09:00", "with_total_size": True}
    listed = await doors.post("ListConversations", page_size=1, **wanted)
    assert ([it["labels"] for it in listed["conversations"]], listed["total_size"]) == ([ADA], 2)
    [hit] = (await doors.post("SearchMessages", query="parcel", labels={"who": "Bo"}))["hits"]
    assert (hit["conversation_id"], hit["message"]["text"]) == ("e", "Where is parcel e?")
    assert (await doors.post("EraseConversations"))["code"] == "INVALID_ARGUMENT"
    assert await doors.post("EraseConversations", labels=ADA) == {"erased": 2}


@pytest.mark.parametrize(
    ("limit", "filler"),
    [(DEFAULT_LIMITS.attachment_bytes, "\x01"), (17 * 2**20, " ")],
    ids=["six bytes each in JSON", "past the server's usual largest request"],
)
async def test_a_document_of_the_full_size_passes_every_door(serve, limit, filler):
    doors = await serve(input_limits={"attachment_bytes": limit})
    text = "Tea.".ljust(8192).ljust(limit, filler)
    names = {"collection": "big", "media_type": "text/plain"}
    for form in ({"text": text}, {"data": text.encode()}):
        assert (await doors.client.put_document(**names, document_id="a", **form)).size == limit
    for form in ({"text": text}, {"data": base64.b64encode(text.encode()).decode()}):
        assert (await doors.post("PutDocument", **names, document_id="a", **form))["size"] == str(
            limit
        )

    with pytest.raises(InvalidInputError, match=r"input_limits\.attachment_bytes"):
        await doors.client.put_document(**names, document_id="a", text=text + ".")
    refused = await doors.post("PutDocument", **names, document_id="a", text=text + ".")
    assert refused["details"] == {"limit": "attachment_bytes"}
