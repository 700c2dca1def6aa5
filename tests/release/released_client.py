"""A program written against the release. It uses each method of Client, and prints what it got."""

import asyncio
import json
import sys

import msgspec

import nextspeaker
from nextspeaker_service import Client

GRAPH = """
name: desk
speakers: {me: {kind: human}, bot: {}, other: {kind: script, replies: Hi.}, idle: {}}
transitions: {me: bot, bot: [me, other], other: [me, END]}
routing: {on_illegal: manual}
"""


async def main(address):
    async def stream(events):
        return [[it.kind, getattr(it.body, "text", "")] async for it in events if not it.delta]

    async with Client(address) as client:
        graph = await client.put_graph(GRAPH)
        got = {
            "graph": [graph.name, graph.start, (await client.get_graph("desk")) == graph],
            "graphs": [it.name for it in await client.list_graphs()],
            "problems": [it.code for it in await client.check_graph(GRAPH)],
            "run": await stream(client.run("desk", conversation_id="c")),
            "post": await client.post("c", "Hello", author="Ada"),
            "watch": await stream(client.watch("c", after_seq=2)),
            "hand_off": (await client.hand_off("c", "me")).speaker,
            "pause": (await client.pause("c")).paused.reason,
            "resume": (await client.resume("c")).status,
            "messages": [it.text for it in await client.list_messages("c")],
            "memory": (await client.get_memory("c", format="text")).text,
            "fork": (await client.fork("c", 2, fork_id="f")).status,
            "step": [it.kind for it in await client.step("f")],
            "ask": (await client.ask("desk", "Well?", conversation_id="c")).text,
            "cancel": (await client.cancel("c")).end_reason,
            "create": (await client.create("desk", conversation_id="d", paused=True)).status,
            "delete": await client.delete("f"),
            "list": [it.id for it in await client.list_conversations()],
        }
        try:
            await client.get("f")
        except nextspeaker.NotFoundError as error:
            got["error"] = error.reason
    print(json.dumps({"code": nextspeaker.__file__, "got": msgspec.to_builtins(got)}))


asyncio.run(main(sys.argv[1]))
