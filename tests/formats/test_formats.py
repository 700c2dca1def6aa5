"""A store written by any format opens whole, and its conversations carry on."""

import gzip
import json
import typing
from pathlib import Path

import pytest

from nextspeaker import Engine
from nextspeaker.conversation.events import Stored
from nextspeaker.stores.postgres import database as postgres
from nextspeaker.stores.sqlite import database as sqlite
from support.contents import contents
from support.conversations import outline, settle, spoke
from support.releases import as_far_as, restore
from support.stores import is_postgres, on_both_stores

pytestmark = on_both_stores

assert sqlite.FORMAT_VERSION == postgres.FORMAT_VERSION


def recorded(version, store, suffix=""):
    name = f"{version}.{'postgres' if is_postgres(store) else 'sqlite'}{suffix}.gz"
    return gzip.decompress(Path(__file__).with_name(name).read_bytes())


def bodies_recorded(store):
    known = json.loads(recorded(sqlite.FORMAT_VERSION, store, ".json"))
    return [it["body"] for name in known.keys() - {"graphs"} for it in known[name][1]]


def fields_recorded(store, kind):
    """A field that has its default is not written."""
    return {field for body in bodies_recorded(store) if body["kind"] == kind for field in body}


@pytest.mark.parametrize("version", range(1, sqlite.FORMAT_VERSION + 1))
async def test_it_opens_whole_and_carries_on(request, store, version):
    restore(request, store, recorded(version, store))
    known = json.loads(recorded(version, store, ".json"))
    async with Engine(store, drive=False) as engine:
        assert as_far_as(await contents(engine), known) == known
        assert (await engine.get_memory("ended", viewer="bot")).summary == "Summary."
        assert await engine.post("ended", "Again", request_id="p") == 3

    async with Engine(store, recover=True) as engine:
        assert outline(await settle(engine, "running")) == ["a: Recovered.", "ended (completed)"]
        await engine.post("nested", "Bye", next="END")
        assert (await settle(engine, "nested"))[-1].ended.reason == "completed"


def test_the_newest_holds_every_kind_of_event(store):
    kinds = {body["kind"] for body in bodies_recorded(store)}
    assert kinds == {kind.__struct_config__.tag for kind in typing.get_args(Stored)}


@pytest.mark.parametrize(
    "kind",
    [
        *("members_asked", "member_waiting", "member_replied", "member_failed", "joined"),
        *("post_queued", "interrupted", "call_dropped", "taken_over", "handed_back", "passed"),
        "graph_changed",
    ],
)
def test_the_newest_holds_every_field_of(store, kind):
    (struct,) = (it for it in typing.get_args(Stored) if it.__struct_config__.tag == kind)
    assert fields_recorded(store, kind) == {"kind", *struct.__struct_fields__}


def test_the_newest_holds_the_fields_for_groups_and_posts_that_cut_in(store):
    wanted = {"group", "interrupted", "queued_posts", "unheard_from"}
    assert fields_recorded(store, "message") >= wanted
    assert "speakers" in fields_recorded(store, "waiting")


async def test_the_newest_keeps_a_group_that_waits(request, store):
    restore(request, store, recorded(sqlite.FORMAT_VERSION, store))
    async with Engine(store) as engine:
        assert [it.id for it in await engine.list_conversations(awaiting="bob")] == ["gathering"]
        await engine.post("gathering", "Me too.", speaker="bob")
        await engine.post("gathering", "Fine.", speaker="boss")
        assert spoke(await settle(engine, "gathering")) == ["team", "ann", "bob"]


async def test_the_newest_keeps_a_takeover_and_a_queued_post(request, store):
    restore(request, store, recorded(sqlite.FORMAT_VERSION, store))
    async with Engine(store) as engine:
        await engine.resume("busy")
        seq = await engine.post("busy", "Sam here.", author="Sam")
        assert outline(await settle(engine, "busy", after_seq=seq - 1)) == [
            "bot: Sam here.",
            "bot -> me (only)",
            "me: Still queued.",
            "me -> bot (only)",
            "waiting for bot (post)",
        ]


async def test_the_newest_keeps_attachments_and_an_approval_that_is_due(request, store):
    restore(request, store, recorded(sqlite.FORMAT_VERSION, store))
    async with Engine(store, drive=False) as engine:
        started, *_, asked = await settle(engine, "approval")
        assert (
            await engine.get_attachment("approval", started.body.attachments[0].id)
        ).data == b"Kept."
        await engine.decide_approval("approval", asked.waiting.approval.id, False)


@pytest.mark.parametrize("version", range(1, sqlite.FORMAT_VERSION + 1))
async def test_its_messages_are_found_and_its_conversations_ordered(request, store, version):
    restore(request, store, recorded(version, store))
    async with Engine(store, drive=False) as engine:
        assert [it.conversation_id for it in await engine.search_messages("psst")] == ["ended"]
        assert await engine.search_messages("psst", viewer="late") == []
        listed = await engine.list_conversations(order_by="update_time")
        assert listed == sorted(listed, key=lambda it: (it.update_time, it.id), reverse=True)


async def test_the_newest_keeps_documents_and_labels(request, store):
    restore(request, store, recorded(sqlite.FORMAT_VERSION, store))
    async with Engine(store, drive=False) as engine:
        for query in ("refunded", "退款"):
            assert [it.title for it in await engine.search("help", query)] == ["Refunds"]
        assert await engine.erase_conversations({"customer": "ada"}) == 2


async def test_the_newest_keeps_who_heard_what_before_a_migration(request, store):
    restore(request, store, recorded(sqlite.FORMAT_VERSION, store))
    async with Engine(store, drive=False) as engine:
        for viewer, heard in {"clerk": ["me", "clerk"], "aide": ["clerk"]}.items():
            assert spoke(await settle(engine, "moved", viewer=viewer)) == heard
            assert bool(await engine.search_messages("between", viewer=viewer)) == ("me" in heard)
