"""How a model server's answers are sorted, and what is learnt from its refusals."""

import pytest

from nextspeaker import Engine
from nextspeaker.providers import provider
from support import quirks
from support.conversations import QUICK_RETRIES, bodies, graph_of, human, models, outline, play
from support.model_server import Refusal, calls, chunk, says

ALONE = models("a")
FORK = {"speakers": models("a", "b", "c"), "transitions": {"a": ["b", "c"]}}


@pytest.mark.parametrize("reason", ["stop", "STOP", "eos", "end_turn", "stop_sequence"])
async def test_a_reason_that_means_finished(engine, model, reason):
    model.will(says("Send 10", finish=reason))
    assert not (await engine.ask(graph_of(ALONE), "Go")).truncated


@pytest.mark.parametrize(
    "reason", ["model_context_window_exceeded", "sensitive", "content_filter: SAFETY", "never_seen"]
)
async def test_a_cut_is_truncated_and_routes_nothing(engine, model, reason):
    model.will(says("Send 10 NEXT: c", finish=reason))
    events = await play(engine, graph_of(**FORK, routing={"on_missing": "stop"}))
    assert outline(events) == ["a: Send 10", "ended (no_handoff)"]
    assert bodies(events, "message")[0].truncated


@pytest.mark.parametrize("reason", ["abort", "insufficient_system_resource", "ERROR"])
async def test_a_break_is_tried_again(engine, model, reason):
    model.will(says("Send 10", finish=reason), "Send 100.")
    assert (await engine.ask(graph_of(ALONE), "Go")).text == "Send 100."


@pytest.mark.parametrize("text", ["", "<think>Let me see"])
@pytest.mark.parametrize(
    ("reason", "advice"),
    [("length", "model.max_output_tokens"), ("content_filter", "instructions")],
)
async def test_a_cut_before_any_word_pauses_at_once_with_the_key_to_change(
    engine, model, text, reason, advice
):
    model.otherwise = lambda body: says(text, finish=reason)
    paused = (await play(engine, graph_of(ALONE)))[-1].paused
    assert (paused.reason, paused.usage.model_calls) == ("speaker_failed", 1)
    assert f"finish reason: {reason}" in paused.detail
    assert advice in paused.detail


@pytest.mark.parametrize(
    ("answer", "decided"),
    [
        ("I think c should speak next.", "c (select)"),
        ("a has spoken, so **C** is next", "c (select)"),
        ("It is for the QA lead.", "QA lead (select)"),
        ("c, since b has nothing to add", "c (select)"),
        ("Either b or c.", "b (round_robin)"),
        ("Certainly not c.", "b (round_robin)"),
        ("We cannot go to c yet.", "b (round_robin)"),
        ("They want c, but there is no receipt.", "b (round_robin)"),
        ("I think c should speak, since we haven't heard from them.", "c (select)"),
        ("I cannot decide.", "b (round_robin)"),
    ],
)
async def test_select_takes_the_only_candidate_that_is_named(engine, model, answer, decided):
    model.otherwise = lambda body: answer
    others = {name: ["x"] for name in ("b", "c", "QA", "QA lead")}
    graph = graph_of({"a": ["So."], **others}, transitions={"a": list(others)}, model="mock")
    assert f"a -> {decided}" in outline(await play(engine, graph))


PER_MINUTE = "on tokens per min (TPM): Limit 600, "


@pytest.mark.parametrize(
    "failure",
    [
        *([{"error": error}] for error in quirks.OVERFLOWS.values()),
        [{"error": "Context size has been exceeded."}],
        Refusal(429, f"Request too large for m {PER_MINUTE}Requested 5000."),
    ],
)
async def test_a_prompt_that_is_too_large_shrinks_however_that_is_said(engine, model, failure):
    model.otherwise = lambda body: failure if quirks.prompt_tokens(body) > 600 else "Ok."
    graph = graph_of({"me": human(), "bot": {}})
    assert (await engine.ask(graph, "word " * 1500)).text == "Ok."
    assert len(model.requests) <= 3


async def test_an_ordinary_rate_limit_shrinks_nothing(engine, model):
    model.will(Refusal(429, f"Rate limit reached {PER_MINUTE}Used 590, Requested 50."), "Ok.")
    await engine.ask(graph_of({"me": human(), "bot": {}}), "word " * 1500)
    assert model.prompt(0) == model.prompt(1)


async def test_no_credit_goes_to_the_fallback_and_then_says_to_look_at_the_bill(engine, model):
    model.otherwise = lambda body: Refusal(429, {"code": "insufficient_quota", "message": "No."})
    paused = (await play(engine, graph_of(ALONE, model={"fallback": "spare"})))[-1].paused
    assert [body["model"] for body in model.requests] == ["mock", "spare"]
    assert (paused.reason, "bill" in paused.detail) == ("provider_unavailable", True)


@pytest.mark.parametrize(
    ("error", "reason", "tries"),
    [
        ({"code": 400}, "speaker_failed", 1),
        ({"code": "404"}, "speaker_failed", 1),
        ({"type": "invalid_request_error"}, "speaker_failed", 1),
        ({"code": 401}, "provider_unavailable", 1),
        ({"code": 503}, "provider_unavailable", 3),
    ],
)
async def test_an_error_in_a_stream_is_sorted_by_its_code(engine, model, error, reason, tries):
    model.otherwise = lambda body: [{"error": {"message": "No.", **error}}]
    assert (await play(engine, graph_of(ALONE)))[-1].paused.reason == reason
    assert len(model.requests) == tries


async def test_too_many_tools_is_a_pause_that_says_what_to_do(engine, model):
    model.will(Refusal(400, "Invalid 'tools': array too long. Expected at most 128, but got 129."))
    tools = {f"t{n}": lambda: "x" for n in range(129)}
    paused = (await play(engine, graph_of({"a": {"tools": list(tools)}}, tools=tools)))[-1].paused
    assert "give the speaker fewer tools" in paused.detail


async def schemas_sent(engine, model, *refusals):
    """In two selections, the first of which meets these refusals."""
    model.will(*refusals, "c", "c")
    graph = graph_of({name: ["x"] for name in "abc"}, transitions={"a": ["b", "c"]}, model="mock")
    for _ in range(2):
        await engine.ask(graph, "Go")
    return ["response_format" in body for body in model.requests]


UNSUPPORTED = "'response_format' of type 'json_schema' is not supported with this model."


@pytest.mark.parametrize(
    ("refusals", "sent"),
    [
        ([Refusal(500, "schema registry is down")], [True, True, True]),
        ([Refusal(500, "cannot convert the schema")] * 2, [True, True, False, True]),
        (
            [Refusal(400, "Invalid schema for response_format: x is not allowed")],
            [True, False, True],
        ),
        ([Refusal(500, "Unknown error in json_schema compiler: worker unavailable")], [True] * 3),
        ([Refusal(400, UNSUPPORTED)], [True, False, False]),
    ],
)
async def test_only_a_clear_refusal_is_remembered(engine, model, refusals, sent):
    assert await schemas_sent(engine, model, *refusals) == sent


async def test_what_was_learnt_expires(engine, model, monkeypatch):
    monkeypatch.setattr(provider, "_LESSON_SECONDS", 0, raising=False)
    assert await schemas_sent(engine, model, Refusal(400, UNSUPPORTED)) == [True, False, True]


async def test_reasoning_is_switched_off_only_where_tools_need_that(engine, model):
    model.quirks.append(quirks.no_reasoning_with_tools)
    model.will("One.", "Two.")
    speakers = {"a": {"tools": "t"}, "b": {}}
    keys = {"model": {"reasoning_effort": "high"}, "transitions": {"a": "b"}}
    await play(engine, graph_of(speakers, tools={"t": lambda: "x"}, **keys))
    assert [body["reasoning_effort"] for body in model.requests] == ["high", "none", "high"]


async def test_sampling_keys_that_a_model_refuses_are_left_out(engine, model, caplog):
    model.quirks.append(quirks.fixed_sampling)
    model.will("One.", "TERMINATE")
    graph = graph_of(models("a", "b"), model={"temperature": 0.2, "seed": 1, "top_p": 0.5})
    assert (await play(engine, graph))[-1].ended
    kept = [[key for key in ("temperature", "seed", "top_p") if key in it] for it in model.requests]
    assert kept[2:] == [["top_p"]] * 2
    assert "temperature" in caplog.text


@pytest.mark.parametrize(
    "words",
    [
        "Invalid 'temperature': decimal above maximum value.",
        "Unsupported value: top_k. Supported parameters are temperature, seed",
    ],
)
async def test_a_refusal_that_only_mentions_a_key_is_the_authors_to_mend(engine, model, words):
    model.will(Refusal(400, words), "So.")
    assert (await play(engine, graph_of(ALONE, model={"temperature": 9})))[-1].paused


async def test_a_fallback_to_gemini_in_mid_turn_marks_the_calls_that_it_did_not_sign(engine, model):
    model.quirks.append(lambda body: quirks.gemini_3(body) if body["model"] == "gemini" else None)
    model.will(calls(("t", {})), Refusal(401), "Done.")
    graph = graph_of({"a": {"tools": "t"}}, tools={"t": lambda: "x"}, model={"fallback": "gemini"})
    assert (await engine.ask(graph, "Go")).text == "Done."


THOUGHT = "Let me see. " * 20


@pytest.mark.parametrize("has_tools", [False, True])
@pytest.mark.parametrize(
    "thought", [[chunk(reasoning_content=THOUGHT)] * 9, ["<think>", *[THOUGHT] * 9, "</think>"]]
)
async def test_a_long_thought_does_not_cut_a_short_answer(model, store, thought, has_tools):
    model.will(says(*thought, "It is 40."), says(*thought, "é" * 40, "é" * 40))
    graph = graph_of({"a": {"tools": ["t"] * has_tools}}, tools={"t": lambda: "x"})
    async with Engine(store, config={"input_limits": {"message_bytes": 100}}) as engine:
        answers = [await engine.ask(graph, "Go") for _ in range(2)]
    assert [(it.text, it.truncated) for it in answers] == [("It is 40.", False), ("é" * 50, True)]


async def test_a_thought_with_no_end_is_stopped(model, store):
    model.will([chunk(reasoning_content="x " * 2**16)] * 9)
    config = {**QUICK_RETRIES, "input_limits": {"message_bytes": 100}}
    async with Engine(store, config=config) as engine:
        assert "message_bytes" in (await play(engine, graph_of(ALONE)))[-1].paused.detail


@pytest.mark.parametrize(("completion", "total"), [(5, 115), (105, 115), (105, None)])
async def test_reasoning_tokens_are_counted_once(engine, model, completion, total):
    usage = {"prompt_tokens": 10, "completion_tokens": completion, "total_tokens": total}
    details = {"completion_tokens_details": {"reasoning_tokens": 100}}
    model.will(["Ok.", chunk("stop"), {"usage": usage | details}])
    assert (await engine.ask(graph_of(ALONE), "Go")).usage.output_tokens == 105
