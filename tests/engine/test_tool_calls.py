"""Tool calls as servers send them, and what ends a turn that makes them."""

import json

import pytest

from nextspeaker import Engine, Graph, Reply
from support import quirks
from support.conversations import bodies, graph_of, outline, play, yaml_of
from support.model_server import Refusal, calls, chunk, says
from support.processes import nextspeaker

FIVE = '{"amount": 5}'


@pytest.fixture
def paid():
    return []


@pytest.fixture
def till(paid):
    def pay(amount: int = 0):
        paid.append(amount)
        return "Paid."

    return graph_of({"a": {"tools": "pay"}}, tools={"pay": pay})


def part(arguments, name="pay", **keys):
    function = {"name": name, "arguments": arguments}
    return chunk(tool_calls=[{"index": 0, "id": "x", "function": function, **keys}])


@pytest.mark.parametrize(
    ("parts", "amounts"),
    [
        ([part(FIVE), part(FIVE)], [5]),
        ([part(FIVE), part('{ "amount":5 }', index=1)], [5]),
        ([part(FIVE, index=None), part(FIVE, index=None)], [5]),
        ([part(FIVE), part(FIVE, name=None)], [5]),
        ([part('{"amo'), part('unt": 5}', name=None), part({"amount": 5})], [5]),
        ([part(FIVE), part('{"amount": 6}', id="y", index=1), part(FIVE, index=2)], [5, 6]),
        ([part(FIVE), part(FIVE, id=None)], [5]),
        ([part(FIVE), part('{"amount": 5.0, "note": null}')], [5]),
        ([part("{}"), part(FIVE, id=None)], [5]),
        ([part("{}"), part(FIVE)], [5]),
        ([part("{}"), part('{"amount"', name=None, id=None), part(": 5}", name=None)], [5]),
        ([part(""), part(FIVE, index=1)], [5]),
        ([part("null"), part(FIVE)], [5]),
        ([part(FIVE), part("{}")], [5]),
        ([part("{}"), part("{}")], [0]),
        ([part("null")], [0]),
        ([part(json.dumps(FIVE))], [5]),
        ([part(FIVE), part(FIVE, id="y", index=1)], [5, 5]),
    ],
)
async def test_each_call_of_a_reply_runs_once(engine, model, till, paid, parts, amounts):
    model.will(says(*parts), "Done.")
    events = await play(engine, till)
    assert (paid, len(bodies(events, "tool_called"))) == (amounts, len(amounts))


async def test_the_same_id_in_a_later_reply_is_a_new_call(engine, model, till, paid):
    model.will(says(part(FIVE)), says(part(FIVE)), "Done.")
    await play(engine, till)
    assert paid == [5, 5]


@pytest.mark.parametrize("cycle", [[5], [5, 6]])
async def test_a_model_that_repeats_itself_is_told_so_and_asked_for_words(
    engine, model, till, paid, cycle
):
    def reply(body):
        amount = cycle[len(paid) % len(cycle)]
        return calls(("pay", {"amount": amount})) if "tools" in body else "It is paid."

    model.otherwise = reply
    assert (await engine.ask(till, "Go")).text == "It is paid."
    assert len(paid) == len(cycle) + 3
    last = model.requests[-1]["messages"][-1]
    assert (last["role"], "Call no more tools" in last["content"]) == ("tool", True)


async def test_a_server_that_wants_the_tools_along_with_old_calls_gets_them(engine, model, till):
    model.quirks.append(quirks.bedrock)
    model.otherwise = lambda body: "So." if body.get("tool_choice") else says(part(FIVE))
    assert (await engine.ask(till, "Go")).text == "So."


async def test_a_model_that_calls_on_when_told_not_to_pauses(engine, model, till, paid):
    model.otherwise = lambda body: says(part(FIVE))
    assert "kept calling 'pay'" in (await play(engine, till))[-1].paused.detail
    assert paid == [5] * 4


async def test_polling_that_gets_somewhere_is_not_a_repeat(engine, model):
    steps = iter(range(9))
    model.will(*[calls(("poll", {}))] * 6, "Done.")
    await play(engine, graph_of({"a": {"tools": "poll"}}, tools={"poll": lambda: next(steps)}))
    assert all("tools" in body for body in model.requests)


async def test_a_config_can_allow_more_repeats(model, store, till, paid):
    model.will(*[says(part(FIVE))] * 9, "Done.")
    async with Engine(store, config={"input_limits": {"tool_repeats": 9}}) as engine:
        await engine.ask(till, "Go")
    assert len(paid) == 9


async def test_reasoning_details_go_back_as_whole_blocks(engine, model, till):
    def text(index, **keys):
        return {"type": "reasoning.text", "format": "f", "index": index, **keys}

    sealed = [{"type": "reasoning.encrypted", "data": data} for data in "xy"]
    fragments = [
        *(text(0, text="Let ", signature=None), text(0, text="me."), text(0, signature="S1")),
        *(text(0, text="Then"), text(0, text=" pay.", signature="S2")),
        *(text(1, text="Now."), *sealed),
    ]
    model.will(says(*(chunk(reasoning_details=[it]) for it in fragments), part(FIVE)), "Done.")
    await play(engine, till)
    assert model.requests[1]["messages"][-2]["reasoning_details"] == [
        text(0, text="Let me.", signature="S1"),
        text(0, text="Then pay.", signature="S2"),
        text(1, text="Now."),
        *sealed,
    ]


BAD_CALL = {"code": "tool_use_failed", "message": "Failed to call a function."}


@pytest.mark.parametrize(
    "failure",
    [
        Refusal(400, BAD_CALL),
        [{"error": BAD_CALL | {"status_code": 400}}],
        says(finish="function_call_filter: MALFORMED_FUNCTION_CALL"),
    ],
)
async def test_a_call_that_the_server_could_not_parse_is_sampled_again(
    engine, model, till, failure
):
    model.will(failure, "Done.", *[failure] * 3)
    assert (await engine.ask(till, "Go")).text == "Done."
    assert outline(await play(engine, till)) == ["paused (speaker_failed)"]


async def test_saying_nothing_after_a_result_ends_the_turn(engine, model, till):
    model.will(says(part(FIVE)), says())
    assert outline(await play(engine, till))[2:] == ["a: ", "ended (completed)"]
    assert len(model.requests) == 2


@pytest.mark.parametrize(
    ("name", "routed"),
    [
        ("C", ["a -> c (hint)"]),
        ("far", ["a -x far (no_edge)", "a -> b (toward)"]),
        ("END", ["ended (terminated)"]),
    ],
)
async def test_a_tool_that_names_who_is_next_ends_the_turn_as_a_hint_does(
    engine, model, name, routed
):
    tools = {"route": lambda: Reply("Routed.", next=name), "log": lambda: "Logged."}
    speakers = {"a": {"tools": list(tools)}, "b": ["x"], "c": ["y"], "far": ["z"]}
    model.will(calls(("route", {}), ("log", {}), text="One moment. NEXT: b"))
    graph = graph_of(speakers, tools=tools, transitions={"a": ["b", "c"], "b": "far"})
    lines = outline(await play(engine, graph))
    assert lines[2 : 5 + len(routed)] == [
        "route = Routed.",
        "log = Logged.",
        "a: One moment.",
        *routed,
    ]
    assert len(model.requests) == 1


async def test_replay_follows_a_tools_choice(model, store, tmp_path):
    (tmp_path / "router.py").write_text(
        "from nextspeaker import Reply\ndef route(): return Reply('Routed.', next='c')"
    )
    speakers = {"a": {"tools": "route"}, "b": ["x"], "c": ["y"]}
    keys = {"tools": {"route": "router:route"}, "transitions": {"a": ["b", "c"]}}
    (tmp_path / "g.yaml").write_text(yaml_of(speakers, **keys))
    model.will(calls(("route", {})))
    async with Engine(store) as engine:
        assert (await engine.ask(Graph.load("g.yaml"), "Go")).speaker == "c"
    assert (await nextspeaker("replay", "g.yaml", "--store", store)).code == 0
