"""A store that the release wrote opens whole, and goes on exactly as it did under the release."""

import json
import re

import pytest

from nextspeaker import Engine
from support import every_state
from support.contents import contents
from support.conversations import bodies, first, settle
from support.releases import GRAPHS, as_far_as, recorded_bytes, restore
from support.stores import is_postgres, on_both_stores, query

pytestmark = on_both_stores

ADDED_PARAGRAPHS = (
    "What others say",
    "End your reply",
    "Quoted words",
    "Write only",
    "End each reply",
)
ADDED_ENDINGS = re.compile(
    r"\n\nIt is your turn, \w+\.$|\n\n(- NEXT: \w+\n)*NEXT can be .*$|\nNEXT: \w+$"
)


@pytest.fixture
def known(request, store):
    restore(request, store, recorded_bytes(store))
    return json.loads(recorded_bytes(store, ".json"))


def apart_from_wording(request):
    """A speaker's request, with the names that it offers in place of the engine's own words."""
    body = json.loads(request)
    system, *messages = body["messages"]
    if not system["content"].startswith("Your name is"):
        return request
    offered = re.findall(
        r"(?m)^- (?:NEXT: )?(\w+)$", "\n".join(it["content"] or "" for it in body["messages"])
    )
    own = [it for it in system["content"].split("\n\n") if not it.startswith(ADDED_PARAGRAPHS)]
    system["content"] = [own, sorted(offered)]
    for message in messages:
        message["content"] = ADDED_ENDINGS.sub("", message["content"] or "")
    return json.dumps(body)


async def test_it_opens_whole(store, known):
    async with Engine(store, drive=False) as engine:
        for tenant, expected in known["contents"].items():
            assert as_far_as(await contents(engine.for_tenant(tenant)), expected) == expected


async def test_every_conversation_goes_on_to_the_same_end_with_the_same_prompts(
    store, known, model
):
    found = await every_state.carry_on(store, model, GRAPHS)
    # The release did not count the call that its death dropped, so here the usage is larger. On
    # PostgreSQL it gave its job back, which is no death.
    lost_calls = 0 if is_postgres(store) else 1
    for was, now in zip(*(it["logs"]["desk: selecting"] for it in (known, found)), strict=True):
        if lost_calls and (was.get("decided_by") == "select" or was["kind"] == "ended"):
            assert now["usage"]["model_calls"] == was["usage"]["model_calls"] + lost_calls
            was["usage"] |= {key: now["usage"][key] for key in ("model_calls", "input_tokens")}
    assert as_far_as(found["logs"], known["logs"]) == known["logs"]
    now, was = (sorted(map(apart_from_wording, it["requests"])) for it in (found, known))
    assert now == was


async def test_code_is_found_in_the_folder_that_the_release_stored(store, known, model):
    query(store, f"UPDATE graph_versions SET folder = '{GRAPHS}' WHERE folder <> ''")
    async with Engine(store) as engine:
        await engine.post("child waits", "Over to the clerk.")
        messages = bodies(await settle(engine, "child waits"), "message")
    assert messages[-1].text == "Hello from the till, after 1 messages."


async def test_a_request_that_the_release_answered_is_not_done_again(store, known):
    before = known["contents"]["default"]
    [fork_id] = filter(re.compile("[0-9a-f]{20}").fullmatch, before)
    async with Engine(store, graphs=every_state.served_graphs(GRAPHS), drive=False) as engine:
        assert await engine.post("waiting", "Again", request_id="post") == 3
        assert (await engine.fork("ended", 2, request_id="fork")).id == fork_id
        await engine.create("desk", conversation_id="ended", request_id="create ended")
        assert len(await engine.list_conversations()) == len(before.keys() - {"graphs"})


async def test_the_releases_forks_are_listed_by_their_source(store, known):
    async with Engine(store, drive=False) as engine:
        forks = {}
        for it in await engine.list_conversations():
            source = (await first(engine.watch(it.id), "started")).forked_from
            forks.setdefault(source, []).append(it.id)
        del forks[""]
        assert forks
        for source, ids in forks.items():
            assert [it.id for it in await engine.list_conversations(forked_from=source)] == ids
