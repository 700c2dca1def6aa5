"""Who may decide, who is shown what, and files on the wire."""

import asyncio
import base64
import io
import json
import os
from contextlib import AsyncExitStack
from types import SimpleNamespace
from urllib.parse import urlsplit

import aiohttp
import grpc
import pytest

from nextspeaker import (
    Attachment,
    Engine,
    InvalidInputError,
    NotFoundError,
    PermissionDeniedError,
    Reply,
)
from nextspeaker_protos.v1 import conversations_pb2, conversations_pb2_grpc
from nextspeaker_service import Client
from nextspeaker_service.server.lifetime import serving
from nextspeaker_service.wire.rpcs import RPCS
from support.conversations import bodies, graph_of, human, play, settle
from support.credentials import SECRET, api_key, token
from support.model_server import calls
from support.stores import with_each_store

PAGE = Attachment('../é".html', "text/html", b"<script>alert(1)</script>")


def pay(account: str):
    return Reply("Paid.", attachments=[Attachment("receipt.txt", data=b"For staff.")])


DESK = graph_of(
    {
        "me": human(output={"mood": "string"}),
        "bot": {"tools": "pay", "output": {"text": "string", "risk": "integer"}},
        "boss": human(),
    },
    tools={"pay": {"call": pay, "approve": "boss"}},
    transitions={"me": "bot", "bot": "me"},
)


@pytest.fixture
async def desk(model, store, monkeypatch):
    """A conversation "c" that waits for its customer, and a client for each kind of caller."""
    monkeypatch.setenv("JWT_SECRET", SECRET)
    config = {"auth": {"api_keys": True, "jwt": {"secret_env": "JWT_SECRET"}}}
    tokens = {
        "admin": await api_key(store, admin=True),
        "key": await api_key(store),
        "me": token(),
        "boss": token(sub="Max", seats=["clerk", "boss"]),
    }
    async with AsyncExitStack() as stack:
        engine = Engine(store, graphs=[DESK], config=config, recover=True)
        grpc_address, url = await stack.enter_async_context(
            serving(engine, "127.0.0.1:0", http="127.0.0.1:0")
        )
        clients = {
            k: await stack.enter_async_context(Client(grpc_address, token=v))
            for k, v in tokens.items()
        }
        http = await stack.enter_async_context(aiohttp.ClientSession(url))
        await play(clients["admin"], "test")
        bearers = {name: {"authorization": f"Bearer {it}"} for name, it in tokens.items()}
        yield SimpleNamespace(**clients, http=http, bearers=bearers, address=grpc_address, url=url)


async def asked(desk, model):
    model.will(calls(("pay", {"account": "SECRET-1"})), '{"text": "So.", "risk": 97}')
    await desk.me.post("c", "Hi.", data={"mood": "cross"})
    return (await settle(desk.admin))[-1].waiting.approval


async def test_only_the_approving_seat_or_a_key_decides_and_reads_the_call(desk, model):
    approval = await asked(desk, model)
    for reader in (desk.key, desk.boss):
        assert (await reader.get("c")).waiting.approval == approval
    assert "SECRET" not in str(await desk.me.get("c"))
    for options in ({}, {"seats": "boss"}):
        with pytest.raises(PermissionDeniedError):
            await desk.me.decide_approval("c", approval.id, True, **options)

    await desk.boss.decide_approval("c", approval.id, False, text="SECRET fraud")
    decided = bodies(await settle(desk.admin), "approval_decided")[0]
    assert (decided.author, decided.text) == ("Max", "SECRET fraud")
    assert str(await settle(desk.boss, viewer="boss")).count("SECRET") == 2
    heard = await settle(desk.me)
    assert not any(word in str(heard) for word in ("SECRET", "Max", "risk"))
    for messages in (
        bodies(heard, "message"),
        await desk.me.list_messages("c"),
        (await desk.me.get_memory("c")).messages,
    ):
        assert [it.data for it in messages] == [{"mood": "cross"}, {}]
    assert "risk" not in (await desk.me.get_memory("c")).text
    assert "mood" not in (await desk.admin.get_memory("c", viewer="boss")).text
    assert (await desk.key.list_messages("c", viewer="me"))[1].data["risk"] == 97


async def test_a_tools_file_is_not_a_customers(desk, model):
    body = {"conversation_id": "c", "approval_id": (await asked(desk, model)).id, "approved": True}
    assert (
        await desk.http.post(RPCS["DecideApproval"].path, json=body, headers=desk.bearers["key"])
    ).ok
    [receipt] = bodies(await settle(desk.admin), "tool_returned")[0].attachments
    assert (await desk.key.get_attachment("c", receipt.id, viewer="bot")).data == b"For staff."
    with pytest.raises(NotFoundError):
        await desk.me.get_attachment("c", receipt.id)


async def test_a_download_cannot_run_and_is_only_for_who_hears_it(desk):
    file = {
        "name": PAGE.name,
        "media_type": "text/html",
        "data": base64.b64encode(PAGE.data).decode(),
    }
    body = {"conversation_id": "c", "speaker": "boss", "audience": ["bot"], "attachments": [file]}
    assert (
        await desk.http.post(RPCS["PostMessage"].path, json=body, headers=desk.bearers["boss"])
    ).ok
    [held] = (await desk.admin.list_messages("c"))[0].attachments
    path = f"/v1/conversations/c/attachments/{held.id}"
    response = await desk.http.get(f"{path}?viewer=boss", headers=desk.bearers["boss"])
    assert await response.read() == PAGE.data
    assert {
        name: response.headers[name]
        for name in ("content-type", "content-disposition", "x-content-type-options")
    } == {
        "content-type": "application/octet-stream",
        "content-disposition": "attachment; filename*=UTF-8''..%2F%C3%A9%22.html",
        "x-content-type-options": "nosniff",
    }
    assert "sandbox" in response.headers["content-security-policy"]
    statuses = [
        (await desk.http.get(path, headers=desk.bearers.get(it))).status for it in ("me", "key", "")
    ]
    assert statuses == [404, 403, 401]


@with_each_store
async def test_the_largest_file_goes_both_ways_even_to_a_client_with_grpcs_defaults(desk):
    data = os.urandom(10 * 2**20)
    await desk.me.post("c", keep_floor=True, attachments=[Attachment("a.bin", data=data)])
    [held] = (await desk.me.list_messages("c"))[0].attachments
    assert (await desk.me.get_attachment("c", held.id)).data == data
    async with grpc.aio.insecure_channel(desk.address) as channel:
        request = conversations_pb2.GetAttachmentRequest(conversation_id="c", attachment_id=held.id)
        stub = conversations_pb2_grpc.ConversationServiceStub(channel)
        pieces = stub.GetAttachment(request, metadata=tuple(desk.bearers["me"].items()))
        assert b"".join([piece.data async for piece in pieces]) == data
    body = {
        "conversation_id": "c",
        "keep_floor": True,
        "attachments": [{"data": base64.b64encode(data).decode()}],
    }
    assert (
        await desk.http.post(
            RPCS["PostMessage"].path,
            data=io.BytesIO(json.dumps(body).encode()),
            headers=desk.bearers["me"],
        )
    ).ok


@pytest.mark.parametrize("size", [10 * 2**20 + 1, 20 * 2**20])
async def test_a_larger_one_is_refused_by_name(desk, size):
    with pytest.raises(InvalidInputError, match="attachment_bytes"):
        await desk.me.post("c", attachments=[Attachment("a.bin", data=bytes(size))])


async def test_over_http_it_is_refused_before_any_of_it_is_sent(desk):
    reader, writer = await asyncio.open_connection("127.0.0.1", urlsplit(desk.url).port)
    head = (
        f"POST {RPCS['PostMessage'].path} HTTP/1.1\r\nhost: localhost\r\ncontent-length: 20000000"
    )
    token = desk.bearers["me"]["authorization"]
    writer.write(f"{head}\r\nauthorization: {token}\r\n\r\n".encode())
    response = await reader.readuntil(b"attachment_bytes")
    writer.close()
    assert response.startswith(b"HTTP/1.1 413")
