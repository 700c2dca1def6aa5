"""A process is killed on each side of each commit, and a server then finishes what it left."""

import asyncio
import itertools
import os
import signal
import sys
from asyncio.subprocess import PIPE
from pathlib import Path

import pytest
from msgspec.structs import replace

from nextspeaker import Engine, Graph, Usage
from support import crash_scenes
from support.conversations import bodies, human, models, outline, yaml_of
from support.group_graphs import group
from support.model_server import Gate, calls, says
from support.stores import on_both_stores

pytestmark = [*on_both_stores, pytest.mark.timeout(300)]

CODE = """
import asyncio, pathlib
from nextspeaker import Turn

def note(turn, what):
    with open("calls", "a") as calls:
        print(turn.conversation_id, what, turn.idempotency_key, file=calls)

def look_up(turn: Turn):
    note(turn, "look_up")
    return "found"

def count(turn: Turn):
    note(turn, "counter")
    return "Counted."

async def file_it(turn: Turn):
    while not pathlib.Path(f"{turn.conversation_id}.go").exists():
        await asyncio.sleep(0.005)
    return "Filed."
"""
PANEL = yaml_of(
    {
        "panel": group("plain", "seeker", "counter", "team"),
        "plain": {},
        "seeker": {"tools": "look_up"},
        "counter": {"kind": "function", "call": "office:count"},
        "team": {"kind": "graph", "graph": "team.yaml"},
        "chair": {},
    },
    tools={"look_up": "office:look_up"},
    transitions={"panel": "chair"},
    name="panel",
)
TEAM = yaml_of(models("drafter", "checker"), transitions={"drafter": "checker"}, name="team")
DESK = yaml_of(
    {
        "bot": {},
        "clerk": {"kind": "function", "call": "office:file_it"},
        "me": human(when_busy="interrupt"),
    },
    transitions={"bot": "clerk", "clerk": "me", "me": "END"},
    name="desk",
)


@pytest.fixture(autouse=True)
def files(offline):
    written = {"office.py": CODE, "panel.yaml": PANEL, "team.yaml": TEAM, "desk.yaml": DESK}
    for name, text in {**written, "config.yaml": "replica: {stall_timeout: 2s}"}.items():
        Path(name).write_text(text)


async def kill_at_every_commit(store, graph, scene):
    """Gives the conversations that were cut short. The one called "whole" was not."""
    command = [sys.executable, "-m", crash_scenes.__name__, store, graph, scene.__name__]
    paths = filter(None, [str(Path(__file__).parents[1]), os.environ.get("PYTHONPATH")])
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(paths)}
    player = await asyncio.create_subprocess_exec(
        *command, stdin=PIPE, stdout=PIPE, env=environment
    )

    async def is_killed(name, when, commit):
        player.stdin.write(f"{name} {when} {commit}\n".encode())
        code = int(await player.stdout.readline())
        assert code in (0, -signal.SIGKILL)
        return bool(code)

    killed = []
    try:
        assert not await is_killed("whole", "after", 0)
        for when, start in (("after", 1), ("before", 2)):  # before the first, there is nothing
            for commit in itertools.count(start):
                if not await is_killed(name := f"{when}-{commit}", when, commit):
                    break
                killed.append(name)
    finally:
        await player.communicate(b"")
    return killed


def transcript(events):
    """Without what a crash may change: its usage, and `seq`, which depends on who was quickest."""
    messages = bodies(events, "message")  # `sent` holds a `seq` too
    return [replace(it, usage=Usage(), unheard_from=0, sent="") for it in messages]


def code_calls():
    return [line.split() for line in Path("calls").read_text().splitlines()]


def asker(body):
    return body["messages"][0]["content"].removeprefix("Your name is ").partition(".")[0]


def panels_reply(body):
    if asker(body) == "seeker" and body["messages"][-1]["role"] != "tool":
        return calls(("look_up", {}))
    return says(f"This is {asker(body)}.")


async def finished_work(engine, name):
    """The members, the child's speakers and the tool whose results are in the log."""
    done = set()
    for conversation in await engine.list_conversations(page_size=100):
        if conversation.id.partition("/")[0] != name:
            continue
        stream = engine.watch(conversation.id, skip_deltas=True)
        events = [await anext(stream) for _ in range(conversation.last_seq)]
        await stream.aclose()
        done |= {it.speaker for it in bodies(events, "member_replied") + bodies(events, "message")}
        done |= {it.tool for it in bodies(events, "tool_returned")}
    return done


async def test_a_parallel_turn_gives_the_same_transcript_and_asks_nobody_twice(
    store, servers, model
):
    model.otherwise = panels_reply
    killed = await kill_at_every_commit(store, "panel.yaml", crash_scenes.parallel_turn)
    async with Engine(store, drive=False) as engine:
        finished = {name: await finished_work(engine, name) for name in killed}
    # Its start; plain 1, seeker 3, counter 1 and team 4; and the chair.
    assert len(killed) == 11 + 10
    assert finished["after-1"] == set()
    assert finished["after-10"] == {
        *("plain", "seeker", "look_up", "counter", "team", "drafter", "checker")
    }

    requests_before, calls_before = len(model.requests), len(code_calls())
    server = await servers.start("--graphs", "panel.yaml", "--config", "config.yaml")
    whole = await crash_scenes.parallel_turn(server.client, "whole")
    assert [(it.speaker, it.text) for it in transcript(whole)] == [
        ("plain", "This is plain."),
        ("seeker", "This is seeker."),
        ("counter", "Counted."),
        ("team", "This is checker."),
        ("chair", "This is chair."),
    ]
    for name in killed:
        events = await crash_scenes.parallel_turn(server.client, name)
        assert transcript(events) == transcript(whole), name
        assert sorted(outline(events)) == sorted(outline(whole)), name
        prompt = await server.client.get_prompt(name, 1)
        assert (len(prompt.requests), prompt.exact) == (3, True), name
        asked = {asker(it) for it in model.requests[requests_before:] if f"<{name}>" in str(it)}
        asked |= {what for it, what, _ in code_calls()[calls_before:] if it == name}
        assert asked == finished["after-11"] - finished[name] - {"team"}, name
    keys = {tuple(it) for it in code_calls()}
    assert len(keys) == len({(name, what) for name, what, _ in keys})  # a repeat has the same key


async def test_an_interruption_and_a_queued_post_give_the_same_log(store, servers, model):
    model.otherwise = lambda body: says("Anew.") if "Stop." in str(body) else says("So far", Gate())
    killed = await kill_at_every_commit(store, "desk.yaml", crash_scenes.cutting_in)
    assert len(killed) == 5 + 4
    server = await servers.start("--graphs", "desk.yaml", "--config", "config.yaml")
    for name in ["whole", *killed]:
        assert outline(await crash_scenes.cutting_in(server.client, name)) == [
            "bot interrupted",
            "bot: So far",
            "me: Stop.",
            "bot: Anew.",
            "bot -> clerk (only)",
            "me queued",
            "clerk: Filed.",
            "clerk -> me (only)",
            "me: And this.",
            "ended (completed)",
        ], name


async def test_a_migration_happens_once_and_whole(store):
    for file, seat, text in [("old.yaml", "bob", "Old."), ("new.yaml", "rob", "New.")]:
        speakers = {"board": group("ann", seat), "ann": human(), seat: human(), "chair": [text]}
        Path(file).write_text(yaml_of(speakers, transitions={"board": "chair"}))
    killed = await kill_at_every_commit(store, "new.yaml", crash_scenes.moving)
    assert len(killed) == 5 + 4
    graphs = [Graph.load("new.yaml")]
    async with Engine(store, graphs=graphs, config="config.yaml", recover=True) as engine:
        inbox = await engine.list_conversations(awaiting="rob")
        assert {it.id for it in inbox} == {"after-3", "before-4"}
        for name in ["whole", *killed]:
            assert outline(await crash_scenes.moving(engine, name))[4:] == [
                "ann replied",
                "waiting for bob (post)",
                "graph_changed",
                "rob waits",
                "waiting for rob (post)",
                "rob replied",
                "ann: Yes.",
                "rob: Agreed.",
                "joined",
                "board -> chair (only)",
                "chair: New.",
                "ended (completed)",
            ], name
