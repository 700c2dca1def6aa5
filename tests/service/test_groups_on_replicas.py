"""A group, or a model that is cut short, on one server, while clients act through another."""

import asyncio

import pytest

from nextspeaker import Usage
from support.conversations import bodies, first, human, models, outline, settle, yaml_of
from support.group_graphs import group
from support.model_server import Gate, calls, says
from support.stores import on_postgres

pytestmark = on_postgres


@pytest.fixture
def elsewhere(servers, model, tmp_path):
    """Starts the conversation on one replica, and gives a client of another.

    That one comes up once the calls have reached their gates, so it cannot have got the work.
    """
    (tmp_path / "config.yaml").write_text("tools: {name: 'string:capwords'}")

    async def start(graph, *gates):
        driver = await servers.start("--config", "config.yaml")
        await driver.client.put_graph(graph)
        await driver.client.create("test", conversation_id="c")
        await asyncio.gather(*(gate.reached.wait() for gate in gates))
        return (await servers.start("--config", "config.yaml")).client

    return start


def total_usage(events):
    return sum((getattr(it.body, "usage", Usage()) for it in events if not it.ended), Usage())


async def test_members_deltas_arrive_side_by_side(elsewhere, model):
    gates = {name: [Gate(), Gate()] for name in "ab"}
    for name, (one, two) in gates.items():
        model.will_as(name, says(f"{name} said", one, " this", two, " much"))
    graph = yaml_of({"panel": group("a", "b"), **models("a", "b")})
    other = await elsewhere(graph, gates["a"][0], gates["b"][0])
    # Neither may go on until the watcher has seen as much of both.
    stages = [{"a": "a said", "b": "b said"}, {"a": "a said this", "b": "b said this"}]
    shown, replies = {"a": "", "b": ""}, []
    async for event in other.watch("c"):
        if delta := event.delta:
            shown[delta.speaker] += delta.text
            for pair in gates.values() if shown in stages else ():
                pair[stages.index(shown)].open()
        replies += [event.message.text] if event.message else []
    assert replies == ["a said this much", "b said this much"]
    assert all(reply.startswith(text) for reply, text in zip(replies, shown.values(), strict=True))
    assert len(model.requests) == 2


async def test_a_post_that_meets_the_join_closes_a_call_whose_usage_is_kept_once(elsewhere, model):
    model.will(says("one two", gate := Gate()))
    speakers = {"panel": group("slow", "ann", join="any"), "slow": {}, "ann": human()}
    other = await elsewhere(yaml_of({**speakers, "me": human()}, transitions={"panel": "me"}), gate)
    seq = await other.post("c", "Yes.", speaker="ann")
    await gate.abandoned.wait()
    dropped = await first(other.watch("c", follow=True), "call_dropped")
    assert (dropped.speaker, dropped.usage.model_calls, dropped.usage.output_tokens) == (
        "slow",
        1,
        2,
    )
    await other.cancel("c")
    events = await settle(other)
    assert outline(events[seq - 1 :]) == [
        "ann replied",
        "ann: Yes.",
        "joined",
        "panel -> me (only)",
        "waiting for me (post)",
        "call_dropped",
        "ended (cancelled)",
    ]
    assert events[-1].ended.usage == total_usage(events) == dropped.usage


async def test_an_interruption_closes_the_call_and_the_next_prompt_has_the_post(elsewhere, model):
    model.will(says("So far", gate := Gate()), "Anew.")
    other = await elsewhere(yaml_of({"bot": {}, "me": human(when_busy="interrupt")}), gate)
    await other.post("c", "In French, please.")
    await gate.abandoned.wait()
    events = await settle(other)
    assert [(it.text, it.interrupted) for it in bodies(events, "message")] == [
        ("So far", True),
        ("In French, please.", False),
        ("Anew.", False),
    ]
    assert model.prompt().index("So far") < model.prompt().index("In French, please.")
    assert (len(model.requests), total_usage(events).model_calls) == (2, 2)


async def test_a_takeover_closes_the_call_and_the_next_prompt_has_the_persons_words(
    elsewhere, model
):
    model.will(says("So far", gate := Gate()), "Noted.")
    other = await elsewhere(yaml_of(models("bot", "clerk"), transitions={"bot": "clerk"}), gate)
    assert (await other.take_over("c", "Sam", ["bot"])).waiting.speaker == "bot"
    await gate.abandoned.wait()
    await first(other.watch("c", follow=True), "call_dropped")
    await other.post("c", "Sam here.", author="Sam")
    events = await settle(other)
    assert [(it.text, it.role, it.interrupted) for it in bodies(events, "message")] == [
        ("So far", "ai", True),
        ("Sam here.", "human", False),
        ("Noted.", "ai", False),
    ]
    assert model.prompt().index("So far") < model.prompt().index("Sam here.")
    assert events[-1].ended.usage.model_calls == 2


async def test_an_approval_lets_one_member_go_on_while_another_still_works(elsewhere, model):
    model.will_as("slow", says(gate := Gate(), "Slow."))
    model.will_as("namer", calls(("name", {"s": "ada"})), "Named.")
    graph = yaml_of(
        {"panel": group("slow", "namer"), "slow": {}, "namer": {"tools": "name"}, "boss": human()},
        tools={"name": {"call": "name", "approve": "boss"}},
        transitions={"panel": "END"},
    )
    other = await elsewhere(graph, gate)
    await other.decide_approval("c", (await first(other.watch("c"), "waiting")).approval.id, True)
    assert (await first(other.watch("c"), "member_replied")).speaker == "namer"
    gate.open()
    events = await settle(other)
    assert [it.result for it in bodies(events, "tool_returned")] == ["Ada"]
    assert [it.text for it in bodies(events, "message")] == ["Slow.", "Named."]
    assert (len(model.prompts_of("slow")), gate.abandoned.is_set()) == (1, False)
