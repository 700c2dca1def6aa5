"""Writing graphs briefly, and reading transcripts whole."""

import asyncio
import json
from contextlib import aclosing
from pathlib import Path

from nextspeaker import Graph

EXAMPLES = Path(__file__).parents[2] / "examples"
EXAMPLE_GRAPHS = sorted(set(EXAMPLES.glob("*.yaml")) - set(EXAMPLES.glob("*.test.yaml")))
QUICK_RETRIES = {"providers": {"default": {"retries": 2, "retry_delay": "1ms"}}}


def yaml_of(speakers, **keys):
    """A speaker given as a list is a script. JSON is YAML."""
    return json.dumps(_keys(speakers, keys), ensure_ascii=False)


def graph_of(speakers, **keys):
    return Graph(**_keys(speakers, keys))


def _keys(speakers, keys):
    speakers = {
        name: {"kind": "script", "replies": it} if isinstance(it, list) else it
        for name, it in speakers.items()
    }
    return {"name": "test", "speakers": speakers, **keys}


def human(**keys):
    return {"kind": "human", **keys}


def models(*names):
    return {name: {} for name in names}


async def collect(events):
    return [event async for event in events]


async def play(engine, graph, **options):
    return await collect(engine.run(graph, **{"conversation_id": "c", **options}))


async def settle(engine, conversation_id="c", **options):
    """The whole log, once the conversation is no longer running."""
    return await collect(engine.watch(conversation_id, skip_deltas=True, **options))


async def first(events, kind):
    """The body of the first event of that kind."""
    async with aclosing(events):
        async for event in events:
            if event.kind == kind:
                return event.body
    raise AssertionError(f"the stream ended with no {kind}")


async def until(condition):
    """For what happens in another process or thread, with nothing to await."""
    while not condition():  # noqa: ASYNC110
        await asyncio.sleep(0.005)


def bodies(events, kind):
    return [event.body for event in events if event.kind == kind]


def spoke(events):
    return [message.speaker for message in bodies(events, "message")]


def shown(events):
    """What a watcher has on screen for each turn, from the deltas alone."""
    turns = {}
    for delta in bodies(events, "delta"):
        attempt, text = turns.get(delta.turn, (0, ""))
        turns[delta.turn] = delta.attempt, (text if attempt == delta.attempt else "") + delta.text
    return [text for _, text in turns.values()]


_LINES = {
    "message": "{speaker}: {text}",
    "handoff": "{speaker} -> {next} ({decided_by})",
    "handoff_rejected": "{speaker} -x {wanted} ({reason})",
    "waiting": "waiting for {speaker} ({reason})",
    "passed": "{speaker} passed",
    "tool_called": "{speaker} calls {tool}",
    "tool_returned": "{tool} = {result}",
    "members_asked": "{speaker} asks {members}",
    "member_waiting": "{member} waits",
    "member_replied": "{speaker} replied",
    "member_failed": "{speaker} failed ({reason})",
    "post_queued": "{speaker} queued",
    "interrupted": "{speaker} interrupted",
    "paused": "paused ({reason})",
    "ended": "ended ({reason})",
}


def outline(events):
    """A line for each stored event after the first."""
    return [
        _LINES.get(event.kind, event.kind).format_map(
            {name: getattr(event.body, name) for name in event.body.__struct_fields__}
        )
        for event in events
        if event.seq > 1
    ]
