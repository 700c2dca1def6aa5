"""An A2A agent's task through a crash, a fork, a migration, a replay and a test case."""

import sys
from pathlib import Path
from subprocess import run

import pytest

from nextspeaker import Engine, Graph, GraphError
from support.a2a_agents import SdkAgent, artifact, asks, chat_with, done, until_working
from support.cases import passes, run_case, run_file
from support.conversations import bodies, first, graph_of, human, settle, yaml_of
from support.model_server import Gate
from support.node import node
from support.processes import nextspeaker
from support.stores import with_each_store

TRIP = """
speakers:
  me: {kind: human}
  r: {kind: remote, a2a: "URL", output: {seats: integer}}
  clerk: {kind: script, replies: [Paid.]}
transitions:
  me: [r]
  r: [clerk, me]
"""


@with_each_store
async def test_a_task_outlives_a_server_that_is_killed_as_it_works_and_as_it_waits(servers):
    async with SdkAgent() as agent:
        agent.will([artifact("Two flights."), gate := Gate(), asks("Which?")], [done("Booked.")])
        Path("graphs").mkdir()
        Path("graphs/test.yaml").write_text(yaml_of({"me": human(), "r": agent.speaker()}))
        server = await servers.start("--graphs", "graphs")
        await server.client.create("test", conversation_id="c", opening="To Oslo.")
        await until_working(server.client)
        await server.stop()
        gate.open()
        server = await servers.start("--graphs", "graphs")
        await first(server.client.watch("c", follow=True), "waiting")
        await server.stop()
        client = (await servers.start("--graphs", "graphs")).client
        await client.post("c", "The first.")
        said = [it.text for it in bodies(await settle(client), "message")]
    assert said == ["To Oslo.", "Two flights.\n\nWhich?", "The first.", "Booked."]
    assert agent.texts == ["To Oslo.", "The first."]
    assert agent.received[0].task_id == agent.received[1].task_id


async def test_a_fork_has_a_task_and_a_context_of_its_own(engine, agent):
    agent.will([asks("Where?")], [done("Booked.")])
    await engine.ask(graph := chat_with(agent), "A trip.", conversation_id="c")
    await engine.fork("c", (await engine.get("c")).last_seq, fork_id="f")
    await engine.resume("f")
    await engine.ask(graph, "Rome.", conversation_id="f")
    await engine.ask(graph, "Oslo.", conversation_id="c")
    asked, forked, answered = agent.received
    assert agent.texts[1:] == ["me: «A trip.»\n\nr: «Where?»\n\nme: «Rome.»", "Oslo."]
    assert asked.task_id == answered.task_id != forked.task_id
    assert asked.context_id != forked.context_id


@pytest.mark.parametrize(
    ("path", "is_the_same"), [("", True), ("/.well-known/agent-card.json", False)]
)
async def test_a_migration_keeps_the_task_unless_the_url_changes(store, agent, path, is_the_same):
    agent.will([asks("Where?")], [done("Booked.")])
    edited = graph_of({"me": human(), "travel": agent.speaker(a2a=agent.url + path)})
    async with Engine(store) as engine:
        await engine.ask(chat_with(agent), "A trip.", conversation_id="c")
    async with Engine(store, graphs=[edited]) as engine:
        await engine.migrate("c", {"r": "travel"})
        assert (await engine.ask("test", "Oslo.", conversation_id="c")).text == "Booked."
    assert (agent.received[0].task_id == agent.received[1].task_id) == is_the_same
    assert ("travel: «Where?»" in agent.texts[1]) != is_the_same


async def test_a_conversation_replays_and_exports_as_a_case(store):
    async with SdkAgent() as agent, Engine(store) as engine:
        agent.will([asks("How many?\nNEXT: clerk")], [done("Two.", {"data": {"seats": 2}})])
        Path("trip.yaml").write_text(TRIP.replace("URL", agent.url))
        await engine.create(Graph.load("trip.yaml"), conversation_id="c", opening="A trip.")
        await settle(engine)
        await engine.post("c", "Two.")
        assert (await settle(engine))[-1].ended
    replayed = await nextspeaker("replay", "trip.yaml", "--store", store)
    assert replayed.code == 0, replayed
    exported = await nextspeaker("export", "c", "--format", "test", "--store", store)
    assert "question" in exported.out, exported
    Path("trip.test.yaml").write_text(exported.out)
    assert (await run_file("trip.test.yaml")).failures == []


async def test_a_case_stands_in_for_an_agent(raw):
    graph = TRIP.replace("URL", raw.url)
    case = """
        says: {me: [A trip., Two.], r: [{question: "How many?"}, {data: {seats: 2}}]}
        expect: {path: [me, r, me, r, clerk]}
    """
    await passes(graph, case)
    with pytest.raises(GraphError, match="is an A2A agent, which gives no `next`"):
        await run_case(graph, "says: {r: [{text: Done., next: me}]}")
    with pytest.raises(GraphError, match="is not an A2A agent"):
        await run_case(graph.replace("a2a", "url"), "says: {r: [{question: Well}]}")
    assert raw.received == []


async def test_an_agent_is_drawn_and_checked_with_no_call(raw):
    Path("trip.yaml").write_text(TRIP.replace("URL", raw.url) + "rules: {to: clerk, through: r}")
    checked, drawn = await nextspeaker("check", "trip.yaml"), await nextspeaker("draw", "trip.yaml")
    assert "give its edges to clerk a guard that reads `data`" in checked.out + checked.err
    assert '[["r"]]' in drawn.out
    assert raw.received == []


@pytest.mark.parametrize("mode", ["streamed", "polled"])
async def test_an_agent_on_the_javascript_sdk(engine, node_clients, mode):
    process = await node(node_clients / "a2a_agent.js", mode)
    try:
        url = f"http://127.0.0.1:{int(await process.stdout.readline())}"
        graph = graph_of({"me": human(), "r": {"kind": "remote", "a2a": url}})
        said = [(await engine.ask(graph, it, conversation_id="c")).text for it in "ABC"]
    finally:
        process.kill()
        await process.wait()
    assert said == ["Heard: A\n\nWhere?", "Heard: B\n\nBooked.", "Heard: C\n\nWhere?"]


def test_the_sdk_is_not_imported_until_an_agent_speaks():
    program = """
import asyncio, sys
from nextspeaker import Engine, Graph
async def main():
    speakers = {"me": {"kind": "human"}, "r": {"kind": "remote", "a2a": "http://127.0.0.1:9"}}
    async with Engine(":memory:") as engine:
        await engine.create(Graph(name="g", speakers=speakers))
asyncio.run(main())
print("a2a" in sys.modules)
"""
    assert run([sys.executable, "-c", program], capture_output=True, text=True).stdout == "False\n"
