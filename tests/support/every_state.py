"""A store with a conversation in every state, and a way to take each one to its end.

Only the public API is used, so the same code runs on a release and on this checkout.
"""

import json
import os
from contextlib import aclosing

import msgspec

from nextspeaker import Engine, Graph
from support.conversations import QUICK_RETRIES, first, graph_of, human, play, settle, yaml_of
from support.model_server import Gate, Refusal, calls, says

LONG = "I have a great deal to say about this order. " * 4


def served_graphs(folder):
    """One graph from files, and one whose speaker is a closure."""
    word = "Closed."
    closure = graph_of(
        {"customer": human(), "bot": lambda _: word},
        transitions={"customer": "bot"},
        name="closure",
    )
    return [Graph.load(folder / "desk.yaml"), closure]


async def fill(store, model, folder):
    os.environ["TILL_HANGS_AT"] = "2"
    async with Engine(store, graphs=served_graphs(folder), config=QUICK_RETRIES) as engine:

        async def desk(name, *replies):
            model.will(*replies)
            await play(engine, "desk", conversation_id=name, request_id=f"create {name}")
            await engine.post(name, LONG, author="Ada", next="billing", request_id="post")

        for name, replies in {
            "waiting": ["Anything else? NEXT: customer"],
            "waiting for a handoff": ["NEXT: nobody"],
            "child waits": ["Ask the team. NEXT: team"],
            "failed": [Refusal(404)],
            "outage": [Refusal(503)] * 3,
            "private": [calls(("pay", {"amount": 1})), "Done. NEXT: notes"],
            "summarized": ["Go on. NEXT: customer"],
            "ended": ["Bye. NEXT: customer"],
        }.items():
            await desk(name, *replies)
            await settle(engine, name)
        model.will("Ada has an order.", "I see. NEXT: customer")
        await engine.post("summarized", LONG, next="billing")
        await settle(engine, "summarized")
        await engine.post("ended", "Bye.", next="END")
        await engine.fork("waiting", 4, fork_id="forked")
        await engine.fork("ended", 2, request_id="fork")
        await engine.create("desk", conversation_id="paused", paused=True)
        await play(engine, "closure", conversation_id="closure")

        await desk("mid-tool", calls(("pay", {"amount": 1}), ("pay", {"amount": 2}), text="Wait."))
        await first(engine.watch("mid-tool"), "tool_returned")
        await desk("selecting", "Hmm.", says(selection := Gate()))
        await selection.reached.wait()

        tenant = engine.for_tenant("acme")
        await tenant.put_graph(yaml_of({"customer": human(), "idle": ["x"]}, transitions={}))
        await play(tenant, "test", conversation_id="waiting")
        await desk("child runs", "NEXT: team")
        await settle(engine, "child runs")
    del os.environ["TILL_HANGS_AT"]
    async with Engine(store, drive=False) as engine:
        await engine.cancel("paused", request_id="cancel")
        await engine.fork("waiting", 2, fork_id="paused fork")
        await engine.post("child runs", "Over to the clerk.")


def _reply(body):
    """Conversations go on side by side, so a reply depends on its request alone."""
    system = body["messages"][0]["content"]
    if "running summary" in system:
        return "A summary."
    return '{"next": "customer"}' if "choose who speaks next in" in system else "So. NEXT: customer"


async def carry_on(store, model, folder):
    """Gives the logs, without their times, and every request that a model was sent."""
    model.otherwise, logs = _reply, {}
    model.requests.clear()
    graphs = served_graphs(folder)
    async with Engine(store, graphs=graphs, config=QUICK_RETRIES, recover=True) as engine:
        for view in (engine, engine.for_tenant("acme")):
            for conversation in await view.list_conversations():
                if not conversation.parent_id:
                    logs[f"{conversation.graph}: {conversation.id}"] = await _finish(
                        view, conversation
                    )
    return {"logs": logs, "requests": sorted(map(json.dumps, model.requests))}


async def _finish(engine, conversation):
    name, posts = conversation.id, 0
    while True:
        events = await settle(engine, name)
        conversation = await engine.get(name)
        if conversation.last_seq > len(events):
            continue
        if conversation.end_reason:
            return [json.loads(msgspec.json.encode(event.body)) for event in events]
        if conversation.paused and conversation.paused.reason == "provider_unavailable":
            async with aclosing(engine.watch(name, after_seq=len(events), follow=True)) as later:
                await anext(later)  # a server resumes it by itself
        elif conversation.paused:
            await engine.resume(name)
        elif conversation.waiting.reason == "handoff":
            await engine.hand_off(name, "customer")
        else:
            last = posts and "END" in conversation.allowed
            await engine.post(name, "More.", next="END" if last else conversation.allowed[0])
            posts += 1
