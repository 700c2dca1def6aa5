"""Default settings on servers with quirks, and several providers at once."""

import asyncio
from datetime import timedelta

import pytest

from nextspeaker import Engine, RefusedError, Usage
from support import quirks
from support.conversations import (
    QUICK_RETRIES,
    bodies,
    graph_of,
    human,
    models,
    outline,
    play,
    settle,
    spoke,
    until,
)
from support.model_server import Gate, ModelServer, Refusal, calls, chunk, says


@pytest.fixture
async def other():
    async with ModelServer() as server:
        yield server


def with_other(server, **keys):
    return {"providers": {**QUICK_RETRIES["providers"], "other": {"base_url": server.url, **keys}}}


@pytest.mark.parametrize("quirk", [quirks.mistral, quirks.gemma_2], ids=lambda it: it.__name__)
async def test_strict_templates_take_self_edges_and_empty_turns(engine, model, quirk):
    model.quirks.append(quirk)
    model.will("One. NEXT: a", "NEXT: a", "Two. NEXT: b", "Three.", "Four.", "TERMINATE")
    graph = graph_of(models(*"abc"), transitions={"a": ["a", "b"], "b": "c", "c": "a"})
    events = await play(engine, graph)
    assert (spoke(events), events[-1].ended.reason) == (list("aaabca"), "terminated")
    assert len(model.requests) == 6 + (quirk is quirks.gemma_2)
    assert "b: «Three.»\n\nc: «Four.»" in model.requests[-1]["messages"][-1]["content"]
    assert "Your name is a." in model.requests[-1]["messages"][0]["content"]


async def test_the_system_role_can_be_switched_off(engine, model):
    model.will("Ok.")
    await play(engine, graph_of(models("a"), model={"system_role": False}))
    assert [message["role"] for message in model.requests[0]["messages"]] == ["user"]


@pytest.mark.parametrize("refuses", [False, True], ids=["ollama", "openai"])
async def test_the_output_limit_goes_by_the_name_that_the_server_obeys(engine, model, refuses):
    model.quirks += [quirks.openai_reasoning_model] * refuses
    model.will("One.", "TERMINATE")
    await play(engine, graph_of(models("a", "b"), model={"max_output_tokens": 10}))
    key = "max_completion_tokens" if refuses else "max_tokens"
    assert [body.get(key) for body in model.requests] == [None] * refuses + [10, 10]


async def test_empty_chunks_comments_and_running_totals(engine, model):
    def counted(text, so_far):
        return {**chunk(content=text), "usage": {"prompt_tokens": 7, "completion_tokens": so_far}}

    details = {"prompt_tokens_details": {"cached_tokens": 3}}
    last = {"choices": [], "usage": {"prompt_tokens": 7, "completion_tokens": 2, **details}}
    no_delta = {"choices": [{"index": 0, "content_filter_results": {}}]}
    parts = [{"choices": []}, b": keep-alive\n\n", counted("He", 1), no_delta, counted("llo", 2)]
    model.will([*parts, chunk("stop"), last])
    (message,) = bodies(await play(engine, graph_of(models("a"))), "message")
    assert message.text == "Hello"
    assert message.usage == Usage(input_tokens=7, output_tokens=2, cached_tokens=3, model_calls=1)


async def test_missing_usage_is_estimated_and_marked(engine, model):
    model.quirks.append(quirks.no_stream_options)
    model.will(["one two three", chunk("stop")])
    usage = (await play(engine, graph_of(models("a"))))[-1].ended.usage
    assert (usage.estimated, usage.output_tokens, usage.model_calls) == (True, 3, 2)
    assert usage.input_tokens == pytest.approx(quirks.prompt_tokens(model.requests[-1]), abs=10)


async def test_provider_fields_return_only_to_the_back_end_that_made_them(model, other, store):
    model.quirks.append(quirks.deepseek)
    other.quirks += [quirks.groq, quirks.mistral]
    thought = [chunk(reasoning_content="Let me "), chunk(reasoning_content="look.")]
    model.will([*thought, *calls(("t", {}))], "Found.", *[Refusal(503)] * 3)
    other.will("Again.")
    bot = {"tools": "t", "model": {"fallback": {"provider": "other"}}}
    graph = graph_of({"bot": bot, "me": human()}, tools={"t": lambda: "x"})
    async with Engine(store, config=with_other(other)) as engine:
        await play(engine, graph)
    async with Engine(store, graphs=[graph], config=with_other(other)) as engine:
        assert (await engine.ask(graph, "More.", conversation_id="c")).text == "Again."
    assert all(
        body["messages"][2]["reasoning_content"] == "Let me look." for body in model.requests[1:]
    )
    (body,) = other.requests
    assert [it["role"] for it in body["messages"]][2:] == ["assistant", "tool", "assistant", "user"]


async def test_a_server_may_refuse_its_own_field(engine, model):
    model.quirks.append(quirks.groq)
    model.will([chunk(reasoning_content="Hm."), *calls(("t", {}))], "Found.")
    graph = graph_of({"a": {"tools": "t"}}, tools={"t": lambda: "x"})
    assert (await engine.ask(graph, "Go")).text == "Found."


async def long_history(engine, **keys):
    bot = {"instructions": "Be kind.", "memory": "full", **keys}
    await play(engine, graph_of({"me": human(), "bot": bot}), task="Count.")
    for n in range(50):
        await engine.post("c", f"Number {n}. " + "word " * 100, keep_floor=n < 49)
    return await settle(engine)


async def test_a_stated_context_is_kept_to(engine, model):
    model.will("Ok.")
    await long_history(engine, model={"context_tokens": 512})
    assert quirks.prompt_tokens(model.requests[0]) <= 512
    assert all(
        words in model.prompt(0) for words in ("Be kind.", "Count.", "- NEXT: me", "Number 49.")
    )


@pytest.mark.parametrize("server", quirks.OVERFLOWS)
async def test_an_overflow_shrinks_the_window_and_is_remembered(engine, model, server):
    model.quirks.append(quirks.context_of_512(server))
    model.will("Ok.", "Again.")
    assert outline(await long_history(engine))[-3] == "bot: Ok."
    assert all(words in model.prompt() for words in ("Be kind.", "Count.", "Number 49."))
    made = len(model.requests)
    await engine.post("c", "More.")
    await settle(engine)
    assert (made <= 5, len(model.requests)) == (True, made + 1)


async def test_a_large_tool_result_is_shortened_to_fit(engine, model):
    model.quirks.append(quirks.context_of_512("llama.cpp"))
    model.will(calls(("t", {})), "Read it.")
    graph = graph_of({"a": {"tools": "t"}}, tools={"t": lambda: "word " * 5000})
    assert (await engine.ask(graph, "Go")).text == "Read it."
    assert "[… shortened …]" in model.prompt()


async def test_a_task_that_can_never_fit_pauses_with_the_cause(engine, model):
    model.quirks.append(quirks.context_of_512("vllm"))
    paused = (await play(engine, graph_of(models("a")), task="word " * 1000))[-1].paused
    assert (paused.reason, len(model.requests)) == ("speaker_failed", 1)
    assert "maximum context length is 512" in paused.detail


async def test_a_server_that_cuts_silently_is_warned_about(engine, model, caplog):
    model.will("Ok.")  # it reports 10 tokens
    await long_history(engine)
    assert "the server may be cutting prompts" in caplog.text


async def test_a_fallback_stands_in_with_its_own_key(model, other, store, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "first-key")
    monkeypatch.setenv("OTHER_KEY", "second-key")
    model.otherwise = lambda body: Refusal(500)
    other.will("hm</think>One.", "hm</think>TERMINATE")
    fallback = {"provider": "other", "name": "spare", "starts_in_reasoning": True}
    graph = graph_of(models("a", "b"), model={"temperature": 0.5, "fallback": fallback})
    async with Engine(store, config=with_other(other, api_key_env="OTHER_KEY")) as engine:
        events = await play(engine, graph)
    assert (events[-1].ended.usage.model_calls, len(model.requests)) == (5, 3)
    assert {(body["model"], body["temperature"]) for body in other.requests} == {("spare", 0.5)}
    assert {headers["authorization"] for headers in other.headers} == {"Bearer second-key"}
    assert "hm" not in str(bodies(events, "delta"))


@pytest.mark.parametrize(
    ("variable", "value", "header"),
    [
        ("OPENAI_ORG_ID", "ours", "openai-organization"),
        ("OPENAI_PROJECT_ID", "ours", "openai-project"),
        ("OPENAI_CUSTOM_HEADERS", "X-Gateway-Key: ours", "x-gateway-key"),
        ("OPENAI_CUSTOM_HEADERS", "authorization: ours", "authorization"),
    ],
)
async def test_the_environments_headers_reach_only_the_default_provider(
    model, other, store, monkeypatch, variable, value, header
):
    monkeypatch.setenv(variable, value)
    model.will("One.")
    other.will("TERMINATE")
    graph = graph_of({"a": {}, "b": {"model": {"provider": "other"}}})
    async with Engine(store, config=with_other(other)) as engine:
        await play(engine, graph)
    assert model.headers[0][header] == "ours"
    assert "ours" not in str(other.headers[0])


async def test_a_provider_takes_only_so_many_calls_at_once(model, other, store):
    gate = Gate()
    other.otherwise = lambda body: says(gate, "Ok.")
    model.will("Free.")
    async with Engine(store, config=with_other(other, max_concurrent=2)) as engine:
        limited = graph_of(models("a"), model={"provider": "other"})
        answers = asyncio.gather(*(engine.ask(limited, "Go") for _ in range(5)))
        await until(lambda: len(other.requests) >= 2)
        await engine.ask(graph_of(models("a")), "Go")
        assert len(other.requests) == 2
        gate.open()
        assert len(await answers) == 5


async def test_a_long_retry_after_is_stored_and_not_slept_through(engine, model):
    model.will(Refusal(429, headers={"retry-after": "600"}))
    last = (await play(engine, graph_of(models("a"))))[-1]
    assert len(model.requests) == 1
    assert (
        last.time + timedelta(minutes=5)
        < last.paused.retry_time
        <= last.time + timedelta(minutes=10)
    )


async def test_an_unknown_provider_is_refused_by_name(engine):
    with pytest.raises(RefusedError, match="unknown provider 'defualt'; did you mean 'default'"):
        await engine.create(graph_of(models("a"), model={"fallback": {"provider": "defualt"}}))


async def test_one_bulky_request_does_not_shorten_everyone_elses(engine, model):
    model.will(Refusal(413), "Ok.", "Ok.")
    await long_history(engine)
    await engine.post("c", "More.")
    await settle(engine)
    assert ["Number 0." in model.prompt(n) for n in range(3)] == [True, False, True]
