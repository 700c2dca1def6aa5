"""Write today's store format into this folder: `PYTHONPATH=tests python tests/formats/record.py`.

Run it once for each new format. The files of a released one are never written again.
"""

import asyncio
import gzip
import json
import os
import tempfile
from pathlib import Path

from nextspeaker import Attachment, Engine
from nextspeaker.stores.sqlite.database import FORMAT_VERSION
from support.a2a_agents import SdkAgent, artifact, asks
from support.contents import contents
from support.conversations import (
    QUICK_RETRIES,
    first,
    graph_of,
    human,
    models,
    play,
    settle,
    yaml_of,
)
from support.group_graphs import group
from support.model_server import CUT, Gate, ModelServer, Refusal, calls, says
from support.postgres import Cluster, find_binaries
from support.stores import query

HERE = Path(__file__).parent
CONFIG = {**QUICK_RETRIES, "tools": {"name": "string:capwords"}}
TEAM = yaml_of({"boss": human()}, name="team")
SOLO = yaml_of({"a": ["Recovered."]}, name="solo")
CHAT = yaml_of({"me": human(), "a": ["x"]}, name="chat")
OUTER = yaml_of({"a": {"kind": "graph", "graph": "chat"}}, name="outer")
DESK = yaml_of(
    {
        "me": human(sets="n"),
        "bot": {"tools": "name", "memory": {"kind": "summary", "max_tokens": 48}},
        "team": {"kind": "graph", "graph": "team"},
        "审稿人": ["Checked."],
        "late": human(timeout="1ms", on_timeout="END"),
    },
    transitions={
        "me": "bot",
        "bot": ["me", "team", {"to": "late", "when": "1 / vars.zero > 0"}],
        "team": "审稿人",
        "审稿人": {"to": "late", "max": 1},
        "late": "END",
    },
    variables={"n": 0, "zero": 0},
    routing={"on_illegal": ["select", "back"]},
    name="desk",
)
TYPED = yaml_of(
    {"a": {"tools": "name", "output": {"ok": "boolean"}}, "boss": human()},
    tools={"name": {"call": "name", "approve": "boss"}},
    name="typed",
)
INFORMED = yaml_of(
    {"me": human(), "a": {"knowledge": "help", "memory": {"recall": "customer"}}},
    knowledge={"help": {}},
    name="informed",
)
BOARD = yaml_of(
    {
        "board": group("quick", "failing", "slow", "taken", "ann", "late", join=3),
        **models("quick", "failing", "slow", "taken"),
        "ann": human(),
        "late": human(timeout="1ms"),
    },
    name="board",
)
SIGNERS = yaml_of(
    {
        "board": group("team", "ann", "bob"),
        "team": {"kind": "graph", "graph": "team"},
        "ann": human(),
        "bob": human(),
    },
    transitions={"board": "END"},
    name="signers",
)
BUSY = yaml_of(
    {
        "bot": {"tools": "name", "parallel_tools": True},
        "me": human(when_busy="queue"),
        "boss": human(when_busy="interrupt"),
    },
    transitions={"bot": "me", "me": "bot"},
    name="busy",
)


async def next_of(engine, conversation_id, kind):
    return await first(engine.watch(conversation_id, follow=True), kind)


async def add_groups(engine, model):
    """One that has joined, and one that holds a reply while it waits for a seat and a child."""
    model.will_as("quick", "At once.")
    model.will_as("failing", ["Half", CUT], Refusal(429, headers={"retry-after": "3600"}))
    model.will_as("slow", says(slow := Gate()))
    model.will_as("taken", says(taken := Gate()))
    await engine.create("board", conversation_id="joined")
    await asyncio.gather(slow.reached.wait(), taken.reached.wait())
    for kind in ("member_replied", "member_failed", "passed"):
        await next_of(engine, "joined", kind)
    await engine.take_over("joined", "Sam", ["taken"])
    await engine.post("joined", "For it.", speaker="taken")
    await engine.post("joined", "Yes.", speaker="ann", author="Ada")
    await play(engine, "signers", conversation_id="gathering")
    await engine.post("gathering", "Signed.", speaker="ann", author="Ann")


async def add_posts_that_cut_in(engine, model, store):
    """It is left paused and taken over, with a post in its queue."""
    model.will(says("So far", Gate()), says(second := Gate()), "Done.", says(last := Gate()))
    await engine.create("busy", conversation_id="busy")
    await next_of(engine, "busy", "delta")
    await engine.post("busy", "A note.", speaker="me", keep_floor=True)
    await engine.post("busy", "Stop.", speaker="boss")
    await second.reached.wait()
    await engine.post("busy", "Then this. ", speaker="me")
    async with Engine(store, drive=False) as other:
        await other.take_over("busy", "Sam")
    await next_of(engine, "busy", "call_dropped")
    await engine.hand_back("busy")
    await last.reached.wait()
    await engine.post("busy", "Still queued.", speaker="me")
    await engine.pause("busy")
    await engine.take_over("busy", "Sam")


async def add_migration(engine):
    """It waits on a version in which one speaker is renamed, one is gone and one is new."""
    before = {"me": human(audience="aide"), "aide": ["Noted."], "gone": ["x"]}
    await engine.put_graph(yaml_of(before, transitions={"me": "aide", "aide": "me"}, name="moved"))
    await engine.ask("moved", "Between us.", conversation_id="moved")
    after = {"me": human(), "clerk": ["Noted."], "aide": ["x"]}
    keys = {"variables": {"n": 1}, "limits": {"max_duration": "3650d"}, "name": "moved"}
    await engine.put_graph(yaml_of(after, transitions={"me": "clerk", "clerk": "me"}, **keys))
    await engine.migrate("moved", {"aide": "clerk"})


async def add_agent(engine):
    """An A2A agent has asked it a question."""
    async with SdkAgent() as agent:
        agent.will([artifact("Three flights."), asks("Which?")])
        graph = graph_of({"me": human(), "agent": agent.speaker()}, name="asked")
        await engine.ask(graph, "To Oslo.", conversation_id="asked")


async def fill(store, model):
    """Every kind of event, and a conversation in each status."""
    async with Engine(store, config=CONFIG) as engine:
        for graph in (TEAM, DESK, SOLO, CHAT, OUTER, TYPED, INFORMED, BOARD, SIGNERS, BUSY):
            await engine.put_graph(graph)
        model.will(
            calls(("name", {"s": "ada"})), "NEXT: nobody", Refusal(404), "Summary.", "NEXT: team"
        )
        await play(engine, "desk", conversation_id="ended", task="Help.", request_id="r")
        await engine.post("ended", "Hello " * 30, author="Ada", variables={"n": 1}, request_id="p")
        await settle(engine, "ended")
        await engine.post("ended", "Psst \0🧠 " * 9, audience="bot")
        await settle(engine, "ended")
        await engine.post("ended", "Fine.")
        await settle(engine, "ended", follow=True)
        await engine.fork("ended", 2, fork_id="paused")
        await engine.fork("ended", 2, fork_id="waiting")
        await engine.resume("waiting")
        await play(engine, "outer", conversation_id="nested")
        await engine.post("nested", "Hi")
        await settle(engine, "nested")
        model.will(
            calls(("name", {"s": "a"})), "No JSON.", '{"ok": true}', calls(("name", {"s": "b"}))
        )
        note = Attachment("note.txt", data=b"Kept.")
        asked = await play(engine, "typed", conversation_id="approval", attachments=[note])
        await engine.decide_approval("approval", asked[-1].waiting.approval.id, True)
        await settle(engine, "approval")
        await engine.post("approval", "Again.")
        await settle(engine, "approval")
        await engine.put_document("help", "refunds", text="# Refunds\nThey take five days. 退款")
        for name in ("earlier", "informed"):
            model.will("Five days [1].")
            await engine.ask(
                "informed", f"Refunds, {name}?", conversation_id=name, labels={"customer": "ada"}
            )
        await add_groups(engine, model)
        await add_posts_that_cut_in(engine, model, store)
        await add_migration(engine)
        await add_agent(engine)
        await engine.search_messages("so that the index is stored too")
    async with Engine(store, drive=False) as engine:
        await engine.create("solo", conversation_id="running")
        return await contents(engine)


async def main(scratch, cluster):
    def save(name, data):
        (HERE / f"{FORMAT_VERSION}.{name}.gz").write_bytes(gzip.compress(data, mtime=0))

    async with ModelServer() as model:
        os.environ.update(OPENAI_BASE_URL=model.url, NEXTSPEAKER_MODEL="mock")
        save("sqlite.json", json.dumps(await fill(path := scratch / "store.db", model)).encode())
        query(path, "VACUUM")
        save("sqlite", path.read_bytes())
        save("postgres.json", json.dumps(await fill(url := cluster.new_database(), model)).encode())
        save("postgres", cluster.run("pg_dump", "--schema=nextspeaker", "--format=tar", url))


if __name__ == "__main__":
    cluster = Cluster(find_binaries())
    try:
        with tempfile.TemporaryDirectory() as scratch:
            asyncio.run(main(Path(scratch), cluster))
    finally:
        cluster.close()
