"""Calls, streams and closing, from plain code."""

import asyncio
import gc
import threading
import time
import traceback
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar

import grpc
import pytest
from opentelemetry.sdk.trace import TracerProvider

from nextspeaker import (
    Graph,
    GraphError,
    InvalidInputError,
    NotFoundError,
    RefusedError,
    SyncEngine,
    UnavailableError,
)
from nextspeaker_service import SyncClient
from support.conversations import graph_of, human, spoke, yaml_of
from support.stores import with_each_store

DESK = yaml_of({"me": human(), "clerk": ["One.", "Two."]})


@pytest.fixture
def engine(store):
    with SyncEngine(store) as engine:
        yield engine


@pytest.fixture
async def server(servers):
    return await servers.start()


@pytest.fixture(params=["engine", "client"])
def either(request, store):
    is_engine = request.param == "engine"
    made = SyncEngine(store) if is_engine else SyncClient(request.getfixturevalue("server").address)
    with made:
        made.put_graph(DESK)
        yield made


@pytest.fixture
def pool():
    pool = ThreadPoolExecutor(16)
    yield pool
    pool.shutdown(wait=False)


def until(condition):
    while not condition():
        time.sleep(0.005)


def watchers(engine):
    return len(engine._target._runtime.hub.broadcasts)


@with_each_store
def test_calls_and_streams(either):
    assert [event.kind for event in either.run("test", conversation_id="c")][-1] == "waiting"
    assert either.ask("test", "Hi", conversation_id="c").text == "One."
    assert spoke(list(either.watch("c"))) == ["me", "clerk"]
    assert next(either.watch_feed()).conversation_id == "c"


def test_many_threads_call_at_once(either, pool):
    def chat(name):
        return [either.ask("test", name, conversation_id=name).text for _ in range(2)]

    names = [f"c{number}" for number in range(32)]
    assert list(pool.map(chat, names)) == [["One.", "Two."]] * 32
    assert [either.list_messages(name)[0].text for name in names] == names


def test_a_call_that_waits_holds_up_no_other(engine, pool):
    everyone = threading.Barrier(12)
    graph = graph_of({"a": lambda turn: str(everyone.wait())})
    answers = pool.map(lambda _: int(engine.ask(graph, "Go").text), range(12))
    assert sorted(answers) == list(range(12))


def test_errors_keep_their_types_and_show_the_callers_line(either):
    with pytest.raises(NotFoundError, match="no conversation 'nope'") as caught:
        either.get("nope")
    lines = [frame.line for frame in traceback.extract_tb(caught.tb)]
    assert lines[0] == 'either.get("nope")'
    assert "raise " in lines[-1]
    assert caught.value.__cause__ is None
    with pytest.raises(NotFoundError):
        list(either.watch("nope"))
    with pytest.raises(GraphError):
        either.put_graph("speakers: 1")
    with pytest.raises(TypeError, match="folow"):
        either.watch("c", folow=True)


def test_a_store_that_cannot_be_opened_fails_at_once():
    with pytest.raises(InvalidInputError, match="missing"):
        SyncEngine("missing/store.db")


@pytest.mark.parametrize("how", ["break", "close", "collected"])
def test_a_stream_that_is_left_stops_watching(engine, how):
    engine.create(Graph.parse(DESK), conversation_id="c")
    if how == "break":
        for _ in engine.watch("c", follow=True):
            assert watchers(engine) == 1
            break
    else:
        next(events := engine.watch("c", follow=True))
        assert watchers(engine) == 1
        if how == "close":
            events.close()
        else:
            cycle = [events]
            cycle.append(cycle)
            del events, cycle

            async def collect(turn):  # on the loop's own thread, where it must not wait
                return str(gc.collect())

            engine.ask(graph_of({"a": collect}), "Go")
    until(lambda: watchers(engine) == 0)


def test_closing_releases_those_who_wait_and_refuses_later_calls(either, pool):
    last_seq = either.create("test", conversation_id="c").last_seq
    streams = [either.watch("c", after_seq=last_seq - 1, follow=True) for _ in range(3)]
    assert [next(events).kind for events in streams] == ["waiting"] * 3
    blocked = [pool.submit(next, events) for events in streams[1:]]
    until(lambda: len(either._bridge._calls) == 2)
    either.close()
    assert [type(call.exception()) for call in blocked] == [UnavailableError] * 2
    later = [lambda: either.get("c"), lambda: either.watch("c"), streams[0].__next__]
    for call in [*later, either.__enter__]:
        with pytest.raises(UnavailableError, match=f"{type(either).__name__} has been closed"):
            call()
    either.close()


def test_a_turn_that_has_grace_finishes_and_may_still_call(engine, store, pool):
    speaking = threading.Event()

    def slow(turn):
        speaking.set()
        until(lambda: engine._bridge._closing)
        return engine.get("c").id

    engine.create(graph_of({"a": slow}), conversation_id="c")
    speaking.wait()
    list(pool.map(lambda _: engine.close(grace=60), range(2)))
    assert [message.text for message in SyncEngine(store).list_messages("c")] == ["c"]


def test_tenants_share_one_engine(engine):
    acme = engine.for_tenant("acme")
    acme.create(Graph.parse(DESK), conversation_id="c")
    assert (len(acme.list_conversations()), len(engine.list_conversations())) == (1, 0)
    engine.close()
    with pytest.raises(UnavailableError, match="closed"):
        acme.ping()


def test_it_closes_when_nothing_refers_to_it(store):
    before = set(threading.enumerate())
    acme = SyncEngine(store).for_tenant("other").for_tenant("acme")
    gc.collect()
    events = acme.run(Graph.parse(DESK))
    del acme
    gc.collect()
    stores = [it for it in set(threading.enumerate()) - before if it.name == "nextspeaker-store"]
    assert stores
    assert list(events)[-1].waiting
    until(lambda: not any(it.is_alive() for it in stores))


def test_speakers_may_call_it_unless_they_are_on_its_loop(engine):
    inner = graph_of({"a": ["Inner."]})

    async def through_a_thread(turn):
        return (await asyncio.to_thread(engine.ask, inner, "Go")).text

    async def on_the_loop(turn):
        for call in (engine.close, lambda: engine.watch("c")):
            with pytest.raises(RefusedError, match="async speaker"):
                call()
        return engine.ask(inner, "Go").text

    for speaker in (lambda turn: engine.ask(inner, "Go").text, through_a_thread):
        assert engine.ask(graph_of({"a": speaker}), "Go").text == "Inner."
    with pytest.raises(RefusedError, match="cannot be called from an async speaker or tool"):
        engine.ask(graph_of({"a": on_the_loop}), "Go")


def test_a_speaker_that_raises_an_interrupt_does_not_end_the_loop(engine):
    raised = threading.Event()

    def speaker(turn):
        raised.set()
        raise KeyboardInterrupt

    engine.create(graph_of({"a": speaker}))
    raised.wait()
    assert engine.ask(graph_of({"a": ["Still here."]}), "Go").text == "Still here."


def test_calls_and_streams_see_their_callers_context(engine):
    name = ContextVar("name")
    graph = graph_of({"a": lambda turn: name.get()})
    name.set("Ada")
    assert engine.ask(graph, "Go").text == "Ada"
    name.set("Bob")
    assert [event.message.text for event in engine.run(graph) if event.message] == ["Bob"]


async def test_the_client_sends_its_callers_span_and_its_token():
    sent = {}

    class Listener(grpc.GenericRpcHandler):
        def service(self, details):
            sent.update(details.invocation_metadata)

    server = grpc.server(ThreadPoolExecutor(1), [Listener()])
    client = SyncClient(f"127.0.0.1:{server.add_insecure_port('127.0.0.1:0')}", token="key")
    server.start()
    with client, TracerProvider().get_tracer("test").start_as_current_span("caller") as span:
        with pytest.raises(Exception, match="Method not found"):
            client.get("c")
        assert f"{span.get_span_context().span_id:016x}" in sent["traceparent"]
    server.stop(None)
    assert sent["authorization"] == "Bearer key"


async def test_clients_come_and_go_beside_an_async_one(server, caplog):
    await server.client.put_graph(DESK)

    def plain():
        for _ in range(10):
            with SyncClient(server.address) as client:
                next(client.run("test"))  # left open, so gRPC has events for it after the close
                assert client.ask("test", "Hi").text == "One."

    threads = asyncio.gather(*(asyncio.to_thread(plain) for _ in range(3)))
    while not threads.done():
        assert (await server.client.ask("test", "Hi")).text == "One."
    await threads
    assert [record.message for record in caplog.records if record.name == "asyncio"] == []


async def test_a_channel_of_another_loop_is_refused(server):
    async with grpc.aio.insecure_channel(server.address) as channel:
        with pytest.raises(InvalidInputError, match="give SyncClient an address"):
            SyncClient(channel)
