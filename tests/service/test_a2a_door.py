"""The A2A door, through A2A's own SDKs."""

import asyncio
import base64
import json
import logging
from contextlib import AsyncExitStack

import httpx
import pytest
from a2a import types
from a2a.client import A2ACardResolver, A2AClientError
from a2a.utils import errors

from nextspeaker import Attachment, Engine, Graph, Reply
from nextspeaker_service.access.visits import Visit
from support.a2a_client import Caller, artifacts_of, data_of, merged, status_of, text_of
from support.conversations import EXAMPLES, collect, graph_of, human, models, settle
from support.credentials import api_key, token
from support.group_graphs import group
from support.model_server import CUT, Gate, Refusal, calls, says
from support.node import node
from support.processes import finish
from support.stores import with_each_store

CHAT = graph_of({"me": human(), **models("bot")}, description="Small talk.")
DESK = Graph.load(EXAMPLES / "support_desk.yaml")
AUTH = {"api_keys": True, "jwt": {"secret_env": "JWT_SECRET"}}
REFUND = ("refund", {"order": "77", "amount": 129})
AT_ONCE = {"returnImmediately": True}
BOTH_WAYS = pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])


@pytest.fixture
async def http():
    async with httpx.AsyncClient(headers={"A2A-Version": "1.0"}, trust_env=False) as client:
        yield client


@pytest.fixture
async def connect():
    """Gives a `Caller` that has fetched the graph's card."""
    async with AsyncExitStack() as stack:

        async def connect(server, graph="test", *, task_id="", key="", version="1.0", **headers):
            headers = {f"X-{name}": value for name, value in headers.items()}
            headers |= {"Authorization": f"Bearer {key}"} if key else {}
            client = httpx.AsyncClient(headers=headers, timeout=30, trust_env=False)
            await stack.enter_async_context(client)
            card = await A2ACardResolver(client, f"{server.url}/a2a/{graph}").get_agent_card()
            if version == "0.3":
                del card.supported_interfaces[0]
            caller = Caller(client, card)
            caller.task_id = task_id
            return caller

        yield connect


def rpc(method, **params):
    return {"jsonrpc": "2.0", "id": 7, "method": method, "params": params}


def sending(*parts, method="SendMessage", configuration=None, **fields):
    message = {"messageId": "1", "role": "ROLE_USER", "parts": parts, **fields}
    return rpc(method, message=message, configuration=configuration)


def chunks_in(events):
    updates = [it.artifact_update for it in events if it.HasField("artifact_update")]
    return [(text_of(it.artifact), it.append, it.last_chunk) for it in updates]


async def until(text, events):
    """The events through the chunk with that text."""
    seen = [await anext(events)]
    while text_of(seen[-1].artifact_update.artifact) != text:
        seen.append(await anext(events))
    return seen


async def stored(server, caller):
    return [it.text for it in await server.engine.list_messages(caller.task_id)]


@pytest.mark.parametrize("as_file", [False, True])
async def test_a_task_past_the_reply_limit_is_refused(front, connect, as_file):
    file = Attachment(name="f", media_type="image/x-raw", data=bytes(30_000))
    reply = Reply(attachments=[file]) if as_file else Reply("word " * 6000)
    graph = graph_of(
        {"me": human(), "bot": lambda _: reply}, transitions={"me": "bot", "bot": "me"}
    )
    server = await front(graph, server={"max_reply_bytes": 50_000})
    await (ask := await connect(server))("One")
    assert len((await ask.get()).artifacts) == 1
    await server.engine.post(ask.task_id, "Two")
    await settle(server.engine, ask.task_id)
    with pytest.raises(errors.InvalidParamsError, match="max_reply_bytes"):
        await ask.get()


@BOTH_WAYS
@pytest.mark.parametrize("version", ["1.0", "0.3"])
async def test_a_task_is_a_conversation(front, model, connect, stream, version):
    ask = await connect(await front(DESK), "support_desk", version=version)
    model.will("triage", "Billing can help. NEXT: billing", says("Which", " order? NEXT: customer"))
    task = await ask("Where is my order?", stream=stream)
    assert status_of(task) == ("input_required", "Billing can help.\n\nWhich order?")
    assert task.context_id == task.id
    assert task == await ask.get()

    model.will("It came. NEXT: triage", "Goodbye. TERMINATE")
    task = await ask("77", stream=stream)
    assert status_of(task) == ("completed", "It came.\n\nGoodbye.")
    assert artifacts_of(task) == [
        ("triage", "Billing can help."),
        ("billing", "Which order?"),
        ("billing", "It came."),
        ("triage", "Goodbye."),
    ]
    assert [(types.Role.Name(it.role), text_of(it)) for it in task.history] == [
        ("ROLE_USER", "Where is my order?"),
        ("ROLE_AGENT", "Billing can help.\n\nWhich order?"),
        ("ROLE_USER", "77"),
    ]
    assert task.metadata["nextspeaker"]["end_reason"] == "terminated"
    assert task == await ask.get()
    assert [text_of(it) for it in (await ask.get(history_length=1)).history] == ["77"]


async def test_the_card_describes_the_graph_at_the_url_that_was_used(front, http):
    server = await front(CHAT)
    host = {"Host": "localhost:8123"}
    path = "/a2a/test/.well-known/agent-card.json"
    card = (await http.get(server.url + path, headers=host)).json()
    assert (card["name"], card["description"]) == ("test", "Small talk.")
    assert card["version"] == CHAT.version
    assert [(it["url"], it["protocolVersion"]) for it in card["supportedInterfaces"]] == [
        ("http://localhost:8123/a2a/test", "1.0"),
        ("http://localhost:8123/a2a/test", "0.3"),
    ]
    assert card["url"] == "http://localhost:8123/a2a/test"  # where 0.3 looks
    assert ([it["id"] for it in card["skills"]], "securitySchemes" in card) == (["test"], False)
    for graph, advice in (("tset/", "did you mean 'test'"), ("", "with the last slash")):
        missing = await http.get(f"{server.url}/a2a/{graph}.well-known/agent-card.json")
        assert (missing.status_code, advice in missing.json()["message"]) == (404, True)


async def test_with_auth_only_those_who_may_read_graphs_get_the_full_card(front, store, connect):
    key, server = await api_key(store), await front(CHAT, auth=AUTH)
    real, unreal = [(await connect(server, it)).card for it in ("test", "none")]
    assert str(real) == str(unreal).replace("/a2a/none", "/a2a/test")
    assert real.security_schemes["bearer"].http_auth_security_scheme.scheme == "Bearer"
    assert list(real.security_requirements[0].schemes) == ["bearer"]

    customer, back_end = await connect(server, key=token()), await connect(server, key=key)
    assert (customer.card, back_end.card.description) == (real, "Small talk.")
    extended = types.GetExtendedAgentCardRequest()
    assert await back_end.sdk.get_extended_agent_card(extended) == back_end.card
    with pytest.raises(A2AClientError, match="403"):
        await customer.sdk.get_extended_agent_card(extended)


async def test_words_come_as_they_are_written_and_a_failed_attempt_is_replaced(
    front, model, connect
):
    ask = await connect(await front(CHAT))
    model.will(["Wrong", wrong := Gate(), CUT], says("Ri", right := Gate(), "ght."))
    seen = await until("Wrong", events := ask.events("Hi"))
    wrong.open()
    seen += await until("Ri", events)
    right.open()
    seen += await collect(events)
    assert status_of(seen[0].task) == ("working", "")
    assert chunks_in(seen) == [
        ("Wrong", False, False),
        ("", False, False),
        ("Ri", False, False),
        ("ght.", True, False),
        ("", True, True),
    ]
    assert artifacts_of(merged(seen)) == [("bot", "Right.")]
    assert merged(seen) == await ask.get()


async def test_words_that_were_interrupted_move_to_an_artifact_of_their_own(front, model, connect):
    ask = await connect(await front(graph_of({"me": human(when_busy="interrupt"), "bot": {}})))
    model.will(says("About a", Gate()), "About b.")
    seen = await until("About a", events := ask.events("a"))
    task = await ask("b")
    assert status_of(task) == ("input_required", "About b.")
    assert artifacts_of(task) == [("bot", "About a"), ("bot", "About b.")]
    assert task.artifacts[0].metadata["nextspeaker"]["interrupted"] is True
    streamed = merged(seen + await collect(events))
    assert streamed.status == task.status
    kept = {it.artifact_id: it for it in streamed.artifacts if text_of(it)}
    assert kept == {it.artifact_id: it for it in task.artifacts}


async def test_a_caller_who_does_not_wait_can_subscribe_part_way(front, model, connect):
    ask = await connect(await front(CHAT))
    model.will(says("Hel", gate := Gate(), "lo."))
    assert status_of(await ask("Hi", configuration=AT_ONCE)) == ("working", "")
    await gate.reached.wait()
    seen = await until("Hel", events := ask.subscribe())
    gate.open()
    task = merged(seen + await collect(events))
    assert status_of(task) == ("input_required", "Hello.")
    assert task == await ask.get()
    assert [it.task for it in await collect(ask.subscribe())] == [task]  # it is the caller's turn


@with_each_store
@BOTH_WAYS
async def test_a_repeat_stores_nothing_and_gets_the_same_answer(front, model, connect, stream):
    ask = await connect(server := await front(CHAT))
    model.will("One.", "Two. TERMINATE")
    copies = [ask("yes", messageId="1", taskId="", stream=stream) for _ in range(4)]
    first, *others = await asyncio.gather(*copies)
    assert others == [first] * 3
    last = await ask("yes", messageId="2", stream=stream)
    assert (status_of(first), status_of(last)) == (
        ("input_required", "One."),
        ("completed", "Two."),
    )
    assert await ask("yes", messageId="1", taskId="", stream=stream) == first
    assert await ask("yes", messageId="1", stream=stream) == first
    assert await ask("yes", messageId="2", stream=stream) == last
    with pytest.raises(errors.UnsupportedOperationError, match="has ended"):
        await ask("More.", stream=stream)
    assert await stored(server, ask) == ["yes", "One.", "yes", "Two."]


async def test_a_repeat_is_known_after_a_kill(model, servers, connect, tmp_path):
    (tmp_path / "test.yaml").write_text("speakers: {me: {kind: human}, bot: {}}")
    flags = ("--graphs", "test.yaml", "--http", "127.0.0.1:0")
    ask = await connect(server := await servers.start(*flags))
    model.will(says("Lost", Gate()), "After all.")
    await until("Lost", events := ask.events("Hi", messageId="1", contextId="ours"))
    await server.stop()
    with pytest.raises(A2AClientError):
        await collect(events)
    again = await connect(server := await servers.start(*flags))
    task = await again("Hi", messageId="1", contextId="ours")
    assert (task.id, task.context_id) == (ask.task_id, "ours")
    assert artifacts_of(task) == [("bot", "After all.")]
    assert len(await server.client.list_messages(task.id)) == 2


async def test_a_context_is_a_label_that_groups_tasks(front, model, connect):
    ask = await connect(server := await front(CHAT))
    model.otherwise = lambda body: "Hello."
    first = await ask("a", messageId="1", contextId="ours")
    other = await ask("a", messageId="1", contextId="theirs", taskId="")
    assert first.id != other.id
    assert (await server.engine.get(first.id)).labels == {"a2a_context": "ours"}
    assert (await ask("b")).context_id == "ours"
    with pytest.raises(errors.InvalidParamsError, match="contextId is not that of the task"):
        await ask("c", contextId="theirs")
    plain = await ask("a", taskId="")
    sequel = await ask("b", taskId="", contextId=plain.context_id)
    assert [it.id for it in (await ask.list(context_id=plain.id)).tasks] == [sequel.id, plain.id]


@with_each_store
async def test_tasks_are_listed_by_their_last_change(front, model, connect, http):
    ask = await connect(server := await front(CHAT, DESK))
    empty = (await http.post(f"{server.url}/a2a/test/", json=rpc("ListTasks"))).json()
    assert empty["result"] == {"tasks": [], "nextPageToken": "", "pageSize": 50, "totalSize": 0}
    await server.engine.create("support_desk")
    model.will("A.", "B.", "C. TERMINATE")
    a, b, c = [await ask("Hi", taskId="") for _ in range(3)]
    await ask.cancel()

    async def listed(**fields):
        return [it.id for it in (await ask.list(**fields)).tasks]

    page = await ask.list(page_size=2, history_length=0)
    assert ([it.id for it in page.tasks], page.total_size) == ([a.id, c.id], 3)
    assert not any(it.artifacts or it.history for it in page.tasks)
    assert list(
        (await ask.list(page_token=page.next_page_token, include_artifacts=True)).tasks
    ) == [b]
    assert await listed(status="TASK_STATE_INPUT_REQUIRED") == [b.id]
    assert await listed(status="TASK_STATE_COMPLETED") == [c.id]
    assert await listed(status="TASK_STATE_WORKING") == []
    assert await listed(status_timestamp_after=c.status.timestamp) == [a.id, c.id]


async def test_cancelling_ends_a_stream_and_keeps_the_words_so_far(front, model, connect):
    ask = await connect(await front(CHAT))
    model.will(says("So far", Gate()), "Done. TERMINATE")
    seen = await until("So far", events := ask.events("Hi"))
    task = await ask.cancel()
    assert status_of(task) == ("canceled", "So far")
    assert task.artifacts[0].metadata["nextspeaker"]["truncated"] is True
    assert merged(seen + await collect(events)) == task == await ask.cancel()
    with pytest.raises(errors.UnsupportedOperationError, match="has ended"):
        await collect(ask.subscribe())
    ask.task_id = (await ask("Hi", taskId="")).id
    with pytest.raises(errors.TaskNotCancelableError):
        await ask.cancel()


async def test_an_outage_is_working_and_a_stream_outlasts_it(front, model, connect):
    ask = await connect(server := await front(CHAT))
    model.otherwise = Refusal(500, "the secret cause")
    task = await ask("Hi", messageId="1")
    state, text = status_of(task)
    assert (state, "goes on by itself" in text, "secret" in str(task)) == ("working", True, False)

    seen = [await anext(events := ask.events("Hi", messageId="1"))]
    while not seen[-1].status_update.status.HasField("message"):
        seen.append(await anext(events))
    model.will("Back.")
    await server.engine.resume(task.id)
    task = merged(seen + await collect(events))
    assert status_of(task) == ("input_required", "Back.")
    assert task == await ask.get()


@BOTH_WAYS
async def test_a_speaker_that_failed_is_tried_again_by_a_repeat(front, model, connect, stream):
    ask = await connect(await front(CHAT))
    model.will(Refusal(400), "Mended.")
    state, text = status_of(await ask("Hi", messageId="1", stream=stream))
    assert (state, "a speaker failed" in text) == ("working", True)
    assert status_of(await ask("Hi", messageId="1", stream=stream)) == ("input_required", "Mended.")


@BOTH_WAYS
async def test_with_no_seat_it_gives_what_is_public_and_a_limit_is_failure(front, connect, stream):
    speakers = {
        "a": ["One.", "One."],
        "b": {"kind": "script", "replies": ["No."], "audience": ["a"]},
    }
    ask = await connect(await front(graph_of(speakers, limits={"max_turns": 3})))
    task = await ask("Go.", stream=stream)
    assert status_of(task) == ("failed", "the conversation reached its limit of max_turns")
    assert artifacts_of(task) == [("a", "One.")] * 2
    assert task == await ask.get()


@BOTH_WAYS
async def test_only_the_approvers_data_part_approves(front, model, connect, stream):
    customer = await connect(server := await front(DESK), "support_desk")
    model.will("billing", calls(REFUND), "Refunded. NEXT: customer")
    waiting = ("input_required", "Waiting for approval from approver.")
    task = await customer("Refund 77.", stream=stream)
    assert (status_of(task), data_of(task.status.message)) == (waiting, [])
    assert "amount" not in str(task)
    seen = [await anext(news := customer.subscribe())]

    approver = await connect(server, "support_desk", task_id=task.id, Seat="approver", Author="Bo")
    task = await approver("I approve.", stream=stream)
    assert status_of(task) == waiting
    (asked,) = data_of(task.status.message)
    assert (asked["tool"], json.loads(asked["arguments"])) == REFUND
    decision = {"data": asked | {"approved": True}}
    with pytest.raises(A2AClientError, match="403"):
        await customer(decision, stream=stream)
    with pytest.raises(errors.InvalidParamsError, match="Expected `bool`"):
        await approver({"data": asked | {"approved": "no"}}, stream=stream)
    for _ in range(2):
        assert status_of(await approver(decision, stream=stream)) == ("input_required", "Refunded.")
    log = await settle(server.engine, task.id)
    assert [it.approval_decided.author for it in log if it.approval_decided] == ["Bo"]
    assert merged(seen + await collect(news)) == await customer.get()


async def test_a_subscription_waits_for_someone_else(front, model, connect):
    ask = await connect(server := await front(DESK), "support_desk")
    model.will("billing", calls(REFUND), "Refunded. NEXT: customer")
    await ask("Refund 77.")
    seen = [await anext(events := ask.subscribe())]
    approval = (await server.engine.get(ask.task_id)).waiting.approval
    await server.engine.decide_approval(ask.task_id, approval.id, True)
    seen += await collect(events)
    assert status_of(seen[1].status_update) == ("working", "")
    assert status_of(merged(seen)) == ("input_required", "Refunded.")
    assert merged(seen) == await ask.get()


@BOTH_WAYS
async def test_data_parts_fill_in_a_form_and_typed_replies_have_them(front, model, connect, stream):
    me = human(output={"count": "integer"})
    bot = {"output": {"text": "string", "mood": ["good", "bad"]}}
    ask = await connect(server := await front(graph_of({"me": me, "bot": bot})))
    model.otherwise = lambda body: '{"text": "Right.", "mood": "good"}'
    for count in (3, 4):
        task = await ask({"data": {"count": count}}, stream=stream)
        assert data_of(task.history[-1]) == [{"count": count}]
    assert repr((await server.engine.list_messages(task.id))[0].data) == "{'count': 3}"
    assert data_of(task.artifacts[0]) == [{"text": "Right.", "mood": "good"}]
    assert task == await ask.get()
    for bad, cause in (({"count": "many"}, "does not fit"), ([3], "must map its fields")):
        with pytest.raises(errors.InvalidParamsError, match=cause):
            await ask({"data": bad}, stream=stream)


async def test_where_there_is_no_form_data_is_text_and_metadata_steers(front, model, connect):
    speakers = {**models("writer"), "boss": human(require_next=True)}
    review = graph_of(speakers, transitions={"writer": "boss", "boss": ["writer", "END"]})
    ask = await connect(server := await front(review))
    model.will("A draft.")
    task = await ask("Write.", {"data": {"words": 20}})
    assert (await settle(server.engine, task.id))[0].started.task == 'Write.\n\n{"words":20}'
    assert list(task.metadata["nextspeaker"]["waiting"][0]["allowed"]) == ["writer", "END"]
    task = await ask({"data": ["fine"]}, metadata={"nextspeaker": {"next": "END"}, "other": 1})
    assert (status_of(task), task.status.HasField("message")) == (("completed", ""), False)
    assert await stored(server, ask) == ["A draft.", '["fine"]']


@BOTH_WAYS
async def test_files_go_both_ways_as_bytes(front, connect, stream):
    async def shout(turn):
        data = await turn.read_async(turn.messages[-1].attachments[0])
        return Reply("Louder.", attachments=[Attachment("loud.txt", data=data.upper())])

    graph = Graph(name="test", speakers={"me": human(), "bot": shout})
    ask = await connect(await front(graph))
    file = {"raw": base64.b64encode(b"abc").decode(), "filename": "a.txt"}
    task = await ask(file, stream=stream)
    assert list(task.artifacts[0].parts) == [
        types.Part(text="Louder."),
        types.Part(raw=b"ABC", filename="loud.txt", media_type="text/plain"),
    ]
    assert text_of(task.history[0]) == "[a.txt]"
    assert task == await ask.get()


@BOTH_WAYS
async def test_a_seat_within_a_child_hears_its_questions_once(
    front, model, connect, tmp_path, stream
):
    (tmp_path / "form.yaml").write_text(
        "speakers: {me: {kind: human}, clerk: {}}\ntransitions: {me: clerk, clerk: [me, END]}"
    )
    (tmp_path / "test.yaml").write_text(
        "speakers: {form: {kind: graph, graph: form.yaml}, closer: {}}\n"
        "transitions: {form: closer, closer: END}"
    )
    ask = await connect(await front(Graph.load(tmp_path / "test.yaml")))
    model.will("Name? NEXT: me", "Age? NEXT: me", "Noted. TERMINATE", "Done.")
    for text, answer in (("Hi", "Name?"), ("Ada", "Age?"), ("36", "Noted.\n\nDone.")):
        task = await ask(text, stream=stream)
        assert status_of(task)[1] == answer
        assert task == await ask.get()


async def test_a_greeting_and_a_groups_replies_are_artifacts(front, model, connect):
    speakers = {**models("host"), "me": human(), "board": group("a", "b"), **models("a", "b")}
    transitions = {"host": "me", "me": "board", "board": "me"}
    ask = await connect(
        await front(graph_of(speakers, transitions=transitions, opening="Welcome."))
    )
    model.will_as("a", says("From", " a."))
    model.will_as("b", says("From", " b."))
    task = await ask("Well?", stream=True)
    assert artifacts_of(task) == [("host", "Welcome."), ("a", "From a."), ("b", "From b.")]
    assert status_of(task) == ("input_required", "From a.\n\nFrom b.")
    assert task == await ask.get()


async def test_tokens_tenants_and_caps_hold(front, model, store, connect, http):
    key, other, slow = [await api_key(store, it) for it in ("acme", "other", "slow")]
    caps = {"slow": {"requests_per_second": 0.001}}
    server = await front(CHAT, DESK, auth=AUTH, tenants=caps)
    model.otherwise = lambda body: "Hello."
    task = await (await connect(server, key=key))("Hi")

    for graph, asker, task_id in (
        ("test", key, "none"),
        ("test", other, task.id),
        ("support_desk", key, task.id),
    ):
        stranger = await connect(server, graph, key=asker, task_id=task_id)
        for call in (
            stranger.get(),
            stranger.cancel(),
            stranger("Hi"),
            anext(stranger.subscribe()),
        ):
            with pytest.raises(errors.TaskNotFoundError, match=f"^there is no task '{task_id}'$"):
                await call
    assert not (await (await connect(server, key=other)).list()).tasks

    inbox = await (await connect(server, key=token(conversations="*"))).list()
    assert [it.id for it in inbox.tasks] == [task.id]

    own = token(conversations=[task.id])
    customer = await connect(server, key=own, task_id=task.id)
    assert status_of(await customer("Again")) == ("input_required", "Hello.")

    async def answer(secret, body):
        headers = {"Authorization": f"Bearer {secret}"} if secret else {}
        response = await http.post(f"{server.url}/a2a/test", json=body, headers=headers)
        return response.status_code, response.headers, response.json()

    status, headers, body = await answer("", "not even a request")
    assert (status, headers["www-authenticate"], body["error"]["code"]) == (401, "Bearer", -32000)
    for secret, body in (
        (own, sending({"text": "A new task."})),
        (own, rpc("CancelTask", id=task.id)),
        (own, rpc("ListTasks")),
        (token(), rpc("GetTask", id=task.id)),
    ):
        assert (await answer(secret, body))[0] == 403
    assert (await answer(slow, sending({"text": "Hi"})))[0] == 200
    status, headers, _ = await answer(slow, rpc("ListTasks"))
    assert (status, int(headers["retry-after"]) > 0) == (429, True)


async def test_a_request_with_no_version_is_0_3(front, model, http):
    url = f"{(await front(CHAT)).url}/a2a/test"
    del http.headers["A2A-Version"]
    model.will("Hello.")
    request = sending({"kind": "text", "text": "Hi"}, method="message/stream", role="user")
    lines = (await http.post(url, json=request)).text.split("\n\n")[:-1]
    first, *_, last = [json.loads(it.removeprefix("data: "))["result"] for it in lines]
    assert (first["kind"], last["status"]["state"], last["final"]) == (
        "task",
        "input-required",
        True,
    )

    get = rpc("GetTask", id=first["id"])
    assert (await http.post(f"{url}?A2A-Version=1.0", json=get)).json()["result"]["artifacts"]
    for request, headers, code, cause in (
        (get, {}, -32009, "needs the header `A2A-Version: 1.0`"),
        (get, {"A2A-Version": "2.0"}, -32009, "speaks 1.0 and 0.3"),
        (rpc("tasks/get"), {}, -32602, "params.id: Field required"),
        (rpc("tasks/pushNotificationConfig/get"), {}, -32003, "not supported"),
    ):
        error = (await http.post(url, json=request, headers=headers)).json()["error"]
        assert (error["code"], cause in error["message"]) == (code, True), error


def nested(depth):
    return json.loads("[" * depth + "]" * depth)


HI, NOWHERE = {"text": "Private words"}, "http://127.0.0.1:1/a.png"
DECISION = {"data": {"approval_id": "1", "approved": True}}
BAD_REQUESTS = {
    "empty": (b"", -32700, "truncated"),
    "not utf-8": (b'{"id": "\xff"}', -32700, "utf-8"),
    "deep": (b'{"params": ' + b"[" * 40_000, -32700, "not JSON"),
    "too many values": (b'{"params": ' + b"[" * 100_000, -32600, "holds over 50,768 values"),
    "a batch": ([rpc("ListTasks")], -32600, "not one JSON-RPC request"),
    "no jsonrpc": ({"method": "GetTask"}, -32600, "`jsonrpc`"),
    "a huge body": (b" " * 2**24, -32600, "the body is over"),
    "many values": (sending({"data": [[0] * 200] * 100}), -32602, "over 20,000 values"),
    "many parts": (sending(*[{}] * 20_000), -32602, "over 20,000 values"),
    "a method": (rpc("GetTsak"), -32601, "did you mean 'GetTask'"),
    "a list of params": (rpc("GetTask") | {"params": ["a"]}, -32602, "must be an object"),
    "no message": (rpc("SendMessage"), -32602, "missing or empty: message"),
    "no id": (sending(HI, messageId=""), -32602, "message.message_id"),
    "no parts": (sending(), -32602, "message.parts"),
    "a role": (sending(HI, role="ROLE_AGENT"), -32602, "the user's role"),
    "a number": (sending(HI, {"text": 1}), -32602, "cannot read the params"),
    "a huge number": (sending({"data": 10**400}), -32602, "cannot read the params"),
    "deep data": (sending({"data": nested(400)}), -32602, "cannot read the params"),
    "an unknown part": (sending(HI, {"file": {}}), -32602, "each part needs"),
    "no text": (sending({"text": " "}), -32602, "no text"),
    "long text": (sending({"text": "a" * 2**20 + "a"}), -32602, "message_bytes"),
    "a context": (sending(HI, contextId="a\n"), -32602, "contextId must be"),
    "a typo": (sending(HI, metadata={"nextspeaker": {"nxet": "bot"}}), -32602, "nxet"),
    "a variable": (sending(HI, metadata={"nextspeaker": {"variables": {"vip": 1}}}), -32602, "vip"),
    "a decision on nothing": (sending(DECISION), -32602, "needs a taskId"),
    "a decision and more": (sending({"data": 1}, DECISION), -32602, "only text beside it"),
    "a length": (sending(HI, configuration={"historyLength": -1}), -32602, "non-negative"),
    "a page size": (rpc("ListTasks", pageSize=101), -32602, "maximum page size"),
    "a page token": (rpc("ListTasks", pageToken="a"), -32602, "did not come from"),
    "a link": (sending({"url": NOWHERE}, method="SendStreamingMessage"), -32005, "not fetched"),
    "push": (rpc("ListTaskPushNotificationConfigs", taskId="a"), -32003, "webhook"),
    "push with a message": (
        sending(HI, configuration={"taskPushNotificationConfig": {"url": NOWHERE}}),
        -32003,
        "webhook",
    ),
}


async def test_a_bad_request_gets_the_protocols_error_and_is_not_kept(front, http, caplog):
    server = await front(CHAT)
    caplog.set_level(logging.DEBUG)
    for name, (body, code, cause) in BAD_REQUESTS.items():
        content = body if isinstance(body, bytes) else json.dumps(body)
        response = await http.post(f"{server.url}/a2a/test", content=content)
        error = response.json()["error"]
        assert (response.status_code, error["code"]) == (200, code), (name, error)
        assert cause in error["message"], name
        assert response.json()["id"] == (None if code in (-32700, -32600) else 7), name
    assert not await server.engine.list_conversations()
    assert HI["text"] not in caplog.text

    nameless = await http.post(f"{server.url}/a2a/", json=rpc("ListTasks"))
    assert "the graph's name must be" in nameless.json()["error"]["message"]
    unknown = await http.post(f"{server.url}/a2a/tset", json=sending(HI))
    assert unknown.status_code == 404
    assert "did you mean 'test'" in unknown.json()["error"]["message"]


@BOTH_WAYS
async def test_a_bugs_text_is_only_logged(front, model, connect, monkeypatch, caplog, stream):
    async def fail(*_):
        raise ValueError("an inner detail")

    ask = await connect(await front(CHAT))
    model.will("Hello.")
    monkeypatch.setattr(Visit, "files_of", fail)
    with pytest.raises(errors.InternalError) as raised:
        await ask("Hi", stream=stream)
    assert "inner detail" not in repr(raised.value)
    assert caplog.text.count("call failed") == 1


async def test_another_engine_uses_the_graph_as_a_remote_speaker(front, model):
    server = await front(CHAT)
    agent = {"kind": "remote", "a2a": f"{server.url}/a2a/test"}
    model.will(["Wrong", CUT], says("Which", " order?"), "It came.")
    async with Engine(":memory:") as engine:
        await engine.create(graph_of({"me": human(), "agent": agent}), conversation_id="c")
        for text in ("My order?", "77"):
            await engine.post("c", text)
            await settle(engine)
        texts = [it.text for it in await engine.list_messages("c")]
    assert texts == ["My order?", "Which order?", "77", "It came."]
    (task,) = await server.engine.list_conversations()
    assert task.turns == 4


async def test_the_node_sdk(front, model, store, node_clients):
    key, server = await api_key(store), await front(CHAT, auth=AUTH)
    model.will("One.", says("Tw", "o."))
    result = await finish(await node(node_clients / "a2a.js", server.url, key))
    assert result.code == 0, result.err
    waiting = {"state": "TASK_STATE_INPUT_REQUIRED"}
    second = waiting | {"answer": "Two.", "artifacts": [["bot", "One."], ["bot", "Two."]]}
    assert json.loads(result.out) == {
        "card": "test",
        "whole": waiting | {"answer": "One.", "artifacts": [["bot", "One."]]},
        "streamed": second,
        "fetched": second,
        "listed": [True],
        "canceled": "TASK_STATE_CANCELED",
        "late": "UnsupportedOperationError",
        "unknown": "TaskNotFoundError",
    }
