"""Python functions as tools."""

import asyncio
import json
import re
from typing import Annotated, Literal

import pytest
from pydantic import Field

from nextspeaker import Engine, Reply, Turn
from support.conversations import bodies, graph_of, outline, play, settle, shown, until
from support.model_server import CUT, calls, chunk, says


def add(a: int, b: int = 1) -> dict:
    """Add two numbers."""
    return {"sum": a + b}


def with_tools(*tools, **keys):
    return graph_of({"a": {"tools": list(tools), **keys}}, variables={"n": 0, "locked": 0})


def roles(request):
    return " ".join(message["role"] for message in request["messages"])


async def test_the_schema_comes_from_the_signature(engine, model):
    async def find(
        turn: Turn,
        json: Annotated[str, Field(description="Query")],
        /,
        *,
        kind: Literal["x", "y"] = "x",
    ):
        """Search."""
        return f"{turn.speaker} {json} {kind}"

    model.will(calls(("find", {"json": 7})), "Done.")
    assert outline(await play(engine, with_tools(find)))[1] == "find = a 7 x"
    function = model.requests[0]["tools"][0]["function"]
    assert (function["name"], function["description"]) == ("find", "Search.")
    properties = function["parameters"]["properties"]
    assert (list(properties), function["parameters"]["required"]) == (["json", "kind"], ["json"])
    assert (properties["json"]["description"], properties["kind"]["enum"]) == ("Query", ["x", "y"])


async def test_results_are_stored_before_the_floor_moves_and_stay_private(engine, model):
    model.will(
        calls(("add", {"a": 1}), ("add", {"a": 2, "b": 2}), text="Adding. NEXT: c"),
        ["Half", CUT],
        "2 and 4. NEXT: b",
        calls(("add", {"a": 9})),
        "Oh. NEXT: a",
        "TERMINATE",
    )
    graph = graph_of({"a": {"tools": add}, "b": {}, "c": {}}, prompt={"examples": False})
    events = await play(engine, graph)
    assert outline(events)[:8] == [
        "a calls add",
        "a calls add",
        'add = {"sum":2}',
        'add = {"sum":4}',
        "a: Adding.\n\n2 and 4.",
        "a -> b (hint)",
        "b calls add",
        "add = you have no tool 'add'; yours are: none",
    ]
    assert shown(events)[0] == "Adding.\n\n2 and 4."
    assert roles(model.requests[2]) == "system user assistant tool tool"
    assert (roles(model.requests[3]), "tools" in model.requests[3]) == ("system user", False)
    assert roles(model.requests[5]) == "system user assistant tool tool assistant user"
    assert events[-1].ended.usage.model_calls == 6


async def test_a_tool_sets_only_what_its_speaker_may_and_routes_nothing(engine, model):
    def put(name: str):
        return Reply("NEXT: z\nTERMINATE", variables={name: 5})

    model.will(calls(("put", {"name": "n"}), ("put", {"name": "locked"})), "Done.")
    events = await play(engine, with_tools(put, sets="n", instructions="n is {{n}}"))
    assert [it.is_error for it in bodies(events, "tool_returned")] == [False, True]
    assert (await engine.get("c")).variables == {"n": 5, "locked": 0}
    assert "n is 5" in model.prompt()
    assert outline(events)[-2:] == ["a: Done.", "ended (completed)"]


async def never():
    await asyncio.Event().wait()


@pytest.mark.parametrize(
    ("tool", "arguments", "words"),
    [
        (add, '{"a": "many"}', "bad arguments: a: Input should be a valid integer"),
        (add, '{"a": 1, "c": 2}', "bad arguments: c: Extra inputs"),
        (add, '{"a": ', "not a JSON object"),
        (lambda: 1 / 0, "", "ZeroDivisionError"),
        (lambda: "x" * (2**20 + 1), "{}", "input_limits.message_bytes"),
        ({"call": never, "timeout": "5ms"}, "{}", "no result within 0.005 s"),
    ],
)
async def test_an_error_goes_back_to_the_model(engine, model, tool, arguments, words):
    model.will(says(chunk(tool_calls=[{"function": {"name": "t", "arguments": arguments}}])), "Oh.")
    events = await play(engine, graph_of({"a": {"tools": "t"}}, tools={"t": tool}))
    assert events[-1].ended.reason == "completed"
    *_, request, result = model.requests[1]["messages"]
    assert result["content"].startswith("Error: ")
    assert words in result["content"]
    assert isinstance(json.loads(request["tool_calls"][0]["function"]["arguments"]), dict)


@pytest.mark.parametrize("place", [{}, {"index": 0}, {"id": ""}, {"id": "same"}], ids=str)
async def test_calls_with_no_usable_index_or_id_each_run_once(engine, model, place):
    def part(**keys):
        return chunk(tool_calls=[{**place, **keys}])

    signed = {"extra_content": {"signature": "S"}}
    model.will(
        says(
            part(function={"name": "add", "arguments": '{"a"'}, **signed),
            part(function={"arguments": ": 1}"}),
            part(function={"name": "add", "arguments": '{"a": '}),
            part(function={"arguments": "2}"}),
        ),
        "Done.",
    )
    events = await play(engine, with_tools(add))
    assert [it.result for it in bodies(events, "tool_returned")] == ['{"sum":2}', '{"sum":3}']
    *_, request, one, two = model.requests[1]["messages"]
    ids = [call["id"] for call in request["tool_calls"]]
    assert [one["tool_call_id"], two["tool_call_id"]] == ids == list(dict.fromkeys(ids))
    assert all(re.fullmatch("[a-zA-Z0-9]{9}|same", it) for it in ids)
    assert request["tool_calls"][0]["extra_content"] == {"signature": "S"}


async def test_a_call_that_was_cut_off_is_not_run(engine, model):
    half = chunk(tool_calls=[{"function": {"name": "add", "arguments": '{"a": 1}'}}])
    model.will(says("Let me", half, finish="length"))
    assert outline(await play(engine, with_tools(add))) == ["a: Let me", "ended (completed)"]


async def test_a_model_that_never_stops_calling_meets_the_limit(engine, model):
    model.otherwise = lambda body: calls(("add", {"a": len(model.requests)}))
    events = await play(engine, with_tools(add))
    assert len(bodies(events, "tool_returned")) == 25
    assert [body.get("tool_choice") for body in model.requests[-2:]] == [None, "none"]
    assert "input_limits.tool_calls (25)" in events[-1].paused.detail


async def test_after_a_crash_only_the_unfinished_call_runs_again_with_its_key(model, store):
    runs = []

    async def pay(what: str, turn: Turn):
        runs.append((what, turn.idempotency_key))
        return await never() if len(runs) == 2 else "paid"

    model.will(calls(("pay", {"what": "x"}), ("pay", {"what": "y"}), text="Paying."), "Done.")
    async with Engine(store) as engine:
        await engine.create(with_tools(pay), conversation_id="c")
        await until(lambda: len(runs) == 2)
    async with Engine(store, graphs=[with_tools(pay)], recover=True) as engine:
        assert outline(await settle(engine))[-2] == "a: Paying.\n\nDone."
    assert [what for what, _ in runs] == ["x", "y", "y"]
    assert runs[0][1] != runs[1][1] == runs[2][1]
    assert len(model.requests) == 2


async def test_a_slow_tool_runs_once_though_another_engine_is_up_and_it_is_paused(model, store):
    release, runs = asyncio.Event(), []

    async def slow():
        runs.append(1)
        await release.wait()

    model.will(calls(("slow", {})), "Done.")
    graph = with_tools(slow)
    async with Engine(store, graphs=[graph], recover=True) as other, Engine(store) as engine:
        await engine.create(graph, conversation_id="c")
        await until(lambda: runs)
        await engine.pause("c")
        release.set()
        await anext(other.watch("c", after_seq=3, follow=True))
        await other.resume("c")
        assert outline(await settle(other))[1:4] == ["paused (requested)", "slow = null", "resumed"]
    assert runs == [1]


@pytest.mark.parametrize("early", ["NEXT: pay", "<think>Hm", "```"])
async def test_only_the_last_reply_of_a_turn_routes(engine, model, early):
    model.will(calls(("add", {"a": 1}), text=f"Looking.\n{early}"), "Nothing there.")
    speakers = {"a": {"tools": add}, "pay": ["Paid."], "other": ["x"]}
    events = await play(engine, graph_of(speakers, routing={"on_missing": "stop"}))
    (message,) = bodies(events, "message")
    assert (message.text.split()[0], message.text.splitlines()[-1]) == (
        "Looking.",
        "Nothing there.",
    )
    assert (shown(events), events[-1].ended.reason) == ([message.text], "no_handoff")
