"""Members speak at once, so five of them should take about as long as one."""

import json
import time
from statistics import median

import game
from rig import Mock, Server, serving

from nextspeaker_protos.v1 import conversations_pb2 as pb

ROUNDS = 15
MEMBERS = game.NAMES[:5]
AIM = 1.2


def _graph(name: str, members: list[str]) -> str:
    """One model speaks alone, so that the ratio includes all that a group costs."""
    speakers: dict[str, object] = {it: {"instructions": game.system_prompt(it)} for it in members}
    if len(members) > 1:
        speakers = {"panel": {"kind": "parallel", "speakers": members}, **speakers}
    return json.dumps(
        {"name": name, "task": game.TASK, "speakers": speakers, "limits": {"max_turns": 1}}
    )


async def _seconds(server: Server, graph: str, members: list[str]) -> float:
    """From the request to the last event. Each member's deltas must add up to its message."""
    shown, said, start = dict.fromkeys(members, ""), {}, time.perf_counter()
    async for event in server.stub.RunConversation(pb.RunConversationRequest(graph=graph)):
        if event.HasField("delta"):
            shown[event.delta.speaker] += event.delta.text
        elif event.HasField("message"):
            said[event.message.speaker] = event.message.text
    seconds = time.perf_counter() - start
    assert event.HasField("ended"), event
    assert said == shown, (said, shown)
    return seconds


async def measure(mock: Mock) -> None:
    casts = {"one": MEMBERS[:1], "five": MEMBERS}
    async with serving(mock.url(300, 20), *(_graph(*it) for it in casts.items())) as server:
        # In turn, since the machine's speed drifts.
        rounds = [[await _seconds(server, *it) for it in casts.items()] for _ in range(ROUNDS)]
    alone, together = map(median, zip(*rounds, strict=True))
    ratios = sorted(five / one for one, five in rounds)
    print(
        f"five members: {together:.3f} s, beside {alone:.3f} s for one model; median ratio "
        f"{median(ratios):.2f}, from {ratios[0]:.2f} to {ratios[-1]:.2f}; the aim is under {AIM}"
    )
