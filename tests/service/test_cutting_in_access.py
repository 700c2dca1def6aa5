"""Who may take over, and what a signer is shown. Each test runs over gRPC and over HTTP."""

import json
from contextlib import AsyncExitStack

import pytest

from nextspeaker import Engine, PermissionDeniedError, RefusedError
from nextspeaker_service import Client
from nextspeaker_service.server.lifetime import serving
from support.conversations import bodies, graph_of, human, settle
from support.credentials import SECRET, api_key, token
from support.group_graphs import group
from support.http_client import HttpClient
from support.model_server import Gate, calls, says

DESK = {"me": human(), "bot": {}, "agent": human()}
DESK_EDGES = {"me": "bot", "bot": ["me", "agent"], "agent": "me"}


def pay(amount: int) -> str:
    return "Paid."


@pytest.fixture(params=["grpc", "http"])
async def start(request, model, store, monkeypatch):
    """Starts "c". Gives an admin's client, and a way to make one from a token's claims."""
    monkeypatch.setenv("JWT_SECRET", SECRET)
    config = {"auth": {"api_keys": True, "jwt": {"secret_env": "JWT_SECRET"}}}
    door, kind = request.param, Client if request.param == "grpc" else HttpClient
    async with AsyncExitStack() as stack:

        async def start(speakers, **keys):
            engine = Engine(store, graphs=[graph_of(speakers, **keys)], config=config)
            server = serving(engine, "127.0.0.1:0", http="127.0.0.1:0")
            address = getattr(await stack.enter_async_context(server), door)

            def connect(key="", **claims):
                stack.push_async_callback((it := kind(address, token=key or token(**claims))).close)
                return it

            admin = connect(await api_key(store, admin=True))
            await admin.create("test", conversation_id="c")
            await settle(admin)
            return admin, connect

        yield start


def staff(connect, author, seats=("agent",)):
    return connect(sub=author, seats=seats, staff=True)


async def denial(call):
    with pytest.raises(PermissionDeniedError) as raised:
        await call
    return raised.value.reason


async def test_staff_take_over_post_in_the_models_name_and_hand_back(start, model):
    model.will(says("Let me", gate := Gate()), "Anything else? NEXT: me")
    _, connect = await start(DESK, transitions=DESK_EDGES)
    ada, bo = connect(), staff(connect, "Bo")
    await ada.post("c", "Help.")
    await gate.reached.wait()

    taken = await bo.take_over("c", "", "bot")  # the token says who
    assert (taken.taken_over, taken.waiting.speaker) == ({"bot": "Bo"}, "bot")
    assert taken.waiting.allowed == ("me", "agent", "END")
    await bo.post("c", "Bo here.", speaker="bot", next="me")
    said = (await ada.list_messages("c"))[-1]
    assert (said.speaker, said.author, said.role, said.turn) == ("bot", "Bo", "human", 2)
    assert (await ada.get("c")).taken_over == {}
    assert [it.author for it in bodies(await settle(ada), "taken_over")] == [""]

    await ada.post("c", "Thanks.")
    assert (await bo.hand_back("c")).taken_over == {}
    assert bodies(await settle(ada), "message")[-1].text == "Anything else?"


async def test_only_whoever_took_a_model_over_posts_in_its_name(start):
    admin, connect = await start(DESK, transitions=DESK_EDGES)
    ada, bo, cy = connect(), staff(connect, "Bo"), staff(connect, "Cy")
    assert await denial(ada.take_over("c", "Ada")) == "SCOPE_MISSING"
    assert await denial(bo.take_over("c", "Cy")) == "AUTHOR_NOT_GRANTED"
    await bo.take_over("c", "Bo")
    assert await denial(bo.post("c", "I agree.", speaker="me")) == "SEAT_NOT_GRANTED"
    await ada.post("c", "Help.")
    before = await settle(admin)

    assert await denial(ada.hand_back("c")) == "SCOPE_MISSING"
    # A token names a model among its seats in order to read as it.
    readers = connect(seats=["bot"]), staff(connect, "Cy", ["agent", "bot"])
    for other in (ada, connect(sub="Bo"), cy, *readers):
        assert await denial(other.post("c", "Refunded.", speaker="bot")) == "SEAT_NOT_GRANTED"
    assert await denial(cy.post("c", "Hi.", speaker="bot", seats="bot")) == "SEAT_NOT_GRANTED"
    assert await denial(cy.post("c", "Hi.", speaker="bot", author="Bo")) == "AUTHOR_NOT_GRANTED"
    assert await settle(admin) == before

    await bo.hand_back("c")
    with pytest.raises(RefusedError, match="not a human seat"):
        await bo.post("c", "One more thing.", speaker="bot")


async def test_taking_over_gives_no_hearing_of_what_only_the_model_hears(start):
    _, connect = await start(DESK, transitions=DESK_EDGES)
    ada, bo = connect(), staff(connect, "Bo")
    await bo.take_over("c", "Bo")
    await ada.post("c", "CANARY", audience="bot")
    await bo.post("c", "Hello.", speaker="bot", next="me")
    seen = [await settle(bo), await bo.list_messages("c"), await bo.get_memory("c")]
    assert [it.text for it in seen[1]] == ["Hello."]
    assert "CANARY" not in str(seen)
    assert await denial(bo.list_messages("c", viewer="bot")) == "SEAT_NOT_GRANTED"
    assert await denial(settle(bo, viewer="bot")) == "SEAT_NOT_GRANTED"


async def test_a_signer_is_shown_no_fellows_reply_before_the_join(start, model):
    model.will("CANARY of the bot")
    speakers = {"board": group("bot", "me", "boss"), "bot": {}, "me": human(), "boss": human()}
    _, connect = await start(speakers)
    ada, bo = connect(), staff(connect, "Bo", ["boss"])
    await ada.post("c", "CANARY of Ada")
    seen = [await settle(bo), await bo.get("c"), await bo.list_messages("c")]
    seen += [await bo.get_memory("c"), await bo.search_messages("CANARY", viewer="boss")]
    assert "CANARY" not in str(seen)
    assert seen[1].waiting.speakers == ("boss",)
    assert [it.speaker for it in bodies(await settle(ada), "member_replied")] == ["me"]

    await bo.post("c", "Agreed.")
    heard = [it.text for it in await bo.list_messages("c")]
    assert heard == ["CANARY of the bot", "CANARY of Ada", "Agreed."]


async def test_an_approver_is_shown_only_the_arguments_of_its_own_question(start, model):
    model.will_as("a", calls(("small", {"amount": 1111111})), "Done.")
    model.will_as("b", calls(("large", {"amount": 9999999})), "Done.")
    speakers = {"both": group("a", "b"), "a": {"tools": "small"}, "b": {"tools": "large"}}
    tools = {
        "small": {"call": pay, "approve": {"by": "me"}},
        "large": {"call": pay, "approve": {"by": "boss"}},
    }
    admin, connect = await start(speakers | {"me": human(), "boss": human()}, tools=tools)
    people = {"me": connect(), "boss": staff(connect, "Bo", ["boss"])}
    asked = {}
    for seat, own, other in (("me", 1111111, 9999999), ("boss", 9999999, 1111111)):
        events = await settle(people[seat])
        waits = (it.waiting for it in bodies(events, "member_waiting"))
        (asked[seat],) = (it.approval for it in waits if it.speaker == seat)
        assert json.loads(asked[seat].arguments) == {"amount": own}
        assert str(other) not in str([events, await people[seat].get("c")])

    assert await denial(people["me"].decide_approval("c", asked["boss"].id, True)) == (
        "SEAT_NOT_GRANTED"
    )
    for seat in ("boss", "me"):  # the second in the list need not wait for the first
        await people[seat].decide_approval("c", asked[seat].id, True)
    results = [(it.tool, it.result) for it in bodies(await settle(admin), "tool_returned")]
    assert sorted(results) == [("large", "Paid."), ("small", "Paid.")]


async def test_one_author_cannot_sign_for_two_seats(start):
    admin, connect = await start({"board": group("me", "boss"), "me": human(), "boss": human()})
    both = connect(seats=["me", "boss"])
    await both.post("c", "Yes.", speaker="me")
    for same_author in (both, staff(connect, "Ada", ["boss"])):
        with pytest.raises(RefusedError) as raised:
            await same_author.post("c", "Yes again.", speaker="boss")
        assert raised.value.reason == "AUTHOR_HAS_REPLIED"
    await connect(sub="Bo", seats=["boss"]).post("c", "Yes.")
    assert [it.author for it in await admin.list_messages("c")] == ["Ada", "Bo"]
