"""Conversations to be cut short by `kill -9`, and a program that cuts them short.

A scene is what a client does. It can be played again from its start at any point, and then only
does what is left.

`python -m support.crash_scenes STORE GRAPH SCENE` reads lines such as `c1 after 3`. For each, it
plays the scene as that conversation in a forked process, which dies by SIGKILL just before or after
that commit, and prints the exit code. A new interpreter for each would spend its time on imports.
"""

import asyncio
import importlib
import multiprocessing
import os
import signal
import sys
from contextlib import aclosing
from pathlib import Path

from nextspeaker import Engine, Graph
from nextspeaker.base.tokens import count
from nextspeaker.stores.postgres.store import PostgresStore
from nextspeaker.stores.sqlite.store import SqliteStore
from support.conversations import settle


async def parallel_turn(engine, name):
    await engine.create("panel", conversation_id=name, task=f"<{name}>", request_id="create")
    return await settle(engine, name)


async def cutting_in(engine, name):
    """The first post stops a model. The second finds a function at work, and so is queued."""
    await engine.create("desk", conversation_id=name, request_id="create")
    await _until_event(engine, name, lambda it: it.delta or it.interrupted)
    await engine.post(name, "Stop.", speaker="me", request_id="first")
    await _until_event(engine, name, lambda it: it.handoff)
    await engine.post(name, "And this.", speaker="me", request_id="second")
    await asyncio.to_thread(Path(f"{name}.go").touch)
    return await settle(engine, name)


async def moving(engine, name):
    """It is moved while its group waits, with one vote cast."""
    await engine.create(Graph.load("old.yaml"), conversation_id=name, request_id="create")
    await engine.post(name, "Yes.", speaker="ann", request_id="first")
    await engine.migrate(name, {"bob": "rob"}, request_id="move")
    await engine.post(name, "Agreed.", speaker="rob", request_id="second")
    return await settle(engine, name)


async def _until_event(engine, name, is_wanted):
    async with aclosing(engine.watch(name)) as events:
        while not is_wanted(await anext(events)):
            pass


def _die_at(commit, when):
    """Commits take turns, so that each is the last in one run. A lost race is no commit."""
    made, turn = 0, asyncio.Lock()

    def dying(append):
        async def append_or_die(store, changes):
            nonlocal made
            async with turn:
                if when == "before" and made + 1 == commit:
                    os.kill(os.getpid(), signal.SIGKILL)
                await append(store, changes)
                if (made := made + 1) == commit:
                    os.kill(os.getpid(), signal.SIGKILL)

        return append_or_die

    for kind in (SqliteStore, PostgresStore):
        kind.append = dying(kind.append)


async def _play(store, graph, scene, name, when, commit):
    _die_at(int(commit), when)
    # It recovers nothing, so the conversations of earlier runs stay as they were left.
    async with Engine(store, graphs=[Graph.load(graph)]) as engine:
        await globals()[scene](engine, name)


if __name__ == "__main__":
    # What the engine loads on first use is loaded once, and not in every fork.
    for module in ("providers.provider", "plan.machine", "tools.docstrings"):
        importlib.import_module(f"nextspeaker.{module}")
    count("words")
    while line := sys.stdin.readline():
        attempt = multiprocessing.get_context("fork").Process(
            target=lambda: asyncio.run(_play(*sys.argv[1:], *line.split()))
        )
        attempt.start()
        attempt.join()
        print(attempt.exitcode, flush=True)
