"""Plain functions get a bounded number of threads, shared out between tenants and functions."""

import asyncio
import sys
import threading

import pytest

from nextspeaker import Engine
from support.conversations import bodies, graph_of, play, settle, until
from support.model_server import calls
from support.tool_use import use

EIGHT_THREADS = {"max_threads": 8}  # two for a tenant's function, and four for either alone


class Hanging:
    def __init__(self):
        self.released, self.entered = threading.Event(), []

    def function(self):
        """Another one each time."""

        def hang(turn):
            self.entered.append(turn.conversation_id)
            self.released.wait()
            return "At last."

        return hang


@pytest.fixture
def hanging():
    yield (hanging := Hanging())
    hanging.released.set()


@pytest.fixture
async def engine(model, store):
    async with Engine(store, config=EIGHT_THREADS) as engine:
        yield engine


def calling(function, **keys):
    return graph_of({"a": {"kind": "function", "call": function, **keys}})


async def outcomes(engine, graph, count):
    """How each of so many conversations at once stopped: why it paused, or else "ended"."""
    runs = await asyncio.gather(*(play(engine, graph, conversation_id="") for _ in range(count)))
    return [it[-1].paused.detail if it[-1].paused else it[-1].kind for it in runs]


async def test_500_calls_that_hang_take_64_threads_and_the_rest_are_told_why(store, hanging):
    before = threading.active_count()
    async with Engine(store) as engine:
        details = await outcomes(engine, calling(hanging.function(), timeout=0.5), 500)
        assert threading.active_count() - before < 64 + 16
    refusal = (
        "'a' was not run: no thread is free, since its earlier calls that have not returned hold"
        " 64; max_threads is 256"
    )
    assert (len(hanging.entered), details.count(refusal)) == (64, 436)


async def test_a_model_is_told_that_a_tool_was_not_run(engine, model, hanging):
    entered = []

    def stuck(n: int):
        entered.append(n)
        hanging.released.wait()

    used = await use(engine, model, {"call": stuck, "timeout": 0.2}, {"n": 1}, {"n": 2}, {"n": 3})
    assert entered == [1, 2]
    assert used.results[1] == "Error: no result within 0.2 s; it may yet take effect"
    assert used.results[2].startswith("Error: it was not run: no thread is free")


async def test_a_tenant_whose_functions_all_hang_leaves_room_for_another(engine, hanging):
    noisy = engine.for_tenant("noisy")
    for _ in range(4):
        await outcomes(noisy, calling(hanging.function(), timeout=0.1), 3)
    assert len(hanging.entered) == 4
    assert await outcomes(engine, calling(lambda _: "Fine."), 5) == ["ended"] * 5


async def test_a_function_that_hangs_for_all_tenants_leaves_room_for_another(engine, hanging):
    graph = calling(hanging.function(), timeout=0.1)
    for tenant in "abcd":
        await outcomes(engine.for_tenant(tenant), graph, 3)
    assert len(hanging.entered) == 4
    assert await outcomes(engine.for_tenant("a"), calling(lambda _: "Fine."), 5) == ["ended"] * 5


async def test_threads_come_back_when_their_calls_return(engine, hanging):
    graph = calling(hanging.function(), timeout=0.1)
    assert "was not run" in "".join(await outcomes(engine, graph, 3))
    hanging.released.set()
    await until(lambda: not engine._runtime.services.functions.threads._busy)
    assert "was not run" not in "".join(await outcomes(engine, graph, 6))


async def test_a_burst_waits_and_its_timeouts_start_only_with_its_threads(engine, model):
    running, most = set(), []

    def slow(n: int):
        running.add(n)
        most.append(len(running))
        threading.Event().wait(0.15)
        running.remove(n)
        return n

    model.will(calls(*(("slow", {"n": n}) for n in range(24))), "Done.")
    speaker = {"tools": "slow", "parallel_tools": True}
    graph = graph_of({"a": speaker}, tools={"slow": {"call": slow, "timeout": 1}})
    results = [it.result for it in bodies(await play(engine, graph), "tool_returned")]
    assert (results, max(most)) == ([str(n) for n in range(24)], 2)


async def test_a_call_that_is_cancelled_while_it_waits_never_runs(engine, hanging):
    graph = calling(hanging.function())
    for name in "abcd":
        await engine.create(graph, conversation_id=name)
    await until(lambda: len(hanging.entered) == 2)
    await engine.cancel("c")
    hanging.released.set()
    assert (await settle(engine, "d"))[-1].ended.reason == "completed"
    assert sorted(hanging.entered) == ["a", "b", "d"]


async def test_the_process_exits_while_functions_hang():
    program = """
import asyncio, threading
from nextspeaker import Engine, Graph
hang = {"kind": "function", "call": lambda _: threading.Event().wait(), "timeout": 0.1}
async def main():
    async with Engine(":memory:") as engine:
        async for event in engine.run(Graph(name="g", speakers={"a": hang})):
            pass
        assert event.paused
asyncio.run(main())
"""
    process = await asyncio.create_subprocess_exec(sys.executable, "-c", program)
    assert await process.wait() == 0
