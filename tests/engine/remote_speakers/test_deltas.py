"""A remote speaker that streams its text."""

from contextlib import aclosing

import grpc
import pytest

from support.conversations import (
    bodies,
    outline,
    play,
    shown,
)
from support.model_server import Gate
from support.remote_speakers import alone, with_choice

Code = grpc.StatusCode


async def test_deltas_reach_watchers_as_they_come_but_for_the_hint(engine, rpc):
    rpc.will(["Paying", gate := Gate(), " now. NE", "XT: b"])
    events = []
    async with aclosing(engine.run(with_choice(rpc.speaker()))) as stream:
        async for event in stream:
            events.append(event)
            if event.delta:
                gate.open()
    deltas = [it for it in bodies(events, "delta") if it.speaker == "r"]
    assert [(it.attempt, it.text) for it in deltas] == [(1, "Paying"), (1, " now.")]
    assert outline(events)[:2] == ["r: Paying now.", "r -> b (hint)"]
    assert bodies(events, "message")[0].raw == "Paying now. NEXT: b"


@pytest.mark.parametrize(
    ("answers", "text", "attempt"),
    [
        ([["Pay", {"text": "Paying."}]], "Paying.", 1),
        ([["Wait", {"text": "Paid."}]], "Paid.", 2),
        ([[" r: <think>Paid.", {"next": "END"}]], "r: <think>Paid.", 1),
        ([["Wait", (Code.UNAVAILABLE, "")], ["Pa", "id."]], "Paid.", 2),
    ],
)
async def test_deltas_add_up_to_the_message(engine, rpc, answers, text, attempt):
    rpc.will(*answers)
    events = await play(engine, alone(rpc.speaker()))
    assert shown(events) == [text] == [it.text for it in bodies(events, "message")]
    assert bodies(events, "delta")[-1].attempt == attempt


async def test_deltas_are_the_text_of_a_typed_reply(engine, rpc):
    rpc.will(["All ", "good.", {"data": {"ok": True}}])
    events = await play(engine, alone(rpc.speaker(output={"ok": "boolean", "text": "string"})))
    assert bodies(events, "message")[0].data == {"ok": True, "text": "All good."}
    assert shown(events) == ["All good."]
