"""What is written reaches its reader whole, or someone is told."""

import asyncio

import pytest

from nextspeaker import GraphError, Reply
from support.conversations import bodies, graph_of, human, models, outline, play, settle, shown
from support.processes import nextspeaker

DRAFT = "word " * 3000


@pytest.mark.parametrize("text", ["Open it with <think> and go on.", "a: <think>b</think> c"])
async def test_a_reply_from_code_loses_only_its_hint(engine, text):
    graph = graph_of({"a": lambda _: Reply(f"{text}\nNEXT: c"), "b": ["x"], "c": ["TERMINATE"]})
    events = await play(engine, graph)
    assert outline(events)[:2] == [f"a: {text}", "a -> c (hint)"]
    assert shown(events)[0] == text


async def test_double_braces_can_be_written_as_the_error_says(engine, model):
    with pytest.raises(GraphError, match=r"write {{literal\.name}}"):
        graph_of({"a": {"instructions": "Write {{name}}."}})
    model.will("Ok.")
    speaker = {"instructions": "Write {{literal.name}}, {{ literal.n }} and {{n}}."}
    await play(engine, graph_of({"a": speaker}, task="{{literal.history}}", variables={"n": 1}))
    assert "Write {{name}}, {{ n }} and 1." in model.prompt()
    assert "«{{history}}»" in model.prompt()


@pytest.mark.parametrize(
    ("between", "keys", "remedy"),
    [
        ("NEXT: reviewer", {}, "raise memory.max_tokens"),
        ("Over to you.", {}, "raise memory.max_tokens"),
        ("Over to you.", {"memory": "summary"}, "raise memory.max_tokens"),
        ("Over to you.", {"memory": "full", "model": {"context_tokens": 999}}, "context_tokens"),
    ],
)
async def test_a_draft_that_is_cut_for_its_reviewer_is_told_of(
    engine, model, store, caplog, between, keys, remedy
):
    model.otherwise = lambda body: "Fine."
    edges = {"writer": "editor", "editor": "reviewer"}
    graph = graph_of({"writer": [DRAFT], "editor": [between], "reviewer": keys}, transitions=edges)
    warning = bodies(await play(engine, graph), "message")[-1].warning
    assert warning.startswith("a message by 'writer' was cut for 'reviewer': it has 3,000 tokens")
    assert remedy in warning
    assert warning in caplog.text
    assert warning in (await nextspeaker("show", "c", "--store", store)).out


async def test_a_window_that_only_forgets_old_messages_warns_of_nothing(engine, model):
    model.otherwise = lambda body: "Fine."
    await play(engine, graph_of({"me": human(), **models("bot")}))
    for text in [DRAFT, *["word " * 300] * 9]:
        await engine.post("c", text)
        await settle(engine)
    warned = [bool(it.warning) for it in await engine.list_messages("c", speaker="bot")]
    assert warned == [True] + [False] * 9


async def test_a_function_that_outlasts_its_timeout_pauses_and_runs_again_on_resuming(engine):
    keys = []

    async def slow_at_first(turn):
        keys.append(turn.idempotency_key)
        return "Done." if keys[1:] else await asyncio.Event().wait()

    speaker = {"kind": "function", "call": slow_at_first, "timeout": "200ms"}
    paused = (await play(engine, graph_of({"a": speaker})))[-1].paused
    assert (paused.reason, "timeout of 0.2 s" in paused.detail) == ("speaker_failed", True)
    await engine.resume("c")
    assert outline(await settle(engine))[-2:] == ["a: Done.", "ended (completed)"]
    assert keys == [keys[0]] * 2
