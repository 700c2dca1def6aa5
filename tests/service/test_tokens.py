"""People's tokens of every size and algorithm, at both doors."""

import uuid
from contextlib import asynccontextmanager
from pathlib import Path

import aiohttp
import grpc
import pytest
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from nextspeaker import Engine, UnauthenticatedError
from nextspeaker_service import Client, add_to_server
from nextspeaker_service.server.lifetime import serving
from support.conversations import graph_of, human, settle
from support.credentials import SECRET, token

BY_SECRET = {"secret_env": "JWT_SECRET"}
RSA_KEY = rsa.generate_private_key(65537, 2048)


@pytest.fixture(autouse=True)
def secret(monkeypatch):
    monkeypatch.setenv("JWT_SECRET", SECRET)


@asynccontextmanager
async def server_for(jwt):
    engine = Engine(":memory:", config={"auth": {"jwt": jwt}})
    async with serving(engine, "127.0.0.1:0", http="127.0.0.1:0") as addresses:
        await engine.for_tenant("acme").create(graph_of({"me": human()}), conversation_id="c")
        yield addresses


def token_for(conversations):
    return token(conversations=[*(str(uuid.UUID(int=it)) for it in range(conversations)), "c"])


async def events_over_http(url, bearer):
    async with aiohttp.ClientSession(url, headers={"authorization": f"Bearer {bearer}"}) as http:
        response = await http.get("/v1/conversations/c/events")
        return response.status, await response.text()


@pytest.mark.parametrize("conversations", [400, 2400])
async def test_a_token_may_name_many_conversations(conversations):
    bearer = token_for(conversations)
    async with server_for(BY_SECRET) as (address, url), Client(address, token=bearer) as client:
        assert (await client.get("c")).id == "c"
        assert await settle(client)
        assert (await events_over_http(url, bearer))[0] == 200


@pytest.mark.parametrize("conversations", [3000, 12_000, 50_000])
async def test_a_token_that_is_too_large_is_told_so(conversations):
    bearer = token_for(conversations)
    async with server_for(BY_SECRET) as (address, _), Client(address, token=bearer) as client:
        with pytest.raises(UnauthenticatedError, match=r"too large.*name fewer conversations"):
            await client.get("c")
        with pytest.raises(UnauthenticatedError, match="too large"):
            await settle(client)


async def test_it_is_told_so_over_http():
    async with server_for(BY_SECRET) as (_, url):
        status, body = await events_over_http(url, token_for(3000))
    assert status == 401
    assert "TOKEN_TOO_LARGE" in body


async def test_it_is_told_so_by_a_host_that_keeps_the_usual_limit():
    async with Engine(":memory:", config={"auth": {"jwt": BY_SECRET}}) as engine:
        add_to_server(server := grpc.aio.server(), engine)
        port = server.add_insecure_port("127.0.0.1:0")
        await server.start()
        try:
            async with Client(f"127.0.0.1:{port}", token=token_for(400)) as client:
                with pytest.raises(UnauthenticatedError, match="too large"):
                    await client.get("c")
        finally:
            await server.stop(0)


@pytest.mark.parametrize(
    ("algorithm", "key"),
    [
        *((f"{padding}{bits}", RSA_KEY) for padding in ("RS", "PS") for bits in (256, 384, 512)),
        ("ES256", ec.generate_private_key(ec.SECP256R1())),
        ("ES256K", ec.generate_private_key(ec.SECP256K1())),
        ("ES384", ec.generate_private_key(ec.SECP384R1())),
        ("ES512", ec.generate_private_key(ec.SECP521R1())),
        ("EdDSA", ed25519.Ed25519PrivateKey.generate()),
    ],
    ids=lambda it: it if isinstance(it, str) else "",
)
async def test_a_public_key_takes_every_algorithm_of_its_kind_and_no_other(algorithm, key):
    pem = key.public_key().public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo)
    Path("public.pem").write_bytes(pem)
    async with server_for({"public_key_file": "public.pem"}) as (_, url):
        assert (await events_over_http(url, token(key, algorithm)))[0] == 200
        assert (await events_over_http(url, token()))[0] == 401


@pytest.mark.filterwarnings("ignore:The HMAC key")
@pytest.mark.parametrize(
    ("algorithm", "length", "status"),
    [("HS256", 32, 200), ("HS384", 48, 200), ("HS512", 64, 200), ("HS512", 63, 401)],
)
async def test_a_secret_takes_every_hash_that_it_is_long_enough_for(
    monkeypatch, algorithm, length, status
):
    monkeypatch.setenv("JWT_SECRET", secret := "s" * length)
    async with server_for(BY_SECRET) as (_, url):
        assert (await events_over_http(url, token(secret, algorithm)))[0] == status
