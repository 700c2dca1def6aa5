"""What must not grow: a prompt with the history, a reader with awkward text, and so on."""

import asyncio
import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from rig import HERE, scratch

from nextspeaker import Engine, Graph, GraphError
from nextspeaker.api.hosting.graphs import plan_of
from nextspeaker.conversation.state import DEFAULT_TENANT, Address
from nextspeaker.memory.prompts import speaker_prompt
from nextspeaker.plan.names import Roster
from nextspeaker.providers.stream import StreamReader
from nextspeaker.replies.reader import ReplyReader
from nextspeaker.speakers.history import History
from nextspeaker.stores import open_store
from nextspeaker.stores.reading import state_of

WORDS = "The quick brown fox jumps over the lazy dog. " * 6
PAIR = {"speakers": {name: {"kind": "script", "replies": WORDS} for name in "ab"}}


async def prompt_milliseconds(folder: Path, *lengths: int) -> dict[int, tuple[float, float]]:
    """With the history in memory, as between turns, and read from the store, as after a post."""
    graphs = {n: Graph(speakers=PAIR["speakers"], limits={"max_turns": n}) for n in lengths}
    async with Engine(path := str(folder / "prompts.db")) as engine:
        for turns, graph in graphs.items():
            await engine.ask(graph, "Talk.", conversation_id=str(turns))
    store = await open_store(path)
    states = {n: await state_of(store, Address(DEFAULT_TENANT, str(n))) for n in lengths}

    async def sample(turns: int, history: History | None) -> float:
        graph, state, start = plan_of(graphs[turns]), states[turns], time.process_time()
        history = history or await History.of(store, state)
        window = await history.window(state.speaker, graph.memory_of(state.speaker))
        speaker_prompt(graph, state, window, task="", summary="", tool_uses=(), origin="")
        return (time.process_time() - start) * 1000

    async def medians(held: dict[int, History]) -> list[float]:
        # In turn, since the machine's speed drifts by more than the difference.
        rounds = [[await sample(n, held.get(n)) for n in lengths] for _ in range(500)]
        return [statistics.median(column) for column in zip(*rounds, strict=True)]

    warm = await medians({n: await History.of(store, states[n]) for n in lengths})
    cold = await medians({})
    await store.close()
    return dict(zip(lengths, zip(warm, cold, strict=True), strict=True))


def command(*args: object, code: str = "") -> tuple[float, float]:
    """Its CPU seconds and peak megabytes, taken by a small parent, since a peak is inherited."""
    script = (
        "import os, subprocess, sys; child = subprocess.Popen(sys.argv[1:], stdout=-3);"
        "_, status, used = os.wait4(child.pid, 0); assert status == 0;"
        "print(used.ru_utime + used.ru_stime, used.ru_maxrss)"
    )
    program = [sys.executable, "-m", "nextspeaker_service", *map(str, args)]
    environment = {**os.environ, "PYTHONPATH": code}
    seconds, kilobytes = subprocess.check_output(
        [sys.executable, "-c", script, *program], env=environment
    ).split()
    return float(seconds), int(kilobytes) / 1024


def check_seconds(folder: Path, speakers: int, rules: int) -> float:
    names = [f"s{n}" for n in range(speakers)]
    graph = {
        "speakers": dict.fromkeys([*names, "gate", "pay"]),
        "teams": {"all": [*names, "gate"]},
        "transitions": {"gate": "pay"},
        "rules": [{"from": name, "to": "pay", "through": "gate"} for name in names[:rules]],
    }
    (path := folder / "large.yaml").write_text(json.dumps(graph))
    return statistics.median(command("check", path)[0] for _ in range(3))


async def replay_cost(folder: Path, conversations: int) -> tuple[float, float]:
    (path := folder / "pair.yaml").write_text(json.dumps({**PAIR, "limits": {"max_turns": 5}}))
    graph, store = Graph.load(path), folder / f"replay-{conversations}.db"
    async with Engine(store) as engine:
        for _ in range(conversations // 200):
            await asyncio.gather(*(engine.ask(graph, "Talk.") for _ in range(200)))
    return command("replay", path, "--store", store)


def read_reply(text: str) -> None:
    reader = ReplyReader("a", Roster("ab"))
    for start in range(0, len(text), 1024):
        reader.feed(text[start : start + 1024])
    reader.finish()


def read_stream(text: str) -> None:
    reader, data = StreamReader(2**21), text.encode()
    for start in range(0, len(data), 1024):
        reader.feed(data[start : start + 1024])


def load_graph(text: str) -> None:
    with suppress(GraphError):
        Graph.parse("speakers:\n  a:\n    instructions: >-\n      x" + text)


PART = {"tool_calls": [{"function": {"name": "f", "arguments": "}"}}]}
CALL = f"data: {json.dumps({'choices': [{'delta': PART}]})}\n"
AWKWARD: dict[Callable[[str], None], list[str]] = {
    read_reply: [
        *["NEXT:\n", "NEXT: ", "*", " ", "<think>", "```\n", "TERMINATE ", "a: ", "ｎ"],
        *["`a` <think>b</think>", "a <think> b", "` `` ``` NEXT: a", "'NEXT: a' ", " 'a</think>"],
    ],
    read_stream: ["x", "\n", CALL],
    load_graph: ["NEXT: ", "{{", " ", "\n\t", "\n    k: 1", "\n  b: *", "\xa0"],
}


def seconds(read: Callable[[str], None], unit: str, size: int) -> float:
    text, start = unit * (size // len(unit.encode())), time.process_time()
    read(text)
    return time.process_time() - start


def wall_seconds(*args: object) -> float:
    start = time.perf_counter()
    program = [sys.executable, "-m", "nextspeaker_service", *map(str, args)]
    subprocess.run(program, check=True, capture_output=True)
    return time.perf_counter() - start


async def measure() -> None:
    for args in (["--help"], ["check", HERE.parent / "examples" / "support_desk.yaml"]):
        print(f"{args[0]}: {statistics.median(wall_seconds(*args) for _ in range(9)):.2f} s")
    for read, units in AWKWARD.items():
        whole, worst = max((seconds(read, unit, 1_000_000), unit) for unit in units)
        ratio = whole / seconds(read, worst, 250_000)
        print(f"{read.__name__}, worst 1 MB: {whole:.2f} s, {ratio:.1f}x a quarter of it")
    with scratch() as folder:
        for turns, (warm, cold) in (await prompt_milliseconds(folder, 50, 2000)).items():
            print(f"prompt at turn {turns}: {warm:.3f} ms held, {cold:.3f} ms from the store")
        for speakers, rules in ((200, 1), (200, 20)):
            cpu = check_seconds(folder, speakers, rules)
            print(f"check, {speakers} fully connected speakers, {rules} rules: {cpu:.2f} s")
        for conversations in (1000, 10_000):
            cpu, megabytes = await replay_cost(folder, conversations)
            print(f"replay of {conversations} conversations: {cpu:.1f} s, {megabytes:.0f} MB")
