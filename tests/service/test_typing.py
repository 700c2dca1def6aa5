"""People at `nextspeaker run` and `nextspeaker post`."""

import asyncio
import json
import os
import pty
import sys

import pytest

from support.conversations import human, until, yaml_of
from support.processes import nextspeaker, spawn

SPEAKERS = {"me": human(sets="n"), "bot": ["Go on. NEXT: me"], "Night Nurse": ["Sleep. TERMINATE"]}


@pytest.fixture(autouse=True)
def graph(tmp_path):
    (tmp_path / "g.yaml").write_text(yaml_of(SPEAKERS, variables={"n": 0}))


def said(result):
    events = map(json.loads, result.out.splitlines())
    return [event["message"].get("text") for event in events if "message" in event]


async def test_lines_from_a_pipe():
    typed = "/bot Hello\n\n/nobody x\n//etc\n/set n=x\nLost\n/set n=2\n/night_nurse Help\n"
    result = await nextspeaker("run", "g.yaml", "--json", stdin=typed)
    assert said(result) == ["Hello", "Go on.", "/etc", "Go on.", "Help", "Sleep."]
    assert "Not sent: /nobody x" in result.err
    assert "Not sent: variable 'n'" in result.err
    assert '"variables": {"n": 2.0}' in result.out


async def test_the_end_of_input_leaves_it_waiting_for_a_post():
    left = await nextspeaker("run", "g.yaml")
    assert (left.code, "Waiting for me" in left.out) == (0, True)
    inbox = await nextspeaker("list", "--awaiting", "me", "--json")
    conversation_id = json.loads(inbox.out)["id"]
    refused = await nextspeaker("post", conversation_id, "Hi", "--next", "me")
    assert (refused.code, "choose from: bot, Night Nurse, END" in refused.err) == (2, True)
    await nextspeaker(
        "post", conversation_id, "-", "--next", "Night Nurse", "--author", "Ada", stdin="Hi"
    )
    assert "\nme (Ada)\n  Hi\n" in (await nextspeaker("run", "--resume", conversation_id)).out


async def test_a_required_choice_is_asked_for_inside_a_child_too(tmp_path):
    (tmp_path / "kid.yaml").write_text(yaml_of({**SPEAKERS, "me": human(require_next=True)}))
    (tmp_path / "top.yaml").write_text(yaml_of({"team": {"kind": "graph", "graph": "kid.yaml"}}))
    result = await nextspeaker("run", "top.yaml", stdin="Hello\n9\n1\nBye\nnight nurse\n")
    assert result.err == "'9' is not a choice; choose from: 1 bot, 2 Night Nurse, 3 END\n"
    indented = [line.strip() for line in result.out.splitlines() if line.startswith("  ")]
    assert indented == ["Hello", "Go on.", "Bye", "Sleep.", "Sleep."]


async def test_a_post_from_another_terminal_moves_a_run_that_is_asking():
    process = await spawn("run", "g.yaml", "--json")
    conversation_id = json.loads(await process.stdout.readline())["conversation_id"]
    assert (await nextspeaker("post", conversation_id, "Hi", "--next", "Night Nurse")).code == 0
    assert b"END_REASON_TERMINATED" in await process.stdout.read()
    assert await process.wait() == 0


@pytest.mark.parametrize("key", [b"\x03", b"\x04"], ids=["ctrl-c", "ctrl-d"])
async def test_in_a_terminal(key):
    ours, theirs = pty.openpty()
    screen, loop = bytearray(), asyncio.get_running_loop()
    command = [sys.executable, "-m", "nextspeaker_service", "run", "g.yaml"]
    process = await asyncio.create_subprocess_exec(
        *command, stdin=theirs, stdout=theirs, stderr=theirs
    )
    loop.add_reader(ours, lambda: screen.extend(os.read(ours, 4096)))
    try:
        await until(lambda: b"me>" in screen)
        os.write(ours, b"/bot Hello\r")
        await until(lambda: b"me>" in screen.partition(b"Go on.")[2])
        os.write(ours, key)
        assert await process.wait() == 0
        await until(lambda: b"Go on with: nextspeaker run --resume" in screen)
    finally:
        loop.remove_reader(ours)
        os.close(ours)
        os.close(theirs)
    assert b"Traceback" not in screen


DESK = {
    "customer": human(),
    "notes": {"kind": "script", "replies": "They lie.", "audience": "approver"},
    "approver": human(),
    "refund": ["Paid."],
}


@pytest.fixture
def desk(tmp_path):
    edges = {"customer": "notes", "notes": "approver", "approver": ["refund", "notes"]}
    routing = {"on_missing": {"fallback": "refund"}}
    (tmp_path / "desk.yaml").write_text(yaml_of(DESK, transitions=edges, routing=routing))


def turns(result):
    messages = (json.loads(line).get("message") for line in result.out.splitlines())
    return [(it["speaker"], it["text"], it.get("turn", 0)) for it in messages if it]


@pytest.mark.usefixtures("desk")
async def test_a_line_never_becomes_another_seats_turn():
    result = await nextspeaker(
        "run", "desk.yaml", "--json", stdin="Refund.\nany news?\n/notes Hi\n"
    )
    assert turns(result)[2:] == [("customer", "any news?", 0)]
    assert "To take that turn, type /as approver" in result.err
    conversation_id = json.loads(result.out.splitlines()[0])["conversation_id"]
    again = await nextspeaker("run", "--resume", conversation_id, "--json", stdin="Well?\n")
    assert turns(again)[3:] == [("customer", "Well?", 0)]


@pytest.mark.usefixtures("desk")
@pytest.mark.parametrize("typed", ["/as approver\nFine.", "/refund Fine."])
async def test_the_operator_can_change_seats_by_saying_so(typed):
    result = await nextspeaker("run", "desk.yaml", "--json", stdin=f"Refund.\n{typed}\n")
    assert turns(result)[2:] == [("approver", "Fine.", 3), ("refund", "Paid.", 4)]


@pytest.mark.usefixtures("desk")
async def test_with_a_speaker_it_can_neither_speak_nor_hear_as_another():
    typed = "Refund.\n/refund Fine.\n/as approver\nany news?\n"
    result = await nextspeaker("run", "desk.yaml", "--json", "--speaker", "customer", stdin=typed)
    assert turns(result) == [("customer", "Refund.", 1), ("customer", "any news?", 0)]
    assert "They lie" not in result.out
    refused = await nextspeaker("run", "desk.yaml", "--speaker", "notes")
    assert (refused.code, "choose from: customer, approver" in refused.err) == (2, True)


async def test_a_speaker_is_shown_the_child_in_which_it_has_a_seat(tmp_path):
    (tmp_path / "top.yaml").write_text(yaml_of({"team": {"kind": "graph", "graph": "g.yaml"}}))
    result = await nextspeaker("run", "top.yaml", "--speaker", "me", stdin="/bot Hello\n")
    assert [it.strip() for it in result.out.splitlines() if it[:2] == "  "] == ["Hello", "Go on."]
