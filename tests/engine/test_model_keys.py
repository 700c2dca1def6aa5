"""`stop`, `tool_choice` and `extra_body`."""

import pytest

from nextspeaker import GraphError
from support.conversations import graph_of, models, play, yaml_of
from support.model_server import Refusal, calls


async def test_stop_and_extra_body_are_sent_but_stop_only_for_a_speakers_own_reply(engine, model):
    model.will("So.", "c")
    keys = {"stop": "END.", "temperature": 0, "extra_body": {"top_k": 5, "temperature": 1}}
    speakers = {"a": {}, "b": ["x"], "c": ["y"]}
    await play(engine, graph_of(speakers, transitions={"a": ["b", "c"]}, model=keys))
    sent = [(body.get("stop"), body["top_k"], body["temperature"]) for body in model.requests]
    assert sent == [(["END."], 5, 0), (None, 5, 0)]


async def test_a_fallback_takes_over_stop_but_not_extra_body(engine, model):
    model.will(Refusal(401), "So.")
    keys = {"stop": ["x"], "extra_body": {"top_k": 5}, "fallback": "spare"}
    await play(engine, graph_of(models("a"), model=keys))
    assert (model.requests[1]["stop"], "top_k" in model.requests[1]) == (["x"], False)


NAMED = {"type": "function", "function": {"name": "t"}}


@pytest.mark.parametrize(
    ("written", "sent"), [("required", "required"), ("t", NAMED), (NAMED, NAMED)]
)
async def test_a_tool_is_forced_once_a_turn_and_only_on_who_has_it(engine, model, written, sent):
    model.will(calls(("t", {})), "Found.", "TERMINATE")
    speakers = {"a": {"tools": "t"}, "b": {}}
    await play(engine, graph_of(speakers, tools={"t": lambda: "x"}, model={"tool_choice": written}))
    assert [body.get("tool_choice") for body in model.requests] == [sent, None, None]


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"tool_choice": "requird"}, "did you mean 'required'"),
        ({"extra_body": {"messages": []}}, "cannot set 'messages'"),
        ({"fallback": {"extra_body": {"stream": False}}}, "cannot set 'stream'"),
    ],
)
def test_keys_that_cannot_work_do_not_load(keys, words):
    with pytest.raises(GraphError, match=words):
        graph_of({"a": {"model": keys}})


@pytest.mark.parametrize(
    "extra",
    [
        {"model": "dear"},
        {"models": ["dear"]},
        {"max_completion_tokens": 10**6},
        {"options": {"num_predict": -1}},
        {"chat_template": "x"},
        {"chat_template_kwargs": {"chat_template": "x"}},
        {"reasoning": {"max_tokens": 10**6}},
    ],
)
async def test_a_graph_that_is_sent_cannot_replace_the_model_or_a_limit(engine, extra):
    for keys in ({"extra_body": extra}, {"fallback": {"extra_body": extra}}):
        with pytest.raises(GraphError, match="cannot set"):
            await engine.put_graph(yaml_of({"a": {"model": keys}}))


async def test_a_graph_that_is_sent_may_tune_its_replies(engine, model):
    extra = {"top_k": 5, "chat_template_kwargs": {"enable_thinking": False}}
    await engine.put_graph(yaml_of(models("a"), model={"extra_body": extra}))
    model.will("So.")
    await engine.ask("test", "Go")
    assert model.requests[0].items() >= extra.items()
