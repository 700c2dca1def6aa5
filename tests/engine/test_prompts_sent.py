"""GetPrompt gives, byte for byte, what the model's server received."""

import json

import pytest

from nextspeaker import Attachment, Engine, InvalidInputError, NotFoundError
from support import quirks
from support.conversations import QUICK_RETRIES, graph_of, human, models, play, settle
from support.group_graphs import group
from support.model_server import Gate, Refusal, calls, says
from support.stores import on_both_stores

pytestmark = on_both_stores

CHAT = graph_of({"me": human(), "bot": {"instructions": "Help."}})


def look_up(number: int) -> str:
    """Finds an order."""
    return f"Order {number} is on its way."


async def all_prompts(engine, conversation_id="c"):
    turns = (await engine.get(conversation_id)).turns
    return [await engine.get_prompt(conversation_id, turn) for turn in range(1, turns + 1)]


async def assert_rebuilt(engine, received):
    prompts = await all_prompts(engine)
    assert [json.loads(text) for it in prompts for text in it.requests] == received
    assert [it.exact for it in prompts] == [True] * len(prompts)
    return [details for it in prompts for details in it.details]


async def test_each_turn_has_its_own_request_and_a_persons_has_none(engine, model):
    model.will("One.", "Two.")
    for text in ("Hi «you»", "Again 🙂"):
        await engine.ask(CHAT, text, conversation_id="c")
    await assert_rebuilt(engine, model.requests)
    prompts = await all_prompts(engine)
    assert [len(it.requests) for it in prompts] == [0, 1, 0, 1]
    assert len(prompts[3].requests[0].encode()) == int(model.headers[1]["content-length"])


async def test_the_log_holds_no_copy_of_a_prompt(engine, model):
    model.will("One.")
    await engine.ask(CHAT, "Hi", conversation_id="c")
    assert len((await engine.list_messages("c"))[-1].sent) < 40


async def test_tool_rounds_and_a_rejected_reply_are_all_requests_of_the_turn(engine, model):
    bot = {"tools": [look_up], "output": {"text": "string", "late": "boolean"}}
    model.will(calls(("look_up", {"number": 7})), "Prose.", '{"text": "Soon.", "late": false}')
    await engine.ask(graph_of({"me": human(), "bot": bot}), "Where?", conversation_id="c")
    details = await assert_rebuilt(engine, model.requests)
    assert [it.purpose for it in details] == ["reply"] * 3


async def test_a_selection_and_its_corrections_belong_to_the_turn_that_they_route(engine, model):
    graph = graph_of(
        {"a": {}, "b": ["B."], "c": ["C."]},
        transitions={"a": ["b", "c"], "b": ["END"], "c": ["END"]},
    )
    model.will("No hint.", "Nobody at all.", '{"next": "c"}')
    await play(engine, graph)
    await assert_rebuilt(engine, model.requests)
    details = (await engine.get_prompt("c", 1)).details
    assert [it.purpose for it in details] == ["reply", "select", "select"]


@pytest.mark.parametrize("kind", ["summary", "token_buffer"])
async def test_it_says_what_the_window_left_out(engine, model, kind):
    graph = graph_of({"me": human(), "bot": {"memory": {"kind": kind, "max_tokens": 128}}})
    model.otherwise = lambda body: "Noted, " * 10
    for number in range(8):
        await engine.ask(graph, f"Fact {number}. " * 6, conversation_id="c")
    details = await assert_rebuilt(engine, model.requests)
    assert ("summary" in [it.purpose for it in details]) == (kind == "summary")
    last = details[-1]
    assert (details[0].shown, details[0].left_out) == (1, 0)
    replies = [it for it in model.requests[-1]["messages"] if it["role"] == "assistant"]
    assert last.shown == model.prompt().count("me: «") + len(replies)
    assert last.shown + last.left_out == 15


async def test_what_was_learnt_about_a_server_is_not_needed_again(model, store):
    model.quirks = [quirks.gemma_2, quirks.no_stream_options, quirks.fixed_sampling]
    model.quirks.append(quirks.context_of_512(next(iter(quirks.OVERFLOWS))))
    answered = []
    model.otherwise = lambda body: answered.append(body) or "Fine. " * 60
    graph = graph_of({"me": human(), "bot": {"model": {"temperature": 0.5}}})
    async with Engine(store) as engine:
        for _ in range(6):
            await engine.ask(graph, "Words. " * 40, conversation_id="c")
    assert len(model.requests) > len(answered) + 2
    async with Engine(store, drive=False) as later:
        assert (await assert_rebuilt(later, answered))[-1].left_out


async def test_a_fallbacks_request_is_rebuilt_with_no_config_and_no_key(model, store, monkeypatch):
    config = {"providers": {"spare": {"base_url": model.url}, **QUICK_RETRIES["providers"]}}
    bot = {"model": {"name": "down", "fallback": {"provider": "spare", "name": "up"}}}
    model.otherwise = lambda body: Refusal(503) if body["model"] == "down" else "Here."
    async with Engine(store, config=config) as engine:
        await engine.ask(graph_of({"me": human(), "bot": bot}), "Hi", conversation_id="c")
    monkeypatch.delenv("OPENAI_BASE_URL")
    async with Engine(store, drive=False) as later:
        await assert_rebuilt(later, model.requests[-1:])


async def test_each_member_of_a_group_has_its_request(engine, model):
    speakers = {"writer": ["Draft."], "panel": group("a", "b"), **models("a", "b")}
    model.otherwise = lambda body: "Good."
    await play(engine, graph_of(speakers, transitions={"writer": ["panel"], "panel": ["END"]}))
    prompt = await engine.get_prompt("c", 2)
    assert prompt.exact
    assert sorted(it.speaker for it in prompt.details) == ["a", "b"]
    assert all(json.loads(text) in model.requests for text in prompt.requests)


async def test_a_post_that_came_during_the_call_is_not_in_it(engine, model):
    model.will(says("Half", gate := Gate(), " done."))
    await engine.create(CHAT, conversation_id="c")
    await engine.post("c", "Hi", attachments=[Attachment("notes.txt", data=b"Some notes.")])
    await gate.reached.wait()
    await engine.post("c", "Too late", speaker="me", keep_floor=True)
    gate.open()
    await settle(engine)
    await assert_rebuilt(engine, model.requests)
    assert "Some notes." in model.prompt()


async def test_a_fork_has_its_sources_prompts(engine, model):
    model.will("One.")
    await engine.ask(CHAT, "Hi", conversation_id="c")
    fork = await engine.fork("c", after_seq=(await engine.get("c")).last_seq)
    assert await all_prompts(engine, fork.id) == await all_prompts(engine)


async def test_a_tool_that_is_gone_makes_it_inexact(model, store):
    def weather() -> str:
        """Only this process has it."""
        return "Rain."

    model.will("Hello.")
    async with Engine(store) as engine:
        await engine.ask(
            graph_of({"me": human(), "bot": {"tools": [weather]}}), "Hi", conversation_id="c"
        )
    async with Engine(store, drive=False) as without_tools:
        prompt = await without_tools.get_prompt("c", 2)
    assert not prompt.exact
    assert json.loads(prompt.requests[0])["messages"] == model.requests[0]["messages"]
    assert "its tools are missing" in prompt.details[0].notes[0]


async def test_a_turn_whose_call_failed_shows_what_would_be_sent(engine, model):
    model.will(Refusal(400))
    await engine.create(CHAT, conversation_id="c")
    await engine.post("c", "Hi")
    await settle(engine)
    prompt = await engine.get_prompt("c", 2)
    assert ([json.loads(it) for it in prompt.requests], prompt.exact) == (model.requests, False)
    assert "no digest" in prompt.details[0].notes[0]


async def test_a_turn_that_does_not_exist_is_refused(engine):
    await play(engine, graph_of({"a": ["Bye."]}, transitions={"a": ["END"]}))
    with pytest.raises(NotFoundError, match="has no turn 2; its last is 1"):
        await engine.get_prompt("c", 2)
    for turn in (0, -1, "1"):
        with pytest.raises(InvalidInputError):
            await engine.get_prompt("c", turn)
