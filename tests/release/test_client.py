"""The release's own Client works against this server, whatever this server has added."""

import json
from pathlib import Path

from support.later_server import later_server, with_unknown_fields
from support.processes import finish
from support.releases import start_release


async def test_the_released_client_skips_events_and_fields_that_it_does_not_know(
    address, model, release
):
    model.will("Hi. NEXT: nobody", "Fine. NEXT: me")
    async with later_server(address, with_unknown_fields) as later:
        program = Path(__file__).with_name("released_client.py")
        result = await finish(await start_release(release, program, later))
    assert (result.code, result.err) == (0, "")
    output = json.loads(result.out)
    assert str(Path(output["code"]).parents[1]) in release
    assert output["got"] == {
        "graph": ["desk", "me", True],
        "graphs": ["desk"],
        "problems": ["isolated_speaker"],
        "run": [["started", ""], ["waiting", ""]],
        "post": 3,
        "watch": [
            ["message", "Hello"],
            ["handoff", ""],
            ["message", "Hi."],
            ["handoff_rejected", ""],
            ["waiting", ""],
        ],
        "hand_off": "me",
        "pause": "requested",
        "resume": "waiting",
        "messages": ["Hello", "Hi."],
        "memory": "Human (Ada, as me): Hello\nAI (bot): Hi.",
        "fork": "paused",
        "step": ["resumed"],
        "ask": "Fine.",
        "cancel": "cancelled",
        "create": "paused",
        "delete": None,
        "list": ["d", "c"],
        "error": "CONVERSATION_NOT_FOUND",
    }
