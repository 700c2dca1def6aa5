"""Webhooks, verified by the standard's own package."""

import asyncio
from datetime import UTC, datetime, timedelta

import pytest
from structlog.testing import capture_logs

from nextspeaker import Engine, InvalidInputError
from nextspeaker.api.hosting.archive import Archive
from nextspeaker.runtime.webhooks import outbox
from nextspeaker.stores import open_store
from support.conversations import collect, graph_of, human, play, settle, until
from support.receiver import SECRET, Receiver, answering, never
from support.stores import with_each_store

DESK = graph_of({"me": human(), "bot": ["Bye. TERMINATE"]}, name="desk")
WHOLE = ["started", "waiting", "ended"]


@pytest.fixture(autouse=True)
def quick_retries(monkeypatch):
    monkeypatch.setattr(outbox, "_FIRST_DELAY", 0.01)
    monkeypatch.setattr(outbox, "_LONGEST_DELAY", 0.1)


def sending(store, *hooks):
    return Engine(store, config={"webhooks": list(hooks)})


async def converse(engine, name="c", **options):
    await play(engine, DESK, conversation_id=name, **options)
    await engine.post(name, "Hello")
    await settle(engine, name)


async def stored(store, condition):
    """The one receiver's row, once it meets the condition."""
    async with Archive(store) as archive:
        while not condition(found := (await archive.receivers.all())[0]):  # noqa: ASYNC110
            await asyncio.sleep(0.02)
    return found


@with_each_store
async def test_the_payload_is_the_item_of_the_feed(store, receiver):
    async with sending(store, receiver.config(events=["Waiting", "conversation.ended"])) as engine:
        await converse(engine.for_tenant("other"), "theirs")
        await converse(engine, labels={"customer": "Zoë"})
        await until(lambda: len(receiver.taken) == 2)
        items = (await collect(engine.watch_feed()))[1:]
    for payload, item in zip(receiver.taken, items, strict=True):
        time = payload["timestamp"]
        assert datetime.fromisoformat(time) == item.time
        assert payload == {
            "type": f"conversation.{item.change}",
            "timestamp": time,
            "data": {
                "cursor": item.cursor,
                "conversation_id": "c",
                "seq": item.seq,
                "graph": "desk",
                "labels": {"customer": "Zoë"},
                "time": time,
                "change": item.change,
            },
        }
    assert len(set(receiver.ids)) == 2


@with_each_store
async def test_a_new_receiver_starts_now_and_an_old_one_where_it_was(store, receiver):
    hook = receiver.config(tenant="acme")
    async with Engine(store) as engine:
        await converse(engine.for_tenant("acme"), "before")
    async with sending(store, hook) as engine:
        await converse(engine.for_tenant("acme"), "first")
        await stored(store, lambda it: it.delivered_through == 6)
    async with Engine(store) as engine:
        await converse(engine.for_tenant("acme"), "between")
    async with sending(store, hook):
        await until(lambda: len(receiver.taken) == 6)
    assert receiver.by_conversation() == {"first": WHOLE, "between": WHOLE}


@pytest.mark.parametrize(
    ("answer", "error"),
    [
        (answering(500), "it answered 500"),
        (answering(410), "it answered 410"),
        (answering(307), "it answered 307; redirects are not followed"),
        (never, "no answer within 0.5 s"),
    ],
)
async def test_a_failure_is_tried_again_with_the_same_id(store, receiver, answer, error):
    receiver.answer = answer
    async with sending(store, receiver.config(timeout=0.5, events="started")) as engine:
        await converse(engine)
        await until(lambda: len(receiver.tried) > 1)
        assert (await stored(store, lambda it: it.error)).error == error
        receiver.answer = receiver.accept
        await until(lambda: receiver.taken)
    assert len(set(receiver.ids)) == 1


@with_each_store
async def test_one_that_is_down_gets_everything_in_order_though_more_than_is_held(
    store, receiver, monkeypatch
):
    monkeypatch.setattr(outbox, "MOST_PENDING", 7)
    names = [f"c{number}" for number in range(12)]
    await receiver.stop()
    async with sending(store, receiver.config()) as engine:
        await asyncio.gather(*(converse(engine, name) for name in names))
        down = await stored(store, lambda it: it.error and len(it.pending) == 7)
        assert down.error == "cannot connect: Connection refused"
        await receiver.start()
        await until(lambda: len(receiver.taken) == 36)
    assert receiver.by_conversation() == dict.fromkeys(names, WHOLE)


@with_each_store
async def test_a_refused_item_holds_up_only_its_conversation_also_after_a_restart(store, receiver):
    async def picky(payload):
        return 400 if payload["data"]["conversation_id"] == "bad" else 200

    receiver.answer = picky
    async with sending(store, receiver.config()) as engine:
        await converse(engine, "bad")
        await converse(engine, "good")
        await stored(store, lambda it: (it.position, it.pending) == (6, (1, 2, 3)))
    assert receiver.by_conversation() == {"good": WHOLE}
    receiver.answer = receiver.accept
    async with sending(store, receiver.config()):
        await stored(store, lambda it: not it.pending)
    assert receiver.by_conversation() == {"good": WHOLE, "bad": WHOLE}


async def test_a_receiver_that_hangs_holds_up_no_other(store, receiver):
    await (hanging := Receiver()).start()
    hanging.answer = never
    names = [f"c{number}" for number in range(30)]
    async with sending(store, hanging.config(timeout="1h"), receiver.config()) as engine:
        await asyncio.gather(*(converse(engine, name) for name in names))
        await until(lambda: len(receiver.taken) == 90 and hanging.tried)
    await hanging.stop()
    assert receiver.by_conversation() == dict.fromkeys(names, WHOLE)


@with_each_store
async def test_engines_on_one_store_send_each_once_and_take_over(store, receiver):
    async with sending(store, receiver.config()) as first:
        await converse(first, "a")
        await until(lambda: receiver.taken)
        async with sending(store, receiver.config()) as second:
            await converse(second, "b")
            await stored(store, lambda it: it.delivered_through == 6)
            await first.close()
            await converse(second, "c")
            await stored(store, lambda it: it.delivered_through == 9)
    assert receiver.by_conversation() == dict.fromkeys("abc", WHOLE)


@with_each_store
async def test_what_was_erased_meanwhile_is_sent_without_its_labels(store, receiver):
    await receiver.stop()
    async with sending(store, receiver.config()) as engine:
        await converse(engine, labels={"who": "ada"})
        await stored(store, lambda it: it.error)
        await engine.erase_conversations({"who": "ada"})
        await stored(store, lambda it: len(it.pending) == 4)
        await receiver.start()
        await until(lambda: len(receiver.taken) == 4)
    assert receiver.by_conversation() == {"c": [*WHOLE, "deleted"]}
    assert [it["data"]["labels"] for it in receiver.tried] == [{}] * 4


@with_each_store
@pytest.mark.parametrize("was_read", [False, True])
async def test_changes_that_expire_unsent_are_reported(store, receiver, was_read):
    receiver.answer = answering(503)
    async with sending(store, receiver.config()) as engine:
        if was_read:
            await converse(engine, "lost")
            await stored(store, lambda it: len(it.pending) == 3)
    if not was_read:
        async with Engine(store) as engine:
            await converse(engine, "lost")
    opened = await open_store(store)
    await opened.feed.drop_before(datetime.now(UTC) + timedelta(days=1))
    await opened.close()
    receiver.answer = receiver.accept
    async with sending(store, receiver.config()) as engine:
        await converse(engine, "kept")
        row = await stored(store, lambda it: it.delivered_through == 6)
    assert "older than feed_retention" in row.error
    assert receiver.by_conversation() == {"kept": WHOLE}


async def test_no_secret_is_logged_or_stored_and_failures_do_not_flood_the_log(
    store, receiver, tmp_path, monkeypatch
):
    monkeypatch.setattr(outbox, "_LOG_SECONDS", 3600)
    receiver.answer = answering(500)
    with capture_logs() as logs:
        async with sending(store, receiver.config(url=f"{receiver.url}?key=CANARY")) as engine:
            await converse(engine)
            await until(lambda: len(receiver.tried) > 3)
    assert [it["cause"] for it in logs if it["event"] == "webhook failed"] == ["it answered 500"]
    written = str(logs).encode() + (tmp_path / "store.db").read_bytes()
    assert receiver.url.encode() in written
    assert b"CANARY" not in written
    assert SECRET[6:].encode() not in written


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"url": "127.0.0.1:9/hook"}, "not a web address"),
        ({"url": "http://ada:CANARY@127.0.0.1:9/"}, "user name or a password"),
        ({"events": ["wating"]}, "did you mean 'waiting'"),
        ({"events": []}, "has no events"),
        ({"secret_env": None}, "secret_env"),
        ({"secret_env": "whsec_CANARY+/abc="}, "not the name of an environment variable"),
        ({"tenant": "a\nb"}, "tenant"),
    ],
)
def test_a_mistake_in_the_config_is_named(keys, cause):
    hook = {"url": "http://127.0.0.1:9/hook", "secret_env": "HOOK_SECRET", **keys}
    with pytest.raises(InvalidInputError, match=cause) as raised:
        sending(":memory:", hook)
    assert "CANARY" not in str(raised.value)


def test_two_receivers_at_one_address_need_names():
    hook = {"url": "http://127.0.0.1:9/hook", "secret_env": "HOOK_SECRET"}
    sending(":memory:", hook, hook | {"name": "audit"}, hook | {"tenant": "acme"})
    with pytest.raises(InvalidInputError, match="give each its own `name`"):
        sending(":memory:", hook, hook | {"events": "ended"})


@pytest.mark.parametrize(("secret", "fault"), [(" ", "is not set"), ("whsec_ü", "is not base64")])
async def test_a_bad_secret_stops_the_start(receiver, monkeypatch, secret, fault):
    monkeypatch.setenv("HOOK_SECRET", secret)
    with pytest.raises(InvalidInputError, match=f"HOOK_SECRET, the secret .*, {fault}"):
        await sending(":memory:", receiver.config()).__aenter__()
    async with Engine(":memory:", config={"webhooks": receiver.config()}, drive=False):
        pass  # a command that only reads needs no secret
