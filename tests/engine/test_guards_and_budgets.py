import pytest

from nextspeaker import RefusedError
from support.conversations import bodies, first, graph_of, human, models, outline, play, spoke
from support.model_server import CUT, Gate, calls, says


async def test_a_capped_edge_sends_two_who_bounce_to_a_person(engine):
    graph = graph_of(
        {"a": ["NEXT: b - check the totals"], "b": ["NEXT: a"], "person": human()},
        transitions={"a": [{"to": "b", "max": 3}, "person"], "b": "a"},
    )
    events = await play(engine, graph)
    assert spoke(events) == list("abababa")
    assert outline(events)[-4:] == [
        "a: check the totals",
        "a -x b (edge_closed)",
        "a -> person (round_robin)",
        "waiting for person (post)",
    ]


@pytest.mark.parametrize(
    ("when", "is_open"),
    [
        ("vars.amount > 2", True),
        ("vars.amount > 2.5", False),
        ("vars['tags'][0] == 'vars.nothing'", True),
        ("turns == 1 && visits.a == 1 && visits['b'] == 0", True),
        ("text.lowerAscii().contains('yes')", True),
        ("text.contains('NEXT')", False),
    ],
)
async def test_a_guard_judges_the_finished_turn(engine, when, is_open):
    graph = graph_of(
        {"a": ["Oh\0 YES. NEXT: b"], "b": ["x"], "c": ["y"]},
        variables={"amount": 2.5, "tags": ["vars.nothing"]},
        transitions={"a": [{"to": "b", "when": when}, "c"]},
    )
    assert spoke(await play(engine, graph)) == ["a", "b" if is_open else "c"]


async def test_a_guard_that_fails_closes_its_edge_and_says_so(engine):
    edges = {"a": [{"to": "b", "when": "1 / vars.n > 0"}, "c"]}
    graph = graph_of({name: ["x"] for name in "abc"}, variables={"n": 0}, transitions=edges)
    events = await play(engine, graph)
    (failed,) = bodies(events, "guard_failed")
    assert (failed.target, failed.detail, spoke(events)) == ("b", "divide by zero", ["a", "c"])


async def test_a_model_is_not_offered_a_closed_edge(engine, model):
    model.will("TERMINATE")
    edges = {"a": [{"to": "shut", "when": "turns > 1"}, {"to": "maybe", "when": "text == 'x'"}]}
    await play(engine, graph_of(models("a", "shut", "maybe"), transitions=edges))
    assert ("- NEXT: maybe" in model.prompt(), "shut" in model.prompt()) == (True, False)


async def test_a_post_can_open_an_edge_with_its_variables(engine):
    graph = graph_of(
        {"me": human(sets="n"), "b": ["x"]},
        variables={"n": 0},
        transitions={"me": ["me", {"to": "b", "when": "vars.n > 0"}]},
    )
    assert (await play(engine, graph))[-1].waiting.allowed == ("me", "b", "END")
    with pytest.raises(RefusedError, match="that edge is closed; choose from: me, END"):
        await engine.post("c", next="b")
    assert await engine.post("c", next="b", variables={"n": 1}) == 3


@pytest.mark.parametrize("limit", [{"max_total_tokens": 40}, {"max_cost": 0.0005}], ids=str)
async def test_a_budget_ends_it_with_its_name(engine, model, limit):
    model.otherwise = lambda body: "More."
    priced = {"prices": {"input": 10, "output": 20}}
    ended = (await play(engine, graph_of(models("a", "b"), model=priced, limits=limit)))[-1].ended
    assert (ended.reason, ended.turns, ended.usage.total_tokens) == (*limit, 3, 45)
    assert ended.usage.cost == pytest.approx(0.0006)


async def test_selection_and_tool_rounds_count_toward_a_budget(engine, model):
    limits = {"max_total_tokens": 20}
    model.will("Hm.", '{"next": "b"}')
    events = await play(engine, graph_of(models(*"abc"), limits=limits))
    assert outline(events) == ["a: Hm.", "selection_failed", "ended (max_total_tokens)"]

    model.otherwise = lambda body: calls(("t", {}))
    graph = graph_of({"a": {"tools": "t"}}, tools={"t": lambda: "x"}, limits=limits)
    ended = (await play(engine, graph, conversation_id="d"))[-1].ended
    assert (ended.reason, ended.usage.model_calls) == ("max_total_tokens", 2)


@pytest.mark.parametrize("speaker", [human(), ["x"]], ids=["waiting", "running"])
async def test_time_runs_out(engine, speaker):
    limits = {"max_duration": "50ms", "max_turns": 10**9}
    await play(engine, graph_of({"a": speaker, "b": speaker}, limits=limits))
    assert (await first(engine.watch("c", follow=True), "ended")).reason == "max_duration"


async def test_time_runs_out_in_mid_turn(engine, model):
    model.will(says(Gate()))
    events = await play(engine, graph_of(models("a"), limits={"max_duration": "50ms"}))
    assert outline(events) == ["ended (max_duration)"]


async def test_failed_calls_spend_the_budget_too(engine, model):
    model.otherwise = lambda body: ["Half", CUT]
    events = await play(engine, graph_of(models("a"), limits={"max_total_tokens": 20}))
    assert outline(events)[-1] == "ended (max_total_tokens)"
