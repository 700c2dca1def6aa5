"""A caller may hang up while its commit is under way."""

import asyncio
import gc

from nextspeaker import Engine, UnavailableError
from support.conversations import graph_of, human
from support.model_server import Gate


async def test_a_commit_that_fails_after_its_caller_has_gone_is_not_logged_as_a_bug(monkeypatch):
    complaints, gate = [], Gate()
    asyncio.get_running_loop().set_exception_handler(lambda _, it: complaints.append(it))

    async def fail(changes):
        await gate.hold()
        raise UnavailableError("the store failed", "STORE_FAILED")

    async with Engine(":memory:") as engine:
        await engine.create(graph_of({"me": human()}), conversation_id="c")
        monkeypatch.setattr(engine._runtime.store, "append", fail)
        before = asyncio.all_tasks()
        posting = asyncio.create_task(engine.post("c", "Hello."))
        await gate.reached.wait()
        posting.cancel()
        await asyncio.wait([posting])
        gate.open()
        await asyncio.wait(asyncio.all_tasks() - before)
    del posting
    gc.collect()
    assert complaints == []
