"""Members that wait: seats, calls that need an approval, and children."""

import asyncio

import pytest

from nextspeaker import AbortedError, Attachment, Graph, RefusedError, Reply
from nextspeaker.runtime.step import Step
from nextspeaker.speakers.history import History
from nextspeaker.stores.sqlite.store import SqliteStore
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
    until,
)
from support.group_graphs import group
from support.model_server import Gate, Refusal, calls, says
from support.stores import with_each_store

SIGNERS = Graph.load(EXAMPLES / "signers.yaml")


def alone(members, join="all", **keys):
    others = keys.pop("others", {})
    speakers = {"panel": group(*members, join=join), **members, "after": ["Over."], **others}
    return graph_of(speakers, transitions={"panel": "after", "after": "END"}, **keys)


def asking(seat, **keys):
    """A graph in which a seat has the last word."""
    speakers = {"bot": ["Well?"], seat: human(**keys)}
    return {"kind": "graph", "graph": graph_of(speakers, transitions={"bot": seat, seat: "END"})}


def thinking(**keys):
    return {"kind": "graph", "graph": graph_of({"inner": {}}, transitions={"inner": "END"}, **keys)}


async def sign(engine, seat, author, yes=True, conversation_id="c"):
    await engine.post(conversation_id, speaker=seat, author=author, data={"sign": yes})


async def next_of(engine, kind):
    return await first(engine.watch("c", follow=True), kind)


@with_each_store
@pytest.mark.parametrize(("second", "last"), [(True, "bank"), (False, "archive")])
async def test_two_of_three_sign(engine, second, last):
    waiting = (await play(engine, SIGNERS))[-1].waiting
    assert (waiting.speaker, waiting.speakers) == ("finance", ("finance", "legal", "director"))
    await sign(engine, "director", "di")
    conversation = await engine.get("c")
    assert (conversation.status, conversation.waiting.speakers) == ("waiting", ("finance", "legal"))
    await sign(engine, "finance", "fi", second)
    events = await settle(engine)
    assert spoke(events) == ["clerk", "finance", "director", last]
    assert [it.author for it in bodies(events, "message")[1:3]] == ["fi", "di"]


async def test_one_author_counts_for_one_seat_and_one_seat_for_one_reply(engine):
    await play(engine, SIGNERS)
    await sign(engine, "legal", "lee")
    with pytest.raises(RefusedError, match="'lee' has already replied as 'legal'"):
        await sign(engine, "finance", "lee")
    with pytest.raises(RefusedError, match="'legal' does not have the floor"):
        await sign(engine, "legal", "another")
    with pytest.raises(RefusedError, match="several seats are awaited; post as one of: finance, d"):
        await sign(engine, "", "another")
    assert (await engine.get("c")).waiting.speakers == ("finance", "director")


@with_each_store
async def test_of_three_who_sign_at_the_same_moment_two_count(engine):
    await play(engine, SIGNERS)
    posts = (sign(engine, seat, seat) for seat in ("finance", "legal", "director"))
    outcomes = await asyncio.gather(*posts, return_exceptions=True)
    assert sorted(type(it).__name__ for it in outcomes) == ["NoneType", "NoneType", "RefusedError"]
    assert len(spoke(await settle(engine))) == 4


async def test_a_post_from_before_the_question_does_not_answer_it(engine):
    await engine.create(SIGNERS, conversation_id="c", paused=True)
    await engine.post("c", "I will sign anything.", speaker="legal")
    await engine.resume("c")
    assert len((await settle(engine))[-1].waiting.speakers) == 3
    with pytest.raises(AbortedError, match="this post is for turn 1"):
        await engine.post("c", speaker="legal", data={"sign": True}, expected_turn=1)


@with_each_store
async def test_a_seat_that_times_out_gives_no_reply_and_the_others_keep_their_time(engine):
    await play(engine, alone({"a": human(timeout="50ms"), "b": human(timeout="1h")}))
    assert (await next_of(engine, "passed")).timed_out
    waiting = (await engine.get("c")).waiting
    assert (waiting.speakers, waiting.deadline is not None) == (("b",), True)
    await engine.post("c", "Here.", next="END")
    assert spoke(await settle(engine)) == ["b", "after"]


async def test_no_timeout_gets_past_a_rule(engine):
    text = (EXAMPLES / "signers.yaml").read_text().replace("3d", "50ms")
    await engine.create(Graph.parse(text), conversation_id="c")
    await next_of(engine, "ended")
    assert spoke(await settle(engine)) == ["clerk", "archive"]


@with_each_store
async def test_a_seat_may_answer_while_models_work_and_may_meet_the_join(engine, model):
    model.will(says("Hm", gate := Gate()))
    await engine.create(alone({"a": {}, "me": human()}, join="any"), conversation_id="c")
    await gate.reached.wait()
    conversation = await engine.get("c")
    assert (conversation.status, conversation.waiting.speakers) == ("running", ("me",))
    await engine.post("c", "Me first.")
    await gate.abandoned.wait()
    events = await settle(engine)
    assert (spoke(events), events[-1].ended.usage.model_calls) == (["me", "after"], 1)


async def test_a_stream_that_stops_for_a_seat_ends_with_the_wait(engine):
    events = await play(engine, alone({"a": ["Done."], "me": human()}))
    assert outline(events)[-2:] == ["a replied", "waiting for me (post)"]


async def test_a_replys_file_is_kept_from_the_moment_that_it_is_posted(engine):
    await play(engine, alone({"a": human(), "b": human()}))
    await engine.post("c", speaker="a", attachments=[Attachment("a.txt", data=b"Signed")])
    [file] = (await next_of(engine, "member_replied")).message.attachments
    assert (await engine.get_attachment("c", file.id)).data == b"Signed"
    await engine.fork("c", (await engine.get("c")).last_seq, fork_id="f")
    await engine.delete("c")
    assert (await engine.get_attachment("f", file.id)).data == b"Signed"


async def test_a_fork_of_a_waiting_group_keeps_its_replies_and_goes_its_own_way(engine):
    await play(engine, SIGNERS)
    await sign(engine, "legal", "lee")
    await engine.fork("c", (await engine.get("c")).last_seq, fork_id="f")
    await engine.resume("f")
    await sign(engine, "finance", "fi", False, conversation_id="f")
    assert spoke(await settle(engine, "f")) == ["clerk", "finance", "legal", "archive"]
    assert (await engine.get("c")).waiting.speakers == ("finance", "director")


@pytest.fixture
def paying():
    paid = []

    def pay(amount: int):
        paid.append(amount)
        return "Paid."

    def make(join="all"):
        tools = {"pay": {"call": pay, "approve": {"by": "boss"}}}
        members = {"a": {"tools": "pay"}, "b": {"tools": "pay"}}
        return alone(members, join, others={"boss": human()}, tools=tools)

    return make, paid


@with_each_store
async def test_each_members_call_waits_for_its_own_approval(engine, model, paying):
    make, paid = paying
    model.will_as("a", calls(("pay", {"amount": 1})), "Denied.")
    model.will_as("b", calls(("pay", {"amount": 2})), "Paid.")
    events = await play(engine, make())
    asked = {it.member: it.waiting.approval for it in bodies(events, "member_waiting")}
    assert (events[-1].waiting.approval, paid) == (asked["a"], [])
    await engine.decide_approval("c", asked["b"].id, True)
    assert (await settle(engine))[-1].waiting.approval == asked["a"]
    await engine.decide_approval("c", asked["a"].id, False)
    assert (spoke(await settle(engine)), paid) == (["a", "b", "after"], [2])
    assert "denied this call" in model.prompts_of("a")[1]


async def test_the_join_withdraws_a_call_that_still_waits(engine, model, paying):
    make, paid = paying
    model.will_as("a", calls(("pay", {"amount": 1})))
    model.will_as("b", says(gate := Gate(), "No need."))
    await engine.create(make(join="any"), conversation_id="c")
    approval = (await next_of(engine, "waiting")).approval
    gate.open()
    await settle(engine)
    with pytest.raises(AbortedError, match="is not due"):
        await engine.decide_approval("c", approval.id, True)
    assert paid == []


@with_each_store
async def test_children_run_side_by_side_and_each_waits_for_its_own_seat(engine):
    events = await play(engine, alone({"x": asking("ann"), "y": asking("bo")}))
    assert {it.conversation_id for it in bodies(events, "child_started")} == {"c/1.2", "c/1.3"}
    waiting = events[-1].waiting
    assert (waiting.speakers, waiting.child_id) == (("ann", "bo"), "c/1.2")
    await engine.post("c", "Bo's word.", speaker="bo")
    waiting = (await settle(engine))[-1].waiting
    await engine.post("c", "Ann's word.", expected_turn=waiting.turn)
    assert outline(await settle(engine))[-6:-4] == ["x: Ann's word.", "y: Bo's word."]


@with_each_store
async def test_the_join_cancels_a_child_and_counts_what_it_used(engine, model):
    model.will(says("Hm", gate := Gate()))
    members = {"x": thinking(), "y": asking("bo"), "me": human()}
    await engine.create(alone(members, join="any"), conversation_id="c")
    await gate.reached.wait()
    await engine.post("c", "Enough.", speaker="me")
    await gate.abandoned.wait()
    events = await settle(engine)
    assert (events[-1].ended.reason, events[-1].ended.usage.model_calls) == ("completed", 1)
    assert (await engine.get("c/1.2")).end_reason == "cancelled"


@with_each_store
async def test_a_pause_and_a_cancel_reach_every_child(engine, model):
    gates = [Gate() for _ in range(4)]
    model.will(*(says("Hm", gate) for gate in gates))
    await engine.create(alone({"x": thinking(), "y": thinking()}), conversation_id="c")
    await asyncio.gather(*(gate.reached.wait() for gate in gates[:2]))

    async def statuses():
        return {(await engine.get(it)).status for it in ("c", "c/1.2", "c/1.3")}

    await engine.pause("c")
    assert await statuses() == {"paused"}
    await engine.resume("c")
    await asyncio.gather(*(gate.reached.wait() for gate in gates[2:]))
    await engine.cancel("c/1.3")
    await asyncio.gather(*(gate.abandoned.wait() for gate in gates))
    assert (await statuses(), (await engine.get("c")).usage.model_calls) == ({"ended"}, 4)
    assert bodies(await settle(engine), "member_failed") == []


@with_each_store
async def test_a_child_that_pauses_is_a_member_that_failed(engine, model):
    model.will(Refusal(400, "no such model"), "Mended.")
    events = await play(engine, alone({"x": thinking(), "b": ["Fine."]}))
    assert "no such model" in events[-1].paused.detail
    await engine.resume("c")
    assert outline(await settle(engine))[-6:-4] == ["x: Mended.", "b: Fine."]


async def test_no_child_runs_while_its_group_is_paused_for_another_member(engine, model):
    model.will(Refusal(400, "no such model"), "Mended.")
    await play(engine, alone({"a": {}, "x": asking("ann")}))
    assert (await engine.get("c/1.3")).status == "paused"
    await engine.resume("c")
    assert (await settle(engine))[-1].waiting.speakers == ("ann",)
    assert (await engine.get("c/1.3")).status == "waiting"


async def test_a_group_within_a_child_is_answered_through_the_parent(engine):
    child = alone({"a": human(), "b": human()})
    graph = graph_of({"team": {"kind": "graph", "graph": child}})
    assert (await play(engine, graph))[-1].waiting.speakers == ("a", "b")
    await engine.post("c", "One.", speaker="b")
    assert (await engine.get("c")).waiting.speakers == ("a",)
    await engine.post("c", "Two.")
    assert outline(await settle(engine))[-2:] == ["team: Over.", "ended (completed)"]


async def test_children_share_their_parents_budget(engine, model):
    model.otherwise = lambda _: "Again."
    loop = graph_of({"inner": {}}, transitions={"inner": "inner"})
    members = {name: {"kind": "graph", "graph": loop} for name in "xyz"}
    ended = (await play(engine, alone(members, limits={"max_total_tokens": 90})))[-1].ended
    assert ended.reason == "max_total_tokens"
    assert len(model.requests) <= 90 // 15 + len(members)


async def test_children_see_each_others_spending_though_the_store_is_slow(
    engine, model, monkeypatch
):
    append = SqliteStore.append

    async def slow_append(*arguments):
        await asyncio.sleep(0.05)  # the others decide meanwhile
        await append(*arguments)

    monkeypatch.setattr(SqliteStore, "append", slow_append)
    model.otherwise = lambda _: "Again."
    loop = graph_of({"inner": {}}, transitions={"inner": "inner"})
    members = {name: {"kind": "graph", "graph": loop} for name in "uvwxyz"}
    await play(engine, alone(members, limits={"max_total_tokens": 30}))
    assert len(model.requests) <= 30 // 15 + len(members)


async def test_an_approval_is_judged_by_what_a_fellow_member_has_set_too(engine, model):
    tools = {
        "freeze": lambda: Reply("Frozen.", variables={"frozen": True}),
        "pay": {"call": lambda: "Paid.", "approve": {"by": "boss", "when": "vars.frozen"}},
    }
    members = {"a": {"tools": "freeze", "sets": "frozen"}, "b": {"tools": "pay"}}
    model.will_as("a", calls(("freeze", {})), "Done.")
    model.will_as("b", [gate := Gate(), *calls(("pay", {}))])
    graph = alone(members, others={"boss": human()}, tools=tools, variables={"frozen": False})
    await engine.create(graph, conversation_id="c")
    await next_of(engine, "member_replied")
    gate.open()
    assert (await settle(engine))[-1].waiting.approval.tool == "pay"


async def test_during_a_pause_no_more_replies_count_than_the_join(engine):
    await play(engine, alone({"a": human(), "b": human()}, join="any"))
    await engine.pause("c")
    await engine.post("c", "First.", speaker="b")
    with pytest.raises(AbortedError, match="'panel' already has the replies that it needs"):
        await engine.post("c", "Second.", speaker="a")
    await engine.resume("c")
    assert spoke(await settle(engine)) == ["b", "after"]


async def test_no_child_starts_after_a_pause(engine, model, monkeypatch):
    gate, last_words = Gate(), History.last_words

    async def pausing_meanwhile(*arguments):
        words = await last_words(*arguments)
        monkeypatch.setattr(Step, "drop_if_pointless", lambda *_: None)  # as if it had finished
        await engine.pause("c")
        gate.reached.set()
        return words

    monkeypatch.setattr(History, "last_words", pausing_meanwhile)
    await engine.create(alone({"x": thinking()}), conversation_id="c")
    await gate.reached.wait()
    await until(lambda: not engine._runtime.hub.broadcasts)
    assert (outline(await settle(engine))[-1], model.requests) == ("paused (requested)", [])


async def test_the_expected_turn_says_whose_question_a_shared_seat_answers(engine):
    events = await play(engine, alone({"x": asking("me"), "y": asking("me")}))
    turns = {it.member: it.waiting.turn for it in bodies(events, "member_waiting")}
    await engine.post("c", "For y.", author="ann", expected_turn=turns["y"])
    await engine.post("c", "For x.", author="ann", expected_turn=turns["x"])
    assert outline(await settle(engine))[-6:-4] == ["x: For x.", "y: For y."]


async def test_the_seats_of_a_childs_group_all_answer_one_numbered_question(engine):
    graph = graph_of({"team": {"kind": "graph", "graph": alone({"a": human(), "b": human()})}})
    turn = (await play(engine, graph))[-1].waiting.turn
    for seat in "ab":
        await engine.post("c", "Yes.", speaker=seat, expected_turn=turn)
    assert (await settle(engine))[-1].ended


@pytest.mark.parametrize(
    ("edges", "when_busy"),
    [({"inner": "END"}, "note"), ({"inner": "me", "me": "END"}, "queue")],
    ids=["note", "queued"],
)
async def test_a_post_made_while_a_childs_model_speaks_casts_no_vote(
    engine, model, edges, when_busy
):
    child = graph_of({"inner": {}, "me": human(when_busy=when_busy)}, transitions=edges)
    speakers = {"panel": group("x"), "x": {"kind": "graph", "graph": child}, "pay": ["Paid."]}
    passes = {"to": "pay", "when": "replies.all(r, r.text == 'yes')"}
    rules = [{"to": "pay", "through": "panel"}]
    graph = graph_of(speakers, transitions={"panel": [passes, "END"], "pay": "END"}, rules=rules)
    model.will(says(gate := Gate(), "Pay 9,000? I would not."))
    await engine.create(graph, conversation_id="c")
    await gate.reached.wait()
    await engine.post("c", "yes", speaker="me")
    gate.open()
    assert "pay" not in spoke(await settle(engine))
