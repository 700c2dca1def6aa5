"""`auth.jwt.jwks_url`, with a provider that rotates its keys, fails, and publishes odd ones."""

import asyncio
import json
import ssl
from contextlib import AsyncExitStack
from pathlib import Path

import grpc
import pytest
from aiohttp import web
from cryptography.hazmat.primitives.asymmetric import ec, ed448, ed25519, rsa
from jwt.algorithms import ECAlgorithm
from jwt.utils import base64url_encode

from nextspeaker import Engine, InvalidInputError, NextspeakerError, NotFoundError
from nextspeaker.authoring.config.file import ConfigFile
from nextspeaker_service import Client, add_to_server
from nextspeaker_service.access import identity_provider, key_set
from nextspeaker_service.config.schema import server_config
from nextspeaker_service.server.lifetime import serving
from support.conversations import until
from support.credentials import SECRET, api_key, token, write_certificates
from support.http_client import HttpClient
from support.identity_provider import Key, Provider

OLD, NEW, STRANGER = Key("old"), Key("new"), Key("stranger")
RSA = rsa.generate_private_key(65537, 2048)
IN = "let in"
UNKNOWN = (
    "UnauthenticatedError TOKEN_INVALID: the token is not valid: "
    "no key that the server has from its identity provider signed it"
)
NO_KEYS = "UnavailableError IDENTITY_PROVIDER_UNAVAILABLE"


def limit(monkeypatch, **limits):
    for name, value in limits.items():
        monkeypatch.setattr(identity_provider, f"_{name.upper()}", value)


@pytest.fixture(autouse=True)
def short_gap(monkeypatch, caplog):
    caplog.set_level("INFO", "nextspeaker")
    limit(monkeypatch, gap_seconds=0.01)


@pytest.fixture
async def provider():
    await (provider := Provider(OLD.jwk())).start()
    yield provider
    await provider.stop()


async def outcome(client):
    async with client:
        try:
            await client.get("c")
        except NotFoundError:
            return IN
        except NextspeakerError as error:
            return f"{type(error).__name__} {error.reason}: {error}"


@pytest.fixture(params=["grpc", "http"])
async def serve(request, provider, store):
    """Starts a server, and gives a function that says what becomes of a token at one door."""
    async with AsyncExitStack() as stack:

        async def start(**jwt):
            auth = {"api_keys": True, "jwt": {"jwks_url": provider.url, **jwt}}
            server = serving(
                Engine(store, config={"auth": auth}), "127.0.0.1:0", http="127.0.0.1:0"
            )
            address, url = await stack.enter_async_context(server)
            if request.param == "grpc":
                return lambda bearer: outcome(Client(address, token=bearer))
            return lambda bearer: outcome(HttpClient(url, bearer))

        yield start


async def fetches(provider, count=2):
    """Of two more requests, the first has been answered and dealt with."""
    wanted = len(provider.fetched) + count
    await until(lambda: len(provider.fetched) >= wanted)


async def test_known_keys_need_no_fetch_and_a_new_one_works_the_first_time(serve, provider):
    present = await serve()
    assert [await present(OLD.token()) for _ in range(5)] == [IN] * 5
    assert provider.fetched == [("/keys", {"app": "a/b"})]
    for key in (NEW, Key("new"), Key("")):  # a new id, the same id again, and none
        provider.jwks = [key.jwk()]
        assert await present(key.token()) == IN
    assert await present(STRANGER.token()) == UNKNOWN


async def test_a_key_published_during_a_fetch_works_the_first_time(serve, provider):
    stale, release = await provider.publish(), asyncio.Event()

    async def late():
        provider.answer, provider.jwks = provider.publish, [NEW.jwk()]
        await release.wait()
        return stale

    provider.answer = late
    present = await serve()
    await until(lambda: provider.fetched)
    asyncio.get_running_loop().call_later(0.1, release.set)
    assert await present(NEW.token()) == IN


async def test_a_withdrawn_key_works_for_its_grace_and_no_longer(serve, provider, monkeypatch):
    now = 0
    monkeypatch.setattr(key_set, "monotonic", lambda: now)
    present = await serve(jwks_refresh="10ms")
    assert await present(OLD.token()) == IN
    for now, expected in ((1000, IN), (1299, IN), (1300, UNKNOWN)):
        provider.jwks = [NEW.jwk(), Key(f"at {now}").jwk()]  # a change does not renew the grace
        await fetches(provider)
        assert (await present(OLD.token()), await present(NEW.token())) == (expected, IN)
    provider.jwks = [OLD.jwk()]
    await fetches(provider)
    assert await present(OLD.token()) == IN


async def test_a_flood_of_unknown_ids_makes_no_fetch_within_the_gap(serve, provider, monkeypatch):
    present = await serve(jwks_refresh="1h")  # longer than the gap, or a fetch would be due at once
    assert await present(OLD.token()) == IN
    limit(monkeypatch, gap_seconds=1000)
    assert await present(STRANGER.token()) == UNKNOWN
    before = len(provider.fetched)
    flood = (present(STRANGER.token({"kid": str(it)})) for it in range(50))
    assert set(await asyncio.gather(*flood)) == {UNKNOWN}
    assert await present(OLD.token()) == IN
    assert len(provider.fetched) == before


async def test_a_new_key_gets_in_during_a_flood(serve, provider):
    present, refused = await serve(), []

    async def flood():
        while True:
            refused.append(await present(STRANGER.token({"kid": str(len(refused))})))

    flooding = [asyncio.create_task(flood()) for _ in range(4)]
    await until(lambda: len(refused) > 20)
    provider.jwks = [NEW.jwk()]
    await fetches(provider)
    assert await present(NEW.token()) == IN
    for task in flooding:
        task.cancel()
    await asyncio.wait(flooding)
    assert set(refused) == {UNKNOWN}


async def test_a_fetch_that_hangs_is_the_only_one_and_holds_up_few(serve, provider, monkeypatch):
    limit(monkeypatch, fetch_seconds=1000, most_waiting=3)
    present, release = await serve(), asyncio.Event()
    assert await present(OLD.token()) == IN

    async def hang():
        await release.wait()
        return await provider.publish()

    provider.answer, provider.jwks = hang, [NEW.jwk()]
    calls = [asyncio.create_task(present(NEW.token())) for _ in range(10)]
    await until(lambda: sum(it.done() for it in calls) == 7 and len(provider.fetched) > 1)
    assert (await present(OLD.token()), len(provider.fetched)) == (IN, 2)
    release.set()
    assert sorted(await asyncio.gather(*calls)) == [UNKNOWN] * 7 + [IN] * 3


async def test_it_starts_while_the_provider_is_down(serve, provider, store, monkeypatch, caplog):
    limit(monkeypatch, retry_seconds=0.01)
    await provider.stop()
    back_end = await api_key(store)
    present = await serve()
    assert (await present(OLD.token())).startswith(NO_KEYS)
    assert await present(back_end) == IN
    await provider.start()
    await until(lambda: "works again" in caplog.text)
    assert await present(OLD.token()) == IN
    assert caplog.text.count("connection refused") == 1


def answering(**keys):
    async def answer():
        return web.Response(**keys)

    return answer


async def test_a_bad_answer_keeps_the_known_keys_and_is_logged(
    serve, provider, monkeypatch, caplog
):
    present = await serve(jwks_refresh="10ms", jwks_grace="1ms")
    assert await present(OLD.token()) == IN
    limit(monkeypatch, fetch_seconds=0.5)
    others = json.dumps({"keys": [NEW.jwk()]})
    for answer, cause in [
        (answering(status=500, text=others), "HTTP 500"),
        (answering(text=""), "not JSON with a list of `keys`"),
        (answering(status=302, headers={"location": "/moved"}), "redirects are not followed"),
        (answering(body=b'{"keys": ["\xff"]}'), "not JSON"),
        (answering(text='{"keys": []}'), "it has no usable key"),
        (answering(text='{"keys": ' + "[" * 100_000), "not JSON"),
        (answering(text='{"keys": [{"kty": "oct"}]}'), "no usable key; key 1: its `kty`"),
        (answering(text='{"jwks_uri": "/keys"}'), "the URL to give is the `jwks_uri`"),
        (answering(text=others + " " * 2**18), "over 262,144 bytes"),
        (answering(text=json.dumps({"keys": [NEW.jwk()] * 101})), "over 100 keys"),
        (asyncio.Event().wait, "no whole answer within 0.5 s"),
    ]:
        caplog.clear()
        provider.answer = answer
        await fetches(provider)
        assert cause in caplog.text
        assert await present(OLD.token()) == IN
    assert {path for path, _ in provider.fetched} == {"/keys"}


@pytest.mark.filterwarnings("ignore:The RSA key")
async def test_keys_that_must_not_sign_are_skipped_and_spoil_nothing(serve, provider, caplog):
    weak = Key("weak", "RS256", rsa.generate_private_key(65537, 1024))
    keys = [Key(name) for name in ("enc", "ops", "alg", "private")]
    provider.jwks = [
        *(None, 7, {}, {"kty": []}, {"kty": "RSA", "n": 1, "e": []}, {"kty": "OKP", "crv": "X"}),
        *(NEW.jwk(kid=["new"]), NEW.jwk(x="AA"), NEW.jwk(x="é"), NEW.jwk(y=None)),
        {"kty": "oct", "kid": "oct", "k": base64url_encode(SECRET.encode()).decode()},
        keys[0].jwk(use="enc"),
        keys[1].jwk(key_ops=["deriveKey"]),
        keys[2].jwk(alg="ES384"),
        keys[3].jwk(**ECAlgorithm.to_jwk(keys[3].private, as_dict=True)),
        weak.jwk(),
        OLD.jwk(use="sig", key_ops=["verify"], alg="ES256"),
    ]
    present = await serve()
    assert await present(OLD.token()) == IN
    assert {await present(key.token()) for key in (*keys, weak, NEW)} == {UNKNOWN}
    assert "its `alg` is not one for a public key" in await present(token(headers={"kid": "oct"}))
    assert "key 12: it is not for signatures" in caplog.text
    assert provider.jwks[14]["d"] not in caplog.text


async def test_the_key_decides_the_algorithms(serve, provider):
    keys = [
        Key("rsa", "RS256", RSA),
        Key("384", "ES384", ec.generate_private_key(ec.SECP384R1())),
        Key("521", "ES512", ec.generate_private_key(ec.SECP521R1())),
        Key("25519", "EdDSA", ed25519.Ed25519PrivateKey.generate()),
        Key("448", "EdDSA", ed448.Ed448PrivateKey.generate()),
    ]
    provider.jwks = [*(key.jwk() for key in keys), keys[0].jwk(kid="narrow", alg="RS256")]
    present = await serve()
    for key in (*keys, Key("rsa", "PS512", RSA), Key("narrow", "RS256", RSA)):
        assert await present(key.token()) == IN
    assert await present(Key("narrow", "PS512", RSA).token()) == UNKNOWN
    for bearer in (token(headers={"kid": "rsa"}), token(None, "none", {"kid": "rsa"})):
        assert "its `alg` is not one for a public key" in await present(bearer)


async def test_a_token_without_an_id_is_tried_against_five_keys(serve, provider):
    keys = [Key(str(number)) for number in range(6)]
    provider.jwks = [Key("rsa", "RS256", RSA).jwk(), *(key.jwk() for key in keys)]
    present = await serve()
    outcomes = [await present(Key("", private=key.private).token()) for key in keys]
    assert outcomes == [IN] * 5 + [UNKNOWN]
    assert await present(keys[5].token()) == IN


async def test_a_token_cannot_bring_its_own_key(serve, provider):
    present = await serve()
    own = provider.url.replace("/keys", "/own")
    headers = {"jku": own, "x5u": own, "jwk": STRANGER.jwk()}
    assert await present(STRANGER.token(headers)) == UNKNOWN
    assert await present(OLD.token(headers)) == IN
    assert {path for path, _ in provider.fetched} == {"/keys"}


async def test_a_refusal_says_what_to_do(serve, caplog):
    present = await serve(issuer="us", audience="app")
    assert "set auth.jwt.issuer and audience" not in caplog.text
    ours = {"iss": "us", "aud": ["app", "more"]}
    assert await present(OLD.token(**ours)) == IN
    for claims, words in [
        ({"aud": "other"}, "its `aud` is not the server's auth.jwt.audience"),
        ({"aud": None}, 'missing the "aud" claim'),
        ({"iss": "them"}, "its `iss` is not the server's auth.jwt.issuer"),
        ({"tenant": None, "seats": None}, "must add these claims: `tenant`, `seats`"),
        ({"exp": None}, "must add these claims: `exp`"),
        ({"seats": "me"}, "Expected `array`, got `str` - at `$.seats`"),
        ({"exp": 1}, "TOKEN_EXPIRED"),
    ]:
        assert words in await present(OLD.token(**ours | claims))
    for header in (b"[]", b'{"alg": "ES256", "kid": 1}', b'{"alg": ["ES256"]}', b"{}"):
        assert "TOKEN_INVALID" in await present(f"{base64url_encode(header).decode()}.e30.AAAA")


async def test_leaving_out_the_audience_is_pointed_out(serve, caplog):
    present = await serve()
    assert "set auth.jwt.issuer and audience" in caplog.text
    assert "needs that as auth.jwt.audience" in await present(OLD.token(aud="app"))


@pytest.mark.parametrize("is_fetching", [True, False])
async def test_a_token_that_waits_is_answered_when_the_server_stops(
    provider, monkeypatch, is_fetching
):
    limit(monkeypatch, gap_seconds=1000, fetch_seconds=1000, most_waiting=1)
    if is_fetching:
        provider.answer = asyncio.Event().wait
    engine = Engine(":memory:", config={"auth": {"jwt": {"jwks_url": provider.url}}})
    async with serving(engine, "127.0.0.1:0", http="127.0.0.1:0") as (_, url):
        calls = [asyncio.create_task(outcome(HttpClient(url, NEW.token()))) for _ in range(2)]
        _, (waiting,) = await asyncio.wait(calls, return_when=asyncio.FIRST_COMPLETED)
    assert await waiting == "UnavailableError ENGINE_STOPPED: the server is stopping"


async def test_a_mounted_service_fetches_until_its_engine_closes(provider, monkeypatch):
    limit(monkeypatch, fetch_seconds=1000)
    before = asyncio.all_tasks()
    jwt = {"jwks_url": provider.url, "jwks_refresh": "10ms"}
    engine = Engine(":memory:", config={"auth": {"jwt": jwt}})
    add_to_server(server := grpc.aio.server(), engine)
    port = server.add_insecure_port("127.0.0.1:0")
    await server.start()
    for key in (OLD, NEW):  # an engine may be opened again
        provider.answer, provider.jwks = provider.publish, [key.jwk()]
        async with engine:
            assert await outcome(Client(f"127.0.0.1:{port}", token=key.token())) == IN
            provider.answer = asyncio.Event().wait
            await fetches(provider, 1)
    await server.stop(0)
    await provider.stop()
    await until(lambda: asyncio.all_tasks() <= before)
    await provider.start()


@pytest.mark.parametrize("is_trusted", [True, False])
async def test_a_private_authority(provider, servers, monkeypatch, is_trusted):
    write_certificates()
    (tls := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)).load_cert_chain("cert.pem", "key.pem")
    await provider.stop()
    await provider.start(tls)
    if is_trusted:
        monkeypatch.setenv("SSL_CERT_FILE", "ca.pem")
    Path("config.yaml").write_text(json.dumps({"auth": {"jwt": {"jwks_url": provider.url}}}))
    server = await servers.start("--config", "config.yaml")
    result = await outcome(Client(server.address, token=OLD.token()))
    assert result.startswith(IN if is_trusted else NO_KEYS)
    assert ("its certificate is not trusted" in str(server.logs)) != is_trusted


def config_with(url):
    """Reading a config calls nobody."""
    return server_config(ConfigFile({"auth": {"jwt": {"jwks_url": url}}}))


@pytest.mark.parametrize("host", ["localhost:1", "127.0.0.1", "[::1]:1"])
def test_plain_http_is_only_for_loopback(host):
    assert config_with(f"http://{host}/keys").auth.is_on
    for url in ("http://id.example", "http://192.0.2.1", "http://localhost@id.example", host):
        with pytest.raises(InvalidInputError, match="jwks_url is not an https:// URL"):
            config_with(url)
