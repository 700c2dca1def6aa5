"""What every front door shares, tried through the OpenAI one."""

import asyncio
import os
import re
import shutil

import aiohttp
import openai
import pytest

from nextspeaker import Graph
from support.conversations import (
    EXAMPLES,
    collect,
    graph_of,
    human,
    models,
    settle,
    until,
    yaml_of,
)
from support.credentials import api_key, token
from support.group_graphs import group
from support.model_server import Gate, calls, says
from support.openai_chat import AUTH, BOTH_WAYS, CHAT, DESK, REFUND, Chat, assistant, stored
from support.stores import with_each_store


def family(tmp_path, child, parent):
    (tmp_path / "child.yaml").write_text(child)
    (tmp_path / "test.yaml").write_text(parent)
    return Graph.load(tmp_path / "test.yaml")


CHILD = {"kind": "graph", "graph": "child.yaml"}


async def test_a_token_for_staff_is_held_to_its_own_seats(front, model, store):
    server = await front(DESK, auth=AUTH)
    model.will("billing", calls(REFUND))
    await Chat(server, graph="support_desk", key=await api_key(store))("Refund 77.")
    staff = token(staff=True, seats=["customer"])
    with pytest.raises(openai.PermissionDeniedError, match="the token is not for 'approver'"):
        await Chat(server, graph="support_desk", key=staff, Seat="approver")("Hi")


async def test_idempotency_keys_neither_double_a_post_nor_lose_what_was_missed(front, model):
    chat = Chat(server := await front(CHAT))
    model.will("One.", "Two.", "Three.")
    keys = ({"Idempotency-Key": str(n)} for n in range(9))
    await chat("a", extra_headers=next(keys))
    await server.engine.take_over("c", "bo")
    await chat("a", "b", extra_headers=next(keys))  # the answer to "a" was lost on its way
    await server.engine.post("c", "Bo here.", speaker="bot", author="bo")
    await server.engine.hand_back("c")
    assert (await chat("c", extra_headers=next(keys)), [it[2] for it in await stored(server)]) == (
        "Bo here.\n\nTwo.",
        ["a", "One.", "b", "Bo here.", "c", "Two."],
    )


async def test_news_is_told_though_an_older_answer_had_the_same_words(front, model):
    chat = Chat(server := await front(CHAT))
    model.will("Done. Anything else?", "Bye.")
    history = ["a", assistant(await chat("a")), "b"]
    await server.engine.take_over("c", "bo")
    history += [assistant(await chat(*history)), "c"]
    await server.engine.post("c", "Done.", speaker="bot", author="bo")
    await server.engine.hand_back("c")
    assert await chat(*history) == "Done.\n\nBye."


@BOTH_WAYS
async def test_what_follows_a_group_of_other_people_is_not_missed(front, model, stream):
    speakers = {"me": human(), "board": group("boss", "a"), "boss": human(), **models("a", "bot")}
    edges = {"me": "board", "board": "bot", "bot": "me"}
    chat = Chat(server := await front(graph_of(speakers, transitions=edges)))
    model.will("From a.", "Agreed.", "Again.")
    assert await chat("May I?", stream=stream) == "Waiting for boss."
    await server.engine.post("c", "Yes.", speaker="boss")
    await settle(server.engine)
    assert await chat("Well?", stream=stream) == "Yes.\n\nFrom a.\n\nAgreed."


async def test_a_member_is_told_the_replies_that_came_after_its_own(front, model):
    speakers = {"board": group("boss", "me"), "me": human(), "boss": human(), **models("bot")}
    graph = graph_of(speakers, transitions={"board": "bot", "bot": "board"})
    chat = Chat(server := await front(graph))
    model.will("Signed.")
    assert await chat("Yes.") == "Waiting for boss."
    await server.engine.post("c", "Me too.", speaker="boss")
    await settle(server.engine)
    assert await chat("Again.") == "Me too.\n\nSigned."


async def test_a_group_that_went_on_without_its_seat_is_not_told_twice(front, model):
    board = group("boss", "a", join="any")
    speakers = {"me": human(), "board": board, "boss": human(), **models("a")}
    chat = Chat(await front(graph_of(speakers, transitions={"me": "board", "board": "me"})))
    model.will("One.", "Two.")
    assert [await chat(it) for it in "ab"] == ["One.", "Two."]


@BOTH_WAYS
async def test_a_seat_may_be_a_member_of_the_group_that_starts(front, model, stream):
    speakers = {"board": group("me", "a"), "me": human(), **models("a", "bot")}
    chat = Chat(await front(graph_of(speakers, transitions={"board": "bot", "bot": "board"})))
    model.will_as("a", "A1.", "A2.", "A3.")
    model.will_as("bot", "B1.", "B2.")
    answers = [await chat("x", assistant("y"), it, stream=stream) for it in "aabb"]
    assert answers == ["A1.\n\nB1."] * 2 + ["A2.\n\nB2."] * 2


async def test_usage_counts_each_member_once(front, model):
    speakers = {"me": human(), "board": group("a", "b"), **models("a", "b")}
    chat = Chat(await front(graph_of(speakers, transitions={"me": "board", "board": "me"})))
    model.will("A.", "B.")
    assert (await chat.create("Well?")).usage.total_tokens == 30


@pytest.mark.parametrize(("second", "answer"), [("a", "Hello."), ("b", "Hello.\n\nThree.")])
async def test_a_stream_that_joins_in_mid_reply_has_all_of_it(front, model, second, answer):
    chat = Chat(await front(graph_of({"me": human(when_busy="queue"), **models("bot")})))
    model.will(says("Hel", gate := Gate(), "lo."), "Three.")
    early = await chat.create("a", stream=True)
    while (await anext(early)).choices[0].delta.content != "Hel":
        pass
    late = await chat.create(second, stream=True)
    await anext(late)
    gate.open()
    assert "".join([it.choices[0].delta.content or "" async for it in late]) == answer


async def test_a_retry_is_known_after_its_seat_is_renamed(front, model):
    chat = Chat(server := await front())
    await server.engine.put_graph(yaml_of({"me": human(), **models("bot")}))
    model.will("One.", "Two.")
    await chat("a")
    await server.engine.put_graph(yaml_of({"guest": human(), **models("bot")}))
    await server.engine.migrate("c", {"me": "guest"})
    assert [await chat("a"), await chat("a", "b")] == ["One.", "Two."]


async def test_a_child_may_spell_the_seat_in_its_own_way(front, model, tmp_path):
    child = yaml_of({"clerk": {}, "Me": human()}, name="child")
    parent = yaml_of({"me": human(), "form": CHILD})
    chat = Chat(await front(family(tmp_path, child, parent)))
    model.will("Name?", "Age?", "Thanks.")
    asked = (await chat.create("Hi")).nextspeaker
    assert (asked["messages"][0]["text"], asked["waiting"][0]["speaker"]) == ("Name?", "me")
    assert sorted(await asyncio.gather(chat("Ada"), chat("Bo"))) == ["Age?", "Thanks."]


async def test_history_does_not_replace_the_graphs_task(front, model, tmp_path):
    child = yaml_of({"me": human(), "clerk": {}}, name="child")
    parent = yaml_of({"form": CHILD}, task="Take their address.")
    chat = Chat(server := await front(family(tmp_path, child, parent)))
    model.will("Street?")
    assert await chat({"role": "system", "content": "Be brief."}, "Hi") == "Street?"
    assert "Take their address." in model.prompt()
    assert await stored(server, "c/1") == [
        ("me", 0, "For context: Be brief."),
        ("me", 1, "Hi"),
        ("clerk", 2, "Street?"),
    ]


@pytest.mark.parametrize("is_in_child", [False, True])
async def test_history_has_the_seats_audience(front, model, tmp_path, is_in_child):
    speakers = {"me": human(audience=["a"]), **models("a", "b")}
    team = yaml_of(speakers, transitions={"me": "a", "a": "b", "b": "me"})
    chat = Chat(
        await front(family(tmp_path, team, yaml_of({"team": CHILD}) if is_in_child else team))
    )
    model.will("A.", "B.")
    await chat("The secret.", assistant("Yes?"), "Hi")
    assert ["secret" in model.prompt(n) for n in range(2)] == [True, False]


@pytest.mark.parametrize("start", ["me", "team", "board"])
async def test_a_reloaded_thread_leaves_out_supplied_history(front, model, tmp_path, start):
    chat = {"me": human(), "bot": {}}
    starts = {"me": chat, "team": {"team": CHILD}, "board": {"board": group("me", "bot"), **chat}}
    edges = {"transitions": {"board": "board"}} if start == "board" else {}
    server = await front(family(tmp_path, yaml_of(chat), yaml_of(starts[start], **edges)))
    model.otherwise = lambda body: "Hello."
    await Chat(server)("Before.", assistant("Yes?"), "Hi")
    async with aiohttp.ClientSession(server.url) as http:
        run = {"threadId": "c", "runId": "r", "messages": []}
        frames = await (await http.post("/ag-ui/test", json=run)).text()
    assert re.findall(r'"delta": ?"(.*?)"', frames) == ["Hi", "Hello."]


@BOTH_WAYS
async def test_posts_to_a_child_that_waits_for_another_are_stored_once(
    front, model, tmp_path, stream
):
    child = yaml_of(
        {"me": human(), "clerk": {}, "boss": human()},
        name="child",
        transitions={"me": "clerk", "clerk": "boss", "boss": "me"},
    )
    chat = Chat(server := await front(family(tmp_path, child, yaml_of({"form": CHILD}))))
    model.will("Asking.", "Again.")
    got = [await chat(it, stream=stream) for it in "abbccd"]
    await server.engine.post("c", "Yes.", speaker="boss")
    got.append(await chat("e", stream=stream))
    assert [it[2] for it in await stored(server, "c/1") if it[0] == "me"] == list("abcde")
    assert got == ["Asking.", *["Waiting for boss."] * 5, "Yes.\n\nAgain."]


async def test_an_empty_first_message_starts_no_child(front, model, tmp_path):
    child = yaml_of({"me": human(), "clerk": {}}, name="child")
    chat = Chat(server := await front(family(tmp_path, child, yaml_of({"form": CHILD}))))
    with pytest.raises(openai.BadRequestError):
        await chat(" ")
    assert await server.engine.list_conversations() == []


@with_each_store
@pytest.mark.parametrize("is_in_child", [False, True])
async def test_requests_that_arrive_together_each_get_their_own_turn(
    front, model, store, tmp_path, is_in_child
):
    graph = (
        family(tmp_path, yaml_of({"me": human(), "bot": {}}), yaml_of({"team": CHILD}))
        if is_in_child
        else CHAT
    )
    replicas = 2 if str(store).startswith("postgres") else 1
    chats = [Chat(await front(graph)) for _ in range(replicas)]
    model.will(*"12345678")
    asked = (chats[n % replicas](it, stream=n > 3) for n, it in enumerate("abcdefgh"))
    assert sorted(await asyncio.gather(*asked)) == list("12345678")


async def test_a_seat_that_rejects_is_a_409_and_a_stop_is_an_error_in_each_form(
    model, servers, tmp_path
):
    (tmp_path / "test.yaml").write_text(yaml_of({"me": human(when_busy="reject"), "bot": {}}))
    server = await servers.start("--graphs", "test.yaml", "--http", "127.0.0.1:0", "--grace", "0")
    chat = Chat(server)
    model.will(says(Gate()), says(gate := Gate()))
    chunks = await chat.create("a", stream=True)
    await until(lambda: model.requests)
    with pytest.raises(openai.ConflictError, match="has the floor"):
        await chat("b")
    whole = asyncio.create_task(Chat(server, "d")("a"))
    await gate.reached.wait()
    server.process.terminate()
    with pytest.raises(openai.APIError, match="has stopped"):
        await collect(chunks)
    with pytest.raises(openai.InternalServerError, match="503"):
        await whole


async def test_a_door_whose_extra_is_missing_says_so(model, servers, tmp_path, monkeypatch):
    for package in ("a2a", "ag_ui"):
        (tmp_path / f"{package}.py").write_text("raise ImportError")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    server = await servers.start("--graphs", EXAMPLES, "--http", "127.0.0.1:0")
    async with aiohttp.ClientSession(server.url) as http:
        for extra in ("a2a", "ag-ui"):
            response = await http.post(f"/{extra}/starter", json={})
            assert f"needs the `{extra}` extra" in (await response.json())["message"]
        assert (await http.get("/v1/models")).status == 200


async def test_what_follows_the_seats_timeout_opens_the_next_answer(front, model):
    chat = Chat(await front(graph_of({"me": human(timeout="1s"), **models("bot")})))
    model.will("One.", says(gate := Gate(), "Still there?"), "Two.")
    assert await chat("a") == "One."
    await gate.reached.wait()
    assert await chat("a") == "One."
    gate.open()
    assert await chat("b") == "Still there?\n\nTwo."


async def test_a_cancel_ends_a_stream_and_a_deletion_is_an_error_in_it(front, model):
    server = await front(CHAT)
    model.will(says("Hel", Gate()), says("Hel", Gate()))
    cancelled, deleted = [await Chat(server, it).create("a", stream=True) for it in "cd"]
    for chunks in (cancelled, deleted):
        while (await anext(chunks)).choices[0].delta.content != "Hel":
            pass
    await server.engine.cancel("c")
    assert (await collect(cancelled))[-1].nextspeaker["end_reason"] == "cancelled"
    assert await Chat(server)("a") == "Hel"
    await server.engine.delete("d")
    with pytest.raises(openai.APIError, match="'d'"):
        await collect(deleted)


async def test_a_fork_goes_on_with_only_the_new_message(front, model):
    server = await front(CHAT)
    model.will("One.", "Two.")
    await Chat(server)("a")
    fork = await server.engine.fork("c", after_seq=(await server.engine.get("c")).last_seq)
    assert await Chat(server, fork.id)("a", assistant("One."), "b") == "Two."
    assert [it[2] for it in await stored(server, fork.id)] == ["a", "One.", "b", "Two."]


@pytest.mark.parametrize("is_in_group", [False, True])
async def test_what_follows_an_approval_in_a_child_is_not_missed(
    front, model, tmp_path, is_in_group
):
    for example in EXAMPLES.glob("*.py"):
        shutil.copy(example, tmp_path)
    desk = (EXAMPLES / "support_desk.yaml").read_text()
    speakers = {"board": group("desk"), "desk": CHILD} if is_in_group else {"desk": CHILD}
    edges = {"transitions": {"board": "END"}} if is_in_group else {}
    chat = Chat(server := await front(family(tmp_path, desk, yaml_of(speakers, **edges))))
    model.will("billing", calls(REFUND), "Refunded. NEXT: customer", "Bye. NEXT: customer")
    if is_in_group:
        assert await chat("The task.") == ""
    assert await chat("Refund 77.") == "Waiting for approval from approver."
    await server.engine.decide_approval(
        "c", (await server.engine.get("c")).waiting.approval.id, True
    )
    await settle(server.engine)
    assert await chat("Thanks.") == "Refunded.\n\nBye."


async def test_a_member_that_repeats_an_older_request_gets_that_answer(front, model):
    speakers = {"board": group("me", "a"), "me": human(), **models("a", "bot")}
    chat = Chat(await front(graph_of(speakers, transitions={"board": "bot", "bot": "board"})))
    model.will_as("a", "A1.", "A2.", "A3.")
    model.will_as("bot", "B1.", "B2.")
    answers = [await chat(it, extra_headers={"Idempotency-Key": it}) for it in "aba"]
    assert answers == ["A1.\n\nB1.", "A2.\n\nB2.", "A1.\n\nB1."]
