"""Members that speak at once: models, functions and scripts."""

import asyncio
import json
from contextlib import aclosing

import pytest

from nextspeaker import Engine, Graph, InvalidInputError, RefusedError, Reply
from support.conversations import (
    EXAMPLES,
    QUICK_RETRIES,
    bodies,
    collect,
    first,
    graph_of,
    human,
    models,
    outline,
    play,
    settle,
    spoke,
)
from support.group_graphs import group
from support.model_server import Gate, Refusal, calls, says
from support.stores import with_each_store

BAD_REQUEST, OUTAGE = Refusal(400, "no such model"), Refusal(503, "overloaded")


def panel(members=None, join="all", **keys):
    members = members or models("a", "b", "c")
    speakers = {"host": ["Well?"], "panel": group(*members, join=join), **members, "me": human()}
    edges = {"host": "panel", "panel": "me", "me": "panel"}
    return graph_of(speakers, **{"transitions": edges, **keys})


def gated(model, *names):
    """Each says the first half of its reply, and the rest once its gate is opened."""
    gates = {name: Gate() for name in names}
    for name, gate in gates.items():
        model.will_as(name, says(f"{name} says", gate, " yes."))
    return gates


async def all_begun(engine, gates):
    waiting = set(gates)
    async with aclosing(engine.watch("c", follow=True)) as events:
        while waiting:
            if delta := (await anext(events)).delta:
                waiting.discard(delta.speaker)


async def next_of(engine, kind, after_seq=0):
    return await first(engine.watch("c", follow=True, after_seq=after_seq), kind)


@with_each_store
async def test_all_speak_at_once_and_their_messages_are_in_the_listed_order(engine, model):
    gates = gated(model, "a", "b", "c")
    await engine.create(panel(), conversation_id="c")
    await all_begun(engine, gates)
    for name in "cab":
        seq = (await engine.get("c")).last_seq
        gates[name].open()
        assert (await next_of(engine, "member_replied", seq)).message.text == f"{name} says yes."
    events = await settle(engine)
    assert outline(events)[2:] == [
        "panel asks ('a', 'b', 'c')",
        *("c replied", "a replied", "b replied"),
        *("a: a says yes.", "b: b says yes.", "c: c says yes."),
        "joined",
        "panel -> me (only)",
        "waiting for me (post)",
    ]
    assert {(it.turn, it.group) for it in bodies(events, "message")[1:]} == {(2, "panel")}
    conversation = await engine.get("c")
    assert (conversation.turns, conversation.usage.model_calls) == (2, 3)
    assert conversation.usage.total_tokens == 45


async def test_no_member_hears_another_or_a_later_post_until_the_next_turn(engine, model):
    gate = Gate()

    async def look_up():
        await gate.hold()
        return "Found."

    model.will_as("a", "Apples.", "More apples.")
    model.will_as("b", calls(("look_up", {})), "Bananas.", "More bananas.")
    graph = panel({"a": {}, "b": {"tools": "look_up"}}, tools={"look_up": look_up})
    await engine.create(graph, conversation_id="c")
    await next_of(engine, "member_replied")
    await gate.reached.wait()
    await engine.post("c", "Cherries!")
    gate.open()
    await settle(engine)
    assert [word in model.prompts_of("b")[1] for word in ("Found", "Apples", "Cherries")] == [
        *(True, False, False)
    ]
    await engine.post("c", "Again.")
    await settle(engine)
    prompt = model.prompts_of("a")[1]
    assert sorted(words := ["Apples", "Bananas", "Cherries", "Again"], key=prompt.index) == words
    assert "Found" not in prompt
    assert "Found" in model.prompts_of("b")[2]


async def test_a_members_hint_is_neither_asked_for_nor_followed_nor_shown(engine, model):
    model.will_as("a", "Fine.\nNEXT: host")
    events = await play(engine, panel({"a": {}, "b": ["Bye. TERMINATE"]}))
    assert outline(events)[-5:-1] == ["a: Fine.", "b: Bye.", "joined", "panel -> me (only)"]
    assert "NEXT" not in model.prompt()


@with_each_store
async def test_once_the_join_is_met_the_rest_are_cancelled_and_counted(engine, model):
    gates = gated(model, "a", "b", "c")
    await engine.create(panel(join="any"), conversation_id="c")
    await all_begun(engine, gates)
    gates["b"].open()
    events = await settle(engine)
    await asyncio.gather(gates["a"].abandoned.wait(), gates["c"].abandoned.wait())
    [joined] = bodies(events, "joined")
    assert (spoke(events), joined.cancelled) == (["host", "b"], ("a", "c"))
    assert (joined.usage.model_calls, joined.usage.estimated) == (2, True)
    await engine.cancel("c")
    assert (await engine.get("c")).usage.model_calls == 3


async def test_members_who_finish_together_give_no_more_replies_than_the_join(engine):
    members = {name: [f"I am {name}."] for name in "abcd"}
    events = await play(engine, panel(members, join=2))
    assert (len(spoke(events)[1:]), len(bodies(events, "joined")[0].cancelled)) == (2, 2)


async def test_a_pass_is_no_reply_and_is_not_waited_for(engine):
    silent = {"kind": "function", "call": lambda turn: None}
    edges = {
        "host": "panel",
        "panel": [
            {"to": "me", "when": "replies.map(r, r.speaker + r.text) == ['bYes.']"},
            {"to": "host", "when": "size(replies) != 1"},
        ],
    }
    events = await play(engine, panel({"a": silent, "b": ["Yes."]}, transitions=edges))
    assert outline(events)[-4:-1] == ["b: Yes.", "joined", "panel -> me (only)"]
    assert [(it.speaker, it.group) for it in bodies(events, "passed")] == [("a", "panel")]


async def test_a_group_whose_members_all_pass_still_hands_off(engine):
    silent = {"kind": "function", "call": lambda turn: None}
    events = await play(engine, panel({"a": silent, "b": silent}))
    assert (spoke(events), outline(events)[-2]) == (["host"], "panel -> me (only)")


@with_each_store
async def test_a_failure_pauses_once_the_others_are_done_and_only_it_is_asked_again(engine, model):
    gates = gated(model, "a")
    model.will_as("b", BAD_REQUEST, "Late.")
    await engine.create(panel({"a": {}, "b": {}, "c": ["Sure."]}), conversation_id="c")
    assert "no such model" in (await next_of(engine, "member_failed")).detail
    assert (await engine.get("c")).status == "running"
    gates["a"].open()
    paused = (await settle(engine))[-1].paused
    assert (paused.reason, paused.detail.startswith("'b': ")) == ("speaker_failed", True)
    seq = (await engine.get("c")).last_seq
    await engine.resume("c")
    assert outline(await settle(engine, after_seq=seq))[:6] == [
        *("resumed", "panel asks ('b',)", "b replied"),
        *("a: a says yes.", "b: Late.", "c: Sure."),
    ]
    assert (len(model.prompts_of("a")), len(model.prompts_of("b"))) == (1, 2)


async def test_a_failure_that_the_join_can_spare_pauses_nothing(engine, model):
    gates = gated(model, "a")
    model.will_as("b", BAD_REQUEST)
    await engine.create(panel({"a": {}, "b": {}, "c": ["Sure."]}, join=2), conversation_id="c")
    await next_of(engine, "member_failed")
    gates["a"].open()
    events = await settle(engine)
    assert (spoke(events), bodies(events, "paused")) == (["host", "a", "c"], [])


async def test_a_server_asks_a_member_again_after_its_outage(model, store):
    model.will_as("a", OUTAGE, OUTAGE, OUTAGE, "Back.")
    async with Engine(store, config=QUICK_RETRIES, recover=True) as server:
        events = await play(server, panel({"a": {}, "b": ["Here."]}))
        assert events[-1].paused.reason == "provider_unavailable"
        await next_of(server, "joined")
        assert spoke(await settle(server)) == ["host", "a", "b"]


@with_each_store
async def test_a_pause_drops_model_calls_and_keeps_what_a_function_gives_meanwhile(engine, model):
    gates, hold, asked = gated(model, "a"), Gate(), []
    model.will_as("a", "Anew.")

    async def slow(turn):
        asked.append(turn.number)
        await hold.hold()
        return "Done."

    members = {"a": {}, "b": {"kind": "function", "call": slow}}
    await engine.create(panel(members, join="any"), conversation_id="c")
    await all_begun(engine, gates)
    await hold.reached.wait()
    assert (await engine.pause("c")).paused.usage.model_calls == 1
    await gates["a"].abandoned.wait()
    hold.open()
    await next_of(engine, "member_replied")
    assert (await engine.get("c")).speaker == "panel"
    assert (await engine.resume("c")).speaker == "me"
    assert (spoke(await settle(engine)), asked) == (["host", "b"], [2])
    assert (await engine.get("c")).usage.model_calls == 1


@with_each_store
async def test_a_cancel_keeps_finished_replies_and_what_was_shown_of_the_rest(engine, model):
    gates = gated(model, "a", "b")
    await engine.create(panel(models("a", "b")), conversation_id="c")
    await all_begun(engine, gates)
    gates["b"].open()
    await next_of(engine, "member_replied")
    assert (await engine.cancel("c")).usage.model_calls == 2
    await gates["a"].abandoned.wait()
    said = [(it.text, it.truncated) for it in (await engine.list_messages("c"))[1:]]
    assert said == [("a says", True), ("b says yes.", False)]


async def test_a_budget_ends_it_within_the_turn_and_nothing_finished_is_lost(engine, model):
    gates = gated(model, "a", "b", "c")
    await engine.create(panel(limits={"max_total_tokens": 20}), conversation_id="c")
    await all_begun(engine, gates)
    gates["a"].open()
    gates["c"].open()
    events = await settle(engine)
    await gates["b"].abandoned.wait()
    ended = events[-1].ended
    assert (ended.reason, ended.usage.model_calls) == ("max_total_tokens", 3)
    assert spoke(events) == ["host", "a", "c"]


async def test_the_time_limit_ends_a_group_that_is_still_speaking(engine, model):
    gated(model, "a", "b")
    graph = panel({"a": {}, "b": {}, "c": ["Quick."]}, limits={"max_duration": "500ms"})
    events = await play(engine, graph)
    ended = events[-1].ended
    assert (ended.reason, ended.usage.model_calls) == ("max_duration", len(model.requests))
    assert spoke(events) == ["host", "c"]


async def test_a_member_sees_only_the_variables_that_it_set_itself(engine, model):
    gate = Gate()

    async def wait():
        await gate.hold()

    members = {
        "a": {"tools": "note", "sets": "x", "instructions": "x is {{x}}."},
        "b": {"tools": "wait", "instructions": "x is {{x}}."},
        "c": {"kind": "function", "sets": "y", "call": lambda _: Reply("Set.", variables={"y": 2})},
    }
    model.will_as("a", calls(("note", {})), "Noted.")
    model.will_as("b", calls(("wait", {})), "Waited.")
    tools = {"note": lambda: Reply("Yes.", variables={"x": 1}), "wait": wait}
    graph = panel(members, tools=tools, variables={"x": 0, "y": 0})
    await engine.create(graph, conversation_id="c")
    await next_of(engine, "tool_returned")
    gate.open()
    await settle(engine)
    assert "x is 1." in model.prompts_of("a")[1]
    assert "x is 0." in model.prompts_of("b")[1]
    assert (await engine.get("c")).variables == {"x": 1, "y": 2}


async def test_each_member_has_its_own_idempotency_key_and_its_own_script(engine):
    keys = []
    noting = {"kind": "function", "call": lambda turn: keys.append(turn.idempotency_key) or "Hi."}
    await play(engine, panel({"a": noting, "b": noting, "c": ["One.", "Two."]}))
    await engine.post("c", "Again.")
    await settle(engine)
    assert len(set(keys)) == 4
    assert [it.text for it in await engine.list_messages("c", speaker="c")] == ["One.", "Two."]


async def test_a_fellow_member_is_shown_a_reply_only_as_a_message(engine, model):
    gates = gated(model, "a", "b")
    await engine.create(panel(models("a", "b")), conversation_id="c")
    await all_begun(engine, gates)
    views = {name: engine.watch("c", viewer=name) for name in ("a", "me")}
    for view in views.values():
        await anext(view)
    for gate in gates.values():
        gate.open()
    seen = {name: await collect(view) for name, view in views.items()}

    def writers(events):
        return {it.body.speaker for it in events if it.delta or it.member_replied}

    assert (writers(seen["a"]), writers(seen["me"])) == ({"a"}, {"a", "b"})
    assert spoke(seen["a"]) == ["host", "a", "b"]


async def test_a_private_members_reply_is_heard_by_its_audience_alone(engine):
    members = {"a": {"kind": "script", "replies": ["Psst."], "audience": "host"}, "b": ["Hi."]}
    await play(engine, panel(members))
    assert "Psst" not in repr(await settle(engine, viewer="me"))
    assert spoke(await settle(engine, viewer="host")) == ["host", "a", "b"]


async def test_a_fork_before_a_group_asks_it_anew_and_none_starts_in_mid_reply(engine, model):
    model.will_as("a", "First.", "Second.")
    events = await play(engine, panel({"a": {}, "b": ["Same."]}))
    handoff = next(it.seq for it in events if it.handoff)
    message = next(it.seq for it in events if it.message and it.message.group)
    with pytest.raises(RefusedError, match="is not between turns"):
        await engine.fork("c", after_seq=message)
    await engine.fork("c", after_seq=handoff, fork_id="f")
    await engine.resume("f")
    assert outline(await settle(engine, "f"))[-5:-3] == ["a: Second.", "b: Same."]


async def test_a_step_is_the_whole_groups_turn(engine):
    await engine.create(panel({"a": ["A."], "b": ["B."]}), conversation_id="c", paused=True)
    assert [spoke(await engine.step("c")) for _ in range(2)] == [["host"], ["a", "b"]]


async def test_a_group_may_start_and_then_has_no_opening(engine):
    graph = graph_of({"panel": group("a", "b"), "a": ["A."], "b": ["B."]})
    assert outline(await play(engine, graph))[-4:] == [
        "a: A.",
        "b: B.",
        "joined",
        "ended (completed)",
    ]
    with pytest.raises(InvalidInputError, match="the group 'panel' starts"):
        await engine.create(graph, opening="Hello")


@pytest.mark.parametrize(
    ("votes", "is_published"), [((True, False, True), True), ((True, False, False), False)]
)
async def test_the_example_publishes_on_two_votes(engine, model, votes, is_published):
    model.will_as("writer", "We are closed on Friday.", BAD_REQUEST)
    for name, ok in zip(("style", "facts", "legal"), votes, strict=True):
        model.will_as(name, json.dumps({"text": "Because.", "ok": ok}))
    events = await play(engine, Graph.load(EXAMPLES / "panel.yaml"))
    assert bodies(events, "handoff")[1].next == ("publisher" if is_published else "writer")
    assert bodies(events, "guard_failed") == []
