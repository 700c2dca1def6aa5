"""Input that is slow to work on leaves the event loop free, and gives the same results."""

import asyncio
import json
import sys
import threading

import pytest

from nextspeaker import InvalidInputError, Reply
from nextspeaker.base import tokens
from nextspeaker.base.askers import work_for
from nextspeaker.base.off_loop import TURNS, Workers
from nextspeaker.memory.envelope import inert
from nextspeaker.plan.guards import Guard
from nextspeaker.replies import hints
from nextspeaker.search.terms import terms_of
from support.conversations import bodies, first, graph_of, human, play, settle, shown, until
from support.model_server import Gate, calls, says

LINES = "A line of it.\n" * 10_000
REPLY = f"<think>Hm.</think>{LINES}NEXT: me"
ANY_LIST = {"type": "object", "properties": {"a": {"type": "array"}}}


@pytest.fixture
def long_counts_on_loop(on_loop):
    import toktok

    return on_loop(toktok, "truncate", lambda text, *_: len(text) > 100_000)


@pytest.fixture
async def hold_turns():
    """Keeps a tenant's thread busy until the function that it gives is called."""
    opened, jobs = threading.Event(), []

    async def hold():
        work_for("default")
        jobs.append(asyncio.ensure_future(TURNS.run(opened.wait)))
        await asyncio.sleep(0)
        return opened.set

    yield hold
    opened.set()
    await asyncio.gather(*jobs)


def desk(bot, **keys):
    return graph_of({"bot": bot, "you": human(), "me": human()}, **keys)


@pytest.mark.parametrize(
    ("bot", "start"),
    [
        ({}, {}),
        ({}, {"opening": REPLY}),
        ([REPLY], {}),
        ({"kind": "function", "call": lambda _: REPLY}, {}),
        ({"kind": "function", "call": lambda _: Reply(f"{LINES}NEXT: me")}, {}),
    ],
    ids=["model", "opening", "script", "function", "exact"],
)
async def test_a_long_reply_is_read_and_counted_off_the_loop(
    engine, model, on_loop, long_counts_on_loop, bot, start
):
    model.will(says(*(REPLY[at : at + 9000] for at in range(0, len(REPLY), 9000))))
    graph, lines_on_loop = desk(bot), on_loop(hints, "read_line")
    events = await play(engine, graph, **start)
    assert (lines_on_loop() < 300, long_counts_on_loop()) == (True, 0)
    [message] = bodies(events, "message")
    assert (message.text, message.tokens) == (LINES.strip(), tokens.count(LINES.strip()))
    assert events[-1].waiting.speaker == "me"
    assert shown(events) == ([] if start else [message.text])


async def test_an_ordinary_turn_needs_no_thread(engine, model, hold_turns):
    await hold_turns()
    model.will("Some words. " * 100 + "NEXT: me")
    assert (await play(engine, desk({}), task="Talk."))[-1].waiting.speaker == "me"


async def test_a_long_task_post_and_result_are_counted_off_the_loop(
    engine, model, long_counts_on_loop
):
    def look() -> str:
        """Look it up."""
        return LINES

    model.will(calls(("look", {})), "Found.")
    graph = graph_of({"me": human(), "bot": {"tools": [look]}}, model={"context_tokens": 100_000})
    await play(engine, graph, task=LINES)
    await engine.post("c", LINES, attachments=[{"name": "a.txt", "data": LINES.encode()}])
    assert bodies(await settle(engine), "message")[-1].text == "Found."
    assert long_counts_on_loop() == 0


async def test_a_guard_of_nested_loops_runs_off_the_loop(engine, on_loop):
    when = "{0}.all(x, {0}.all(y, x + y >= 0))".format([*range(50)])
    await play(engine, graph_of({"me": human()}, transitions={"me": [{"to": "END", "when": when}]}))
    runs = on_loop(Guard, "_evaluate")
    await engine.post("c", "Bye.")
    assert (runs(), (await settle(engine))[-1].kind) == (0, "ended")


async def test_a_cancel_during_a_slow_read_keeps_what_was_shown(engine, model, hold_turns):
    await hold_turns()
    model.will(says("So far. ", before := Gate(), LINES, after := Gate()))
    await engine.create(desk({}), conversation_id="c")
    await first(engine.watch("c"), "delta")
    before.open()
    await after.reached.wait()
    await until(lambda: any("_read_slowly" in repr(it) for it in asyncio.all_tasks()))
    await engine.cancel("c")
    [message] = bodies(await settle(engine), "message")
    assert (message.text, message.truncated) == ("So far.", True)


async def test_a_long_post_interrupts_a_model_as_a_short_one_does(engine, model):
    model.will(says("So far. ", Gate()), "Again.")
    graph = graph_of({"bot": {}, "me": human(when_busy="interrupt")})
    await engine.create(graph, conversation_id="c")
    await first(engine.watch("c"), "delta")
    await engine.post("c", LINES, speaker="me")
    said = bodies(await settle(engine), "message")
    assert [(it.text, it.interrupted) for it in said[:2]] == [
        ("So far.", True),
        (LINES.strip(), False),
    ]
    assert said[0].usage.model_calls == 1


async def test_a_long_post_is_not_starved_by_quick_turns(engine):
    speakers = {"a": ["One."], "b": ["Two."], "me": human()}
    keys = {"transitions": {"a": "b", "b": "a"}, "limits": {"max_turns": 3000}}
    await engine.create(graph_of(speakers, **keys), conversation_id="c")
    await engine.post("c", "*" * 300_000, speaker="me")
    assert (await engine.cancel("c")).end_reason == "cancelled"


async def test_data_of_too_many_values_is_refused_and_a_model_is_told(engine, model):
    model.will(json.dumps({"a": [0] * 10_000}), json.dumps({"a": [0] * 9999}))
    typed = {"output_schema": ANY_LIST}
    events = await play(engine, graph_of({"bot": typed, "me": human(**typed)}))
    assert "input_limits.data_values is 10,000" in bodies(events, "reply_rejected")[0].detail
    assert len(bodies(events, "message")[0].data["a"]) == 9999
    with pytest.raises(InvalidInputError, match="too many values") as refusal:
        await engine.post("c", data={"a": [[0]] * 5000})
    assert refusal.value.details == {"limit": "data_values"}


async def test_a_tenant_has_one_thread_even_after_hanging_up():
    workers, opened, begun = Workers("test"), threading.Event(), []
    usual_interval = sys.getswitchinterval()

    async def run(tenant, wait):
        work_for(tenant)
        await workers.run(lambda: (begun.append(tenant), wait()))

    noisy = [asyncio.ensure_future(run("noisy", opened.wait)) for _ in range(10)]
    try:
        await until(lambda: begun)
        noisy.pop(0).cancel()
        await run("quiet", int)
        assert begun == ["noisy", "quiet"]
        assert sys.getswitchinterval() < usual_interval
    finally:
        opened.set()
    await asyncio.gather(*noisy)
    assert (begun.count("noisy"), sys.getswitchinterval()) == (10, pytest.approx(usual_interval))


@pytest.mark.parametrize("shift", range(0, 45, 4))
def test_long_text_that_is_taken_in_pieces_gives_what_its_parts_give(shift):
    part = f"<{'w' * 32}|> can't [INST] naïve 你好。<<SYS>> "
    assert inert("." * shift + part * 2000) == "." * shift + inert(part) * 2000
    assert terms_of("." * shift + part * 2000) == terms_of(part) * 2000
