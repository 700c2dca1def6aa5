"""While the event loop is slow, a busy tenant's steps wait, and a quiet tenant's do not."""

import asyncio

import pytest

from nextspeaker import Engine
from nextspeaker.api.hosting.serving import Host
from nextspeaker.runtime import pacing
from nextspeaker.runtime.turnstile import Turnstile
from support.conversations import graph_of, models, settle, until
from support.model_server import Gate, says

SOLO = graph_of(models("a"))


@pytest.fixture
def load(monkeypatch):
    """Stands in for measuring the loop."""

    class Load:
        is_heavy, looks = True, 0

        async def __call__(self):
            self.looks += 1
            await asyncio.sleep(0)
            return (1, 1) if self.is_heavy else (0, 0)

    monkeypatch.setattr(pacing, "_load", load := Load())
    return load


async def start_thirty(engine):
    for n in range(30):
        await engine.for_tenant("busy").create(SOLO, conversation_id=f"c{n}", task="Busy")


async def test_the_busy_wait_until_the_loop_is_quick_again(model, store, load):
    model.otherwise = lambda body: says(Gate()) if "Busy" in str(body) else "Hi."
    async with Engine(store) as engine:
        await engine.ask(SOLO, "Go")
        await start_thirty(engine)
        await until(lambda: len(model.requests) >= 10)
        assert (await engine.ask(SOLO, "Go")).text == "Hi."
        assert len(model.requests) == 2 + pacing.STEPS_ALWAYS_ALLOWED + 1

        await engine.for_tenant("busy").cancel("c29")
        assert (await settle(engine.for_tenant("busy"), "c29"))[-1].ended
        load.is_heavy = False
        await until(lambda: len(model.requests) == 2 + 29)


async def test_a_tenant_that_is_alone_is_neither_measured_nor_held(model, store, load):
    model.otherwise = lambda body: says(Gate())
    async with Engine(store) as engine:
        await start_thirty(engine)
        await until(lambda: len(model.requests) == 30)
    assert not load.looks


async def test_a_quiet_tenants_watcher_is_not_woken_behind_a_busy_ones():
    turnstile, loop = Turnstile(), asyncio.get_running_loop()
    first, gone, *busy, quiet = [loop.create_future() for _ in range(100)]
    for watcher in (first, gone, *busy):
        turnstile.wake_in_turn("busy", watcher, 2)
    turnstile.wake_in_turn("quiet", quiet, 2)
    gone.cancel()
    await quiet
    assert not any(it.done() for it in busy)
    await asyncio.gather(*busy)
    assert turnstile.longest_wait == 0


async def test_watchers_are_woken_more_slowly_than_grpc_takes_in_their_writes():
    turnstile, loop = Turnstile(), asyncio.get_running_loop()
    watchers = [loop.create_future() for _ in range(100)]
    for number, watcher in enumerate(watchers):
        turnstile.wake_in_turn(f"tenant{number % 5}", watcher, 2)
    for _ in range(99):
        await asyncio.sleep(0)
    assert sum(it.done() for it in watchers) == 50


async def test_a_quiet_tenants_call_does_not_wait_behind_a_busy_ones(model):
    served = []

    async def call(tenant):
        await host.wait_for_turn(tenant)
        served.append(tenant)

    model.otherwise = lambda body: "Hi."
    async with Engine(":memory:") as engine:
        host = Host(engine)
        for tenant in ("busy", "quiet"):
            await engine.for_tenant(tenant).ask(SOLO, "Go")
        await asyncio.gather(*(call("busy") for _ in range(50)), call("quiet"))
    assert served.index("quiet") <= 2
