"""Who may call what, over TLS."""

import asyncio
import inspect
import json
from contextlib import AsyncExitStack
from pathlib import Path

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec

from nextspeaker import (
    Attachment,
    Engine,
    ExhaustedError,
    GraphError,
    NextspeakerError,
    NotFoundError,
    PermissionDeniedError,
    UnauthenticatedError,
    UnavailableError,
)
from nextspeaker.base.input_limits import DEFAULT_LIMITS
from nextspeaker.conversation.attachments import accepted
from nextspeaker_service import Client
from nextspeaker_service.server.lifetime import serving
from nextspeaker_service.wire.rpcs import RPCS
from support.conversations import (
    bodies,
    collect,
    first,
    graph_of,
    human,
    models,
    play,
    settle,
    until,
    yaml_of,
)
from support.credentials import SECRET, api_key, token, write_certificates
from support.group_graphs import group
from support.model_server import Gate, calls, says
from support.processes import nextspeaker
from support.stores import on_both_stores, query, with_each_store

DESK = yaml_of({"me": human(), "boss": human()}, routing={"on_missing": "manual"})
NOTE = Attachment("note.txt", data=b"Hi")
NOTE_ID = accepted([NOTE], DEFAULT_LIMITS)[0].id


@pytest.fixture
async def serve(model, store, monkeypatch):
    """Starts a server, and gives a way to make clients of it."""
    monkeypatch.setenv("JWT_SECRET", SECRET)
    usual = {
        "auth": {"api_keys": True, "jwt": {"secret_env": "JWT_SECRET"}},
        "server": {"tls": write_certificates()},
    }
    async with AsyncExitStack() as stack:

        async def start(graphs=(), **config):
            engine = Engine(store, graphs=graphs, config=usual | config, recover=True)
            address, _ = await stack.enter_async_context(serving(engine, "127.0.0.1:0"))

            def connect(token=""):
                stack.push_async_callback(
                    (it := Client(address, token=token, ca_file="ca.pem")).close
                )
                return it

            connect.address = address
            return connect

        yield start


@pytest.fixture
async def connect(serve):
    return await serve()


@pytest.fixture
async def admin(connect, store):
    admin = connect(await api_key(store, admin=True))
    await admin.put_graph(DESK)
    await play(admin, "test", attachments=[NOTE], labels={"who": "Ada"})
    await admin.put_document("help", "d", text="Hi")
    return admin


DENIED, HIDDEN, OK = PermissionDeniedError, NotFoundError, None
# The call, and what comes of it for: another tenant's admin, a back end, and the seat "me".
# The seat "boss" is denied wherever the call names a seat.
TABLE = {
    "RunConversation": (lambda it: it.run("test"), HIDDEN, DENIED, DENIED),
    "CreateConversation": (lambda it: it.create("test"), HIDDEN, OK, DENIED),
    "WatchConversation": (lambda it: it.watch("c", viewer="me"), HIDDEN, OK, OK),
    "PostMessage": (lambda it: it.post("c", "Hi", speaker="me", keep_floor=True), HIDDEN, OK, OK),
    "GetConversation": (lambda it: it.get("c"), HIDDEN, OK, OK),
    "ListConversations": (lambda it: it.list_conversations(awaiting="me"), OK, OK, DENIED),
    "ListMessages": (lambda it: it.list_messages("c", viewer="me"), HIDDEN, OK, OK),
    "GetMemory": (lambda it: it.get_memory("c", viewer="me"), HIDDEN, OK, OK),
    "GetPrompt": (lambda it: it.get_prompt("c", 1), HIDDEN, DENIED, DENIED),
    "DecideApproval": (
        lambda it: it.decide_approval("c", "x", True, seats="me"),
        HIDDEN,
        "WRONG_APPROVAL",
        "WRONG_APPROVAL",
    ),
    "GetAttachment": (lambda it: it.get_attachment("c", NOTE_ID, viewer="me"), HIDDEN, OK, OK),
    "HandOff": (lambda it: it.hand_off("c", "boss"), HIDDEN, "NOT_WAITING_FOR_HANDOFF", DENIED),
    "PauseConversation": (lambda it: it.pause("c"), HIDDEN, OK, DENIED),
    "ResumeConversation": (lambda it: it.resume("c"), HIDDEN, OK, DENIED),
    "CancelConversation": (lambda it: it.cancel("c"), HIDDEN, OK, DENIED),
    "TakeOver": (lambda it: it.take_over("c", "Ada"), HIDDEN, "NOT_A_MODEL", DENIED),
    "HandBack": (lambda it: it.hand_back("c"), HIDDEN, OK, DENIED),
    "MigrateConversation": (lambda it: it.migrate("c"), HIDDEN, DENIED, DENIED),
    "ForkConversation": (lambda it: it.fork("c", 1), HIDDEN, OK, DENIED),
    "DeleteConversation": (lambda it: it.delete("c"), HIDDEN, DENIED, DENIED),
    "PutGraph": (lambda it: it.put_graph(yaml_of({"x": ["x"]})), OK, DENIED, DENIED),
    "GetGraph": (lambda it: it.get_graph("test"), HIDDEN, OK, DENIED),
    "ListGraphs": (lambda it: it.list_graphs(), OK, OK, DENIED),
    "CheckGraph": (lambda it: it.check_graph(DESK), OK, OK, DENIED),
    "SearchMessages": (
        lambda it: it.search_messages("Hi", conversation_id="c", viewer="me"),
        HIDDEN,
        OK,
        DENIED,
    ),
    "EraseConversations": (lambda it: it.erase_conversations({"who": "Ada"}), OK, DENIED, DENIED),
    "PutDocument": (lambda it: it.put_document("help", "d", text="Theirs"), OK, OK, DENIED),
    "DeleteDocument": (lambda it: it.delete_document("help", "d"), HIDDEN, OK, DENIED),
    "ListDocuments": (lambda it: it.list_documents("help"), HIDDEN, OK, DENIED),
    "Search": (lambda it: it.search("help", "Hi"), HIDDEN, OK, DENIED),
    "WatchFeed": (lambda it: it.watch_feed(), OK, OK, DENIED),
}
# Where the claim `staff` gives the same token what a back end gets.
FOR_STAFF = {"GetGraph", "ListGraphs", "ListDocuments", "Search", "SearchMessages", "WatchFeed"}
FOR_STAFF |= {"TakeOver", "HandBack"}


async def outcome(call, client):
    try:
        result = call(client)
        await (collect(result) if inspect.isasyncgen(result) else result)
    except NextspeakerError as error:
        return (
            type(error)
            if isinstance(error, DENIED | HIDDEN | UnauthenticatedError)
            else error.reason
        )
    return OK


@pytest.mark.parametrize("rpc", RPCS)
async def test_every_rpc_with_every_kind_of_token(connect, admin, store, rpc):
    call, for_stranger, for_back_end, for_seat = TABLE[rpc]

    async def stored():
        reads = admin.list_conversations(), admin.get_graph("test"), admin.list_documents()
        return await asyncio.gather(*reads)

    before = await stored()
    stranger = connect(await api_key(store, "other", admin=True))

    assert await outcome(call, connect()) is UnauthenticatedError
    assert await outcome(call, stranger) is for_stranger
    assert await outcome(call, connect(token(tenant="other"))) is (
        DENIED if for_seat is DENIED else HIDDEN
    )
    assert await outcome(call, connect(token(conversations=["d"]))) is DENIED
    other_seat = connect(token(seats=["boss"]))
    assert await outcome(call, other_seat) is (OK if rpc == "GetConversation" else DENIED)
    assert await stored() == before
    assert await outcome(call, connect(token())) == for_seat
    for_staff = for_back_end if rpc in FOR_STAFF else for_seat
    assert await outcome(call, connect(token(staff=True))) == for_staff
    assert await outcome(call, connect(await api_key(store))) == for_back_end


@pytest.mark.parametrize(
    "bad",
    [
        lambda: token(exp=1),
        lambda: token(exp=None),
        lambda: token(secret=SECRET[::-1]),
        lambda: token(secret=None, algorithm="none"),
        lambda: token(tenant=None),
        lambda: token(seats=[]),
        lambda: token(aud="another service"),
        lambda: "nsk_" + "0" * 12 + "_" + "A" * 43,
        lambda: "CANARY",
    ],
)
async def test_a_bad_token_is_unauthenticated_and_not_repeated(connect, bad):
    with pytest.raises(UnauthenticatedError) as raised:
        await connect(sent := bad()).get("c")
    assert sent not in str(raised.value)


async def test_a_public_key_verifies_only_its_own_kind_of_signature(serve):
    private = ec.generate_private_key(ec.SECP256R1())
    formats = serialization.Encoding.PEM, serialization.PublicFormat.SubjectPublicKeyInfo
    Path("jwt.pem").write_bytes(private.public_key().public_bytes(*formats))
    connect = await serve(auth={"jwt": {"public_key_file": "jwt.pem", "issuer": "us"}})
    signed = [
        token(private, "ES256", iss="us"),
        token(private, "ES256", iss="them"),
        token(iss="us"),
    ]
    outcomes = [await outcome(lambda it: it.get("c"), connect(one)) for one in signed]
    assert outcomes == [HIDDEN, UnauthenticatedError, UnauthenticatedError]


async def test_a_plain_connection_is_not_served(connect):
    async with Client(connect.address) as plain:
        with pytest.raises(UnavailableError):
            await plain.get("c")


async def test_the_operators_view_needs_an_admin(connect, admin, store):
    back_end = connect(await api_key(store))
    for read in (Client.watch, Client.list_messages, Client.get_memory):
        assert await outcome(lambda it: read(it, "c"), back_end) is DENIED  # noqa: B023
    assert (await collect(back_end.run("test", viewer="me")))[-1].waiting


async def test_people_share_a_room_and_none_can_post_as_another(connect, admin, model):
    model.will("Noted.", "Welcome.")
    await admin.put_graph(yaml_of({"me": human(), "host": {}}, name="room"))
    await play(admin, "room", conversation_id="r")
    people = {
        name: connect(token(sub=name, conversations=["r"])) for name in ("Ada", "Bo", "Cy", "Di")
    }
    for name, person in people.items():
        await person.post("r", "Soup.", keep_floor=name in ("Ada", "Bo"), request_id="same")
        await settle(person, "r")
    with pytest.raises(PermissionDeniedError, match="cannot post as another"):
        await people["Di"].post("r", "I resign.", author="Ada")

    assert all(f"me ({name}): «Soup.»" in model.prompt() for name in people)
    for kind in ("full_formatted", "full_raw", "message_buffer", "token_buffer"):
        window = await people["Di"].get_memory("r", kind=kind)
        assert [it.author for it in window.messages] == ["Ada", "Bo", "Cy", "", "Di", ""]


async def test_a_seat_sees_only_what_it_hears(serve, store, model):
    model.will(calls(("t", {"x": "CANARY"})), "<think>CANARY</think>Hello.", "CANARY")
    speakers = {"bot": {"tools": "t"}, "aside": {"audience": "bot"}, "me": human()}
    keys = {"tools": {"t": lambda x: x}, "variables": {"v": "CANARY"}}
    connect = await serve([graph_of(speakers, transitions={"bot": "aside", "aside": "me"}, **keys)])
    operator, me = connect(await api_key(store, admin=True)), connect(token(conversations="*"))
    assert str(await play(operator, "test")).count("CANARY") >= 6
    seen = [
        await settle(me),
        await me.get("c"),
        await me.list_messages("c"),
        await me.get_memory("c"),
    ]
    assert [it.text for it in bodies(seen[0], "message")] == ["Hello."]
    assert [it.id for it in await me.list_conversations()] == ["c"]
    assert "CANARY" not in str([seen, await me.list_conversations()])


class TestOnEachStore:
    pytestmark = on_both_stores

    async def test_tenants_share_no_names(self, connect, admin, store):
        other = connect(await api_key(store, "other", admin=True))
        assert (await other.list_conversations(), await other.list_graphs()) == ([], [])
        await other.put_graph(yaml_of({"x": ["Theirs."]}))
        assert (await play(other, "test"))[-1].ended
        assert (await admin.get("c")).waiting

    async def test_keys_are_made_stored_hashed_and_revoked(self, connect, store, monkeypatch):
        monkeypatch.setattr("nextspeaker_service.access.callers._KEY_CACHE_SECONDS", 0)
        monkeypatch.setattr("nextspeaker_service.access.admission._RECHECK_SECONDS", 0)
        key = (await nextspeaker("keys", "create", "--admin", "--store", store)).out.strip()
        assert key[-43:] not in str(query(store, "SELECT * FROM api_keys"))
        await (client := connect(key)).put_graph(DESK)
        await play(client, "test")
        stream = client.watch("c", after_seq=1, follow=True)
        await anext(stream)
        key_id = (
            (await nextspeaker("keys", "list", "--store", store)).out.splitlines()[1].split()[0]
        )
        assert (await nextspeaker("keys", "revoke", key_id, "--store", store)).code == 0
        await connect(token(tenant="default")).post("c", "Secret.")
        with pytest.raises(UnauthenticatedError, match="revoked"):
            await anext(stream)

    async def test_running_conversations_are_capped_for_each_tenant(self, serve, store, model):
        model.otherwise = lambda body: says(Gate())
        connect = await serve([graph_of(models("a"))], tenants={"acme": {"max_running": 3}})
        acme, other = connect(await api_key(store)), connect(await api_key(store, "other"))
        made = await asyncio.gather(
            *(acme.create("test") for _ in range(9)), return_exceptions=True
        )
        refused = [it for it in made if isinstance(it, ExhaustedError)]
        assert (len(refused), refused[0].details["cap"]) == (6, "max_running")
        await other.create("test")
        await acme.pause(paused := next(it.id for it in made if it not in refused))
        await acme.create("test")
        with pytest.raises(ExhaustedError):
            await acme.resume(paused)


async def test_a_tenant_is_offered_only_what_the_config_says(serve, store):
    tenants = {"*": {"graphs": [], "tools": [], "providers": []}, "acme": {"graphs": "test"}}
    connect = await serve([graph_of({"a": ["x"]})], tenants=tenants, tools={"t": "os:getcwd"})
    acme, other = [connect(await api_key(store, name, admin=True)) for name in ("acme", "other")]
    assert ([it.name for it in await acme.list_graphs()], await other.list_graphs()) == (
        ["test"],
        [],
    )
    for speaker in ({}, {"tools": "t"}, {"kind": "graph", "graph": "test"}):
        with pytest.raises(GraphError):
            await other.put_graph(yaml_of({"a": speaker}, name="mine"))
    await other.put_graph(yaml_of({"a": ["A name that is hidden is free."]}))


async def test_watchers_and_requests_are_capped(serve, store):
    tenants = {"acme": {"max_watchers": 1}, "other": {"requests_per_second": 0.01}}
    connect = await serve([graph_of({"me": human()})], tenants=tenants)
    acme, other = [connect(await api_key(store, name, admin=True)) for name in ("acme", "other")]
    await acme.create("test", conversation_id="c")
    await anext(first := acme.watch("c", follow=True))
    with pytest.raises(ExhaustedError, match="max_watchers"):
        await settle(acme)
    await acme.cancel("c")
    await collect(first)
    await settle(acme)

    await other.list_graphs()
    with pytest.raises(ExhaustedError, match="requests_per_second") as raised:
        await other.list_graphs()
    assert 0 < raised.value.retry_after <= 101


async def test_the_command_line_takes_a_token_and_a_certificate(connect, admin, store, monkeypatch):
    monkeypatch.setenv("NEXTSPEAKER_CA_FILE", "ca.pem")
    monkeypatch.setenv("NEXTSPEAKER_TOKEN", await api_key(store))
    assert (
        json.loads((await nextspeaker("list", "--json", "--server", connect.address)).out)["id"]
        == "c"
    )
    assert (await nextspeaker("list", "--store", store)).out == "No conversations.\n"
    monkeypatch.setenv("NEXTSPEAKER_TENANT", "acme")
    assert "waiting (me)" in (await nextspeaker("list", "--store", store)).out


@with_each_store
async def test_at_the_cap_a_conversation_that_is_counted_already_goes_on(serve, store, model):
    model.otherwise = lambda body: says(Gate())
    speakers = {
        "both": group("slow", "asking"),
        "slow": graph_of(models("a"), name="slow"),
        "asking": graph_of({"me": human(), "a": {}}, name="asking"),
    }
    connect = await serve([graph_of(speakers)], tenants={"*": {"max_running": 1}})
    acme = connect(await api_key(store, admin=True))
    await acme.create("test", conversation_id="c")
    await first(acme.watch("c", follow=True), "member_waiting")
    await acme.post("c", "Go.")
    await until(lambda: len(model.requests) == 2)


@with_each_store
async def test_at_the_cap_a_repeat_that_races_its_original_is_answered(serve, store, model):
    model.otherwise = lambda body: says(Gate())
    connect = await serve([graph_of({"me": human(), "a": {}})], tenants={"*": {"max_running": 1}})
    acme = connect(await api_key(store))
    await acme.create("test", conversation_id="c")
    assert {*await asyncio.gather(*(acme.post("c", "Go.", request_id="r") for _ in range(9)))} == {
        3
    }


async def test_at_the_cap_only_what_would_set_one_running_is_refused(serve, store, model):
    model.otherwise = lambda body: says(Gate())
    graphs = [graph_of(models("a")), graph_of({"me": human(), "a": {}}, name="chat")]
    acme = (await serve(graphs, tenants={"*": {"max_running": 1}}))(await api_key(store))
    original = await acme.create("test", request_id="r")
    assert (await acme.create("test", request_id="r")).id == original.id
    await acme.create("chat", conversation_id="c")
    await acme.post("c", "Just saying.", keep_floor=True)
    with pytest.raises(ExhaustedError):
        await acme.post("c", "Go.")
    assert (await acme.get("c")).turns == 0
