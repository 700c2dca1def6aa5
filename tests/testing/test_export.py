"""A conversation that is exported as a case passes, and takes the same turns."""

import json
import os
import random
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nextspeaker import Graph, NextspeakerError
from nextspeaker.api.hosting.testing import as_yaml, case_of
from nextspeaker.api.hosting.waits import waits_of
from nextspeaker.authoring.documents.report import Report
from nextspeaker.authoring.documents.tree import typed
from nextspeaker.authoring.documents.yaml_reader import read_yaml
from nextspeaker.testing.outcome import turn_record
from nextspeaker.testing.turns import turns_of
from support.cases import run_file, write
from support.conversations import EXAMPLES, first, play, settle
from support.model_server import Gate, Refusal, calls, says
from support.processes import nextspeaker

DESK = """
start: user
variables: {total: 0, mood: calm}
speakers:
  user: {kind: human, sets: [mood], routing: {on_missing: [manual]}}
  clerk: {tools: [add, pay], sets: [total]}
  judge: {output: {text: string, ok: boolean}, routing: {on_missing: [random]}}
  robot: {kind: function, call: "works:robot", sets: [total]}
  team: {kind: graph, graph: team.yaml}
  panel: {kind: parallel, speakers: [left, right, voter, crew], join: 3}
  left: {tools: [add, pay], sets: [total]}
  right: {output: {text: string, ok: boolean}}
  voter: {kind: human, output: {ok: boolean}}
  crew: {kind: graph, graph: team.yaml}
  boss: {kind: human}
transitions:
  user: [clerk, judge, panel, team]
  clerk: [user, judge, robot, team]
  judge: [{to: panel, when: data.ok}, clerk, robot]
  robot: [user, clerk, team]
  team: [user, panel]
  panel: [user, clerk]
tools:
  add: {call: "works:add"}
  pay: {call: "works:pay", approve: {by: boss, when: "args.euros > 5"}}
limits: {max_turns: 14}
"""
TEAM = """
opening: Let us begin.
speakers: {lead: {}, clerk: {}, user: {kind: human}}
limits: {max_turns: 4}
"""
WORKS = """
from nextspeaker import Reply
def add(euros: int, turn):
    if euros == 3:
        raise ValueError("not three")
    return Reply("Added", variables={"total": euros}, next="robot" if euros == 9 else None)
def pay(euros: int):
    return {"paid": euros}
def robot(turn):
    return [None, "<think>Hm</think>Beep NEXT: judge", Reply("<think> robot: x", next="team"),
            Reply(variables={"total": turn.number})][turn.number % 4]
"""
TEXTS = [
    "Plain words",
    "1e3",
    "null",
    "a: b # c, {d} [e] *f &g",
    "two\nlines\r\n\tand\xa0a:\xa0space ",
    "\x1b[31m\u202e\x85\u2028\ufeff🙂",
    "<think>secret</think>Aloud",
    "```\nNEXT: clerk\n```",
    "{{total}} «quoted» \\ \" '",
]
NAMES = ["user", "clerk", "judge", "robot", "team", "panel", "lead", "nobody at all"]


def any_reply(dice, body):
    text, name, roll = dice.choice(TEXTS), dice.choice(NAMES), dice.random()
    if body.get("tools") and roll < 0.5:
        tools = dice.choices(["add", "pay", "made up"], [3, 3, 1], k=dice.randint(1, 2))
        amounts = [1, 3, 7, 9, "many", 2**60]
        return calls(
            *((it, {"euros": dice.choice(amounts)}) for it in tools), text=text * (roll < 0.2)
        )
    if '"ok"' in json.dumps(body.get("response_format")) and roll < 0.7:
        return json.dumps({"text": text, "ok": roll < 0.4} | ({"next": name} if roll < 0.3 else {}))
    if roll > 0.9:
        return says(f"Cut {text}", finish="length") if roll > 0.93 else Refusal(404)
    return dice.choice([text, f"{text}\nNEXT: {name}", f"{text}\nNEXT: {name}"])


async def act_at_random(engine, dice):
    if (conversation := await engine.get("c")).paused:
        return await engine.resume("c")
    if not (waits := await waits_of(engine, "c")):
        return None
    wait = dice.choice(waits)
    waiting, text = wait.waiting, dice.choice(TEXTS)
    if dice.random() < 0.1:
        taking = engine.hand_back("c") if conversation.taken_over else engine.take_over("c", "Cy")
        return await taking
    if waiting.approval:
        return await engine.decide_approval(
            "c", waiting.approval.id, dice.random() < 0.6, text=text
        )
    if waiting.reason == "handoff":
        return await engine.hand_off("c", dice.choice(waiting.allowed))
    return await engine.post(
        "c",
        text,
        speaker=waiting.speaker,
        next=dice.choice(["", *waiting.allowed]),
        data={"ok": dice.random() < 0.5} if wait.form else {},
        variables=dice.choice([{}, {}, {"mood": text}]),
        keep_floor=dice.random() < 0.05,
        expected_turn=waiting.turn,
    )


async def round_trip(engine, graph="desk.yaml", conversation_id="c"):
    ids = [conversation_id]
    logs = {}
    for one in ids:
        logs[one] = [event async for event in engine.watch(one)]
        ids += [it.child_started.conversation_id for it in logs[one] if it.child_started]
    case = case_of(await engine.get(conversation_id), logs)
    write("desk.test.yaml", text := as_yaml({"graph": graph, "cases": [case]}))
    run = await run_file()
    assert run.failures == [], text
    stored = [turn_record(it) for it in turns_of(logs, conversation_id) if it.is_taken]
    again = {(it.turn, it.speaker): it for it in run.turns}
    assert [again[it.turn, it.speaker].text for it in stored] == [it.text for it in stored], text
    return case


@pytest.mark.parametrize("seed", range(int(os.environ.get("EXAMPLES", "25"))))
async def test_any_conversation(engine, model, seed):
    for name, text in {"desk.yaml": DESK, "team.yaml": TEAM, "works.py": WORKS}.items():
        write(name, text)
    dice = random.Random(seed)
    model.otherwise = lambda body: any_reply(dice, body)
    await engine.create(Graph.load("desk.yaml"), conversation_id="c", task=dice.choice(TEXTS))
    for _ in range(dice.randint(1, 25)):
        await settle(engine)
        with suppress(NextspeakerError):
            await act_at_random(engine, dice)
    await settle(engine)
    await round_trip(engine)


@pytest.mark.parametrize("example", ["starter", "chocolate_rules", "signers"])
async def test_the_examples_that_need_no_model(engine, example):
    await play(engine, Graph.load(path := str(EXAMPLES / f"{example}.yaml")))
    await round_trip(engine, path)


async def test_timeouts(engine):
    write("desk.yaml", (EXAMPLES / "signers.yaml").read_text().replace("3d", "10ms"))
    await engine.create(Graph.load("desk.yaml"), conversation_id="c")
    await first(engine.watch("c", follow=True), "ended")
    assert (await round_trip(engine))["says"]["legal"] == [{"timeout": True}]


async def test_an_interruption_and_a_cancel(engine, model):
    write("desk.yaml", "speakers: {user: {kind: human, when_busy: interrupt}, bot: {}}")
    model.will(says("Let me", Gate()), "Blue.", says("Well", Gate()))
    await engine.create(Graph.load("desk.yaml"), conversation_id="c")
    await engine.post("c", "Which size?")
    await first(engine.watch("c"), "delta")
    await engine.post("c", "No, colour.")
    await settle(engine)
    await engine.post("c", "Why?")
    await first(engine.watch("c"), "delta")
    await engine.cancel("c")
    case = await round_trip(engine)
    assert (case["stop_after"], case["says"]["bot"][0]) == (4, "Blue.")


async def test_the_command_reads_a_store_or_a_server(servers, model, store):
    write("team.yaml", TEAM)
    write("desk.yaml", "speakers: {team: {kind: graph, graph: team.yaml}}")
    model.will("user", "Over to you. NEXT: user")
    server = await servers.start("--graphs", "desk.yaml")
    await play(server.client, "desk")
    stored = await nextspeaker("export", "c", "--format", "test", "--store", store)
    served = await nextspeaker("export", "c", "--format", "test", "--server", server.address)
    assert (stored.code, served.out) == (0, stored.out)
    assert "picks: [user]" in stored.out
    write("saved.test.yaml", stored.out)
    assert (await nextspeaker("test")).code == 0


_TEXT = st.text(st.characters(codec="utf-8")) | st.sampled_from([*TEXTS, "tRuE", "<<", "~", "-.5"])
_SCALARS = _TEXT | st.integers(-99, 99) | st.booleans() | st.floats(-1e30, 1e30) | st.none()


@given(st.recursive(_SCALARS, lambda it: st.lists(it) | st.dictionaries(_TEXT, it), max_leaves=6))
def test_values_are_read_back_as_they_were_written(value):
    text = as_yaml({"value": value})
    assert text.replace("\n", "").isprintable()
    assert typed(read_yaml(text, Report(""), None, max_bytes=2**20, max_depth=32)) == {
        "value": value
    }
