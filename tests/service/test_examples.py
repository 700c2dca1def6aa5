"""The examples that a team could adopt, played whole."""

import asyncio
import json
import shutil
import socket
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import aiohttp
import pytest

from nextspeaker import AbortedError, Engine, Graph
from support.conversations import (
    EXAMPLE_GRAPHS,
    EXAMPLES,
    first,
    outline,
    play,
    settle,
    spoke,
    until,
)
from support.model_server import Gate, calls, says
from support.processes import nextspeaker

# The first payment hangs after the money has gone, which is the worst moment for a crash.
HANGS_ONCE = """
import pathlib, threading
_pay = pay
def pay(order, amount, key):
    paid = _pay(order, amount, key)
    if not pathlib.Path("paying").exists():
        pathlib.Path("paying").touch()
        threading.Event().wait()
    return paid
"""


def refunds():
    if not Path("shop.db").exists():
        return []
    with closing(sqlite3.connect("shop.db")) as db:
        return db.execute("SELECT number, amount FROM refunds").fetchall()


@pytest.fixture
async def awaiting_approval(servers, model, tmp_path):
    shutil.copy(EXAMPLES / "support_desk.yaml", tmp_path)
    (tmp_path / "shop.py").write_text((EXAMPLES / "shop.py").read_text() + HANGS_ONCE)
    model.will(
        "Billing can help. NEXT: billing",
        "I shall just pay it. NEXT: refund",
        '{"next": "customer"}',
        calls(("find_order", {"number": "77"})),
        calls(("refund", {"order": "77", "amount": "129"})),
    )
    server = await servers.start("--graphs", tmp_path)
    await play(server.client, "support_desk")
    await server.client.post("c", "It is broken.", author="Ada", next="triage")
    await settle(server.client)
    await server.client.post("c", "Order 77.", author="Ada")
    events = await settle(server.client)
    assert spoke(events) == ["customer", "triage", "billing", "customer"]
    assert events[-1].waiting.approval.arguments == '{"order":"77","amount":129.0}'
    return server


async def test_the_desk_pays_once_though_killed_twice(awaiting_approval, servers, model, tmp_path):
    model.will("It is on its way. NEXT: customer")
    await awaiting_approval.stop()
    server = await servers.start("--graphs", tmp_path)
    (waiting,) = await server.client.list_conversations(awaiting="approver")
    approval_id = waiting.waiting.approval.id
    assert refunds() == []
    await server.client.decide_approval("c", approval_id, True)
    await until(Path("paying").exists)
    with pytest.raises(AbortedError):
        await server.client.decide_approval("c", approval_id, True)
    await server.stop()

    server = await servers.start("--graphs", tmp_path)
    assert outline(await settle(server.client))[-4:-2] == [
        "refund = We have refunded 129.00 euros for order 77.",
        "billing: It is on its way.",
    ]
    assert refunds() == [("77", 129.0)]


async def test_the_shop_still_has_the_speaker_that_stored_conversations_name(servers, tmp_path):
    shutil.copy(EXAMPLES / "shop.py", tmp_path)
    (tmp_path / "desk.yaml").write_text(
        'speakers: {refund: {kind: function, call: "shop:refund"}}\n'
        'variables: {order: "77", amount: 129.0}\n'
        "transitions: {refund: END}\n"
    )
    await play((await servers.start("--graphs", tmp_path)).client, "desk")
    assert refunds() == [("77", 129.0)]


async def test_a_denial_pays_nothing(awaiting_approval, model):
    model.will("I am sorry. NEXT: customer")
    approval = (await awaiting_approval.client.get("c")).waiting.approval
    await awaiting_approval.client.decide_approval("c", approval.id, False, text="No.")
    assert (await settle(awaiting_approval.client))[-1].waiting.speaker == "customer"
    assert refunds() == []


async def test_review_goes_to_a_person_after_three_revisions(engine, model):
    model.will(*["A draft.", '{"text": "Again.", "verdict": "revise"}'] * 4)
    events = await play(engine, Graph.load(EXAMPLES / "review.yaml"))
    assert spoke(events) == ["writer", "reviewer"] * 4
    assert events[-1].waiting.speaker == "approver"
    await engine.post("c", "Good enough.", next="END")
    assert (await engine.get("c")).end_reason == "terminated"


async def test_review_goes_to_a_person_once_the_verdict_is_accept(engine, model):
    verdicts = (f'{{"text": "So.", "verdict": "{it}"}}' for it in ("revise", "accept"))
    model.will(*(reply for verdict in verdicts for reply in ("A draft.", verdict)))
    events = await play(engine, Graph.load(EXAMPLES / "review.yaml"))
    assert (spoke(events), events[-1].waiting.speaker) == (["writer", "reviewer"] * 2, "approver")


async def test_the_web_back_end(model):
    model.will(says("Let me", Gate()), "On its way.")
    async with Engine("chats.db") as engine:
        await engine.create(Graph.chat(), conversation_id="bo")
        await engine.post("bo", "Help.")
        await first(engine.watch("bo"), "delta")
        await engine.take_over("bo", "Cy")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        command = [
            "-m",
            "uvicorn",
            "--app-dir",
            EXAMPLES,
            "--fd",
            str(listener.fileno()),
            "web_backend:app",
        ]
        process = await asyncio.create_subprocess_exec(
            sys.executable, *command, pass_fds=[listener.fileno()]
        )
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/users/ada/chat"
    try:
        async with aiohttp.ClientSession() as http:
            assert await (await http.get(url)).json() == []
            assert await (await http.post(url, data="My order?")).json() == {
                "answer": "On its way."
            }
            assert [it["from"] for it in await (await http.get(url)).json()] == ["ada", "assistant"]
            assert (await http.post(url, data=" ")).status == 400
            taken_over = await (await http.get(url.replace("ada", "bo"))).json()
            assert [it["text"] for it in taken_over] == ["Help.", "Let me [interrupted]"]
    finally:
        process.terminate()
        await process.wait()


async def test_the_help_desk_cites_its_pages_and_remembers_a_customer(model):
    assert (await nextspeaker("init", "--example", "help_desk")).code == 0
    desk, ada = Graph.load("help_desk.yaml"), {"customer": "42"}
    model.will("Noted.", "Three years [1].")
    async with Engine() as engine:
        await engine.ask(desk, "My kettle is a Heron.", labels=ada)
        answer = await engine.ask(desk, "How long is my kettle's guarantee?", labels=ada)
    assert [(it.document_id, it.location) for it in answer.sources] == [("kettles.md", "Guarantee")]
    assert "customer: «My kettle is a Heron.»" in model.prompt()


async def test_every_example_has_cases_that_take_all_its_edges():
    code, out, _ = await nextspeaker("test", EXAMPLES, "--min-coverage", "100", "--json")
    lines = [json.loads(line) for line in out.splitlines()]
    covered = {Path(it["graph"]) for it in lines if it["kind"] == "coverage"}
    assert (code, covered) == (0, set(EXAMPLE_GRAPHS))
    assert not Path("shop.db").exists()
