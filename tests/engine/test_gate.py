"""The gate's pace and the slots' order, on a clock that the test moves."""

import asyncio
from time import monotonic

import pytest

from nextspeaker.base.askers import Asker, asker, asking_for
from nextspeaker.base.backoff import Backoff, TurnedAwayError
from nextspeaker.base.fair_queues import FairSlots
from nextspeaker.base.gate import Gate


class Clock:
    def __init__(self):
        self.time = 1000.0

    def __call__(self):
        return self.time


@pytest.fixture
def clock(monkeypatch):
    monkeypatch.setattr("nextspeaker.base.gate.monotonic", clock := Clock())
    return clock


@pytest.fixture
def shut(clock):
    gate = Gate(delay=0.5, longest_wait=60)
    for name in "abc":
        gate.note_failure(Asker("t", name), clock.time - 1, 0)
    return gate


async def passing(gate, comers=1000):
    return sum([await gate.let_through("t", 0) for _ in range(comers)])


async def test_probes_slow_down_to_one_in_four_delays(shut, clock):
    probed = []
    for _ in range(16):
        clock.time += 0.5
        if await passing(shut) == 1:
            probed.append(clock.time - 1000)
            shut.note_failure(Asker("t", "a"), clock.time, 0)
    assert probed == [0.5, 1.5, 3.5, 5.5, 7.5]


async def test_the_return_doubles_only_when_a_beat_was_used_up(shut, clock):
    shut.note_success("t", clock.time - 1)  # a long reply, from before the trouble
    assert await passing(shut) == 0
    shut.note_success("t", clock.time)
    passed = []
    for comers in (1000, 1000, 1, 1, 1000, 1000):
        passed.append(await passing(shut, comers))
        clock.time += 0.5
    assert passed == [4, 8, 1, 1, 16, 32]


async def test_no_probe_goes_before_retry_after(shut, clock):
    shut.note_failure(Asker("t", "a"), clock.time, 30)
    clock.time += 29.9
    assert await passing(shut) == 0
    clock.time += 0.2
    assert await passing(shut) == 1


async def test_those_that_fail_again_hold_up_only_each_other():
    backoff = Backoff(longest_wait=60)

    async def call(name, *, fails):
        asker.set(Asker("t", name))
        async with backoff.turn("model", patience=0) as began:
            if fails:
                backoff.note_outage("model", began, "HTTP 500", delay=60, retry_after=0)
            else:
                backoff.note_success("model", began)

    for name in "abcde":
        await call(name, fails=True)
        await call("sound", fails=False)
    for name in "abcde":
        asker.set(Asker("t", name))
        backoff.note_outage("model", monotonic(), "HTTP 500", delay=60, retry_after=3600)
    with pytest.raises(TurnedAwayError):
        await call("a", fails=True)
    await call("new", fails=False)


async def test_a_slot_is_not_lost_with_a_task_that_is_cancelled():
    slots, entered = FairSlots(1), []

    async def enter(name):
        with asking_for(name):
            async with slots:
                entered.append(name)

    async with slots:
        as_it_is_let_in, as_it_waits, last = (asyncio.create_task(enter(it)) for it in "abc")
        await asyncio.sleep(0)
        as_it_waits.cancel()
    as_it_is_let_in.cancel()
    await last
    await enter("d")
    assert entered == ["c", "d"]
