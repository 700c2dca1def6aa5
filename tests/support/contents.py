"""All that can be read from a store through the public API, as plain data."""

import json

import msgspec


async def contents(engine):
    found = {"graphs": [await engine.get_graph(it.name) for it in await engine.list_graphs()]}
    for conversation in await engine.list_conversations():
        stream = engine.watch(conversation.id, skip_deltas=True)
        events = [await anext(stream) for _ in range(conversation.last_seq)]
        await stream.aclose()
        found[conversation.id] = [conversation, events, await engine.list_messages(conversation.id)]
    return json.loads(msgspec.json.encode(found, enc_hook=list))
