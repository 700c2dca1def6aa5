"""Approvals, forms and attachments at the command line."""

import asyncio
import json
import os
import pty
import re
import sys
from pathlib import Path

import pytest

from nextspeaker import Attachment
from support.conversations import EXAMPLES, human, play, until, yaml_of
from support.model_server import Gate, calls, says
from support.processes import nextspeaker

DESK = str(EXAMPLES / "support_desk.yaml")
REFUND = calls(("refund", {"order": "77", "amount": 129}))


def events(result, kind):
    return [it[kind] for it in map(json.loads, result.out.splitlines()) if kind in it]


async def test_only_the_approving_seat_decides_with_a_plain_line(model):
    model.will(REFUND, REFUND, "Paid. NEXT: customer")
    typed = "/billing Refund.\nyes\n/deny Why?\nmaybe\nY\n"
    result = await nextspeaker("run", DESK, "--json", stdin=typed)
    decided = [(it.get("approved"), it.get("text")) for it in events(result, "approval_decided")]
    assert decided == [(None, "Why?"), (True, None)]
    assert [it["text"] for it in events(result, "message")] == ["Refund.", "yes", "Paid."]
    assert "Not decided" in result.err


async def test_another_seat_leaves_it_to_the_approve_command(model):
    order = "x" * 500 + "\u202e\u200b\x1b"
    model.will(calls(("refund", {"order": order, "amount": 1})))
    typed = "/billing Refund.\n/approve\n/as approver\ny\n"
    ran = await nextspeaker("run", DESK, "--speaker", "customer", stdin=typed)
    assert "Waiting for approver to approve or deny" in ran.out
    conversation_id = re.search(r"--resume (\S+)", ran.out)[1]
    assert "waiting (approval by approver)" in (await nextspeaker("list")).out
    asked = await nextspeaker("approve", conversation_id, "--author", "Ada")
    assert (asked.code, "x" * 500 + r"\u202e\u200b\u001b" in asked.out) == (2, True)
    assert (await nextspeaker(*asked.out.splitlines()[-1].split()[1:])).code == 0
    assert "approver (Ada) approved refund" in (await nextspeaker("show", conversation_id)).out
    assert "APPROVED" in (await nextspeaker("stats")).out


async def test_typing_ahead_approves_nothing(model):
    model.will(says(gate := Gate(), "Mm. NEXT: billing"), REFUND, "Sorry. NEXT: customer")
    ours, theirs = pty.openpty()
    screen, loop = bytearray(), asyncio.get_running_loop()
    command = [sys.executable, "-m", "nextspeaker_service", "run", DESK]
    process = await asyncio.create_subprocess_exec(
        *command, stdin=theirs, stdout=theirs, stderr=theirs
    )
    loop.add_reader(ours, lambda: screen.extend(os.read(ours, 4096)))
    try:
        await until(lambda: b"customer>" in screen)
        os.write(ours, b"/triage Refund.\r/approve\r")
        await gate.reached.wait()
        os.write(ours, b"/approve\r")
        gate.open()
        await until(lambda: b"customer>" in screen.partition(b'"amount": 129')[2])
        os.write(ours, b"/deny\r")
        await until(lambda: b"Sorry." in screen)
    finally:
        process.kill()
        await process.wait()
        loop.remove_reader(ours)
        os.close(ours)
        os.close(theirs)
    assert b"approver denied refund" in screen


@pytest.mark.parametrize(
    "typed", ["many\n9\n4\nmaybe\nyes\n\n[1\n[1]", '{"stars": 4, "ok": true, "tags": [1]}']
)
async def test_a_form_in_a_child(typed):
    fields = {
        "stars": {"type": "integer", "maximum": 5},
        "ok": {"type": "boolean"},
        "note": {"type": "string"},
        "tags": {"type": "array"},
    }
    schema = {"type": "object", "properties": fields, "required": ["stars", "ok"]}
    Path("kid.yaml").write_text(yaml_of({"me": human(output_schema=schema)}))
    Path("top.yaml").write_text(yaml_of({"team": {"kind": "graph", "graph": "kid.yaml"}}))
    result = await nextspeaker("run", "top.yaml", stdin=f"{typed}\n")
    assert '  {"stars":4,"ok":true,"tags":[1]}\n' in result.out


async def test_attaching_in_run():
    Path("g.yaml").write_text(yaml_of({"me": human()}))
    Path("my file.txt").write_text("Hi")
    Path("huge").touch()
    os.truncate("huge", 2**36)
    typed = "/attach huge\n/attach nope\n/attach my\\ file.txt\nSee.\n"
    result = await nextspeaker("run", "g.yaml", "--json", "--attach", "g.yaml", stdin=typed)
    assert [it["name"] for it in events(result, "started")[0]["attachments"]] == ["g.yaml"]
    assert [it["name"] for it in events(result, "message")[0]["attachments"]] == ["my file.txt"]
    assert "huge is too large" in result.err


async def test_posting_and_downloading(client, address):
    await client.put_graph(yaml_of({"me": human(output={"n": "integer"})}))
    await play(client, "test", attachments=[Attachment("../.env", data=b"\0\xff")])
    Path("a.txt").write_text("Hi")
    await nextspeaker(
        "post", "c", "Hi", "--data", '{"n": 1}', "--attach", "a.txt", "--server", address
    )
    shown = (await nextspeaker("show", "c", "--server", address)).out
    assert re.search(r'data \{"n":1\}\nattached a.txt \(text/plain, 2 bytes\)', shown)
    download = ["download", "c", re.search(r"env .* · (\w+)", shown)[1], "--server", address]
    assert [(await nextspeaker(*download)).code for _ in range(2)] == [0, 2]
    assert Path("env").read_bytes() == b"\0\xff"
