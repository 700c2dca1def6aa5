"""What the claim `steer` adds to a token for staff, and what it does not."""

from contextlib import AsyncExitStack

import pytest

from nextspeaker import Engine, PermissionDeniedError
from nextspeaker_service import Client
from nextspeaker_service.server.lifetime import serving
from support.conversations import graph_of, human, play
from support.credentials import AUTH, SECRET, token

ROOM = graph_of({"me": human(), "boss": human()})
UNDECIDED = graph_of({name: ["Hi."] for name in "abc"}, routing={"on_missing": "manual"})
ACTS = {
    "create": lambda it: it.create("test", conversation_id="new"),
    "fork": lambda it: it.fork("c", 2, fork_id="new"),
    "pause": lambda it: it.pause("c"),
    "resume": lambda it: it.resume("paused"),
    "hand_off": lambda it: it.hand_off("undecided", "b"),
    "cancel": lambda it: it.cancel("c"),
}


@pytest.fixture
async def connect(store, monkeypatch):
    """The conversation "c" has a message that only "boss" hears."""
    monkeypatch.setenv("JWT_SECRET", SECRET)
    engine = Engine(store, graphs=[ROOM], config={"auth": AUTH})
    async with AsyncExitStack() as stack:
        address, _ = await stack.enter_async_context(serving(engine, "127.0.0.1:0"))
        acme = engine.for_tenant("acme")
        for name in ("c", "paused"):
            await play(acme, "test", conversation_id=name)
        await acme.pause("paused")
        await play(acme, UNDECIDED, conversation_id="undecided")
        await acme.post("c", "Secret.", speaker="boss", audience="boss")

        def connect(**claims):
            claims = {"staff": True, "steer": True, "conversations": "*"} | claims
            stack.push_async_callback((client := Client(address, token=token(**claims))).close)
            return client

        connect.engine = acme
        yield connect


async def heads(engine):
    return {it.id: it.last_seq for it in await engine.list_conversations()}


@pytest.mark.parametrize("act", ACTS.values(), ids=ACTS)
async def test_it_takes_both_claims_and_a_token_that_covers_the_conversations(connect, act):
    before = await heads(connect.engine)
    for claims in ({"steer": None}, {"steer": "true"}, {"staff": None}, {"conversations": ["x"]}):
        with pytest.raises(PermissionDeniedError):
            await act(connect(**claims))
    assert await heads(connect.engine) == before
    await act(connect(conversations=["c", "paused", "undecided", "new"]))
    assert await heads(connect.engine) != before


async def test_a_token_starts_only_what_it_covers(connect):
    client = connect(conversations=["c"])
    for act in (ACTS["fork"], lambda it: it.fork("c", 2), lambda it: it.create("test")):
        with pytest.raises(PermissionDeniedError):
            await act(client)
    with pytest.raises(PermissionDeniedError):
        await ACTS["fork"](connect(conversations=["new"]))
    assert (await connect().create("test")).id in await heads(connect.engine)


async def test_it_gives_nobody_elses_voice_or_ears(connect):
    client = connect()
    with pytest.raises(PermissionDeniedError, match="opening"):
        await client.create("test", opening="I am the boss.")
    await client.fork("c", (await client.get("c")).last_seq, fork_id="new")
    assert [it.text for it in await connect.engine.list_messages("new")] == ["Secret."]
    assert await client.list_messages("new") == []
    with pytest.raises(PermissionDeniedError):
        await client.list_messages("new", viewer="boss")


@pytest.mark.parametrize("wanted", [{"needs_person": True}, {"forked_from": "c"}], ids=str)
async def test_the_filters_of_an_inbox_are_for_staff(connect, wanted):
    await connect().fork("c", 2, fork_id="new")
    assert "new" in [it.id for it in await connect(steer=None).list_conversations(**wanted)]
    with pytest.raises(PermissionDeniedError):
        await connect(staff=None).list_conversations(awaiting="me", **wanted)
