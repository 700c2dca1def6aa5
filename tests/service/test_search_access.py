"""Who may search, and what each is shown of searches and labels."""

from contextlib import AsyncExitStack

import aiohttp
import pytest

from nextspeaker import Engine, NotFoundError, PermissionDeniedError, Source
from nextspeaker_service import Client
from nextspeaker_service.server.lifetime import serving
from nextspeaker_service.wire.rpcs import RPCS
from support.conversations import bodies, graph_of, human, play, settle
from support.credentials import SECRET, api_key, token

DESK = graph_of(
    {"me": human(), "bot": {"knowledge": "help"}, "boss": human()},
    transitions={"me": "bot", "bot": "boss", "boss": "me"},
    knowledge={"help": {}},
)
ANSWER = "Soon [1]."


@pytest.fixture
async def connect(model, store, monkeypatch):
    """Conversations "c" and "d" await "boss". Each has a parcel in public and one in private."""
    monkeypatch.setenv("JWT_SECRET", SECRET)
    model.otherwise = lambda body: ANSWER
    config = {"auth": {"api_keys": True, "jwt": {"secret_env": "JWT_SECRET"}}}
    engine = Engine(store, graphs=[DESK], config=config)
    async with AsyncExitStack() as stack:
        address, url = await stack.enter_async_context(
            serving(engine, "127.0.0.1:0", http="127.0.0.1:0")
        )
        acme = engine.for_tenant("acme")
        await acme.put_document("help", "post.md", title="Post", text="A parcel takes a week.")
        for name in ("c", "d"):
            await play(acme, "test", conversation_id=name, labels={"ticket": name})
            await acme.post(name, "My parcel?", speaker="me", author="Ada")
            await settle(acme, name)
            await acme.post(name, "Parcel fraud.", audience="bot", keep_floor=True)

        def connect(token):
            stack.push_async_callback((client := Client(address, token=token)).close)
            return client

        connect.url = url
        yield connect


def staff(**claims):
    return token(**{"staff": True, "conversations": "*", **claims})


def said(hits):
    return sorted((it.conversation_id, it.message.text) for it in hits)


def ids(page):
    return sorted(it.id for it in page)


async def reason_of(call):
    with pytest.raises(PermissionDeniedError) as raised:
        await call
    return raised.value.reason


@pytest.mark.parametrize("claim", [None, False, "true", 1, 1.0, ["yes"], {"is": True}], ids=repr)
async def test_only_the_boolean_true_makes_staff_and_no_value_spoils_a_token(connect, claim):
    person = connect(staff(staff=claim))
    assert (await person.get("c")).labels == {}
    assert await reason_of(person.search("help", "parcel")) == "SCOPE_MISSING"


async def test_a_search_of_messages_names_a_viewer_and_finds_what_it_hears(connect, store):
    for caller in (connect(await api_key(store)), connect(staff(seats=["me", "boss"]))):
        assert await reason_of(caller.search_messages("fraud")) == "SCOPE_MISSING"
        assert await reason_of(caller.search_messages("")) == "SCOPE_MISSING"
        assert await reason_of(caller.list_conversations(query="fraud")) == "SCOPE_MISSING"
        for viewer, found in {"me": [], "boss": ["c", "d"]}.items():
            hits = await caller.search_messages("fraud", viewer=viewer)
            assert said(hits) == [(it, "Parcel fraud.") for it in found]
            page = await caller.list_conversations(
                query="fraud", viewer=viewer, with_total_size=True
            )
            assert (ids(page), page.total_size) == (found, len(found))
    admin = connect(await api_key(store, admin=True))
    assert ("c", "Parcel fraud.") in said(await admin.search_messages("fraud"))
    assert ids(await admin.list_conversations(query="fraud")) == ["c", "d"]


async def test_staff_search_only_as_their_own_seats(connect):
    agent = connect(staff())
    for search in (agent.search_messages, agent.list_conversations):
        assert await reason_of(search(query="fraud", viewer="boss")) == "SEAT_NOT_GRANTED"


async def test_staff_find_nothing_outside_the_conversations_of_their_token(connect):
    def search(conversations, **where):
        agent = connect(staff(conversations=conversations))
        return agent.search_messages("parcel", viewer="me", **where)

    assert said(await search(["c"])) == [("c", "My parcel?")]
    assert await search(["c"], labels={"ticket": "d"}) == []
    assert {it.conversation_id for it in await search(["e", "d"], conversation_id="d")} == {"d"}
    for refused in (
        search(["c"], conversation_id="d"),
        search(["c", "e"]),
        search([]),
        connect(staff(conversations=["c"])).list_conversations(query="parcel", viewer="me"),
    ):
        assert await reason_of(refused) == "CONVERSATION_NOT_GRANTED"


async def test_staff_and_keys_list_everything_and_a_customer_only_an_inbox(connect, store):
    for caller in (connect(await api_key(store)), connect(staff())):
        assert ids(await caller.list_conversations()) == ["c", "d"]
        assert ids(await caller.list_conversations(awaiting="me")) == []
        [found] = await caller.list_conversations(labels={"ticket": "d"}, author="Ada")
        assert (found.id, found.labels) == ("d", {"ticket": "d"})
    me, boss = (connect(token(conversations="*", seats=[it])) for it in ("me", "boss"))
    assert (await me.list_conversations(with_total_size=True)).total_size == 0
    inbox = await boss.list_conversations(order_by="update_time", with_total_size=True)
    assert ([(it.id, it.labels) for it in inbox], inbox.total_size) == ([("d", {}), ("c", {})], 2)
    for wanted in ({"labels": {"ticket": "d"}}, {"author": "Ada"}, {"query": "parcel"}):
        assert await reason_of(boss.list_conversations(viewer="boss", **wanted)) == "SCOPE_MISSING"


async def test_a_customer_sees_sources_and_only_staff_see_labels_and_what_was_retrieved(connect):
    cited = Source(
        document_id="post.md", title="Post", location="line 1", collection="help", number=1
    )
    as_customer, as_staff = await settle(connect(token())), await settle(connect(staff()))
    for events in (as_customer, as_staff):
        assert [it.sources for it in bodies(events, "message")] == [(), (cited,)]
    assert (as_customer[0].started.labels, bodies(as_customer, "retrieved")) == ({}, [])
    assert as_staff[0].started.labels == {"ticket": "c"}
    assert bodies(as_staff, "retrieved")[0].passages[0].text == "A parcel takes a week."


async def test_staff_are_shown_graphs_and_documents_whole_and_messages_as_a_person(connect, store):
    agent, key = connect(staff(seats=["bot"])), connect(await api_key(store))
    for read in (
        lambda it: it.list_graphs(),
        lambda it: it.get_graph("test"),
        lambda it: it.list_documents(),
        lambda it: it.search("help", "parcel"),
    ):
        assert await read(agent) == await read(key) != []
    whole, cut = [
        (await it.search_messages("soon", viewer="bot"))[0].message for it in (key, agent)
    ]
    assert (whole.text, whole.raw, whole.usage.total_tokens) == (ANSWER, ANSWER, 15)
    assert (cut.text, cut.raw, cut.usage.total_tokens) == (ANSWER, "", 15)


async def test_tenants_never_see_each_others_documents_or_messages(connect, store):
    other = connect(await api_key(store, "other", admin=True))
    for caller in (other, connect(staff(tenant="other"))):
        assert await caller.list_documents() == []
        assert await caller.search("help", "parcel", graph="test") == []
        assert await caller.search_messages("parcel", viewer="me") == []
        with pytest.raises(NotFoundError, match="there is none yet"):
            await caller.search("help", "parcel")
    await other.put_document("help", "post.md", text="A parcel is lost.")
    found = await connect(staff()).search("help", "parcel")
    assert [it.text for it in found] == ["A parcel takes a week."]


async def test_the_consoles_routes_keep_staff_to_their_conversations(connect):
    headers = {"authorization": f"Bearer {staff(conversations=['c'])}"}
    async with aiohttp.ClientSession(connect.url, headers=headers) as http:
        asked = [await http.get("/console/speakers", params={"conversation_id": it}) for it in "cd"]
    assert [it.status for it in asked] == [200, 403]


@pytest.mark.parametrize(("credential", "status"), [(str, 401), (staff, 403)])
async def test_a_documents_body_is_read_only_for_a_key(connect, credential, status):
    headers = {"authorization": f"Bearer {credential()}"}
    async with aiohttp.ClientSession(connect.url, headers=headers) as http:
        assert (await http.post(RPCS["PutDocument"].path, data="not JSON")).status == status
