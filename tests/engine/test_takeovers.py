"""A person who speaks in the place of a model."""

import asyncio
import json

import pytest

from nextspeaker import AbortedError, Graph, InvalidInputError, RefusedError
from support.conversations import (
    EXAMPLES,
    bodies,
    first,
    graph_of,
    human,
    outline,
    play,
    settle,
    spoke,
)
from support.group_graphs import ALL_AGREE, VOTER, group
from support.model_server import Gate, Refusal, calls, says
from support.stores import with_each_store


def desk(bot=None, **keys):
    speakers = {"bot": bot or {}, "me": human(), "expert": {}}
    edges = {"bot": ["me", "expert"], "me": "bot", "expert": "me"}
    return graph_of(speakers, **{"transitions": edges, **keys})


@with_each_store
async def test_the_model_stops_a_person_answers_and_the_model_goes_on_from_there(engine, model):
    model.will(says("We refund", gate := Gate()), "As I said. NEXT: me")
    await engine.create(desk(), conversation_id="c")
    await first(engine.watch("c"), "delta")
    conversation = await engine.take_over("c", "sam", ["Bot"])
    await gate.abandoned.wait()
    assert (conversation.status, conversation.taken_over) == ("waiting", {"bot": "sam"})
    assert (conversation.waiting.speaker, conversation.allowed) == ("bot", ("me", "expert", "END"))
    await engine.post("c", "We do not.", author="sam", next="me")
    await engine.post("c", "Why?")
    assert (await engine.get("c")).waiting.speaker == "bot"
    assert (await engine.hand_back("c")).taken_over == {}
    events = await settle(engine)
    assert [(it.speaker, it.author, it.role) for it in bodies(events, "message")] == [
        ("bot", "", "ai"),
        ("bot", "sam", "human"),
        ("me", "", "human"),
        ("bot", "", "ai"),
    ]
    assert bodies(events, "message")[0].interrupted
    assert [it["content"] for it in model.requests[1]["messages"] if it["role"] == "assistant"] == [
        "Then it is time for a meal.\nNEXT: cook",
        "We refund\n\nWe do not.\nNEXT: me",
    ]


async def test_only_the_named_models_wait_and_with_no_names_all_do(engine, model):
    model.will("Ask me.")
    await engine.create(desk(), conversation_id="c", paused=True)
    await engine.take_over("c", "sam", ["bot"])
    await engine.resume("c")
    await engine.post("c", "Over to you.", speaker="bot", next="expert")
    assert spoke(await settle(engine)) == ["bot", "expert"]
    assert (await engine.take_over("c", "kim")).taken_over == {"bot": "kim", "expert": "kim"}
    assert len(model.requests) == 1


async def test_a_repeat_changes_nothing_and_neither_does_a_needless_hand_back(engine):
    await engine.create(desk(), conversation_id="c", paused=True)
    before = (await engine.get("c")).last_seq
    assert (await engine.hand_back("c")).last_seq == before
    once = await engine.take_over("c", "sam")
    assert (await engine.take_over("c", "sam"), once.status) == (once, "paused")


async def test_a_post_that_names_nobody_is_still_the_customers(engine):
    await engine.create(desk(), conversation_id="c", paused=True)
    await engine.take_over("c", "sam")
    await engine.post("c", "Anyone there?")
    [message] = await engine.list_messages("c")
    assert (message.speaker, message.turn) == ("me", 0)


@pytest.mark.parametrize(
    ("author", "speakers", "error", "words"),
    [
        ("", [], InvalidInputError, "author must be"),
        ("sam", ["bott"], InvalidInputError, "did you mean 'bot'"),
        ("sam", ["me"], RefusedError, "'me' is not a model; choose from: bot, expert"),
    ],
)
async def test_a_bad_takeover_names_its_cause(engine, author, speakers, error, words):
    await engine.create(desk(), conversation_id="c", paused=True)
    with pytest.raises(error, match=words):
        await engine.take_over("c", author, speakers)
    assert (await engine.get("c")).taken_over == {}


async def test_it_lifts_the_pause_of_the_model_that_failed(engine, model):
    model.will(Refusal(400, "no such model"))
    assert (await play(engine, desk()))[-1].paused
    assert (await engine.take_over("c", "sam")).status == "waiting"


async def test_it_is_no_way_round_an_edge_or_a_rule(engine):
    speakers = {"bot": {}, "checker": {}, "pay": ["Paid."]}
    edges = {"bot": "checker", "checker": ["bot", "pay"], "pay": "END"}
    graph = graph_of(speakers, transitions=edges, rules=[{"to": "pay", "through": "checker"}])
    await engine.create(graph, conversation_id="c", paused=True)
    await engine.take_over("c", "sam")
    await engine.resume("c")
    with pytest.raises(RefusedError, match="'bot' cannot hand off to 'pay'"):
        await engine.post("c", "Just pay.", speaker="bot", next="pay")
    await engine.post("c", "Please check.", speaker="bot")
    with pytest.raises(RefusedError, match="'checker' must say who is next"):
        await engine.post("c", "Hm. NEXT: pay", speaker="checker")
    await engine.post("c", "Fine.", speaker="checker", next="pay")
    assert spoke(await settle(engine)) == ["bot", "checker", "pay"]


async def test_it_is_no_way_round_an_audience(engine):
    await engine.create(desk({"audience": "expert"}), conversation_id="c", paused=True)
    await engine.take_over("c", "sam")
    with pytest.raises(RefusedError, match="'me' may not hear 'bot'"):
        await engine.post("c", "Psst.", speaker="bot", audience=["me"])
    await engine.post("c", "Psst.", speaker="bot", next="me")
    assert await engine.list_messages("c", viewer="me") == []


@with_each_store
async def test_it_is_no_way_round_an_approval(engine, model):
    paid = []
    tools = {"pay": {"call": lambda: paid.append(1), "approve": {"by": "me"}}}
    graph = desk({"tools": "pay", "sets": "is_paid"}, tools=tools, variables={"is_paid": False})
    model.will(calls(("pay", {})), "Not paid. NEXT: me")
    approval = (await play(engine, graph))[-1].waiting.approval
    waiting = (await engine.take_over("c", "sam")).waiting
    assert (waiting.speaker, waiting.approval) == ("bot", None)
    with pytest.raises(AbortedError, match="is not due"):
        await engine.decide_approval("c", approval.id, True)
    with pytest.raises(RefusedError, match="cannot set variables"):
        await engine.post("c", "Paid.", speaker="bot", variables={"is_paid": True})
    await engine.hand_back("c")
    assert (outline(await settle(engine))[-1], paid) == ("waiting for me (post)", [])
    assert "This call was withdrawn, and was not run." in model.prompt()


async def test_a_running_tool_finishes_before_the_person_is_asked(engine, model):
    gate = Gate()

    async def slow():
        await gate.hold()
        return "Done."

    model.will(calls(("slow", {})))
    await engine.create(desk({"tools": "slow"}, tools={"slow": slow}), conversation_id="c")
    await gate.reached.wait()
    assert (await engine.take_over("c", "sam")).status == "running"
    gate.open()
    assert outline(await settle(engine))[-2:] == ["slow = Done.", "waiting for bot (post)"]


async def test_a_person_gives_a_typed_speakers_data_and_its_guards_read_it(engine, model):
    model.will("The office is closed.")
    await engine.create(Graph.load(EXAMPLES / "review.yaml"), conversation_id="c", paused=True)
    await engine.take_over("c", "sam", ["reviewer"])
    await engine.resume("c")
    await settle(engine)
    with pytest.raises(InvalidInputError, match="does not fit the output of 'reviewer'"):
        await engine.post("c", "Fine.", speaker="reviewer")
    await engine.post("c", "Fine.", speaker="reviewer", data={"verdict": "accept"})
    assert (await engine.get("c")).speaker == "approver"


@with_each_store
async def test_one_member_is_taken_over_while_the_others_go_on(engine, model):
    model.will_as("a", says("Wrong", stopped := Gate()))
    model.will_as("b", says(gate := Gate(), "Right."))
    graph = graph_of({"panel": group("a", "b"), "a": {}, "b": {}})
    await engine.create(graph, conversation_id="c")
    await first(engine.watch("c"), "delta")
    await gate.reached.wait()
    assert (await engine.take_over("c", "sam", ["a"])).waiting.speakers == ("a",)
    await stopped.abandoned.wait()
    await engine.post("c", "Better.", author="sam")
    gate.open()
    events = await settle(engine)
    assert outline(events)[-4:-2] == ["a: Better.", "b: Right."]
    assert events[-1].ended.usage.model_calls == 2


async def test_one_person_cannot_cast_two_votes_that_a_rule_rests_on(engine, model):
    model.will_as("writer", "The office is closed.")
    for name in ("facts", "legal"):
        model.will_as(name, json.dumps({"text": "No.", "ok": False}))
    await engine.create(Graph.load(EXAMPLES / "panel.yaml"), conversation_id="c", paused=True)
    await engine.take_over("c", "sam", ["panel"])
    await engine.resume("c")
    assert (await settle(engine))[-1].waiting.speakers == ("style", "facts", "legal")
    await engine.post("c", "Yes.", speaker="style", data={"ok": True})
    with pytest.raises(RefusedError, match="one author counts for one seat"):
        await engine.post("c", "Yes.", speaker="facts", data={"ok": True})
    await engine.hand_back("c")
    await first(engine.watch("c"), "joined")
    assert bodies(await settle(engine), "handoff")[1].next == "writer"


@with_each_store
async def test_it_reaches_the_models_of_a_child_that_runs_or_starts_later(engine, model):
    team = {"kind": "graph", "graph": graph_of({"inner": {}}, transitions={"inner": "END"})}
    graph = graph_of({"team": team}, transitions={"team": "team"}, limits={"max_turns": 2})
    model.will(says(gate := Gate()), "Myself again.")
    await engine.create(graph, conversation_id="c")
    await gate.reached.wait()
    assert (await engine.take_over("c", "sam")).waiting.speaker == "inner"
    await engine.post("c", "By hand.", author="sam")
    assert (await settle(engine))[-1].waiting.child_id == "c/2"
    await engine.hand_back("c")
    said = [it.text for it in bodies(await settle(engine), "message")]
    assert said == ["By hand.", "Myself again."]


async def test_one_person_cannot_cast_two_such_votes_from_within_children(engine):
    def judge(name):
        return {"kind": "graph", "graph": graph_of({name: VOTER}), **VOTER}

    speakers = {"panel": group("a", "b"), "a": judge("x"), "b": judge("y"), "pay": ["Paid."]}
    edges = {"panel": [{"to": "pay", "when": ALL_AGREE}, "END"], "pay": "END"}
    graph = graph_of(speakers, transitions=edges, rules=[{"to": "pay", "through": "panel"}])
    await engine.create(graph, conversation_id="c", paused=True)
    await engine.take_over("c", "sam")
    await engine.resume("c")
    await settle(engine)
    await engine.post("c", speaker="x", data={"ok": True})
    with pytest.raises(RefusedError, match="'sam' has already replied as 'a'"):
        await engine.post("c", speaker="y", data={"ok": True})
    await engine.post("c", speaker="y", data={"ok": True}, author="kim")
    assert spoke(await settle(engine)) == ["a", "b", "pay"]


@pytest.mark.parametrize("speakers", [{}, {"panel": group("a")}], ids=["alone", "member"])
async def test_a_model_that_is_handed_back_remembers_the_tools_that_it_ran(engine, model, speakers):
    model.will(calls(("pay", {})), says(gate := Gate()), "Done.")
    graph = graph_of({**speakers, "a": {"tools": "pay"}}, tools={"pay": lambda: "Receipt 7."})
    await engine.create(graph, conversation_id="c")
    await gate.reached.wait()
    await engine.take_over("c", "sam")
    await engine.hand_back("c")
    await settle(engine)
    assert model.prompt().count("Receipt 7.") == 1


async def test_an_interrupted_reply_is_no_answer_to_ask(engine, model):
    model.will(says("We refund", gate := Gate()))
    asking = asyncio.create_task(engine.ask(Graph.chat(), "Well?", conversation_id="c"))
    await gate.reached.wait()
    await first(engine.watch("c"), "delta")
    await engine.take_over("c", "sam")
    with pytest.raises(RefusedError, match="with no answer"):
        await asking
