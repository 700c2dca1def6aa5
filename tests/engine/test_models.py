"""Model speakers, against a server that misbehaves as real ones do."""

import pytest

from nextspeaker import Engine, RefusedError, Usage
from support.conversations import (
    QUICK_RETRIES,
    bodies,
    first,
    graph_of,
    models,
    outline,
    play,
    settle,
    shown,
    spoke,
)
from support.model_server import CUT, Gate, Refusal, chunk, says

ALONE = models("a")


async def test_a_legal_hint_costs_one_call_a_turn(engine, model):
    model.will("Hello. NEXT: 审稿人", "你好。NEXT：night_nurse", "Bye.\nTERMINATE")
    graph = graph_of(models("Night Nurse", "审稿人", "other"))
    events = await play(engine, graph, task="Greet.")
    assert spoke(events) == ["Night Nurse", "审稿人", "Night Nurse"]
    assert events[-1].ended.usage == Usage(input_tokens=30, output_tokens=15, model_calls=3)
    assert model.requests[-1]["messages"][3:] == [  # after one example
        {"role": "user", "content": "The task: «Greet.»"},
        {"role": "assistant", "content": "Hello.\nNEXT: 审稿人"},
        {"role": "user", "content": "审稿人: «你好。»\n\nNEXT can be 审稿人 or other."},
    ]


async def test_a_model_is_told_whom_it_may_name(engine, model):
    model.will("TERMINATE")
    speakers = {"a": {"instructions": "Count {{WHAT}}."}, "b": {"description": "Adds"}, "far": {}}
    graph = graph_of(speakers, transitions={"a": "b"}, variables={"what": "sheep"})
    await play(engine, graph, variables={"what": "{{what}} goats"})
    assert "Count {{what}} goats." in model.prompt()
    assert "- Adds -> NEXT: b" in model.prompt()
    assert "far" not in model.prompt()


async def test_one_open_edge_needs_no_selection(engine, model):
    model.will("Draft.", "Fine.")
    graph = graph_of(
        models("writer", "checker"), transitions={"writer": "checker", "checker": "END"}
    )
    assert spoke(await play(engine, graph)) == ["writer", "checker"]
    assert len(model.requests) == 2


async def test_deltas_come_before_the_reply_ends_and_show_no_marker(engine, model):
    gate = Gate()
    model.will(says("<think>hm</think>Thanks.\n**NE", gate, "XT: bill", "ing**"), "Paid.")
    graph = graph_of(models("a", "sales", "billing"), transitions={"a": ["sales", "billing"]})
    events = []
    async for event in engine.run(graph):
        events.append(event)
        if event.delta:
            gate.open()
    assert shown(events) == ["Thanks.", "Paid."]
    assert bodies(events, "message")[0].raw == "<think>hm</think>Thanks.\n**NEXT: billing**"
    assert spoke(events) == ["a", "billing"]
    assert "hm" not in model.prompt()


async def test_a_lone_closing_think_tag_voids_what_was_shown(engine, model):
    gate = Gate()
    model.will(says("Perhaps ", gate, "NEXT: b</think>Answer"))
    events = []
    async for event in engine.run(graph_of(ALONE)):
        events.append(event)
        if event.delta:
            gate.open()
    assert [(it.attempt, it.text) for it in bodies(events, "delta")] == [
        (1, "Perhaps"),
        (2, "Answer"),
    ]
    assert outline(events) == ["a: Answer", "ended (completed)"]


@pytest.mark.parametrize(
    "answer", ['{"next": "c"}', '```json\n{"next":"C"}\n```', "c", "<think>b</think>NEXT: c"]
)
async def test_select_asks_a_model(engine, model, answer):
    model.will("So.", answer, "Done.")
    events = await play(engine, graph_of(models(*"abc"), transitions={"a": ["b", "c"]}))
    assert outline(events)[1] == "a -> c (select)"
    assert bodies(events, "handoff")[0].usage.model_calls == 1
    schema = model.requests[1]["response_format"]["json_schema"]["schema"]
    assert schema["properties"]["next"]["enum"] == ["b", "c"]


async def test_a_model_that_always_names_a_stranger_is_asked_a_few_times(engine, model):
    model.otherwise = lambda body: "NEXT: z"
    graph = graph_of(
        {"a": {}, "b": ["x"], "c": ["y"]},
        transitions={"a": ["b", "c"]},
        routing={"on_illegal": ["select", {"fallback": "c"}]},
    )
    events = await play(engine, graph)
    assert outline(events)[1:4] == [
        "a -x z (unknown_speaker)",
        "selection_failed",
        "a -> c (fallback)",
    ]
    assert len(model.requests) == events[-1].ended.usage.model_calls == 4
    assert all("one of: b, c" in body["messages"][-1]["content"] for body in model.requests[1:])


@pytest.mark.parametrize(
    "failure",
    [
        ["Over to NEXT: b1", CUT],
        ["Over to NEXT: b1"],
        ["Over to ", {"error": {"message": "overloaded"}}],
        ["Over to ", b"data: <html>\n\n"],
        says(),
        Refusal(500),
        Refusal(429, headers={"retry-after": "0"}),
    ],
    ids=["cut", "no finish", "error in stream", "not json", "empty", "500", "429"],
)
async def test_a_failed_call_is_made_again_and_routes_nothing(engine, model, failure):
    model.will(failure, "Again. NEXT: b10")
    graph = graph_of({"a": {}, "b1": ["x"], "b10": ["y"]}, transitions={"a": ["b1", "b10"]})
    events = await play(engine, graph)
    assert outline(events)[:2] == ["a: Again.", "a -> b10 (hint)"]
    assert shown(events)[0] == "Again."
    assert events[-1].ended.usage.model_calls == 2


async def test_a_reply_stopped_by_its_token_limit_is_kept_but_has_no_hint(engine, model):
    model.will(says("Over. NEXT: b1", finish="length"))
    graph = graph_of({"a": {}, "b1": ["x"], "b10": ["y"]}, routing={"on_missing": "stop"})
    events = await play(engine, graph)
    assert outline(events) == ["a: Over.", "ended (no_handoff)"]
    assert bodies(events, "message")[0].truncated


async def test_a_model_with_nothing_to_say_pauses_and_can_be_resumed(engine, model):
    model.will("", " ", [chunk("stop", content=None)], "At last.")
    events = await play(engine, graph_of(ALONE))
    assert outline(events) == ["paused (speaker_failed)"]
    assert len(model.requests) == 3
    await engine.resume("c")
    assert outline(await settle(engine))[1:] == ["resumed", "a: At last.", "ended (completed)"]


async def test_a_server_resumes_after_an_outage_by_itself(model, store):
    model.will(*[Refusal(503)] * 3, "Back.")
    async with Engine(store, config=QUICK_RETRIES, recover=True) as engine:
        await engine.create(graph_of(ALONE), conversation_id="c")
        assert outline(await settle(engine, follow=True)) == [
            "paused (provider_unavailable)",
            "resumed",
            "a: Back.",
            "ended (completed)",
        ]


async def test_a_refused_key_is_not_retried_or_stored(model, store, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-secret")
    model.will(Refusal(401, "Wrong key: sk-secret"))
    async with Engine(store) as engine:
        paused = await first(engine.run(graph_of(ALONE)), "paused")
    assert paused.detail.endswith("HTTP 401: Wrong key: [key]")
    assert [headers["authorization"] for headers in model.headers] == ["Bearer sk-secret"]


async def test_a_missing_key_is_refused_before_anything_is_stored(model, store):
    config = {"providers": {"default": {"api_key_env": "NO_SUCH_KEY"}}}
    async with Engine(store, config=config) as engine:
        with pytest.raises(RefusedError, match="set NO_SUCH_KEY"):
            await engine.create(graph_of(ALONE))
        assert await engine.list_conversations() == []


async def test_a_reply_with_no_end_is_cut_at_the_limit(model, store):
    model.will(["é" * 30] * 10 + [Gate()])
    async with Engine(store, config={"input_limits": {"message_bytes": 101}}) as engine:
        message = await first(engine.run(graph_of(ALONE)), "message")
    assert (message.text, message.truncated) == ("é" * 50, True)


async def test_broken_unicode_and_nul_lose_nothing(engine, model):
    invalid = b'data: {"choices": [{"delta": {"content": " \xff."}}]}\n\n'
    model.will(says("a\0b \ud83d", "\ude00 \ud800", invalid))
    await play(engine, graph_of(ALONE))
    assert (await engine.list_messages("c"))[0].text == "a\0b 😀 � �."
