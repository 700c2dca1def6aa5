"""Private messages."""

import asyncio

import pytest

from nextspeaker import GraphError, InvalidInputError, RefusedError
from support.conversations import bodies, collect, graph_of, human, models, play, settle, spoke
from support.model_server import calls


async def test_what_a_speaker_may_not_hear_reaches_it_nowhere(engine, model):
    prompts = {}
    private = iter([calls(("spy", {"note": "CANARY"})), "CANARY again. NEXT: CANARY"])

    def reply(body):
        system = body["messages"][0]["content"]
        who = system.split(".")[0].removeprefix("Your name is ")
        prompts.setdefault(who, []).append(str(body))
        if "response_format" in body:
            return '{"next": "b"}'
        if "running summary" in system:
            return "Summary: " + ("CANARY" if "CANARY" in str(body) else "nothing")
        return next(private) if who == "a" else "<think>CANARY</think>" + "Fine. " * 60

    model.otherwise = reply
    graph = graph_of(
        {"me": human(), "a": {"audience": "pair", "tools": "spy"}, **models("b", "c")},
        teams={"pair": ["a", "b"]},
        forbidden={"b": "a"},
        transitions={"me": ["a", "b"], "a": "c", "b": "c", "c": "me"},
        tools={"spy": lambda note: note},
        memory={"kind": "summary", "max_tokens": 128},
        limits={"max_turns": 10},
    )
    await play(engine, graph)
    watchers = [
        asyncio.create_task(collect(engine.watch("c", viewer=it, follow=True))) for it in "bc"
    ]
    await engine.post("c", "CANARY", audience=["pair"], next="a")
    for _ in range(2):
        await settle(engine)
        await engine.post("c", "Go on.", next="b")
    seen_by_b, seen_by_c = await asyncio.gather(*watchers)

    assert spoke(await settle(engine)) == ["me", "a", "b", "c", *["me", "b", "c"] * 2]
    assert bodies(seen_by_b, "message")[0].audience == ("a", "b")
    for kind in (
        "message",
        "delta",
        "tool_called",
        "tool_returned",
        "handoff_rejected",
        "summarized",
    ):
        assert "CANARY" in str(bodies(seen_by_b, kind)), kind
    assert "CANARY" in prompts["b"][-1]
    assert bodies(seen_by_c, "summarized")
    reads = [await engine.list_messages("c", viewer="c"), await engine.get_memory("c", viewer="c")]
    selections = prompts["You choose who speaks next in a conversation"]
    own_reasoning = "<think>CANARY</think>"
    everything = str([prompts["c"], selections, seen_by_c, reads])
    assert everything.count(own_reasoning) <= 3 * 3  # its three turns, in three places
    assert "CANARY" not in everything.replace(own_reasoning, "")
    assert not any(it.raw for it in bodies(seen_by_c, "message") if it.speaker != "c")


async def test_functions_and_children_get_only_what_they_hear(engine):
    child = graph_of(
        {
            "echo": lambda turn: turn.task,
            "aside": {"kind": "script", "replies": "Psst", "audience": []},
        },
        transitions={"echo": "aside"},
    )
    speakers = {
        "open": ["Public."],
        "shy": {"kind": "script", "replies": "CANARY", "audience": "open"},
        "team": child,
        "code": lambda turn: "+".join(it.text for it in turn.messages),
    }
    graph = graph_of(speakers, transitions={"open": "shy", "shy": "team", "team": "code"})
    assert (await engine.ask(graph, "Go")).text == "Public.+Public."


async def test_paging_skips_what_the_viewer_may_not_hear(engine):
    await play(engine, graph_of({"me": human(), "you": human()}))
    for n in range(9):
        await engine.post("c", str(n), keep_floor=True, audience="me" if n % 4 else ())
    page = await engine.list_messages("c", viewer="you", page_size=2)
    rest = await engine.list_messages("c", viewer="you", page_token=page.next_page_token)
    assert ([it.text for it in page], [it.text for it in rest]) == (["0", "4"], ["8"])


async def test_a_post_cannot_widen_its_seats_audience_or_name_a_stranger(engine):
    await play(engine, graph_of({"me": human(audience="a"), **models("a", "b")}))
    with pytest.raises(RefusedError, match="'b' may not hear 'me'"):
        await engine.post("c", "x", audience=["b"])
    with pytest.raises(InvalidInputError, match="unknown audience member 'ghost'"):
        await engine.post("c", "x", audience=["ghost"])
    with pytest.raises(InvalidInputError, match="unknown viewer 'ghost'"):
        await settle(engine, viewer="ghost")
    with pytest.raises(GraphError, match="unknown audience member 'ghost'"):
        graph_of({"me": human(audience="ghost")})
