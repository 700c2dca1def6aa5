"""What a post does while someone else has the floor."""

import pytest

from nextspeaker import AbortedError, Attachment, Engine, Turn, UnavailableError
from support.conversations import bodies, first, graph_of, human, outline, play, settle, shown
from support.group_graphs import group
from support.model_server import Gate, calls, says
from support.stores import with_each_store


def chat(when_busy, bot=None, seat=None, **keys):
    speakers = {"bot": bot or {}, "me": human(when_busy=when_busy, **seat or {})}
    return graph_of(speakers, **{"transitions": {"bot": "me", "me": "bot"}, **keys})


async def mid_reply(engine, model, graph, *later):
    """The model has said "Order 1", and says the rest once the gate is opened."""
    model.will(says("Order 1", gate := Gate(), " is on its way."), *later)
    await engine.create(graph, conversation_id="c")
    await first(engine.watch("c"), "delta")
    return gate


async def transcript(engine, **options):
    return [it.text for it in await engine.list_messages("c", **options)]


def in_order(prompt, *words):
    return sorted(words, key=prompt.index) == list(words)


@with_each_store
async def test_a_note_is_read_after_the_reply_that_never_saw_it(engine, model):
    gate = await mid_reply(engine, model, chat("note"), "Sorry.")
    await engine.post("c", "No, the other.")
    gate.open()
    assert outline(await settle(engine))[:2] == [
        "me: No, the other.",
        "bot: Order 1 is on its way.",
    ]
    await engine.post("c", "Hello?")
    await settle(engine)
    words = ["Order 1 is on its way.", "No, the other.", "Hello?"]
    assert await transcript(engine) == [*words, "Sorry."]
    assert in_order(model.prompt(), *words)
    assert [it.text for it in (await engine.get_memory("c")).messages] == [*words, "Sorry."]


async def test_a_note_is_read_after_the_reply_of_a_child_that_began_before_it(engine, model):
    child = graph_of({"inner": {}})
    model.will(says(gate := Gate(), "On its way."))
    await engine.create(chat("note", {"kind": "graph", "graph": child}), conversation_id="c")
    await gate.reached.wait()
    await engine.post("c", "No, the other.")
    gate.open()
    await settle(engine)
    assert await transcript(engine) == ["On its way.", "No, the other."]


async def test_a_note_is_neither_a_childs_task_nor_its_reply(engine, model):
    child = graph_of({"inner": {}, "you": human()}, transitions={"inner": "END"})
    speakers = {"bot": {}, "team": {"kind": "graph", "graph": child}, "me": human()}
    graph = graph_of(speakers, transitions={"bot": "team", "team": "me"})
    gate = await mid_reply(engine, model, graph, says(inner := Gate(), "Checked."))
    await engine.post("c", "Thanks.", speaker="me")
    gate.open()
    await inner.reached.wait()
    await engine.post("c", "Hurry.", speaker="you")
    inner.open()
    await settle(engine)
    assert "Order 1 is on its way." in model.prompts_of("inner")[0]
    assert await transcript(engine, speaker="team") == ["Checked."]


async def test_a_long_history_keeps_that_order_however_it_is_read(engine):
    async def bot(turn):
        await engine.post("c", f"Note {turn.number}")
        return f"Reply {turn.number}"

    memory = {"kind": "message_buffer", "max_messages": 3}
    speaker = {"kind": "function", "call": bot, "memory": memory}
    limits = {"max_turns": 400, "max_unattended_turns": 400}
    await play(engine, chat("note", speaker, transitions={"bot": "bot"}, limits=limits))
    expected = [f"{kind} {turn}" for turn in range(1, 401) for kind in ("Reply", "Note")]
    assert [it.text for it in (await engine.get_memory("c", kind="full")).messages] == expected
    assert await transcript(engine, page_size=1000) == expected


async def test_a_note_that_the_reply_did_see_stays_before_it(engine, model):
    model.will("Seen.")
    await engine.create(chat("note"), conversation_id="c", paused=True)
    await engine.post("c", "Early.")
    await engine.resume("c")
    await settle(engine)
    assert (await transcript(engine), "Early." in model.prompt()) == (["Early.", "Seen."], True)


@pytest.mark.parametrize("page_size", [1, 2, 3])
async def test_pages_keep_the_order_and_hold_each_message_once(engine, model, page_size):
    speakers = {"panel": group("a", "b"), "a": {}, "b": ["B."], "bot": {}}
    speakers |= {"me": human(), "you": human(when_busy="queue")}
    edges = {"panel": "bot", "bot": "you", "you": "me"}
    gate = await mid_reply(engine, model, graph_of(speakers, transitions=edges), says(Gate()))
    for seat, text in [("me", "N1"), ("you", "Q1"), ("me", "N2"), ("you", "Q2")]:
        await engine.post("c", text, speaker=seat)
    gate.open()
    await first(engine.watch("c"), "joined")
    await engine.post("c", "N3", speaker="me")
    texts, token = [], ""
    while token or not texts:
        page = await engine.list_messages("c", page_size=page_size, page_token=token)
        texts, token = texts + [it.text for it in page], page.next_page_token
    assert texts == ["Order 1 is on its way.", "B.", "N1", "N2", "N3", "Q1", "Q2"]


@with_each_store
async def test_queued_posts_are_stored_at_once_and_make_one_turn(engine, model, store):
    await mid_reply(engine, model, chat("queue"), "Order 1 is on its way.", "Both, then.")
    await engine.post("c", "And order 2?", attachments=[Attachment("a.txt", data=b"Receipt")])
    await engine.post("c", "And 3.")
    assert await transcript(engine) == ["And order 2?", "And 3."]
    await engine.pause("c")
    async with Engine(store) as later:
        await later.resume("c")
        events = await settle(later)
    assert "order 2" not in model.prompt(1)
    assert in_order(model.prompt(2), "on its way", "order 2", "And 3", "Receipt")
    turns = [(it.turn, it.text, it.queued_posts) for it in bodies(events, "message")]
    assert turns[1:] == [(2, "And order 2?\n\nAnd 3.", 2), (3, "Both, then.", 0)]
    assert (len(bodies(events, "waiting")), len(await transcript(engine))) == (1, 3)


async def test_queued_posts_keep_their_own_authors_and_audiences(engine, model):
    gate = await mid_reply(engine, model, chat("queue"), "Fine.")
    await engine.post("c", "Private.", author="ann", audience=["me"])
    await engine.post("c", "Public.", author="bo")
    gate.open()
    said = [(it.author, it.turn) for it in bodies(await settle(engine), "message")]
    assert (said[1:3], "Private" in model.prompt()) == ([("ann", 0), ("bo", 2)], False)


async def test_no_later_post_overtakes_a_queued_one(engine, model):
    speakers = {"bot": {}, "agent": human(), "me": human(when_busy="queue")}
    graph = graph_of(speakers, transitions={"bot": "agent", "agent": "me", "me": "END"})
    gate = await mid_reply(engine, model, graph)
    await engine.post("c", "Cancel.", speaker="me")
    gate.open()
    await settle(engine)
    await engine.post("c", "No, keep it.", speaker="me")
    await engine.post("c", "Hello.", speaker="agent")
    assert await transcript(engine, speaker="me") == ["Cancel.\n\nNo, keep it."]


async def test_a_queued_post_outlives_a_conversation_that_ends_first(engine, model):
    await mid_reply(engine, model, chat("queue"))
    await engine.post("c", "Wait!")
    await engine.cancel("c")
    assert outline(await settle(engine))[-3:] == ["bot: Order 1", "me: Wait!", "ended (cancelled)"]
    assert await transcript(engine) == ["Order 1", "Wait!"]


async def test_a_full_queue_refuses_more(model, store):
    async with Engine(store, config={"input_limits": {"message_bytes": 100}}) as engine:
        await mid_reply(engine, model, chat("queue"))
        await engine.post("c", "x" * 60)
        with pytest.raises(AbortedError, match="the queue of 'me' is full"):
            await engine.post("c", "y" * 60)
        assert await transcript(engine) == ["x" * 60]


@pytest.mark.parametrize(
    "keys",
    [
        {"rules": [{"to": "END", "through": "me"}]},
        {"seat": {"require_next": True}},
        {"seat": {"output": {"ok": "boolean"}}},
    ],
    ids=["rule", "choice", "form"],
)
async def test_a_post_written_before_the_question_never_answers_it(engine, model, keys):
    edges = {"bot": "me", "me": ["bot", "END"]}
    gate = await mid_reply(engine, model, chat("queue", transitions=edges, **keys))
    await engine.post("c", "Yes, approved.")
    gate.open()
    assert outline(await settle(engine))[-1] == "waiting for me (post)"
    assert [it.turn for it in await engine.list_messages("c")] == [1, 0]


async def test_a_queued_post_decides_no_approval(engine, model):
    paid = []
    tools = {"pay": {"call": lambda: paid.append(1), "approve": {"by": "me"}}}
    model.will(calls(("pay", {})))
    await play(engine, chat("queue", {"tools": "pay"}, tools=tools))
    await engine.post("c", "Yes, approved.")
    assert ((await engine.get("c")).waiting.approval.tool, paid) == ("pay", [])


async def test_reject_refuses_only_while_another_is_speaking(engine, model):
    gate = await mid_reply(engine, model, chat("reject"), "Yes.")
    with pytest.raises(AbortedError, match="'bot' has the floor") as refusal:
        await engine.post("c", "Hello?")
    assert refusal.value.reason == "BUSY"
    gate.open()
    await settle(engine)
    await engine.post("c", "Now?")
    await settle(engine)
    assert await transcript(engine) == ["Order 1 is on its way.", "Now?", "Yes."]


@with_each_store
async def test_an_interrupt_closes_the_connection_and_the_next_prompt_has_the_words(engine, model):
    gate = await mid_reply(engine, model, chat("interrupt"), "Order 2, then.")
    await anext(watching := engine.watch("c"))
    await engine.post("c", "No, the other order.")
    await gate.abandoned.wait()
    events = [event async for event in watching]
    assert outline(events) == [
        *("bot interrupted", "bot: Order 1", "me: No, the other order.", "bot: Order 2, then."),
        *("bot -> me (only)", "waiting for me (post)"),
    ]
    cut, _, reply = bodies(events, "message")
    assert (cut.interrupted, cut.turn, cut.usage.model_calls) == (True, 1, 1)
    assert (reply.interrupted, reply.turn, shown(events)) == (False, 1, ["Order 2, then."])
    assert in_order(model.prompt(), "Order 1", "No, the other order.")
    conversation = await engine.get("c")
    assert (conversation.turns, conversation.usage.model_calls) == (1, 2)


@with_each_store
async def test_an_interrupting_post_and_its_repeat_are_told_its_own_seq(engine, model):
    await mid_reply(engine, model, chat("interrupt"), "Right.")
    seqs = {await engine.post("c", "No!", request_id="once") for _ in range(2)}
    assert [it.message.text for it in await settle(engine) if it.seq in seqs] == ["No!"]


async def test_an_interrupt_that_is_not_stored_takes_no_usage_away(engine, model, monkeypatch):
    async def is_down(_):
        raise UnavailableError("the store is down", "STORE_UNAVAILABLE")

    gate = await mid_reply(engine, model, chat("interrupt"))
    with monkeypatch.context() as patch:
        patch.setattr(engine._runtime.store, "append", is_down)
        with pytest.raises(UnavailableError):
            await engine.post("c", "No!")
    gate.open()
    [reply] = bodies(await settle(engine), "message")
    assert (reply.text, reply.usage.total_tokens) == ("Order 1 is on its way.", 15)


async def test_interrupts_cannot_spend_past_a_budget(engine, model):
    await mid_reply(engine, model, chat("interrupt", limits={"max_total_tokens": 5}))
    await engine.post("c", "No!")
    assert outline(await settle(engine))[-2:] == ["me: No!", "ended (max_total_tokens)"]
    assert len(model.requests) == 1


async def test_asking_a_paused_conversation_that_rejects_posts_is_refused(engine, model):
    await mid_reply(engine, model, graph := chat("reject"))
    await engine.pause("c")
    with pytest.raises(AbortedError, match="'bot' has the floor"):
        await engine.ask(graph, "Hello?", conversation_id="c")


async def test_an_interrupted_replys_hint_is_not_followed(engine, model):
    model.will(says("Bye.\nTERMINATE\n", gate := Gate()), "Still here. NEXT: me")
    await engine.create(chat("interrupt"), conversation_id="c")
    await first(engine.watch("c"), "delta")
    await engine.post("c", "One more thing.")
    await gate.abandoned.wait()
    assert outline(await settle(engine))[-1] == "waiting for me (post)"


async def test_quick_interrupts_store_the_words_so_far_once(engine, model):
    model.otherwise = lambda body: "Right." if "Three" in str(body) else says(Gate())
    await mid_reply(engine, model, chat("interrupt"))
    for text in ("One", "Two", "Three"):
        await engine.post("c", text)
    await settle(engine)
    assert await transcript(engine) == ["Order 1", "One", "Two", "Three", "Right."]


async def test_a_post_that_the_model_may_not_hear_does_not_interrupt_it(engine, model):
    gate = await mid_reply(engine, model, chat("interrupt"))
    await engine.post("c", "To myself.", audience=["me"])
    gate.open()
    await settle(engine)
    assert await transcript(engine) == ["Order 1 is on its way.", "To myself."]


@with_each_store
async def test_a_running_tool_finishes_and_no_further_call_starts(engine, model):
    gate, ran = Gate(), []

    async def cancel_order(number: int, turn: Turn):
        await gate.hold()
        ran.append((number, turn.idempotency_key))
        return f"Cancelled {number}."

    model.will(calls(*(("t", {"number": n}) for n in (1, 3)), text="One moment."))
    model.will(calls(("t", {"number": 2})), "Done.")
    graph = chat("interrupt", {"tools": "t"}, tools={"t": cancel_order})
    await engine.create(graph, conversation_id="c")
    await gate.reached.wait()
    await engine.post("c", "No, the other order.")
    await engine.post("c", "Please.")
    gate.open()
    await settle(engine)
    assert ([number for number, _ in ran], len({key for _, key in ran})) == ([1, 2], 2)
    assert await transcript(engine) == ["One moment.", "No, the other order.", "Please.", "Done."]
    assert in_order(model.prompt(1), "Cancelled 1.", "interrupted before", "No, the other")
    assert [it["role"] for it in model.requests[1]["messages"]] == [
        *("system", "user", "assistant", "tool", "tool", "assistant", "user")
    ]


async def test_a_function_finishes_first_and_is_then_asked_again(engine):
    gate = Gate()

    async def bot(turn):
        await gate.hold()
        return f"I heard {[it.text for it in turn.messages if it.speaker == 'me']}."

    await engine.create(chat("interrupt", {"kind": "function", "call": bot}), conversation_id="c")
    await gate.reached.wait()
    await engine.post("c", "No")
    gate.open()
    await settle(engine)
    assert await transcript(engine) == ["I heard [].", "No", "I heard ['No']."]


async def test_a_post_that_cannot_interrupt_a_group_is_heard_by_the_next_speaker(engine, model):
    speakers = {"panel": group("a"), "a": {}, "bot": {}, "me": human(when_busy="interrupt")}
    graph = graph_of(speakers, transitions={"panel": "bot", "bot": "me", "me": "panel"})
    gate = await mid_reply(engine, model, graph, "Heard.")
    await engine.post("c", "No!")
    gate.open()
    assert outline(await settle(engine))[-1] == "waiting for me (post)"
    assert in_order(model.prompts_of("bot")[0], "on its way", "No!")
    assert await transcript(engine) == ["Order 1 is on its way.", "No!", "Heard."]


async def test_a_seat_in_a_child_interrupts_the_childs_model(engine, model):
    model.will(says("Order 1", gate := Gate()), "Order 2.")
    graph = graph_of({"team": {"kind": "graph", "graph": chat("interrupt")}})
    await engine.create(graph, conversation_id="c")
    await gate.reached.wait()
    await engine.post("c", "No!")
    await gate.abandoned.wait()
    assert (await settle(engine))[-1].waiting.speaker == "me"
    assert "No!" in model.prompt()
