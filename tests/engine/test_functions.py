"""Function speakers."""

import asyncio
import sys
import threading

import pytest

from nextspeaker import Engine, Graph, RefusedError, Reply
from support.conversations import graph_of, outline, play, settle, until, yaml_of


async def test_a_function_sees_the_conversation_and_may_reply_set_or_pass(engine):
    seen = []

    async def count(turn):
        seen.append(turn)
        return Reply("Counted. NEXT: a", next="quiet", variables={"n": turn.variables["n"] + 1})

    speakers = {
        "a": ["Go. NEXT: count"],
        "count": {"kind": "function", "call": count, "sets": "n"},
        "quiet": lambda turn: None,
        "last": lambda turn: f"n is {turn.variables['n']}",
    }
    edges = {"a": "count", "count": ["a", "quiet"], "quiet": "last"}
    events = await play(
        engine, graph_of(speakers, transitions=edges, variables={"n": 1}), task="Add"
    )
    assert outline(events)[2:] == [
        "count: Counted.",
        "count -> quiet (hint)",
        "quiet passed",
        "quiet -> last (only)",
        "last: n is 2",
        "ended (completed)",
    ]
    (turn,) = seen
    assert (turn.task, turn.number, turn.allowed) == ("Add", 2, ("a", "quiet", "END"))
    assert [(it.speaker, it.text) for it in turn.messages] == [("a", "Go.")]


async def test_passing_for_ever_meets_the_turn_limit(engine):
    graph = graph_of({"a": lambda _: None, "b": lambda _: None}, limits={"max_turns": 5})
    assert (await play(engine, graph))[-1].ended.reason == "max_turns"


@pytest.mark.parametrize(
    ("function", "detail"),
    [
        (lambda _: 1 / 0, "'a' raised ZeroDivisionError: division by zero"),
        (lambda _: sys.exit(3), "'a' raised SystemExit: 3"),
        (lambda _: next(iter(())), "StopIteration"),
        (lambda _: 42, "must be text, not int"),
        (lambda _: Reply("x", variables={"n": 2}), "may not set 'n'"),
    ],
)
async def test_a_function_that_fails_pauses_its_own_conversation(engine, function, detail):
    paused = (await play(engine, graph_of({"a": function}, variables={"n": 1})))[-1].paused
    assert paused.reason == "speaker_failed"
    assert detail in paused.detail


async def test_blocked_functions_stall_nobody(engine):
    release, entered = threading.Event(), []
    blocked = graph_of({"a": lambda turn: entered.append(turn) or str(release.wait())})
    for _ in range(50):
        await engine.create(blocked)
    await until(lambda: len(entered) == 50)
    assert (await play(engine, graph_of({"a": lambda _: "Free."})))[-1].ended
    release.set()
    assert len({turn.idempotency_key for turn in entered}) == 50


async def test_a_pause_lets_code_finish_and_does_not_run_it_again(engine):
    entered, release, runs = asyncio.Event(), asyncio.Event(), []

    async def pay(turn):
        entered.set()
        await release.wait()
        runs.append(turn)
        return "Paid."

    await engine.create(graph_of({"a": pay}), conversation_id="c")
    await entered.wait()
    await engine.pause("c")
    release.set()
    await until(lambda: runs)
    await engine.resume("c")
    assert outline(await settle(engine))[2] == "a: Paid."
    assert len(runs) == 1


async def test_the_key_is_the_same_after_a_restart(store):
    keys = []

    async def hang(turn):
        keys.append(turn.idempotency_key)
        return "Done." if len(keys) > 1 else await asyncio.Event().wait()

    async with Engine(store) as engine:
        await engine.create(graph_of({"a": hang}), conversation_id="c")
        await until(lambda: keys)
    async with Engine(store, graphs=[graph_of({"a": hang})], recover=True) as engine:
        assert (await settle(engine))[-1].ended
    assert keys == [keys[0]] * 2


async def test_each_graph_finds_the_module_beside_it(engine, tmp_path):
    for name in ("one", "two"):
        (folder := tmp_path / name).mkdir()
        (folder / "beside.py").write_text(f"def speak(turn): return {name!r}")
        speaker = {"kind": "function", "call": "beside:speak"}
        (folder / "g.yaml").write_text(yaml_of({"a": speaker}, name=name))
        assert (await engine.ask(Graph.load(folder / "g.yaml"), "Who?")).text == name


async def test_a_missing_function_is_refused_before_anything_is_stored(engine):
    with pytest.raises(RefusedError, match="cannot load 'no_such_module:f'"):
        await engine.create(graph_of({"a": {"kind": "function", "call": "no_such_module:f"}}))
    assert await engine.list_conversations() == []
