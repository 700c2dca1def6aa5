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
from support.conversations import outline, settle
from support.releases import as_far_as, restore
from support.stores import is_postgres, on_both_stores

pytestmark = on_both_stores

assert sqlite.FORMAT_VERSION == postgres.FORMAT_VERSION


def recorded(version, store, suffix=""):
    name = f"{version}.{'postgres' if is_postgres(store) else 'sqlite'}{suffix}.gz"
    return gzip.decompress(Path(__file__).with_name(name).read_bytes())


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
    known = json.loads(recorded(sqlite.FORMAT_VERSION, store, ".json"))
    kinds = {it["body"]["kind"] for name in known.keys() - {"graphs"} for it in known[name][1]}
    assert kinds == {kind.__struct_config__.tag for kind in typing.get_args(Stored)}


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
