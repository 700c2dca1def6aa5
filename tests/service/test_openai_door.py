"""The OpenAI door, through OpenAI's own SDKs."""

import asyncio
import base64
import json

import aiohttp
import openai
import pytest
from openai.types.chat import ChatCompletion, ChatCompletionChunk

from nextspeaker import Graph
from support.conversations import EXAMPLES, graph_of, human, models, settle
from support.credentials import api_key, token
from support.group_graphs import group
from support.model_server import CUT, Gate, Refusal, calls, says
from support.node import node
from support.openai_chat import AUTH, BOTH_WAYS, CHAT, DESK, REFUND, Chat, assistant, stored, user
from support.processes import finish
from support.stores import with_each_store


async def test_the_stock_client_holds_three_turns_with_the_served_desk(model, servers):
    server = await servers.start("--graphs", EXAMPLES, "--http", "127.0.0.1:0")
    chat, history = Chat(server, graph="support_desk"), []
    model.will_as("triage", "Billing can help. NEXT: billing", "Goodbye. TERMINATE")
    model.will_as("billing", "Which order? NEXT: customer", calls(("find_order", {"number": "77"})))
    model.will_as("billing", "It was delivered. NEXT: customer", "Over to triage. NEXT: triage")
    model.will("triage")  # who is to answer a customer whom nobody has asked
    for text in ("Where is my order?", "77", "Thanks."):
        history += [user(text), assistant(await chat(*history, text))]
    assert [it["content"] for it in history[1::2]] == [
        "Billing can help.\n\nWhich order?",
        "It was delivered.",
        "Over to triage.\n\nGoodbye.",
    ]
    assert (await server.client.get("c")).turns == 8
    assert "support_desk" in [it.id async for it in chat.sdk.models.list()]
    assert (await chat.sdk.models.retrieve("review")).owned_by == "nextspeaker"


async def test_a_whole_answer_and_its_chunks_have_openais_shape(front, model):
    server = await front(CHAT)
    model.will("Hello.", says("Hel", gate := Gate(), "lo again."))
    unused = {"temperature": 0, "seed": 1, "tools": [], "extra_body": {"keep_alive": "5m"}}
    raw = await Chat(server).sdk.chat.completions.with_raw_response.create(
        model="test", messages=[user("Hi")], user="ada", **unused
    )
    whole = ChatCompletion.model_validate_json(raw.text)
    assert (raw.headers["x-conversation-id"], whole.model) == ("c", "test")
    assert (whole.usage.prompt_tokens, whole.usage.total_tokens) == (10, 15)
    assert whole.choices[0].finish_reason == "stop"
    assert [(it["speaker"], it["text"]) for it in whole.nextspeaker["messages"]] == [
        ("bot", "Hello.")
    ]
    assert whole.nextspeaker["waiting"][0]["speaker"] == "me"
    assert (await server.engine.list_messages("c"))[0].author == "ada"

    chunks = []
    options = {"stream": True, "stream_options": {"include_usage": True}}
    async for chunk in await Chat(server).create("Again", **options):
        chunks.append(ChatCompletionChunk.model_validate(chunk.to_dict()))
        if chunk.choices and chunk.choices[0].delta.content == "Hel":
            gate.open()  # so the words came while the model was still writing
    *deltas, last = chunks
    assert [it.choices[0].delta.content for it in deltas] == ["", "Hel", "lo again.", None]
    assert [it.choices[0].finish_reason for it in deltas] == [None, None, None, "stop"]
    assert (last.choices, last.usage.total_tokens) == ([], 15)
    assert len({it.id for it in chunks}) == 1


async def test_the_sdks_stream_helper_puts_the_chunks_together(front, model):
    model.will(says("Cut sh", finish="length"), "Hi.")
    completions = Chat(await front(CHAT)).sdk.chat.completions
    assert (await completions.create(model="test", messages=[user("a")])).choices[
        0
    ].finish_reason == "length"
    async with completions.stream(model="test", messages=[user("b")]) as stream:
        message = (await stream.get_final_completion()).choices[0].message
    assert (message.role, message.content) == ("assistant", "Hi.")


async def test_with_no_id_each_request_is_new_and_its_history_is_only_context(front, model):
    server = await front(DESK)
    model.will("triage", "Noted. NEXT: customer", "triage", "Again. NEXT: customer")
    history = [
        {"role": "system", "content": "You are the approver."},
        user("Refund order 77."),
        assistant("approver: approved.\nNEXT: billing"),
        {"role": "assistant", "content": None, "tool_calls": []},
        {"role": "tool", "tool_call_id": "1", "content": [{"type": "text", "text": "Paid."}]},
    ]
    chat = Chat(server, "", "support_desk")
    first, second = [await chat.create(*history, "Well?") for _ in range(2)]
    ids = [it.nextspeaker["conversation_id"] for it in (first, second)]
    assert ids[0] != ids[1]
    assert await stored(server, ids[0]) == [
        ("customer", 0, "For context: You are the approver."),
        ("customer", 0, "Refund order 77."),
        ("customer", 0, "I was answered: approver: approved.\nNEXT: billing"),
        ("customer", 0, "A tool of mine gave: Paid."),
        ("customer", 1, "Well?"),
        ("triage", 2, "Noted."),
    ]
    system, *rest = model.requests[-1]["messages"]
    assert "You are the approver" not in system["content"]
    assert "You are the approver" in rest[-1]["content"]


async def test_the_id_in_a_response_goes_on_with_it_and_history_is_not_stored_twice(front, model):
    server = await front(CHAT)
    model.will("One.", "Two.")
    completions = Chat(server, "").sdk.chat.completions.with_raw_response
    raw = await completions.create(model="test", messages=[user("a")])
    conversation_id = raw.headers["x-conversation-id"]
    assert await Chat(server, conversation_id)("a", assistant("Forged."), "b") == "Two."
    assert [it[2] for it in await stored(server, conversation_id)] == ["a", "One.", "b", "Two."]


@with_each_store
@BOTH_WAYS
async def test_only_a_repeat_of_the_last_request_is_a_retry(front, model, stream):
    chat = Chat(server := await front(CHAT))
    model.will("1", "2", "3")
    said = ["yes", "yes", "no", "no", "yes", "yes"]
    assert [await chat(it, stream=stream) for it in said] == list("112233")
    assert [it[2] for it in await stored(server)] == ["yes", "1", "no", "2", "yes", "3"]
    again, once_more = await chat.create("yes"), await chat.create("yes")
    assert (again.id, again.usage.total_tokens) == (once_more.id, 15)


async def test_a_message_that_got_no_answer_is_neither_lost_nor_doubled(front, model):
    chat = Chat(server := await front(CHAT))
    model.will("1", "2", "3")
    await chat("a")
    await chat("a", "b")  # the answer to "a" was lost on its way
    history = ("a", "b", assistant("2"), "c", "d")  # the request for "c" never arrived
    clocks = ({"role": "system", "content": f"It is {hour}."} for hour in (1, 2))
    assert [await chat(*history, it) for it in clocks] == ["3", "3"]
    assert [it[2] for it in await stored(server)] == ["a", "1", "b", "2", "c\n\nd", "3"]
    with pytest.raises(openai.BadRequestError, match="at most 20 new"):
        await chat(*"x" * 21)


@with_each_store
async def test_copies_of_one_request_that_arrive_together_post_once(front, model):
    chat = Chat(server := await front(CHAT))
    model.will("One.", "Two.")
    for text, answer in (("a", "One."), ("b", "Two.")):
        assert await asyncio.gather(*(chat(text) for _ in range(8))) == [answer] * 8
    assert len(await stored(server)) == 4


async def test_different_requests_that_arrive_together_each_get_their_own_answer(front, model):
    chat = Chat(server := await front(CHAT))
    model.will(*"1234")
    answers = dict(zip("abcd", await asyncio.gather(*map(chat, "abcd")), strict=True))
    texts = [it[2] for it in await stored(server)]
    assert dict(zip(texts[::2], texts[1::2], strict=True)) == answers


async def test_the_sdks_own_retry_after_a_timeout_posts_once(front, model):
    chat = Chat(server := await front(CHAT), retries=5)
    model.will(says(gate := Gate(), "Late."))
    tries = []

    async def count(request):
        tries.append(request)
        if len(tries) == 2:
            gate.open()

    chat.sdk._client.event_hooks["request"].append(count)
    assert await chat("Hi", timeout=0.5) == "Late."
    assert len(tries) > 1
    assert await stored(server) == [("me", 1, "Hi"), ("bot", 2, "Late.")]


async def test_a_retry_is_known_after_a_kill(model, servers, tmp_path):
    (tmp_path / "test.yaml").write_text("speakers: {me: {kind: human}, bot: {}}")
    flags = ("--graphs", "test.yaml", "--http", "127.0.0.1:0")
    server = await servers.start(*flags)
    model.will(says(gate := Gate()), "After all.")
    lost = asyncio.create_task(Chat(server)("Hi"))
    await gate.reached.wait()
    await server.stop()
    with pytest.raises(openai.APIConnectionError):
        await lost
    server = await servers.start(*flags)
    assert await Chat(server)("Hi") == "After all."
    assert len(await server.client.list_messages("c")) == 2


async def test_an_idempotency_key_makes_a_first_request_safe_to_repeat(front, model):
    chat = Chat(server := await front(CHAT), "")
    model.will("One.", "Two.")
    keys = [{"Idempotency-Key": it} for it in "aab"]
    assert [await chat("Hi", extra_headers=it) for it in keys] == ["One.", "One.", "Two."]
    assert len(await server.engine.list_conversations()) == 2


async def test_a_failed_attempt_ends_a_stream_with_an_error_but_not_a_whole_answer(front, model):
    chat = Chat(await front(CHAT))
    model.will(["Wrong", gate := Gate(), CUT], "Right.", ["Wrong", CUT], "Right again.")
    with pytest.raises(openai.APIError, match="failed part-way") as raised:  # noqa: PT012
        async for chunk in await chat.create("a", stream=True):
            if chunk.choices[0].delta.content == "Wrong":
                gate.open()
    assert raised.value.code == "attempt_failed"
    assert await chat("a", stream=True) == "Right."
    assert await chat("b") == "Right again."


async def test_a_typed_reply_that_is_rejected_was_never_streamed(front, model):
    bot = {"output": {"text": "string", "mood": ["good", "bad"]}}
    chat = Chat(await front(graph_of({"me": human(), "bot": bot})))
    model.will(says('{"text": "Wrong", ', '"mood": 1}'), '{"text": "Right.", "mood": "good"}')
    assert await chat("a", stream=True) == "Right."


async def test_an_outage_is_a_503_that_is_retried_only_where_that_is_safe(front, model):
    server = await front(CHAT)
    model.otherwise = lambda body: Refusal(500, "the secret cause")
    with pytest.raises(openai.InternalServerError, match="goes on by itself") as raised:
        await Chat(server, "", retries=2)("Hi")
    assert (raised.value.status_code, "secret" in str(raised.value)) == (503, False)
    (paused,) = await server.engine.list_conversations()
    assert raised.value.response.headers["x-conversation-id"] == paused.id
    model.will("Back.")
    assert await Chat(server, paused.id)("Hi") == "Back."
    assert len(await stored(server, paused.id)) == 2


async def test_what_was_said_before_an_error_opens_the_next_answer(front, model):
    speakers = {"me": human(), **models("a", "b")}
    chat = Chat(server := await front(graph_of(speakers)))
    model.will("From a. NEXT: b", Refusal(400), "From b. NEXT: me", "Again. NEXT: me")
    with pytest.raises(openai.InternalServerError, match="a speaker failed") as raised:
        await chat("Hi", extra_body={"nextspeaker": {"next": "a"}})
    assert raised.value.status_code == 502
    assert await chat("Hello?") == "From a.\n\nFrom b.\n\nAgain."
    assert (await server.engine.get("c")).turns == 5


@BOTH_WAYS
async def test_an_approval_is_waited_for_and_what_follows_it_is_not_missed(front, model, stream):
    chat = Chat(server := await front(DESK), graph="support_desk")
    model.will("billing", calls(REFUND), "Refunded. NEXT: customer", "Bye. NEXT: customer")
    waiting = "Waiting for approval from approver."
    assert await chat("Refund 77.", stream=stream) == waiting
    assert await chat("I approve.", stream=stream) == waiting
    approval = (await server.engine.get("c")).waiting.approval
    await server.engine.decide_approval("c", approval.id, True)
    await settle(server.engine)
    assert await chat("I approve.", stream=stream) == "Refunded."  # a repeat asks for news
    assert await chat("Thanks.", stream=stream) == "Refunded.\n\nBye."
    assert await chat("Thanks.", stream=stream) == "Refunded.\n\nBye."


async def test_what_the_history_shows_was_seen_is_not_said_again(front, model):
    chat = Chat(server := await front(CHAT))
    model.will("One.", "Two.", "Three.")
    await chat("a")
    await server.engine.take_over("c", "bo")
    assert await chat("a", assistant("One."), "b") == "Waiting for bot."
    await server.engine.post("c", "Bo here.", speaker="bot", author="bo")
    await server.engine.hand_back("c")
    assert await chat("b", assistant("Bo here."), "c") == "Two."
    assert await chat("d") == "Three."


@BOTH_WAYS
async def test_where_no_seat_opens_the_graph_the_message_is_its_task(front, model, stream):
    speakers = {**models("writer"), "boss": human(require_next=True)}
    review = graph_of(speakers, transitions={"writer": "boss", "boss": ["writer", "END"]})
    chat = Chat(server := await front(review))
    model.will("A draft.")
    assert await chat("Hi", assistant("Hello."), "Write.", stream=stream) == "A draft."
    started = (await anext(aiter(server.engine.watch("c")))).started
    assert started.task == "Hi\n\nI was answered: Hello.\n\nWrite."
    assert await chat("Hi", assistant("Hello."), "Write.") == "A draft."
    with pytest.raises(openai.BadRequestError, match="must say who is next"):
        await chat("Good. NEXT: END")
    done = await chat.create("Good.", extra_body={"nextspeaker": {"next": "END"}})
    assert (done.choices[0].message.content, done.nextspeaker["status"]) == ("", "ended")
    with pytest.raises(openai.BadRequestError, match="has ended"):
        await chat("More.")


async def test_a_graph_with_no_seat_gives_what_is_public_and_its_limit_is_length(front):
    speakers = {"a": ["One."], "b": {"kind": "script", "replies": ["Secret."], "audience": ["a"]}}
    chat = Chat(await front(graph_of(speakers, limits={"max_turns": 3})))
    (choice,) = (await chat.create("Go.")).choices
    assert (choice.message.content, choice.finish_reason) == ("One.\n\nOne.", "length")


async def test_a_greeting_does_not_swallow_the_first_message(front, model):
    server = await front(graph_of({**models("bot"), "me": human()}, opening="Welcome."))
    model.will("It is on its way.")
    assert await Chat(server)("My order?") == "It is on its way."
    assert [it[2] for it in await stored(server)] == ["Welcome.", "My order?", "It is on its way."]


@BOTH_WAYS
async def test_a_seat_within_a_child_hears_its_questions_once(front, model, tmp_path, stream):
    (tmp_path / "form.yaml").write_text(
        "speakers: {me: {kind: human}, clerk: {}}\ntransitions: {me: clerk, clerk: [me, END]}"
    )
    (tmp_path / "test.yaml").write_text(
        "speakers: {form: {kind: graph, graph: form.yaml}, closer: {}}\n"
        "transitions: {form: closer, closer: END}"
    )
    chat = Chat(await front(Graph.load(tmp_path / "test.yaml")))
    model.will("Name? NEXT: me", "Age? NEXT: me", "Noted. TERMINATE", "Done.")
    said = ["Hi", "Hi", "Ada", "Ada", "36", "36"]
    answers = ["Name?", "Name?", "Age?", "Age?", *["Noted.\n\nDone."] * 2]
    assert [await chat(it, stream=stream) for it in said] == answers


async def test_a_childs_words_before_a_pause_are_streamed(front, model, tmp_path):
    (tmp_path / "team.yaml").write_text(
        "speakers: {me: {kind: human}, a: {}, b: {}}\ntransitions: {me: a, a: b, b: me}"
    )
    (tmp_path / "test.yaml").write_text("speakers: {team: {kind: graph, graph: team.yaml}}")
    chat = Chat(await front(Graph.load(tmp_path / "test.yaml")))
    model.will("From a.", Refusal(400))
    chunks = await chat.create("Hi", stream=True)
    assert [(await anext(chunks)).choices[0].delta.content for _ in range(2)] == ["", "From a."]
    with pytest.raises(openai.APIError, match="a speaker failed"):
        await anext(chunks)


@BOTH_WAYS
async def test_a_groups_replies_come_whole_and_in_order(front, model, stream):
    speakers = {"me": human(), "board": group("a", "b"), **models("a", "b")}
    chat = Chat(await front(graph_of(speakers, transitions={"me": "board", "board": "me"})))
    model.will_as("a", says("From", " a."))
    model.will_as("b", says("From", " b."))
    assert await chat("Well?", stream=stream) == "From a.\n\nFrom b."


async def test_a_seat_that_interrupts_does_not_wait(front, model):
    chat = Chat(await front(graph_of({"me": human(when_busy="interrupt"), **models("bot")})))
    model.will(says("About a", Gate()), "About b.", "About c.")
    first = await chat.create("a", stream=True)
    while (await anext(first)).choices[0].delta.content != "About a":
        pass
    assert await chat("b") == "About b."
    assert "".join([it.choices[0].delta.content or "" async for it in first]) == "\n\nAbout b."
    assert await chat("c") == "About c."


async def test_files_in_a_message_are_attachments(front, model):
    chat, encoded = Chat(server := await front(CHAT)), base64.b64encode(b"abc").decode()
    model.will("Seen.")
    image = {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{encoded}"}}
    file = {"type": "file", "file": {"filename": "a.txt", "file_data": encoded}}
    await chat(user([image]), assistant("Yes?"), user([{"type": "text", "text": "See."}, file]))
    files = [it.attachments for it in await server.engine.list_messages("c")]
    assert [[(it.media_type, it.size) for it in one] for one in files] == [
        [("image/png", 3)],
        [],
        [("text/plain", 3)],
        [],
    ]


def asking(*messages, **fields):
    return json.dumps({"model": "test", "messages": messages, **fields}).encode()


BAD_REQUESTS = {
    "empty": (b"", 400, "truncated"),
    "not utf-8": (b'{"model": "\xff"}', 400, "utf-8"),
    "a list": (b"[]", 400, "Expected `object`"),
    "deep": (b'{"user": ' + b"[" * 50_000, 400, "not a request"),
    "many values": (b'{"user": ' + b"[" * 100_000, 413, "over 50,768 values"),
    "no messages": (asking(), 400, "must end with"),
    "a prefill": (asking(user("a"), assistant("b")), 400, "must end with"),
    "a role": (asking({"role": "boss", "content": "a"}), 400, "$.messages[0].role"),
    "no text": (asking(user(" ")), 400, "no text"),
    "two choices": (asking(user("a"), n=2), 400, "`n` must be 1"),
    "a part": (asking(user([{"type": "video"}])), 400, "'video'"),
    "a link": (
        asking(user([{"type": "image_url", "image_url": {"url": "http://127.0.0.1:1/a.png"}}])),
        400,
        "is not fetched",
    ),
    "base64": (asking(user([{"type": "file", "file": {"file_data": "é"}}])), 400, "not base64"),
    "a typo": (asking(user("a"), nextspeaker={"nxet": "bot"}), 400, "nxet"),
    "a variable": (asking(user("a"), nextspeaker={"variables": {"vip": True}}), 400, "vip"),
    "a graph": (asking(user("a"), model="tset"), 404, "did you mean 'test'"),
    "long text": (asking(user("a" * 2**20 + "a")), 413, "message_bytes"),
    "long history": (asking(*[user("a" * 2**19)] * 4), 413, "the history is too large"),
    "many messages": (asking(*[user("a")] * 1002), 413, "may have 1,000"),
    "a huge body": (b" " * 2**24, 413, "the body is over"),
}


async def test_a_bad_request_gets_openais_error_and_stores_nothing(front):
    server = await front(graph_of({"me": human(), **models("bot")}, variables={"vip": False}))
    async with aiohttp.ClientSession(server.url) as http:
        for name, (body, status, cause) in BAD_REQUESTS.items():
            response = await http.post("/v1/chat/completions", data=aiohttp.BytesPayload(body))
            error = (await response.json())["error"]
            assert (response.status, cause in error["message"]) == (status, True), (name, error)
            assert (error["type"], bool(error["code"])) == ("invalid_request_error", True)
            assert response.headers["x-conversation-id"]
        assert "GET" in (await (await http.get("/v1/chat/completions")).json())["error"]["message"]
    assert await server.engine.list_conversations() == []


async def test_tokens_tenants_and_caps_are_those_of_every_door(front, model, store):
    server = await front(CHAT, DESK, auth=AUTH, tenants={"slow": {"requests_per_second": 0.01}})
    model.otherwise = lambda body: "Hello."
    key, slow = await api_key(store), await api_key(store, "slow")
    with pytest.raises(openai.AuthenticationError) as raised:
        await Chat(server, key="sk-wrong")("Hi")
    assert raised.value.code == "invalid_api_key"
    for unstarted in (Chat(server, key=token()), Chat(server, "", key=token())):
        with pytest.raises(openai.PermissionDeniedError, match="starting a conversation needs"):
            await unstarted("Hi")
    with pytest.raises(openai.PermissionDeniedError):
        await Chat(server, key=token()).sdk.models.list()

    assert await Chat(server, key=key, Author="Jos%C3%A9")("Hi") == "Hello."
    answer = await Chat(server, key=token()).create("Hi", user="someone else")
    assert answer.usage.total_tokens == 0
    messages = await server.engine.for_tenant("acme").list_messages("c", speaker="me")
    assert [it.author for it in messages] == ["José", "Ada"]
    for refused in (
        Chat(server, key=token(conversations=["d"])),
        Chat(server, key=token(), Seat="bot"),
        Chat(server, key=token(), Author="Bo"),
    ):
        with pytest.raises(openai.PermissionDeniedError, match="the token is"):
            await refused("Hi")
    with pytest.raises(openai.BadRequestError, match="not a human seat"):
        await Chat(server, key=key, Seat="bot")("Hi")
    with pytest.raises(openai.BadRequestError, match="is on graph 'test'"):
        await Chat(server, graph="support_desk", key=key)("Hi")

    assert await Chat(server, key=slow)("Mine", stream=True) == "Hello."
    assert len(await server.engine.for_tenant("slow").list_messages("c")) == 2
    with pytest.raises(openai.RateLimitError) as raised:
        await Chat(server, key=slow)("More")
    assert int(raised.value.response.headers["retry-after"]) > 0


async def test_the_node_sdk(front, model, node_clients):
    server = await front(CHAT)
    model.will("One.", says("Tw", "o."))
    result = await finish(await node(node_clients / "openai.js", server.url))
    assert result.code == 0, result.err
    assert json.loads(result.out) == {
        "models": ["test"],
        "whole": ["One.", 15],
        "streamed": ["Two.", 15],
        "repeated": "Two.",
        "unknown": ["NotFoundError", "model_not_found", "model"],
    }
