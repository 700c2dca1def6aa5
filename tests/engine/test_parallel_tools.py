"""The calls of one reply, run at once."""

import asyncio

from nextspeaker import Reply, Turn
from support.conversations import bodies, graph_of, human, play, settle
from support.model_server import calls
from support.stores import with_each_store


@with_each_store
async def test_they_run_at_once_and_the_results_keep_the_order_of_the_calls(engine, model):
    everyone, keys = asyncio.Barrier(3), set()

    async def look_up(number: int, turn: Turn):
        keys.add(turn.idempotency_key)
        await everyone.wait()
        return str(6 // number)

    model.will(calls(*(("t", {"number": n}) for n in (3, 0, "x", 1))), "Done.")
    graph = graph_of({"a": {"tools": "t", "parallel_tools": True}}, tools={"t": look_up})
    results = bodies(await play(engine, graph), "tool_returned")
    assert [it.is_error or it.result for it in results] == ["2", True, True, "6"]
    assert (len(keys), len(model.requests)) == (3, 2)


async def test_without_the_key_each_waits_for_the_last(engine, model):
    steps = []

    async def look_up(number: int):
        steps.append(number)
        await asyncio.sleep(0)
        steps.append(-number)

    model.will(calls(("t", {"number": 1}), ("t", {"number": 2})), "Done.")
    await play(engine, graph_of({"a": {"tools": "t"}}, tools={"t": look_up}))
    assert steps == [1, -1, 2, -2]


async def test_each_call_that_needs_an_approval_gets_its_own(engine, model):
    paid = []

    def pay(amount: int):
        paid.append(amount)

    tools = {"pay": {"call": pay, "approve": {"by": "boss", "when": "args.amount > 100"}}}
    speakers = {"a": {"tools": "pay", "parallel_tools": True}, "boss": human()}
    model.will(calls(*(("pay", {"amount": n}) for n in (1, 500, 2, 900))), "Done.")
    events = await play(engine, graph_of(speakers, tools=tools, transitions={"a": "END"}))
    assert paid == [1]
    await engine.decide_approval("c", events[-1].waiting.approval.id, True)
    second = (await settle(engine))[-1].waiting.approval
    assert (sorted(paid), second.arguments) == ([1, 2, 500], '{"amount":900}')
    await engine.decide_approval("c", second.id, False)
    assert ((await settle(engine))[-1].kind, sorted(paid)) == ("ended", [1, 2, 500])


async def test_a_call_is_judged_by_the_variables_that_earlier_calls_have_set(engine, model):
    def pay(amount: int, turn: Turn):
        return Reply("Paid.", variables={"spent": turn.variables["spent"] + amount})

    tools = {
        "pay": {"call": pay, "approve": {"by": "boss", "when": "vars.spent + args.amount > 100"}}
    }
    speakers = {"a": {"tools": "pay", "parallel_tools": True, "sets": "spent"}, "boss": human()}
    model.will(calls(("pay", {"amount": 90}), ("pay", {"amount": 91})))
    await play(engine, graph_of(speakers, tools=tools, variables={"spent": 0}))
    conversation = await engine.get("c")
    assert (conversation.variables, conversation.waiting.speaker) == ({"spent": 90}, "boss")
